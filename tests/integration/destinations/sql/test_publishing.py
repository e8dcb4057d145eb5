import pytest

from bridge.destinations.kinds import destination_of


def publish_reading_no_chunk(db, planned):
    db.load_chunks(planned)
    planned.chunks = []
    return db.publish(planned)


@pytest.mark.parametrize("options", [{"atomic": True}, {"mode": "replace"}, {"mode": "upsert"}])
def test_rows_that_no_constraint_refuses_are_published_by_sql_alone(db, options):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, v varchar(300), n numeric(5,2), f float)")
    planned = db.plan("id,v,n,f\n1,a,1.5,0.5\n2,,,\nx,c,,\n4,007,-2,1e3\n", **options)
    assert publish_reading_no_chunk(db, planned) == []
    assert db.rows() == [(1, "a", 1.5, 0.5), (2, None, None, None), (4, "007", -2, 1000)]


def test_a_key_that_comes_twice_needs_no_chunk_either(db):
    planned = db.plan("id,v\n1,a\n2,b\n1,c\n2,d\n1,e\n", mode="upsert", key="id")
    assert publish_reading_no_chunk(db, planned) == []
    assert db.rows() == [(1, "e"), (2, "d")]


def test_the_table_numbers_rows_in_the_order_of_the_source(db, monkeypatch):
    monkeypatch.setattr("bridge.warehouses.postgresql.writer._MOST_ROWS_SORTED", 0)
    numbered = {"postgresql": "serial", "sqlite": "integer"}.get(db.kind, "integer AUTO_INCREMENT")
    db.run(f"CREATE TABLE t (id {numbered} PRIMARY KEY, v integer)")
    planned = db.plan([{"v": n} for n in range(9)], atomic=True)
    planned.chunks.reverse()
    assert db.load_chunks(planned) + db.publish(planned) == []
    assert [v for _, v in db.rows()] == list(range(9))


def test_rows_keep_their_defaults(db):
    db.run("CREATE TABLE t (id integer, v integer DEFAULT 7)")
    assert db.load([{"id": 1}, {"id": 2, "v": None}, {"id": 3, "v": 3}, {"id": 4, "v": 4}], atomic=True) == {}
    assert db.rows() == [(1, 7), (2, None), (3, 3), (4, 4)]


def test_a_table_that_is_too_wide_to_wait_in_columns_is_published(db):
    width = 1010 if db.kind in ("postgresql", "sqlite") else 300
    kind = "smallint" if width > 1000 else "varchar(20)"
    charset = "" if width > 1000 else " CHARACTER SET latin1"
    db.run(
        f"CREATE TABLE t (id integer PRIMARY KEY, {', '.join(f'c{n} {kind}' for n in range(width))}){charset}"
    )
    rows = [{"id": key} | {f"c{n}": key + turn for n in range(width)} for turn in (0, 1) for key in (1, 2)]
    assert db.load(rows, mode="upsert") == {}
    assert [(row[0], int(row[-1])) for row in db.rows()] == [(1, 2), (2, 3)]


def test_types_that_only_the_server_reads_are_published_or_rejected(postgres):
    postgres.run(
        "CREATE DOMAIN small AS integer NOT NULL CHECK (VALUE < 9)",
        "CREATE TABLE t (id small, host inet, tags varchar(3)[], price money, doc jsonb)",
    )
    good = '10.0.0.1,"{a,b}",1.50,[1]'
    source = f"id,host,tags,price,doc\n1,{good}\n2,nowhere,,,\n9,,,,\n4,{good}\n"
    assert postgres.load(source, atomic=True).keys() == {3, 4}
    assert postgres.run("SELECT id, host::text, tags, price::numeric, doc FROM t ORDER BY id") == [
        (n, "10.0.0.1/32", ["a", "b"], 1.5, [1]) for n in (1, 4)
    ]


def test_a_column_that_was_mended_meanwhile_takes_rows_by_its_new_type(postgres):
    postgres.run("CREATE TABLE t (id integer, v numeric(4,1), w numeric(4,2))")
    planned = postgres.plan("id,v,w\n1,1.25,1\n2,1.5,1.25\n3,1.5,1\n4,1.25,1\n", atomic=True)
    assert [reject.line for reject in postgres.load_chunks(planned, planned.chunks[:1])] == [2]
    postgres.run("ALTER TABLE t ALTER v TYPE numeric(4,2), ALTER w TYPE numeric(4,1)")
    with postgres.database.transaction() as connection:
        planned.target = destination_of(planned.target.refreshed(connection, planned.plan.job, trusted=True))
    assert postgres.load_chunks(planned, planned.chunks[1:]) == []
    assert [reject.line for reject in postgres.publish(planned)] == [3]
    assert postgres.rows() == [(3, 1.5, 1), (4, 1.25, 1)]


@pytest.mark.parametrize("atomic", [False, True])
def test_a_column_that_is_altered_during_the_load_gets_the_values_and_not_their_bytes(postgres, atomic):
    postgres.run("CREATE TABLE t (id integer PRIMARY KEY)", "INSERT INTO t VALUES (0)")
    planned = postgres.plan("id\n1\n2\n", atomic=atomic)
    postgres.run("ALTER TABLE t ALTER id TYPE real")
    assert postgres.load_chunks(planned) + postgres.publish(planned) == []
    assert postgres.rows() == [(0,), (1,), (2,)]
