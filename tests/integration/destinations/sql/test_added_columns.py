import pytest

from bridge.core.interruptions import Blocked
from tests import transforms

WIDER = "id,Ship Day,weight\n2,2026-01-06,7\n"


@pytest.fixture
def table(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (1)")


@pytest.mark.parametrize("mode", ["append", "upsert"])
def test_a_new_column_gets_the_type_of_its_cells(db, table, mode):
    assert db.load(WIDER, new_columns="add", mode=mode, types={"weight": "text"}) == {}
    assert db.families() == {"id": "integer", "Ship Day": "date", "weight": "text"}
    assert db.texts("Ship Day") == [None, "2026-01-06"]
    assert db.decisions["columns_added"] == ["Ship Day", "weight"]


def test_it_comes_in_the_commit_of_an_atomic_imports_rows(db, table):
    planned = db.plan(WIDER, new_columns="add", atomic=True)
    db.load_chunks(planned)
    assert db.rows() == [(1,)]
    with db.database.connect() as connection, connection.begin() as transaction:
        planned.publish(connection)
        transaction.rollback()
    assert db.rows() == [(1, None, None) if db.kind == "mariadb" else (1,)]  # its DDL commits by itself
    assert db.publish(planned) == []
    assert db.texts("weight") == [None, "7"]


def test_two_imports_may_bring_the_same_column(db, table):
    both = [db.plan(f"id,weight\n{n},{n}\n", new_columns="add", atomic=True) for n in (2, 3)]
    for planned in both:
        assert db.load_chunks(planned) + db.publish(planned) == []
    assert db.rows() == [(1, None), (2, 2), (3, 3)]


def test_a_transforms_new_column_is_named_in_types(db, table):
    db.load("id,give\n2,a\n", transform=transforms.as_told, new_columns="add", types={"a": "text"})
    assert db.rows() == [(1, None), (2, "new")]


def test_readers_are_not_kept_waiting_behind_it(postgres):
    postgres.run("CREATE TABLE t (id integer)")
    planned = postgres.plan(WIDER, new_columns="add", atomic=True)
    postgres.load_chunks(planned)
    with postgres.database.engine.connect() as reader, reader.begin():
        reader.exec_driver_sql("SELECT * FROM t")
        with pytest.raises(Blocked):
            postgres.publish(planned)
    assert postgres.publish(planned) == []
    assert postgres.texts("weight") == ["7"]
