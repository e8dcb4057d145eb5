"""Clean rows that land at once in PostgreSQL are written once. Nobody but the server can tell."""

from pathlib import Path

import pytest

from tests.by_hand import ByHandSite
from tests.sites import failure_of

PLAIN = "CREATE TABLE t (id integer PRIMARY KEY, parent integer, day date)"
CLEAN = "id,parent,day\n1,5,2026-01-05\n2,,2026-01-05\n3,1,\n4,1,2026-01-06\n5,,2026-01-07\n"
LOG = "CREATE TABLE log (n bigint)"
RULE = "CREATE RULE logged AS ON INSERT TO t DO ALSO INSERT INTO log VALUES (NEW.id)"
TRIGGER = (
    "CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS "
    "'BEGIN INSERT INTO log SELECT count(*) FROM t; RETURN NULL; END';"
    "CREATE TRIGGER logged AFTER INSERT ON t EXECUTE FUNCTION note()"
)


@pytest.fixture
def site(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setattr("bridge.sources.chunking.LARGE_CHUNK", 2)
    with ByHandSite(tmp_path, postgres_url) as site:
        site.sql(f"{PLAIN}; {LOG}")
        yield site


def start(site, text=CLEAN, chunk_size=None, **options):
    """With every chunk done but the last."""
    Path("in.csv").write_text(text)
    run = site.start("in.csv", chunk_size, table="t", **({"atomic": True} | options))
    site.work(2)
    return run


def pending_rows(site, run):
    return site.sql(f"SELECT count(*) FROM bridge_stage_{run.id}")[0][0]


def finish(site, run):
    site.work()
    return run.wait()


def ids(site):
    return [n for (n,) in site.sql("SELECT id FROM t ORDER BY id")]


def test_a_replace_lands_at_once_with_no_pending_row_and_is_undone(site):
    site.sql("INSERT INTO t VALUES (9)")
    site.run([{"id": 8}], table="t", lineage=True, missing_columns="default").wait()
    run = start(site, mode="replace", lineage=True)
    assert (pending_rows(site, run), ids(site)) == (0, [8, 9])
    report = finish(site, run)
    assert (report.rows_done, report.rows_inserted, report.rows_deleted) == (5, 5, 2)
    assert site.sql("SELECT id, parent, day::text FROM t ORDER BY id") == [
        (1, 5, "2026-01-05"),
        (2, None, "2026-01-05"),
        (3, 1, None),
        (4, 1, "2026-01-06"),
        (5, None, "2026-01-07"),
    ]
    site.fanout("undo", run.id)
    assert ids(site) == [8, 9]


@pytest.mark.parametrize("chunk_size", [None, 2])
def test_a_row_that_the_table_refuses_is_the_same_reject_either_way(site, chunk_size):
    site.sql("INSERT INTO t VALUES (4)")
    run = start(site, chunk_size=chunk_size)
    assert pending_rows(site, run) == (4 if chunk_size else 0)
    site.work()
    assert (failure_of(run).rows_rejected, ids(site)) == (1, [4])
    report = site.resume(run, max_rejects=1).wait()
    assert (report.rows_done, report.rows_rejected, ids(site)) == (4, 1, [1, 2, 3, 4, 5])
    assert [(reject.line, "duplicate" in reject.reason) for reject in run.rejects()] == [(5, True)]


@pytest.mark.parametrize(
    ("text", "options", "pending"),
    [
        (CLEAN.replace("2026-01-07", "soon"), {"max_rejects": 1}, 4),
        (CLEAN.replace("2026-01-07", "17.1.2026"), {}, 4),
        (CLEAN, {"mode": "upsert"}, 4),
        (CLEAN, {"mode": "replace"}, 0),
    ],
)
def test_rows_are_pending_if_one_needs_converting_or_the_mode_reads_them(site, text, options, pending):
    run = start(site, text, **options)
    assert pending_rows(site, run) == pending
    assert finish(site, run).rows_done == len(ids(site)) == 5 - options.get("max_rejects", 0)


@pytest.mark.parametrize("comes_late", [False, True])
@pytest.mark.parametrize(
    ("statement", "logged"),
    [(RULE, [1, 2, 3, 4, 5]), (TRIGGER, [5]), ("ALTER TABLE t ADD FOREIGN KEY (parent) REFERENCES t", [])],
    ids=["rule", "trigger", "key_to_itself"],
)
def test_a_table_that_could_tell_gets_one_insert(site, statement, logged, comes_late):
    if not comes_late:
        site.sql(statement)
    run = start(site)
    assert pending_rows(site, run) == (0 if comes_late else 4)
    if comes_late:
        site.sql(statement)
    assert (finish(site, run).rows_done, ids(site)) == (5, [1, 2, 3, 4, 5])
    assert site.numbers("log") == logged


def test_a_key_to_another_table_needs_no_pending_rows(site):
    site.sql("CREATE TABLE parents AS SELECT 1 AS id; ALTER TABLE parents ADD PRIMARY KEY (id)")
    site.sql("ALTER TABLE t ADD FOREIGN KEY (parent) REFERENCES parents")
    run = start(site, max_rejects=1)
    assert pending_rows(site, run) == 0
    assert (finish(site, run).rows_rejected, ids(site)) == (1, [2, 3, 4, 5])


def test_a_file_whose_chunks_were_lost_before_publishing_loads_when_it_is_run_again(site):
    run = start(site)
    site.sql("DELETE FROM bridge_payloads WHERE number = 0")
    site.work()
    assert "missing" in failure_of(run).error
    assert ids(site) == []
    assert site.run("in.csv", None, table="t", atomic=True).wait().rows_done == 5
    assert ids(site) == [1, 2, 3, 4, 5]


def test_a_partition_whose_parent_refers_to_itself_gets_one_insert(site):
    site.sql(f"DROP TABLE t; {PLAIN.replace('TABLE t', 'TABLE p')} PARTITION BY RANGE (id)")
    site.sql("CREATE TABLE t PARTITION OF p DEFAULT; ALTER TABLE p ADD FOREIGN KEY (parent) REFERENCES p")
    assert finish(site, start(site)).rows_done == 5


def test_a_value_that_a_changed_table_no_longer_takes_is_a_reject(site):
    site.sql("INSERT INTO t VALUES (4, 1)")
    run = start(site)
    site.work()
    site.sql(f"ALTER TABLE t ALTER parent SET NOT NULL; {TRIGGER}")
    report = site.resume(run, max_rejects=3).wait()
    assert (report.rows_done, ids(site)) == (2, [1, 3, 4])
    assert [reject.line for reject in run.rejects()] == [3, 5, 6]


def test_a_target_takes_its_slice_from_the_chunks_of_a_ledger_elsewhere(site, tmp_path, sqlite_url):
    site.sql("INSERT INTO t VALUES (8, 1), (9, 2)")
    with ByHandSite(tmp_path, sqlite_url) as elsewhere:
        target = site.settings["database_url"]
        run = start(elsewhere, "id\n1\n2\n3\n4\n5\n", mode="replace", where={"parent": 1}, target=target)
        assert pending_rows(site, run) == 0
        assert finish(elsewhere, run).rows_deleted == 1
    assert site.sql("SELECT parent, count(*) FROM t GROUP BY 1 ORDER BY 1") == [(1, 5), (2, 1)]
