import datetime as dt

import pytest

from bridge.core.errors import UsageError
from bridge.core.previous import Earlier
from bridge.destinations.table_planner import SqlTablePlanner
from tests import transforms


@pytest.fixture
def guessing(monkeypatch):
    """Has a bench tell each planner of its earlier loads, as a caller does from the ledger."""

    def remembering(bench):
        inspect = SqlTablePlanner.inspect

        def inspect_and_remember(planner, connection):
            inspect(planner, connection)
            planner.remember([Earlier("monday", getattr(bench, "decisions", {}), True, False)])

        monkeypatch.setattr(SqlTablePlanner, "inspect", inspect_and_remember)
        return bench

    return remembering


def test_guessed_types_widen_without_loss(db, guessing):
    guessing(db).load("id,amount,day,later,n\n1,10,2026-01-05,,1\n", mode="upsert", key="id")
    db.load("id\n2\n")
    source = "id,amount,day,later,n\n3,10.55,2026-01-06 10:30,7,2.0\n4,x,,,\n4.5,1,,,\n"
    assert db.load(source).keys() == {3, 4}
    assert list(db.families().values()) == ["integer", "decimal", "timestamp", "integer", "integer"]
    assert list(db.decisions["columns_widened"]) == ["amount", "day", "later"]
    first, _, third = db.rows()
    assert (float(first[1]), str(first[2])) == (10, "2026-01-05 00:00:00")
    assert (float(third[1]), str(third[2]), *third[3:]) == (10.55, "2026-01-06 10:30:00", 7, 2)
    assert db.load("id,later\n5,7.5\n") == {}


@pytest.mark.parametrize(
    ("first", "options", "second", "family"),
    [
        ("1", {}, "1.234,5", "decimal"),
        ("1", {}, "$1.50", "decimal"),
        ("1", {}, "9" * 19, "decimal"),
        ("1", {}, "4.00638E+25", "integer"),
        ("1", {}, "007", "integer"),
        ("1", {"new_types": "reject"}, "1.5", "integer"),
        ("1", {"types": {"v": "bigint"}}, "1.5", "integer"),
        ("2026-01-05", {}, "2026-01-06 00:00:00", "date"),
        ("2026-01-05", {}, "2026-01-06T00:00:01", "timestamp"),
        ("", {}, "2026-01-06", "date"),
        ("", {}, "a", "text"),
        ("a", {}, "1", "text"),
    ],
)
def test_what_widens(sqlite, guessing, first, options, second, family):
    for cell in (first, second):
        guessing(sqlite).load(f'id,v\n1,"{cell}"\n', **options)
    assert sqlite.families()["v"] == family


def test_typed_values_widen_too(sqlite, guessing):
    guessing(sqlite).load([{"n": 1, "day": dt.date(2026, 1, 5), "m": 1}])
    assert sqlite.load([{"n": 0.5, "day": dt.datetime(2026, 1, 6, 7)}], decimal=",") == {}
    assert sqlite.load('{"m": 1.25}\n', suffix=".jsonl") == {}
    assert list(sqlite.families().values()) == ["decimal", "timestamp", "decimal"]


def test_a_users_column_widens_only_when_asked_and_keeps_all_else(db):
    db.run(
        "CREATE TABLE t (id integer PRIMARY KEY, n integer NOT NULL DEFAULT 5,"
        " code varchar(2) UNIQUE, p integer)",
        "CREATE INDEX by_p ON t (p)",
        "INSERT INTO t VALUES (1, 1, 'a', 1)",
    )
    source = "id,n,code,p\n3000000000,-3000000000,abcde,1.5\n"
    assert "--new-types widen) does, or allow_lossy" in db.load("id,p\n2,1.5\n")[2]
    assert db.load(source, new_types="widen") == {}
    assert db.load("id,code\n2,b\n3,a\n").keys() == {3}
    assert [(*row[:3], row[3] and float(row[3])) for row in db.rows()] == [
        (1, 1, "a", 1),
        (2, 5, "b", None),
        (3000000000, -3000000000, "abcde", 1.5),
    ]
    assert db.table().columns[1].required
    db.run("DROP INDEX by_p" + " ON t" * (db.kind == "mariadb"))


