"""What a table's own triggers and policies, and other sessions, do to an import."""

import uuid

import pytest
import sqlalchemy as sa

from tests.sites import FANOUT, Site, eventually, failure_of, numbers_file


@pytest.fixture
def site(postgres_url, tmp_path, local_lease):
    with Site("local", tmp_path, database_url=postgres_url, lease_seconds=local_lease, workers=2) as site:
        yield site


def before_insert(site, table, body):
    site.sql(f"CREATE FUNCTION on_{table}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body} END$$")
    site.sql(f"CREATE TRIGGER own BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION on_{table}()")


@pytest.mark.parametrize("options", [{}, {"atomic": True}, {"mode": "replace"}, {"mode": "upsert"}])
def test_rows_that_a_trigger_drops_are_not_counted_as_done(site, options):
    table = site.new_table("n bigint PRIMARY KEY")
    before_insert(site, table, "RETURN CASE WHEN mod(NEW.n, 2) = 0 THEN NEW END;")
    report = site.schedule(numbers_file(30), 10, table=table, **options).wait()
    assert (report.rows, report.rows_done, report.rows_skipped) == (30, 15, 15)
    assert "did not keep" in report.warnings[0]
    assert site.numbers(table) == list(range(0, 30, 2))


@pytest.mark.parametrize("options", [{"atomic": True}, {"mode": "replace"}, {"mode": "upsert"}])
def test_rows_that_a_rule_drops_are_not_counted_as_done(site, options):
    table = site.new_table("n bigint PRIMARY KEY")
    site.sql(f"CREATE RULE own AS ON INSERT TO {table} WHERE mod(NEW.n, 2) = 1 DO INSTEAD NOTHING")
    report = site.schedule(numbers_file(30), 10, table=table, **options).wait()
    assert (report.rows, report.rows_done, report.rows_skipped) == (30, 15, 15)
    assert "did not keep" in report.warnings[0]
    assert site.numbers(table) == list(range(0, 30, 2))


@pytest.mark.parametrize("condition", ["", "WHERE NEW.n > 9"])
def test_rows_that_a_rule_routes_to_a_child_are_done(site, condition):
    site.sql("CREATE TABLE t (n bigint)")
    site.sql("CREATE TABLE part () INHERITS (t)")
    site.sql(f"CREATE RULE own AS ON INSERT TO t {condition} DO INSTEAD INSERT INTO part VALUES (NEW.*)")
    report = site.schedule(numbers_file(30), 10, table="t", atomic=True).wait()
    assert (report.rows_done, report.rows_skipped, report.warnings) == (30, 0, [])
    assert site.numbers("t") == list(range(30))


@pytest.mark.parametrize("database", ["postgres_url", "sqlite_url"])
def test_an_upsert_of_keys_alone_tells_a_dropped_row_from_one_that_is_there(database, request, tmp_path):
    with Site("local", tmp_path, database_url=request.getfixturevalue(database), workers=1) as site:
        site.sql("CREATE TABLE t (n bigint PRIMARY KEY, v text)")
        site.sql("INSERT INTO t VALUES (0, 'kept')")
        if database == "postgres_url":
            before_insert(site, "t", "RETURN CASE WHEN NEW.n <> 1 THEN NEW END;")
        else:
            site.sql("CREATE TRIGGER own BEFORE INSERT ON t WHEN NEW.n = 1 BEGIN SELECT RAISE(IGNORE); END")
        report = site.schedule(numbers_file(3), table="t", mode="upsert").wait()
        assert (report.rows_done, report.rows_skipped) == (2, 1)
        assert site.sql("SELECT * FROM t ORDER BY n") == [(0, "kept"), (2, None)]


@pytest.mark.parametrize("options", [{}, {"atomic": True}])
@pytest.mark.parametrize("routing", ["declared", "by a trigger"])
def test_routing_to_partitions_is_a_plain_success(site, routing, options):
    if routing == "declared":
        site.sql("CREATE TABLE t (n bigint) PARTITION BY RANGE (n)")
        site.sql("CREATE TABLE part PARTITION OF t DEFAULT")
    else:
        site.sql("CREATE TABLE t (n bigint)")
        site.sql("CREATE TABLE part () INHERITS (t)")
        before_insert(site, "t", "INSERT INTO part VALUES (NEW.*); RETURN NULL;")
    report = site.schedule(numbers_file(30), 10, table="t", **options).wait()
    assert (report.rows_done, report.rows_skipped, report.warnings) == (30, 0, [])
    assert site.numbers("part") == list(range(30))


