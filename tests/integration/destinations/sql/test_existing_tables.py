import datetime as dt
from decimal import Decimal

import pyarrow as pa
import pytest

from bridge.commits.done_mark import DoneMarkCommit
from bridge.core.errors import SourceError, UsageError
from bridge.core.interruptions import Blocked
from bridge.destinations.kinds import destination_of
from bridge.destinations.options import TableOptions
from bridge.destinations.table_planner import SqlTablePlanner

NUMBERED = {
    "postgresql": "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    "sqlite": "integer PRIMARY KEY",
    "mariadb": "bigint AUTO_INCREMENT PRIMARY KEY",
}


def planner(db, table, **options):
    with db.database.transaction() as connection:
        planner = SqlTablePlanner(table, TableOptions(**options), DoneMarkCommit())
        planner.inspect(connection)
        return planner


def test_headers_match_whatever_their_case_spacing_or_order(db):
    db.run("CREATE TABLE t (order_id integer, full_name text, kept varchar(9) DEFAULT 'default')")
    assert db.load("Full Name,extra,OrderID\nAna,x,1\n") == {}
    assert db.rows() == [(1, "Ana", "default")]
    assert db.warnings == ["left out column 'extra', which the table 't' does not have"]


def test_columns_that_cannot_be_matched_are_refused_at_the_first_chunk(db):
    db.run("CREATE TABLE t (order_id integer NOT NULL, note text)")
    with pytest.raises(SourceError, match="requires column 'order_id'"):
        db.observe("id,note\n1,a\n")
    with pytest.raises(SourceError, match="nothing of the source's columns 'a', 'b' fits"):
        db.observe("a,b\n1,2\n")
    with pytest.raises(SourceError, match="could both be 'order_id'"):
        db.observe("Order ID,OrderId\n1,2\n")


def test_generated_numbered_and_default_columns(db):
    db.run(
        f"CREATE TABLE t (id {NUMBERED[db.kind]}, n integer DEFAULT 7,"
        " twice integer GENERATED ALWAYS AS (n * 2) STORED)"
    )
    assert db.load("id,n,twice\n,1,0\n0,,0\n") == {}
    assert db.warnings == ["left out column 'twice', which the table 't' generates"]
    assert db.load([{"id": 50}, {"id": 51, "n": None}, {"id": 52, "n": 2}]) == {}
    assert db.rows() == [(0, None, None), (1, 1, 2), (50, 7, 14), (51, None, None), (52, 2, 4)]
    assert db.load([{"n": 3}, {}]) == {}
    assert db.run("SELECT n FROM t WHERE id NOT IN (0, 1, 50, 51, 52) ORDER BY n") == [(3,), (7,)]


def test_lists_fill_columns_by_position(db):
    db.run(f"CREATE TABLE t (id {NUMBERED[db.kind]}, name text, n integer)")
    assert db.load([("a", 1), ["b", "2"], ("c",)]) == {3: "the row has a list of 1, not a list of 2"}
    assert db.rows() == [(1, "a", 1), (2, "b", 2)]
    with pytest.raises(SourceError, match="rows of 4 cells"):
        db.load([(1, 2, 3, 4)])


def test_lines_fill_the_one_column_that_needs_them(db):
    db.run(f"CREATE TABLE t (id {NUMBERED[db.kind]}, message text)")
    assert db.load("a, b\n", suffix=".txt") == {}
    assert db.rows() == [(1, "a, b")]


def test_a_real_number_is_never_read_as_thousands(db):
    db.run("CREATE TABLE t (id integer, v numeric(9,3))")
    assert db.load([{"id": 1, "v": 1.234}, {"id": 2, "v": "1,5"}, {"id": 3, "v": "1.234"}]) == {}
    assert db.load(pa.table({"id": [4], "v": [Decimal("1.234")]}), decimal=",") == {}
    assert [float(v) for _, v in db.rows()] == [1.234, 1.5, 1234, 1.234]


