"""Taking imports back, and the histories of slices."""

import functools
import re
from pathlib import Path

import pytest
import sqlalchemy as sa

import bridge
from bridge import UsageError
from tests.sites import Site, failure_of

MONDAY, TUESDAY = ({"mode": "replace", "where": {"day": day}} for day in ("2026-01-05", "2026-01-06"))


@pytest.fixture(params=["sqlite", "postgres", "mariadb", "postgres-target"])
def site(request, tmp_path, local_lease):
    database, _, is_target = request.param.partition("-")
    url = request.getfixturevalue(f"{database}_url")
    ledger_url = f"sqlite:///{tmp_path}/ledger.sqlite" if is_target else url
    with Site("local", tmp_path, database_url=ledger_url, lease_seconds=local_lease, workers=2) as site:
        if is_target:
            site.database = site.enter_context(Site("local", tmp_path, database_url=url)).database
            site.schedule = functools.partial(site.schedule, target=url)
        yield site


def start(site, name, text, **options):
    Path(name).write_text(text)
    return site.schedule(name, 2, **{"table": "t", "lineage": True} | options)


def load(site, name, text, **options):
    run = start(site, name, text, **options)
    run.wait()
    return run


def whole(site):
    return site.sql("SELECT * FROM t ORDER BY 1")


def displaced_tables(site):
    return [name for name in sa.inspect(site.database.engine).get_table_names() if "displaced" in name]


def counts(undone):
    return undone.rows_removed, undone.rows_restored


def test_a_days_correction_is_undone_and_leaves_the_other_days_alone(site):
    load(site, "mon.csv", "n\n1\n2\n", **MONDAY)
    first = load(site, "tue.csv", "n\n3\n4\n5\n", **TUESDAY)
    before = whole(site)
    correction = load(site, "tue-2.csv", "n\n6\n7\n", **TUESDAY)
    assert load(site, "mon.csv", "n\n1\n2\n", **MONDAY).status().already_loaded
    with pytest.raises(UsageError, match=f"undo that one first with `fanout undo {correction.id}`"):
        first.undo()

    assert counts(correction.undo(dry_run=True)) == (2, 3)
    assert site.numbers("t") == [1, 2, 6, 7]
    assert counts(correction.undo()) == (2, 3)
    assert whole(site) == before
    assert load(site, "tue.csv", "n\n3\n4\n5\n", **TUESDAY).id == first.id
    with pytest.raises(UsageError, match="already been undone"):
        correction.undo()

    first.undo()
    assert site.numbers("t") == [1, 2]
    assert not load(site, "tue-2.csv", "n\n6\n7\n", **TUESDAY).status().already_loaded
    assert site.numbers("t") == [1, 2, 6, 7]


def test_an_upsert_gives_back_the_rows_that_it_changed(site):
    site.sql("CREATE TABLE t (n integer PRIMARY KEY, v varchar(9) CHECK (v <> 'bad'), note varchar(9))")
    site.sql("INSERT INTO t VALUES (1, 'by hand', 'kept')")
    append = load(site, "a.csv", "n,v\n2,a\n3,a\n4,a\n")
    before = whole(site)
    upsert = load(site, "b.csv", "n,v\n1,b\n2,b\n2,c\n3,bad\n5,b\n", mode="upsert", max_rejects=1)
    apart = load(site, "c.csv", "n,v\n9,c\n", mode="upsert")
    with pytest.raises(UsageError, match=f"later import {upsert.id} touched the same rows"):
        append.undo()
    assert counts(upsert.undo()) == (3, 2)
    assert counts(apart.undo()) == (1, 0)
    assert whole(site) == before
    assert counts(append.undo()) == (3, 0)
    assert whole(site) == [(1, "by hand", "kept", None, None, None)]
    assert displaced_tables(site) == []


def test_a_half_done_append_goes_and_its_file_loads_again(site):
    site.sql("CREATE TABLE t (n integer CHECK (n <> 3))")
    load(site, "other.csv", "n\n9\n")
    run = start(site, "a.csv", "n\n1\n2\n3\n4\n5\n6\n", max_in_flight=1)
    assert failure_of(run).rows_done == 3
    assert site.fanout("undo", run.id, "--json")["rows_removed"] == 3
    assert site.numbers("t") == [9]
    assert "it was undone" in site.fanout("resume", run.id, expect=2).stderr
    load(site, "a.csv", "n\n1\n2\n3\n4\n5\n6\n", max_rejects=1)
    assert site.numbers("t") == [1, 2, 4, 5, 6, 9]