@pytest.mark.parametrize("grants", ["SELECT, INSERT", "INSERT"])
def test_a_role_that_sees_no_rows_loads_a_file_once(site, grants):
    role, table = f"r_{uuid.uuid4().hex[:8]}", site.new_table()
    site.sql(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
    site.sql(f"GRANT CREATE ON SCHEMA public TO {role}")
    site.sql(f"GRANT {grants} ON {table} TO {role}")
    if "SELECT" in grants:
        site.sql(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY")
        site.sql(f"CREATE POLICY only_insert ON {table} FOR INSERT WITH CHECK (true)")
    url = sa.make_url(site.settings["database_url"]).set(username=role, password="secret")
    options = {"table": table, "database_url": url.render_as_string(hide_password=False)}
    reports = [site.schedule(numbers_file(30), 10, **options).wait() for _ in range(2)]
    assert [report.already_loaded for report in reports] == [False, True]
    assert site.numbers(table) == list(range(30))
    site.sql(f"GRANT DELETE ON {table} TO {role}")
    failed = failure_of(site.schedule(numbers_file(1, start=30), mode="replace", **options))
    assert ("row policy" if "SELECT" in grants else f"GRANT SELECT ON public.{table}") in failed.error
    assert site.numbers(table) == list(range(30))


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (["TRUNCATE t"], "was truncated"),
        (["DROP TABLE t"], "was dropped"),
        (["ALTER TABLE t RENAME TO old", "CREATE TABLE t (n bigint, v text)"], "was swapped"),
        (["ALTER TABLE t DROP COLUMN n"], "without its column 'n'"),
    ],
)
def test_an_append_fails_with_the_cause_if_its_table_is_taken_from_under_it(site, statements, cause):
    site.sql("CREATE TABLE t (n bigint, v text)")
    before_insert(site, "t", "IF NEW.n = 15 THEN PERFORM pg_advisory_xact_lock(15); END IF; RETURN NEW;")
    with site.database.transaction() as holder, site.database.engine.connect() as other:
        holder.exec_driver_sql("SELECT pg_advisory_xact_lock(15)")
        run = site.schedule(numbers_file(3000), 10, table="t", workers=1, retries=0)
        eventually(lambda: site.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        # Sent without waiting for the answer, it queues behind the chunk in hand.
        raw = other.connection.driver_connection.pgconn
        raw.send_query("; ".join(statements).encode())
        eventually(lambda: len(site.sql("SELECT 1 FROM pg_locks WHERE NOT granted")) == 2)
        holder.commit()
        while raw.get_result():
            pass
    assert cause in failure_of(run).error


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (["TRUNCATE t"], "emptied"),
        (["ALTER TABLE t RENAME TO old", "ALTER TABLE other RENAME TO t"], "was swapped"),
        (["ALTER TABLE t DROP COLUMN n"], "without its column 'n'"),
    ],
)
def test_so_it_does_on_mariadb_after_waiting_for_the_lock(mariadb_url, tmp_path, statements, cause):
    with Site("local", tmp_path, database_url=mariadb_url, lease_seconds=600, workers=1) as site:
        site.sql("CREATE TABLE t (n bigint, v text)")
        site.sql("CREATE TABLE other AS SELECT -1 AS n, 'a' AS v")
        run = site.schedule(numbers_file(10_000), 10, table="t")
        # The server tells one table from another only by the second in which it was made.
        age = "SELECT max(create_time) < now() - INTERVAL 1 SECOND FROM information_schema.tables"
        eventually(lambda: run.status().rows_done)
        with site.database.engine.connect() as holder:
            holder.exec_driver_sql("LOCK TABLES t WRITE, other WRITE")
            eventually(lambda: run.status().waiting_for)
            eventually(lambda: site.sql(f"{age} WHERE table_schema = DATABASE()")[0][0])
            for statement in statements:
                holder.exec_driver_sql(statement)
            holder.exec_driver_sql("UNLOCK TABLES")
        assert cause in failure_of(run).error


def test_only_a_locked_tables_imports_wait_and_status_says_for_what(site):
    locked, free = site.new_table(), site.new_table()
    site.fanout("status")
    with site.database.transaction() as holder:
        holder.exec_driver_sql(f"LOCK TABLE {locked}")
        waiting = site.spawn(*FANOUT, "run", numbers_file(5), "--table", locked)
        eventually(lambda: any(report["waiting_for"] for report in site.fanout("status", "--json")))
        assert f"a lock that another session has on the table '{locked}'" in site.fanout("status").stdout
        assert site.schedule(numbers_file(3, "other.csv"), table=free).wait().rows_done == 3
    assert waiting.wait(90) == 0, waiting.output()
    assert site.numbers(locked) == list(range(5))


@pytest.mark.parametrize("options", [{}, {"mode": "replace"}])
def test_a_lock_taken_later_holds_no_worker_and_uses_no_retry(celery, options):
    locked, free = celery.new_table(), celery.new_table()
    run = celery.schedule(numbers_file(30), 10, table=locked, retries=0, **options)
    with celery.database.transaction() as holder:
        holder.exec_driver_sql(f"LOCK TABLE {locked}")
        celery.start_worker(concurrency=1)
        eventually(lambda: run.status().waiting_for)
        assert celery.schedule(numbers_file(3, "other.csv"), table=free).wait().rows_done == 3
    assert run.wait().rows_done == 30