def test_typed_values_obey_the_table(postgres):
    postgres.run("CREATE TABLE t (n integer, at timestamp, tags text[], name text, span interval)")
    at = pa.array([1000, 1001, 0], pa.timestamp("ns"))
    data = {"n": [1.0, 2.0, 2.5], "at": at, "tags": [['a"b', None]] * 3, "name": [b"\xc3\xa9"] * 3}
    reasons = postgres.load(pa.table(data | {"span": [dt.timedelta(seconds=-1.5)] * 3}))
    assert "part of its second" in reasons[2]
    assert "rounded" in reasons[3]
    assert postgres.rows() == [
        (1, dt.datetime(1970, 1, 1, microsecond=1), ['a"b', None], "é", dt.timedelta(seconds=-1.5))
    ]


def test_sqlite_columns_with_no_type_keep_values_as_they_come(sqlite):
    sqlite.run("CREATE TABLE t (a, b, c, d)")
    assert sqlite.load([{"a": 1, "b": 1.5, "c": "007", "d": b"x"}]) == {}
    assert sqlite.rows() == [(1, 1.5, "007", b"x")]


def test_a_widened_column_counts_once_the_plan_is_refreshed(db):
    db.run("CREATE TABLE t (id integer, v varchar(2))")
    planned = db.plan("id,v\n1,abc\n")
    assert len(db.load_chunks(planned)) == 1
    db.run("DROP TABLE t", "CREATE TABLE t (id integer, v varchar(3))")
    with db.database.transaction() as connection:
        assert planned.target.is_empty(connection)
        planned.target = destination_of(planned.target.refreshed(connection, planned.plan.job, trusted=True))
    assert db.load_chunks(planned) == []
    with db.database.transaction() as connection:
        assert not planned.target.is_empty(connection)
    db.run("DROP TABLE t")
    with pytest.raises(Blocked, match="dropped"):
        db.load_chunks(planned)
    with db.database.transaction() as connection:
        assert planned.target.is_empty(connection)
        with pytest.raises(UsageError, match="was dropped"):
            planned.target.refreshed(connection, planned.plan.job, trusted=True)


def test_what_cannot_be_a_target(db):
    db.run("CREATE VIEW v AS SELECT 1 AS a")
    for table, words in {"BRIDGE_x": "ledger", "": "must be a name", "a\0": "NUL", "v": "ordinary"}.items():
        with pytest.raises(UsageError, match=words):
            planner(db, table)
    with pytest.raises(UsageError, match="schema 'nope' does not exist"):
        planner(db, "t", schema="nope")


def test_a_table_that_cannot_roll_back_is_refused(mariadb):
    mariadb.run("CREATE TABLE t (a int) ENGINE MyISAM")
    with pytest.raises(UsageError, match="InnoDB"):
        planner(mariadb, "t")


def test_identity(db):
    default = {"postgresql": "public", "sqlite": "main"}.get(db.kind, db.database.engine.url.database)
    assert planner(db, "t").identity == planner(db, "t", schema=default).identity
    assert (planner(db, "t").identity == planner(db, "T").identity) == (db.kind == "sqlite")


def test_schema(postgres):
    postgres.run('CREATE SCHEMA "a%b"', "CREATE TABLE t (other text)")
    assert postgres.load("id\n1\n", schema="a%b", mode="upsert", key="id") == {}
    assert (postgres.run('SELECT * FROM "a%b".t'), postgres.rows()) == ([(1,)], [])
    with pytest.raises(UsageError, match="63 bytes"):
        planner(postgres, "ä" * 32)


def test_a_dotted_name_means_a_schemas_table_unless_a_table_has_that_name(postgres):
    postgres.run("CREATE SCHEMA raw", 'CREATE TABLE "raw.kept" (n int)', "CREATE TABLE raw.kept (n int)")
    for name in ("raw.orders", "raw.kept", "v1.orders"):
        postgres.load("n\n1\n", table=name)
    postgres.load("n\n1\n", table="raw.given", schema="public")
    for table in ("raw.orders", '"raw.kept"', '"v1.orders"', '"raw.given"'):
        assert postgres.run(f"SELECT n FROM {table}") == [(1,)]
    with pytest.raises(UsageError, match="names that begin with bridge_"):
        postgres.load("n\n1\n", table="public.bridge_imports")
