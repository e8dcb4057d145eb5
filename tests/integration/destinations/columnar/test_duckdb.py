import datetime as dt
import uuid
from pathlib import Path

import duckdb
import pytest

from bridge import UsageError
from tests.by_hand import ByHandSite
from tests.columnar import DuckDBFile
from tests.sites import FANOUT, eventually, failure_of, numbers_file


@pytest.fixture
def duck(tmp_path):
    return DuckDBFile(tmp_path)


def test_a_row_that_breaks_a_constraint_is_a_reject(local_on_each_database, duck):
    duck.sql("""CREATE TABLE shops (id int PRIMARY KEY); INSERT INTO shops VALUES (1);
        CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0), shop int REFERENCES shops (id), mail text);
        CREATE UNIQUE INDEX mails ON t (lower(mail)); INSERT INTO t VALUES (1, 1, 1, 'a')""")
    Path("day.csv").write_text("id,n,shop,mail\n1,1,1,\n2,0,1,\n2,1,,\n3,1,9,\n4,1,1,A\n5,1,1,\n5,2,1,\n")
    run = local_on_each_database.schedule("day.csv", 2, table="t", target=duck.target)
    assert (failure_of(run).rows_rejected, duck.rows("t", "id")) == (5, [(1,)])
    assert run.resume(max_rejects=5).wait().rows_done == 2
    assert [(reject.text, reject.reason) for reject in run.rejects()] == [
        ("1,1,1,", "it is a duplicate by PRIMARY KEY(id)"),
        ("2,0,1,", "it breaks CHECK((n > 0))"),
        ("3,1,9,", "it breaks FOREIGN KEY (shop) REFERENCES shops(id)"),
        ("4,1,1,A", "it is a duplicate by the index mails"),
        ("5,2,1,", "it is a duplicate by PRIMARY KEY(id)"),
    ]
    assert duck.rows("t", "id, n") == [(1, 1), (2, 1), (5, 1)]


def test_its_own_types_and_defaults(local, duck):
    duck.sql("""CREATE SEQUENCE ids START 10; CREATE SCHEMA s;
        CREATE TABLE s.t (id int DEFAULT nextval('ids'), mood enum('ok', 'it''s'), u uuid, clock time,
            ns timestamp_ns, big hugeint, note text DEFAULT 'none', twice AS (id * 2), tags text[])""")
    good = {"mood": "it's", "u": uuid.UUID(int=1), "clock": "2:30 pm", "big": 2**100}
    rows = [good, {"id": 1, "note": "a"}, {"mood": "sad"}, {"ns": "9999-01-01"}]
    run = local.schedule(rows, table="T", schema="s", target=duck.target, max_rejects=2)
    assert run.wait().rows_done == 2
    assert [reject.line for reject in run.rejects()] == [3, 4]
    assert duck.sql("SELECT id, mood, u, clock, big, note FROM s.t ORDER BY id") == [
        (1, None, None, None, None, "a"),
        (10, "it's", uuid.UUID(int=1), dt.time(14, 30), 2**100, "none"),
    ]
    with pytest.raises(UsageError, match=r"'tags' .* is of the type VARCHAR\[\]"):
        local.schedule([{"tags": ["a"]}], table="t", schema="s", target=duck.target)


def test_a_file_that_is_held_is_waited_for_and_its_holder_named(local, duck):
    holder = duck.held(local)
    caller = local.spawn(*FANOUT, "run", numbers_file(3), "--table", "t", "--target", "duckdb:///a.duckdb")
    eventually(lambda: f"(PID {holder.pid})" in caller.output())
    holder.kill()
    assert caller.wait(90) == 0, caller.output()
    assert duck.rows("t") == [(0,), (1,), (2,)]
    with duck.connect(), pytest.raises(UsageError, match="close that connection"):
        local.schedule([{"n": 3}], table="t", target=duck.target)


def once_the_file_is_held(row):
    eventually(Path("held").exists)
    return row


def test_publishing_waits_for_a_held_file_and_uses_no_retry(local, duck):
    duck.sql("CREATE TABLE t (n int)")
    run = local.schedule(
        [{"n": 1}], table="t", target=duck.target, transform=once_the_file_is_held, retries=0
    )
    holder = duck.held(local, read_only=True)
    Path("held").touch()
    eventually(lambda: f"(PID {holder.pid})" in (run.status().waiting_for or ""))
    holder.kill()
    assert run.wait().rows_done == 1
    assert duck.rows("t") == [(1,)]


