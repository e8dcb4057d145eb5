import concurrent.futures
import random
import time

import pytest

from bridge.core.interruptions import Blocked
from bridge.warehouses.sql import writer_of


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("chunk_size", [2, 100])
def test_a_row_that_breaks_a_constraint_is_a_reject_and_the_rest_load(db, chunk_size, atomic):
    deferred = "" if db.kind == "mariadb" else "DEFERRABLE INITIALLY DEFERRED"
    db.run(
        "CREATE TABLE parent (id integer PRIMARY KEY)",
        "INSERT INTO parent VALUES (1)",
        "CREATE TABLE t (id integer PRIMARY KEY, n integer NOT NULL CHECK (n > 0), p integer,"
        f" FOREIGN KEY (p) REFERENCES parent (id) {deferred})",
        "INSERT INTO t VALUES (1, 1, NULL)",
    )
    lines = ["1,2,", "2,-1,", "2,3,1", "2,4,1", "3,,1", "4,5,9", "5,x,1", "6,6,"]
    reasons = db.load("id,n,p\n" + "\n".join(lines), chunk_size=chunk_size, atomic=atomic)
    assert db.rows() == [(1, 1, None), (2, 3, 1), (6, 6, None)]
    assert sorted((reject.line, reject.text) for reject in db.rejects) == [
        (line, lines[line - 2]) for line in (2, 3, 5, 6, 7, 8)
    ]
    assert all("unique" in reasons[line].lower() or "Duplicate" in reasons[line] for line in (2, 5))
    assert "constraint" in reasons[3].lower()
    assert reasons[6] == "column 'n': it is empty, and the table requires a value"
    assert "foreign key" in reasons[7].lower()


def test_a_row_may_come_before_the_row_it_refers_to(db):
    deferred = "" if db.kind == "mariadb" else "DEFERRABLE INITIALLY DEFERRED"
    db.run(
        f"CREATE TABLE t (id integer PRIMARY KEY, up integer, FOREIGN KEY (up) REFERENCES t (id) {deferred})"
    )
    assert db.load("id,up\n1,2\n5,9\n2,3\n3,3\n", chunk_size=9).keys() == {3}
    assert db.rows() == [(1, 2), (2, 3), (3, 3)]


def test_a_trigger_can_reject_a_row(db):
    each = "CREATE TRIGGER guard BEFORE INSERT ON t FOR EACH ROW"
    triggers = {
        "postgresql": [
            "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS"
            " $$ BEGIN IF NEW.id % 7 = 0 THEN RAISE 'unlucky'; END IF; RETURN NEW; END $$",
            f"{each} EXECUTE FUNCTION f()",
        ],
        "sqlite": [f"{each} WHEN NEW.id % 7 = 0 BEGIN SELECT RAISE(ABORT, 'unlucky'); END"],
        "mariadb": [
            f"{each} IF NEW.id % 7 = 0 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'unlucky'; END IF"
        ],
    }
    db.run("CREATE TABLE t (id integer)", *triggers[db.kind])
    reasons = db.load([{"id": n} for n in range(1, 51)], chunk_size=50)
    assert reasons == dict.fromkeys(range(7, 51, 7), "unlucky")
    assert db.rows() == [(n,) for n in range(1, 51) if n % 7]


@pytest.mark.parametrize(
    "definition",
    [
        "CREATE UNIQUE INDEX ON t (v)",
        'CREATE UNIQUE INDEX ON t (lower(v) COLLATE "C") INCLUDE (id) WHERE id % 2 = 0',
        "ALTER TABLE t ADD UNIQUE (v) DEFERRABLE INITIALLY DEFERRED",
        "ALTER TABLE t ADD CHECK (v <> 'same' OR id = 0)",
        "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parent",
    ],
)
def test_many_broken_rows_take_few_subtransactions(postgres, definition):
    postgres.run(
        "CREATE TABLE parent (id integer PRIMARY KEY)",
        "INSERT INTO parent SELECT n FROM generate_series(0, 999) n WHERE n % 20 <> 0 OR n = 0",
        "CREATE TABLE t (id integer, v text)",
        definition,
    )
    rows = [{"id": n, "v": f'a"\\{n}' if n % 20 else "same"} for n in range(1000)]
    assert sorted(postgres.load(rows, chunk_size=1000)) == list(range(21, 1000, 20))
    assert postgres.run("SELECT count(*), count(DISTINCT xmin::text) FROM t") == [(951, 1)]


def test_rows_go_to_their_partitions(postgres):
    postgres.run(
        "CREATE TABLE t (id integer PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
    )
    assert postgres.load("id\n1\n1\n20\n2\n", chunk_size=9).keys() == {3, 4}
    assert postgres.rows("low") == [(1,), (2,)]


def test_chunks_with_the_same_keys_in_opposite_orders_both_finish(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY)")
    keys = list(range(4000))
    planned = db.plan([{"id": key} for key in keys + keys[::-1]], chunk_size=len(keys))
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        rejects = list(pool.map(lambda rows: db.load_chunks(planned, [rows]), planned.chunks))
    assert sum(map(len, rejects)) == len(keys)
    assert db.rows() == [(key,) for key in keys]


def test_a_chunk_that_waits_for_a_key_holds_none_that_could_deadlock(postgres):
    postgres.run("CREATE TABLE t (id integer PRIMARY KEY)")
    planned = postgres.plan("id\n1\n2\n3\n")
    waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with (
            postgres.database.transaction() as rival,
            writer_of(rival, planned.plan.job.table).alone(),
        ):
            rival.exec_driver_sql("INSERT INTO t VALUES (2)")
            loading = pool.submit(postgres.load_chunks, planned)
            while not (postgres.run(waiting) or loading.done()):
                time.sleep(0.01)
            rival.exec_driver_sql("INSERT INTO t VALUES (1)")
        assert [reject.text for reject in loading.result()] == ["1", "2"]
    assert postgres.rows() == [(1,), (2,), (3,)]


def test_what_is_no_fault_of_a_row_raises(db):
    db.run("CREATE TABLE t (id integer, v text)")
    planned = db.plan("id,v\n1,a\n")
    db.run("ALTER TABLE t DROP COLUMN v")
    with pytest.raises(Blocked, match="without its column 'v'"):
        db.load_chunks(planned)


def test_a_chunk_is_undone_with_its_transaction(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY)")
    planned = db.plan("id\n1\n1\n2\n")
    with db.database.connect() as connection, connection.begin() as transaction:
        assert len(planned.write(connection, planned.chunks[0])) == 1
        transaction.rollback()
    assert db.rows() == []


def test_many_chunks_that_share_keys_all_finish(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, other integer UNIQUE)")
    pick = random.Random(1)
    planned = db.plan(
        [{"id": key, "other": -key} for key in pick.choices(range(900), k=3600)], chunk_size=300
    )
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        rejects = list(pool.map(lambda rows: db.load_chunks(planned, [rows]), planned.chunks))
    keys = {row["id"] for rows in planned.chunks for row in rows.to_list()}
    assert db.rows() == [(key, -key) for key in sorted(keys)]
    assert sum(map(len, rejects)) == 3600 - len(keys)
