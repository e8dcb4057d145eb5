import concurrent.futures
import random

import pytest
import sqlalchemy as sa

from bridge.core.errors import SourceError, UsageError


@pytest.mark.parametrize("chunk_size", [7, 500])
def test_the_last_row_for_a_key_wins_however_chunks_are_ordered(db, chunk_size, monkeypatch):
    monkeypatch.setattr("bridge.warehouses.postgresql.writer._MOST_ROWS_SORTED", 0)
    pick = random.Random(1)
    rows = [{"a": pick.randrange(4), "b": pick.choice(["x", "X", "x "]), "n": n} for n in range(100)]
    db.load([{"a": 0, "b": "x", "n": -1}, {"a": 9, "b": "x", "n": -1}], mode="upsert", key=["a", "b"])
    planned = db.plan(rows, chunk_size=chunk_size, mode="upsert")
    pick.shuffle(planned.chunks)
    assert db.load_chunks(planned) + db.publish(planned) == []
    last = {(9, "x"): -1} | {(row["a"], row["b"]): row["n"] for row in rows}
    assert {(a, b): n for a, b, n in db.rows()} == last


def test_an_upsert_rejects_bad_rows_and_touches_no_other(db):
    db.run(
        "CREATE TABLE t (id integer PRIMARY KEY, mail varchar(9) UNIQUE, n integer CHECK (n > 0), kept text)",
        "INSERT INTO t VALUES (1, 'a', 1, 'k'), (2, 'b', 1, 'k')",
    )
    reasons = db.load("id,mail,n\n1,a,2\n1,a,-1\n3,b,5\n,c,1\n4,d,4\n", mode="upsert")
    assert reasons.keys() == {3, 4, 5}
    assert db.rows() == [(1, "a", 2, "k"), (2, "b", 1, "k"), (4, "d", 4, None)]


def test_two_spellings_of_a_key_are_one_key(db):
    db.run("CREATE TABLE t (id numeric(5,2) PRIMARY KEY, v varchar(9) DEFAULT 'unset')")
    rows = [{"id": "1.5", "v": "a"}, {"id": "1.50", "v": "b"}, {"id": "2", "v": "c"}, {"id": "2"}]
    assert db.load(rows, mode="upsert") == {}
    assert [v for _, v in db.rows()] == ["b", "unset"]


def test_an_upsert_needs_a_key_that_is_unique(db):
    db.run("CREATE TABLE t (id integer, v text)", "CREATE TABLE u (id integer PRIMARY KEY, v text)")
    for table in ("t", "missing"):
        with pytest.raises(UsageError, match="needs key"):
            db.load("id,v\n1,a\n", table, mode="upsert")
    with pytest.raises(UsageError, match="unique index on column 'id'"):
        db.load("id,v\n1,a\n", mode="upsert", key="id")
    with pytest.raises(SourceError, match="column 'id'"):
        db.load("v\na\n", "u", mode="upsert")


def test_two_upserts_at_once_do_not_deadlock(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, v integer)")
    imports = [
        db.plan([{"id": n, "v": v} for n in range(2000)][::v], "t", 500, mode="upsert") for v in (1, -1)
    ]
    for planned in imports:
        db.load_chunks(planned)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(db.publish, imports)) == [[], []]
    assert db.run("SELECT count(*), count(DISTINCT v) FROM t") == [(2000, 1)]


def test_replace_shows_the_old_rows_until_it_commits(db):
    db.run(
        "CREATE TABLE t (id integer)",
        "CREATE UNIQUE INDEX one_each ON t (id)",
        "CREATE VIEW v AS SELECT id FROM t",
        "INSERT INTO t VALUES (1), (9)",
    )
    planned = db.plan("id\n1\n2\n3\n4\n2\n", mode="replace")
    assert db.load_chunks(planned) == []
    with db.database.connect() as connection, connection.begin() as crashed:
        planned.publish(connection)
        with db.database.transaction(reading=True) as reader:
            assert reader.exec_driver_sql("SELECT id FROM v ORDER BY id").all() == [(1,), (9,)]
        crashed.rollback()
    assert [reject.line for reject in db.publish(planned)] == [6]
    assert db.rows("v") == [(1,), (2,), (3,), (4,)]


def test_replace_keeps_grants_and_obeys_row_security(postgres):
    url = postgres.database.engine.url
    role = f"role_{url.database}"
    postgres.run(
        f"CREATE ROLE {role} LOGIN",
        "CREATE TABLE t (id integer PRIMARY KEY)",
        "INSERT INTO t VALUES (1), (100)",
        f"GRANT CREATE ON SCHEMA public TO {role}",
        f"GRANT SELECT, INSERT, DELETE ON t TO {role}",
        "ALTER TABLE t ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY own ON t USING (id < 100)",
    )
    limited = type(postgres)(url.set(username=role).render_as_string())
    assert limited.load("id\n2\n2\n", mode="replace").keys() == {3}
    assert (limited.rows(), postgres.rows()) == ([(2,)], [(2,), (100,)])
    limited.database.engine.dispose()


def test_no_rows_do_not_empty_a_table_unless_asked(db):
    db.run("CREATE TABLE t (id integer CHECK (id > 0))", "INSERT INTO t VALUES (1)")
    for source in ("id\nx\n", "id\n-1\n", [], "id\n"):
        db.load(source, mode="replace")
        assert db.rows() == [(1,)]
    assert "allow_empty" in db.warnings[0]
    db.load([], mode="replace", allow_empty=True)
    assert db.rows() == []


def test_replace_does_not_cascade(db):
    db.run(
        "CREATE TABLE t (id integer PRIMARY KEY)",
        "CREATE TABLE child (id integer, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
    )
    with pytest.raises(UsageError, match=r"'child'.*upsert"):
        db.load("id\n1\n", mode="replace")


def test_an_atomic_append_lands_at_once_and_leaves_no_staging_table(db):
    wide = random.Random(1).randbytes(1_500_000).hex()
    planned = db.plan([{"id": 1, "v": wide}, {"id": 2, "v": "b"}], chunk_size=1, atomic=True)
    assert planned.plan.job.table.stage
    assert (db.load_chunks(planned), db.rows()) == ([], [])
    assert (db.publish(planned), db.rows()) == ([], [(1, wide), (2, "b")])
    with db.database.transaction() as connection:
        assert sa.inspect(connection).get_table_names() == ["t"]