def test_sqlite_keeps_the_triggers_views_and_counter_of_a_widened_table(sqlite):
    sqlite.run(
        "CREATE TABLE t (id integer PRIMARY KEY AUTOINCREMENT, [a b] int CHECK ([a b] <> ''), c AS (id * 2))",
        "CREATE TABLE log (id integer)",
        "CREATE TRIGGER logs AFTER INSERT ON t BEGIN INSERT INTO log VALUES (new.id); END",
        "CREATE VIEW v AS SELECT * FROM t",
        "INSERT INTO t VALUES (1, 1), (7, 7)",
        "DELETE FROM t WHERE id = 7",
    )
    assert sqlite.load("a b\n1.5\n", new_types="widen") == {}
    assert (sqlite.rows("v"), sqlite.rows("log")) == ([(1, "1", 2), (8, "1.5", 16)], [(1,), (7,), (8,)])


@pytest.mark.parametrize(
    ("check", "other", "named"),
    [
        ("CHECK (v < 10)", "CREATE VIEW every AS SELECT v FROM t", "table 't'"),
        ("", 'CREATE VIEW large AS SELECT * FROM t WHERE 100 <= t."v"', "view 'large'"),
        ("", "CREATE TRIGGER g BEFORE DELETE ON t WHEN OLD.v = 7 BEGIN SELECT 1; END", "trigger 'g'"),
    ],
)
def test_sqlite_does_not_make_text_of_numbers_that_its_schema_compares(sqlite, check, other, named):
    sqlite.run(f"CREATE TABLE t (v int {check}, vv int)", other, "CREATE TABLE u (vv int CHECK (vv > 0))")
    with pytest.raises(UsageError, match=f"the {named} compares it"):
        sqlite.load("v,vv\n1.5,1\n", new_types="widen")
    assert sqlite.load("v,vv\n1,1.5\n", new_types="widen") == {}


def test_a_column_that_a_triggers_function_uses_keeps_its_type(postgres):
    code = "BEGIN IF NEW.v < 0 OR NEW.name = '' THEN RETURN NULL; END IF; RETURN NEW; END"
    postgres.run(
        "CREATE TABLE t (v int, vv int, name varchar(1))",
        f"CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $${code}$$",
        "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
    )
    assert postgres.load("v,vv,name\n1,1,a\n") == {}
    with pytest.raises(UsageError, match="the function of the trigger 'g' uses it"):
        postgres.load("v,vv,name\n1.5,1,a\n", new_types="widen")
    assert postgres.load("v,vv,name\n1,1.5,abc\n", new_types="widen") == {}


def test_what_stands_in_the_way_is_named(postgres, guessing):
    guessing(postgres).load("id,v\n1,1\n")
    postgres.run("CREATE VIEW totals AS SELECT sum(v) FROM t")
    assert postgres.load("id,v\n2,1.5\n").keys() == {2}
    assert "as the view totals depends on it; it stays bigint" in postgres.warnings[0]
    with pytest.raises(UsageError, match="the view totals"):
        postgres.load("id,v\n2,1.5\n", new_types="widen")
    with pytest.raises(UsageError, match="transform"):
        postgres.load("id,v\n2,1.5\n", new_types="widen", transform=transforms.same)


def test_an_import_that_was_planned_before_the_widening_still_lands_right(postgres):
    postgres.run("CREATE TABLE t (id integer, v bigint)", "INSERT INTO t VALUES (1, 1)")
    older = postgres.plan("id,v\n2,10\n")
    postgres.load("id,v\n3,0.5\n", new_types="widen")
    assert postgres.load_chunks(older) == []
    assert postgres.texts("v") == ["1", "10", "0.5"]