def test_a_column_changed_before_publishing_is_planned_anew(local, duck):
    duck.sql("CREATE TABLE t (n tinyint)")
    Path("day.csv").write_text("n\n1\n1000\n")
    run = local.schedule("day.csv", table="t", target=duck.target)
    failure_of(run)
    duck.sql("ALTER TABLE t ALTER n TYPE int")
    with pytest.raises(UsageError, match="was changed; run the source again"):
        run.resume()
    local.schedule("day.csv", table="t", target=duck.target).wait()
    assert duck.rows("t") == [(1,), (1000,)]


def test_a_dotted_name_means_a_schemas_table(local, duck):
    duck.sql("CREATE SCHEMA raw")
    local.schedule(numbers_file(2), table="raw.orders", target=duck.target).wait()
    assert duck.rows("raw.orders") == [(0,), (1,)]


def test_an_upsert_updates_a_parent_and_rows_may_refer_to_later_ones(tmp_path, sqlite_url):
    with duckdb.connect("a.duckdb") as file:
        file.execute("""CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, v text);
            CREATE TABLE child (id int REFERENCES t (id));
            INSERT INTO t VALUES (1, 'a', 'old'), (2, 'b', 'old');
            INSERT INTO child VALUES (1);
            CREATE TABLE tree (id int PRIMARY KEY, up int REFERENCES tree (id))""")
    Path("t.csv").write_text("id,code,v\n1,a,new\n2,c,new\n")
    Path("tree.csv").write_text("id,up\n3,2\n2,1\n1,\n4,9\n5,4\n")
    with ByHandSite(tmp_path, sqlite_url) as site:
        site.run("t.csv", table="t", target="duckdb:///a.duckdb", mode="upsert").wait()
        run = site.run("tree.csv", table="tree", target="duckdb:///a.duckdb", max_rejects=2)
        assert [reject.text for reject in run.rejects()] == ["4,9", "5,4"]
    with duckdb.connect("a.duckdb") as file:
        assert file.sql("FROM t ORDER BY 1").fetchall() == [(1, "a", "new"), (2, "c", "new")]
        assert file.sql("FROM tree ORDER BY 1").fetchall() == [(1, None), (2, 1), (3, 2)]


def test_keys_and_slices_go_by_their_columns_collation(tmp_path, sqlite_url, duck):
    duck.sql("CREATE TABLE t (k varchar COLLATE nocase, v int)")
    with ByHandSite(tmp_path, sqlite_url) as site:

        def load(text, **options):
            Path("in.csv").write_text(text)
            return site.run("in.csv", table="t", target=duck.target, **options).wait()

        load("k,v\nNorth,1\nNorth,2\n")
        load("v\n3\n", mode="replace", where={"k": "north"})
        assert not load("k,v\nNorth,1\nNorth,2\n").already_loaded
        load("k,v\nb,4\nB,5\n", mode="upsert", key="k")
    assert duck.rows("t", "v") == [(1,), (2,), (3,), (5,)]


@pytest.mark.parametrize(
    ("text", "options", "kept"),
    [
        ("k,v\nb,9\nB,5\nc,1\n", {"order_by": "v"}, [(1,), (9,)]),
        ("k,v,op\nb,4,\nc,1,\nB,,D\n", {"delete_when": {"op": "D"}}, [(1,)]),
        ("k,v,op\nB,,D\nb,4,\nc,1,\n", {"delete_when": {"op": "D"}}, [(1,), (4,)]),
    ],
)
def test_a_row_outdates_another_whose_key_the_collation_finds_equal(
    tmp_path, sqlite_url, duck, text, options, kept
):
    duck.sql("CREATE TABLE t (k varchar COLLATE nocase, v int)")
    Path("in.csv").write_text(text)
    with ByHandSite(tmp_path, sqlite_url) as site:
        report = site.run("in.csv", table="t", target=duck.target, mode="upsert", key="k", **options).wait()
    assert (duck.rows("t", "v"), report.rows_skipped) == (kept, 3 - len(kept))


def test_more_rows_than_a_row_group_land_in_their_order(tmp_path, sqlite_url, duck):
    with ByHandSite(tmp_path, sqlite_url) as site:
        site.run(numbers_file(250_000), None, table="t", target=duck.target).wait()
    assert duck.sql("SELECT count(*), count(*) FILTER (n = rowid) FROM t") == [(250_000, 250_000)]