def test_a_replace_gives_back_numbers_and_a_column_that_came_later(site):
    number = {"postgresql": "integer GENERATED ALWAYS AS IDENTITY", "mysql": "integer AUTO_INCREMENT"}
    site.sql(f"CREATE TABLE t (id {number.get(site.database.engine.name, 'integer')} PRIMARY KEY, n integer)")
    site.sql("INSERT INTO t (n) VALUES (7), (8)")
    run = load(site, "a.csv", "n\n1\n", mode="replace")
    site.sql("ALTER TABLE t ADD COLUMN more integer DEFAULT 5")
    run.undo()
    assert whole(site) == [(1, 7, None, None, None, 5), (2, 8, None, None, None, 5)]


def test_a_key_that_the_table_compares_loosely_is_given_back(site):
    loose = {"postgresql": "numeric", "mysql": "varchar(9) COLLATE utf8mb4_general_ci"}
    kind = loose.get(site.database.engine.name, "text COLLATE NOCASE")
    old, new = ("1.0", "1.00") if kind == "numeric" else ("a", "A")
    site.sql(f"CREATE TABLE t (k {kind} PRIMARY KEY, n integer)")
    site.sql(f"INSERT INTO t VALUES ('{old}', 1)")
    assert counts(load(site, "a.csv", f"k,n\n{new},2\n", mode="upsert").undo()) == (1, 1)
    assert site.numbers("t") == [1]


def test_a_key_that_a_trigger_rewrites_is_given_back(postgres_url, local_lease, tmp_path):
    with Site("local", tmp_path, database_url=postgres_url, lease_seconds=local_lease) as site:
        site.sql("""CREATE TABLE t (k text PRIMARY KEY, n integer); INSERT INTO t VALUES ('a', 1), ('b', 2);
            CREATE FUNCTION low() RETURNS trigger LANGUAGE plpgsql
              AS 'BEGIN NEW.k = lower(NEW.k); RETURN NEW; END';
            CREATE TRIGGER low BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION low()""")
        assert counts(load(site, "a.csv", "k,n\nA,3\n", mode="upsert").undo()) == (1, 1)
        assert site.numbers("t") == [1, 2]


def test_rows_that_others_refer_to_are_not_taken_away(site):
    site.sql("CREATE TABLE t (n integer PRIMARY KEY, v integer)")
    site.sql("CREATE TABLE lines_of_t (m integer, FOREIGN KEY (m) REFERENCES t (n) ON DELETE CASCADE)")
    append = load(site, "a.csv", "n,v\n1,1\n")
    upsert = load(site, "b.csv", "n,v\n1,2\n2,2\n", mode="upsert")
    site.sql("INSERT INTO lines_of_t VALUES (1)")
    upsert.undo()
    with pytest.raises(UsageError, match="the table 'lines_of_t' refers to them 1 time"):
        append.undo()
    assert site.sql("SELECT m, v FROM lines_of_t, t") == [(1, 1)]


def test_a_later_row_with_a_displaced_key_is_in_the_way(site):
    site.sql("CREATE TABLE t (n integer PRIMARY KEY)")
    site.sql("INSERT INTO t VALUES (1)")
    replace = load(site, "a.csv", "n\n2\n", mode="replace")
    later = load(site, "b.csv", "n\n1\n")
    with pytest.raises(UsageError, match=f"`fanout undo {later.id}`"):
        replace.undo()
    later.undo()
    site.sql("INSERT INTO t (n) VALUES (1)")
    with pytest.raises(UsageError, match="rows that no import wrote have since taken keys"):
        replace.undo()


def test_it_says_why_when_there_is_no_lineage_or_after_prune(site):
    plain = load(site, "a.csv", "n\n1\n", lineage=False)
    with pytest.raises(UsageError, match=re.escape("ran without lineage (--lineage)")):
        plain.undo()
    run = load(site, "b.csv", "n\n2\n", mode="replace")
    assert len(displaced_tables(site)) == 1
    site.fanout("prune", "--older-than", 0)
    assert displaced_tables(site) == []
    with pytest.raises(UsageError, match="was pruned"):
        run.undo()
    assert site.numbers("t") == [2]


def test_a_slice_that_was_deleted_by_hand_loads_again(site):
    for day in (MONDAY, TUESDAY):
        load(site, "same.csv", "n\n1\n", **day)
    site.sql("DELETE FROM t WHERE day = '2026-01-05'")
    again = [load(site, "same.csv", "n\n1\n", **day).status().already_loaded for day in (MONDAY, TUESDAY)]
    assert again == [False, True]
    assert site.numbers("t") == [1, 1]


def test_rows_of_several_files_lead_back_to_each(local):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text(f"v\n{name}\n")
    local.schedule(bridge.files("b.csv", "a.csv"), table="t", lineage=True).wait()
    found = local.sql("SELECT v, _source, _line FROM t ORDER BY 1")
    assert [(v, Path(source).name, line) for v, source, line in found] == [
        (n, n, 2) for n in ("a.csv", "b.csv")
    ]
