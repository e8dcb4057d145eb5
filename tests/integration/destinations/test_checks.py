"""Each commit checks what it did. Every fault stands beside an ordinary table that must load."""

import concurrent.futures
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from bridge import SourceError, UsageError, get_import
from bridge.destinations.table import SqlTable
from tests.by_hand import ByHandSite
from tests.sites import eventually, failure_of

LINEAGE = "_import_id varchar(32), _source text, _line bigint"


def open_site(tmp_path, url):
    with ByHandSite(tmp_path, url) as site:
        yield site


@pytest.fixture
def postgres(tmp_path, postgres_url):
    yield from open_site(tmp_path, postgres_url)


@pytest.fixture
def mariadb(tmp_path, mariadb_url):
    yield from open_site(tmp_path, mariadb_url)


@pytest.fixture
def sqlite(tmp_path, sqlite_url):
    yield from open_site(tmp_path, sqlite_url)


@pytest.fixture
def site(tmp_path, database_url):
    yield from open_site(tmp_path, database_url)


def load(site, text, **options):
    Path("in.csv").write_text(text)
    return site.run("in.csv", table="t", **options)


def rows(site, columns="id, v"):
    return site.sql(f"SELECT {columns} FROM t ORDER BY 1")


def counts(run):
    report = run.wait()
    return (
        report.rows_done,
        report.rows_skipped,
        report.rows_inserted,
        report.rows_updated,
        report.rows_deleted,
    )


def trigger(site, when, body):
    name = f"f_{uuid.uuid4().hex[:8]}"
    site.sql(f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {body} END$$")
    site.sql(f"CREATE TRIGGER {name} {when} ON t FOR EACH ROW EXECUTE FUNCTION {name}()")


def new_role(site, *statements):
    """Its name and URL. Each statement has {} for the name."""
    role = f"r_{uuid.uuid4().hex[:8]}"
    is_postgres = site.database.is_postgresql
    site.sql(f"CREATE USER {role} {'PASSWORD' if is_postgres else 'IDENTIFIED BY'} 'secret'")
    for statement in statements:
        site.sql(statement.format(role))
    url = sa.make_url(site.settings["database_url"]).set(username=role, password="secret")
    return role, url.render_as_string(hide_password=False)


def as_loader(site, *statements):
    role, url = new_role(site, "GRANT CREATE ON SCHEMA public TO {}", "GRANT ALL ON t TO {}", *statements)
    site.settings["database_url"] = url
    return role


def test_the_counts_are_the_databases_own(site):
    site.sql("CREATE TABLE t (id integer PRIMARY KEY, v varchar(9) CHECK (v <> 'bad'))")
    assert counts(load(site, "id,v\n1,a\n2,a\n3,a\n")) == (3, 0, 3, 0, 0)
    assert counts(load(site, "id,v\n1,a\n2,b\n4,b\n", mode="upsert")) == (3, 0, 1, 2, 0)
    assert counts(load(site, "id,v\n1,c\n2,bad\n5,c\n", mode="upsert", max_rejects=1)) == (2, 0, 1, 1, 0)
    assert counts(load(site, "id\n1\n6\n", mode="upsert")) == (2, 0, 1, 0, 0)
    assert counts(load(site, "id,v\n9,z\n", mode="replace")) == (1, 0, 1, 0, 6)


def test_a_replace_whose_rows_leave_their_slice_changes_nothing(postgres):
    postgres.sql("CREATE TABLE t (id int, v text)")
    trigger(postgres, "BEFORE INSERT", "NEW.v = upper(NEW.v); RETURN NEW;")
    failed = failure_of(load(postgres, "id\n1\n", mode="replace", where={"v": "north"}))
    assert "should hold 1 row of the source, and shows 0; the likely cause is a trigger" in failed.error
    load(postgres, "id\n1\n", mode="replace", where={"v": "NORTH"}).wait()
    assert rows(postgres) == [(1, "NORTH")]


@pytest.mark.parametrize("mode", ["replace", "mirror"])
def test_old_rows_that_a_trigger_keeps_fail_the_import(sqlite, mode):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY, v text)")
    sqlite.sql("INSERT INTO t VALUES (1, 'locked'), (2, 'old')")
    sqlite.sql("CREATE TRIGGER keep BEFORE DELETE ON t WHEN OLD.v = 'locked' BEGIN SELECT RAISE(IGNORE); END")
    run = load(sqlite, "id,v\n3,new\n", mode=mode, lineage=True)
    assert "kept 1 old row" in failure_of(run).error
    assert rows(sqlite) == [(1, "locked"), (2, "old")]
    sqlite.sql("UPDATE t SET v = 'old'")
    assert counts(sqlite.resume(run)) == (1, 0, 1, 0, 2)


def test_a_policy_that_keeps_old_rows_fails_a_replace_and_an_undo(postgres):
    postgres.sql(f"""CREATE TABLE t (id int, v text, {LINEAGE}); INSERT INTO t VALUES (1, 'old');
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY s ON t FOR SELECT USING (true); CREATE POLICY i ON t FOR INSERT WITH CHECK (true)""")
    as_loader(postgres)
    assert "row policy" in failure_of(load(postgres, "id\n2\n", mode="replace", lineage=True)).error
    with pytest.raises(UsageError, match="kept 1 row of it"):
        load(postgres, "id\n3\n", lineage=True).undo()
    assert rows(postgres, "id") == [(1,), (3,)]


@pytest.mark.parametrize("mode", ["append", "replace", "upsert", "mirror"])
def test_every_mode_loads_through_partitions_audits_timestamps_and_a_tenant_policy(postgres, mode):
    postgres.sql(f"""
        CREATE TABLE t (id int PRIMARY KEY, v text, tenant text DEFAULT 'a', at timestamptz, {LINEAGE})
            PARTITION BY HASH (id);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO t VALUES (1, 'old', 'a'), (2, 'old', 'a'), (9, 'theirs', 'b');
        CREATE TABLE audit (what text);
        ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (tenant = 'a')""")
    trigger(postgres, "BEFORE INSERT OR UPDATE", "NEW.at = clock_timestamp(); RETURN NEW;")
    trigger(postgres, "AFTER INSERT OR UPDATE OR DELETE", "INSERT INTO audit VALUES (TG_OP); RETURN NULL;")
    as_loader(postgres, "GRANT INSERT ON audit TO {}")
    before = rows(postgres)
    run = load(postgres, "id,v\n2,new\n3,new\n", mode=mode, lineage=True, max_rejects=1)
    audited = dict(postgres.sql("SELECT what, count(*) FROM audit GROUP BY 1"))
    assert counts(run)[2:] == tuple(audited.get(what, 0) for what in ("INSERT", "UPDATE", "DELETE"))
    if mode != "append":
        loaded = rows(postgres)
        with pytest.raises(UsageError, match=f"other values in column 'at'.*`fanout undo {run.id} --force`"):
            run.undo()
        assert rows(postgres) == loaded
    run.undo(force=mode != "append")
    assert rows(postgres) == before


def test_a_row_that_a_trigger_skips_is_skipped_and_an_undo_that_it_ignores_is_refused(postgres):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 5), (2, 5)")
    trigger(postgres, "BEFORE UPDATE", "IF NEW.v < OLD.v THEN RETURN NULL; END IF; RETURN NEW;")
    run = load(postgres, "id,v\n1,4\n2,6\n3,1\n", mode="upsert", lineage=True)
    assert counts(run) == (2, 1, 1, 1, 0)
    with pytest.raises(UsageError, match="kept 1 row of it; the likely cause is a trigger"):
        run.undo(force=True)
    assert rows(postgres) == [(1, 5), (2, 6), (3, 1)]


def test_force_never_loses_a_row(postgres):
    postgres.sql("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'old')")
    run = load(postgres, "id,v\n2,new\n", mode="replace", lineage=True)
    trigger(postgres, "BEFORE INSERT", "RETURN NULL;")
    with pytest.raises(UsageError, match="1 displaced row did not come back"):
        run.undo(force=True)
    assert rows(postgres) == [(2, "new")]


def test_an_undo_refuses_a_renamed_column_and_takes_a_dropped_one(site):
    site.sql("CREATE TABLE t (id integer, v integer, gone integer)")
    site.sql("INSERT INTO t VALUES (1, 10, 0), (1, 10, 0)")
    run = load(site, "id,v\n3,30\n", mode="replace", lineage=True)
    site.sql("ALTER TABLE t RENAME COLUMN v TO total")
    with pytest.raises(UsageError, match="the column 'v', which may now be 'total'"):
        run.undo(force=True)
    site.sql("ALTER TABLE t RENAME COLUMN total TO v")
    site.sql("ALTER TABLE t DROP COLUMN gone")
    run.undo()
    assert rows(site) == [(1, 10), (1, 10)]


@pytest.mark.parametrize("mode", ["upsert", "replace"])
def test_an_undo_keeps_an_update_that_the_import_had_to_wait_for(postgres, mode):
    postgres.sql(f"CREATE TABLE t (id int PRIMARY KEY, v text, paid bool, {LINEAGE})")
    postgres.sql("INSERT INTO t VALUES (1, 'old', false)")
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        with postgres.database.transaction() as other:
            other.exec_driver_sql("UPDATE t SET paid = true")
            loading = pool.submit(load, postgres, "id,v\n1,new\n", mode=mode, lineage=True)
            eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        loading.result().undo()
    assert rows(postgres, "v, paid") == [("old", True)]


def test_a_foreign_key_that_came_before_a_resume_does_not_cascade(site):
    site.sql("CREATE TABLE t (id integer PRIMARY KEY, v integer)")
    site.sql("INSERT INTO t VALUES (1, 1)")
    run = load(site, "id,v\n1,5\n2,x\n", mode="replace")
    site.sql("CREATE TABLE notes (id integer, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)")
    site.sql("INSERT INTO notes VALUES (1)")
    assert "'notes' refers to them 1 time" in failure_of(site.resume(run, max_rejects=1)).error
    assert (rows(site), site.sql("SELECT * FROM notes")) == ([(1, 1)], [(1,)])


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL"])
def test_no_cascade_reaches_a_table_that_the_role_cannot_read(postgres, action):
    postgres.sql(f"""CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1), (2), (3);
        CREATE TABLE notes (id int REFERENCES t ON DELETE {action}); INSERT INTO notes VALUES (1)""")
    as_loader(postgres)
    assert counts(load(postgres, "id\n1\n2\n", mode="mirror")) == (2, 0, 0, 0, 1)
    assert (
        "1 row of notes, through a foreign key" in failure_of(load(postgres, "id\n2\n", mode="mirror")).error
    )
    assert postgres.sql("SELECT * FROM notes") == [(1,)]


def test_a_row_that_refers_to_its_own_table_is_not_taken_along(site):
    link = "FOREIGN KEY (v) REFERENCES t (id) ON DELETE CASCADE"
    site.sql(f"CREATE TABLE t (id integer PRIMARY KEY, v integer, {link})")
    site.sql("INSERT INTO t VALUES (1, NULL), (2, 1)")
    assert "'t' refers to them" in failure_of(load(site, "id,v\n2,1\n", mode="mirror")).error
    run = load(site, "id,v\n3,\n2,3\n", mode="mirror", lineage=True)
    assert rows(site) == [(2, 3), (3, None)]
    run.undo()
    assert rows(site) == [(1, None), (2, 1)]


def test_a_role_that_cannot_see_foreign_keys_is_told_each_grant(mariadb):
    shop, ledger = sa.make_url(mariadb.settings["database_url"]).database, f"l_{uuid.uuid4().hex[:8]}"
    mariadb.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
    mariadb.sql("CREATE TABLE notes (id int, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)")
    for statement in ("INSERT INTO t VALUES (1, 'a'), (2, 'a')", "INSERT INTO notes VALUES (1)"):
        mariadb.sql(statement)
    mariadb.sql(f"CREATE DATABASE {ledger}")
    grants = f"GRANT ALL ON {ledger}.* TO {{}}", f"GRANT SELECT, INSERT, UPDATE, DELETE ON {shop}.t TO {{}}"
    mariadb.settings |= {"database_url": new_role(mariadb, *grants)[1], "ledger_schema": ledger}
    run = load(mariadb, "id,v\n1,b\n", mode="mirror")
    for wanted in ("GRANT REFERENCES ON *.*", "GRANT SELECT ON"):
        grant = failure_of(run).error.partition("run `")[2].rpartition("`")[0]
        assert grant.startswith(wanted)
        mariadb.sql(grant)
        run._ledger.database.engine.dispose()  # a grant on every database reaches only new sessions
        mariadb.resume(run)
    assert counts(run) == (1, 0, 0, 1, 1)
    assert mariadb.sql("SELECT * FROM notes") == [(1,)]


def test_lineage_works_where_every_table_needs_a_primary_key(tmp_path, mysql_url):
    with ByHandSite(tmp_path, mysql_url) as site:
        site.sql("CREATE TABLE t (id int PRIMARY KEY, v text)")
        site.sql("INSERT INTO t VALUES (1, 'old'), (2, 'old')")
        site.sql("SET GLOBAL sql_require_primary_key = ON")
        site.callback(site.sql, "SET GLOBAL sql_require_primary_key = OFF")
        site.database.engine.dispose()
        changes = {"mode": "upsert", "delete_when": {"op": "D"}, "order_by": "v"}
        for options in ({"mode": "mirror"}, changes):
            run = load(site, "op,id,v\nU,1,old2\nI,3,new\nD,4,z\n", lineage=True, **options)
            assert counts(run)[3] == 1
            run.undo()
            assert rows(site) == [(1, "old"), (2, "old")]


def test_our_tables_show_no_rows_to_a_role_with_default_privileges(postgres):
    postgres.sql("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'salary')")
    role, _ = new_role(postgres, "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {}, PUBLIC")
    Path("in.csv").write_text("id,v\n2,new\n")
    run = postgres.start("in.csv", table="t", mode="replace", lineage=True)
    may_read = f"SELECT has_table_privilege('{role}', 'bridge_{{}}_{run.id}', 'SELECT')"
    assert postgres.sql(may_read.format("stage")) == [(False,)]
    postgres.work()
    assert postgres.sql(may_read.format("displaced")) == [(False,)]


def test_a_role_that_cannot_see_the_displaced_rows_cannot_undo(postgres):
    postgres.sql(f"CREATE TABLE t (id int, v text, {LINEAGE}); INSERT INTO t VALUES (1, 'old')")
    postgres.sql("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY everyone ON t USING (true)")
    run = load(postgres, "id,v\n2,new\n", mode="replace", lineage=True)
    _, url = new_role(postgres, "GRANT ALL ON ALL TABLES IN SCHEMA public TO {}")
    with pytest.raises(UsageError, match="displaced are hidden from this role"):
        get_import(run.id, database_url=url).undo()
    run.undo()
    assert rows(postgres) == [(1, "old")]


def test_no_table_of_an_import_joins_a_publication_and_a_crash_is_noticed(postgres):
    postgres.sql(f"CREATE TABLE t (id int PRIMARY KEY, v text, {LINEAGE}); INSERT INTO t VALUES (1, 'old')")
    postgres.sql("CREATE PUBLICATION p FOR ALL TABLES")
    as_loader(postgres)  # who may not look into the schema pg_toast
    for is_lost in (False, True):
        Path("in.csv").write_text("id,v\n1,new\n")
        run = postgres.start("in.csv", table="t", mode="upsert", lineage=True)
        published = f"SELECT 1 FROM pg_publication_tables WHERE strpos(tablename, '{run.id}') > 0"
        assert postgres.sql(published) == []
        postgres.work()
        assert postgres.sql(published) == []
        if not is_lost:
            run.undo()
    postgres.sql(f"TRUNCATE bridge_displaced_{run.id}")  # as a crash does
    with pytest.raises(UsageError, match="the server has crashed"):
        run.undo(force=True)
    assert rows(postgres) == [(1, "new")]


def test_an_unlogged_table_and_its_pending_rows_come_through_a_crash(postgres, postgres_server):
    postgres.sql("CREATE UNLOGGED TABLE t (id int, v text)")
    Path("in.csv").write_text("id\n1\nx\n3\n4\n5\n6\n")
    run = postgres.start("in.csv", table="t", max_rejects=1)
    postgres.work(2)
    postgres_server.kill()
    postgres_server.start()
    postgres.database.engine.dispose()
    assert postgres.sql(f"SELECT count(*) FROM bridge_stage_{run.id}") == [(0,)]
    postgres.work()
    assert counts(run) == (5, 0, 5, 0, 0)
    assert rows(postgres, "id") == [(1,), (3,), (4,), (5,), (6,)]


@pytest.mark.parametrize(
    ("kind", "stored", "given"),
    [
        ("decimal_text", "1.50", "1.5"),
        ("decimal_text", "7", "7.00"),
        ("datetime", "2026-01-05 10:00:00.000000", "2026-01-05 10:00"),
        ("datetime", "2026-01-05T10:00:00.250", "2026-01-05 10:00:00.25"),
        ("time", "10:00:00.000000", "10:00:00"),
    ],
)
def test_sqlite_compares_keys_and_slices_by_value(sqlite, kind, stored, given):
    other = stored.replace("0", "1", 1) if "0" in stored else "70"
    sqlite.sql(f"CREATE TABLE t (id {kind} PRIMARY KEY, v text CHECK (v <> 'bad'))")
    with sqlite.database.transaction() as connection:
        connection.exec_driver_sql("INSERT INTO t VALUES (?, 'old'), (?, 'other')", (stored, other))
    assert counts(load(sqlite, f"id,v\n{given},a\n", mode="upsert", lineage=True))[2:] == (0, 1, 0)
    row_by_row = load(sqlite, f"id,v\n{given},b\n{given},bad\n", mode="upsert", max_rejects=1)
    assert counts(row_by_row)[2:] == (0, 1, 0)
    assert counts(load(sqlite, "v\nc\n", mode="replace", where={"id": given}))[2:] == (1, 0, 1)
    assert sorted(v for _, v in rows(sqlite)) == ["c", "other"]


def test_a_slice_is_known_by_its_columns_collation(site):
    loose = {"sqlite": "text COLLATE NOCASE", "mysql": "varchar(9) COLLATE utf8mb4_general_ci"}
    if site.database.is_postgresql:
        site.sql("CREATE EXTENSION citext")
    kind = site.database.engine.name
    exact = "varchar(9) COLLATE utf8mb4_bin" if kind == "mysql" else "text"
    site.sql(f"CREATE TABLE t (id int, v {loose.get(kind, 'citext')}, w {exact})")

    def replace(text, **where):
        return load(site, f"id,v,w\n{text}", mode="replace", where=where, max_rejects=1).wait()

    appended = "id,v,w\n1,NORTH,a\n2,south,a\n"
    load(site, appended)
    assert replace("3,North,a\n4,north,a\n5,nord,a\n", v="north").rows_rejected == 1
    assert rows(site) == [(2, "south"), (3, "North"), (4, "north")]
    with pytest.raises(SourceError, match="has since replaced 1 of those rows"):
        load(site, appended)

    replace("6,north,a\n", v="North")
    assert not replace("3,North,a\n4,north,a\n5,nord,a\n", v="north").already_loaded
    assert rows(site, "id") == [(2,), (3,), (4,)]

    assert replace("7,x,b\n8,x,B\n", w="b").rows_rejected == 1
    replace("9,x,B\n", w="B")
    assert replace("7,x,b\n8,x,B\n", w="b").already_loaded


def test_a_slice_of_fixed_width_text_ignores_its_padding(postgres):
    postgres.sql("CREATE TABLE t (id int, v char(5))")
    assert counts(load(postgres, 'id,v\n1,ab\n2,"ab  "\n', mode="replace", where={"v": "ab"}))[0] == 2


def test_two_spellings_of_a_new_key_are_one_row_on_sqlite(sqlite):
    load(sqlite, "id,v\n1.50,a\n1.5,b\n15,c\n", mode="upsert", key="id").wait()
    assert rows(sqlite) == [("1.5", "b"), ("15", "c")]


@pytest.mark.parametrize("atomic", [False, True])
def test_a_row_that_would_replace_a_parent_on_sqlite_is_a_reject(sqlite, atomic):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY ON CONFLICT REPLACE, v text)")
    sqlite.sql("CREATE TABLE notes (id integer REFERENCES t ON DELETE CASCADE)")
    for statement in ("INSERT INTO t VALUES (1, 'old'), (2, 'old')", "INSERT INTO notes VALUES (1)"):
        sqlite.sql(statement)
    run = load(sqlite, "id,v\n1,new\n2,new\n", max_rejects=1, atomic=atomic)
    assert "the table 'notes' refers to" in next(run.rejects()).reason
    assert (rows(sqlite), sqlite.sql("SELECT * FROM notes")) == ([(1, "old"), (2, "new")], [(1,)])


def test_a_trigger_that_deletes_a_parent_fails_an_append(postgres):
    postgres.sql("""CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1), (2);
        CREATE TABLE notes (id int REFERENCES t ON DELETE CASCADE); INSERT INTO notes VALUES (1)""")
    trigger(postgres, "BEFORE INSERT", "DELETE FROM t WHERE id = NEW.id; RETURN NEW;")
    load(postgres, "id,v\n2,new\n").wait()
    assert "1 row of notes" in failure_of(load(postgres, "id,v\n1,new\n")).error
    assert postgres.sql("SELECT * FROM notes") == [(1,)]


@pytest.mark.parametrize("text", ["id,v\n2,new\n", "id,v\n"], ids=["rows", "none"])
def test_an_undo_doubles_no_row_that_a_restore_has_brought_back(site, text):
    site.sql(f"CREATE TABLE t (id integer, v text, {LINEAGE})")
    site.sql("INSERT INTO t (id, v) VALUES (1, 'old')")
    site.sql("CREATE TABLE backup AS SELECT * FROM t")
    run = load(site, text, mode="replace", lineage=True, allow_empty=True)
    site.sql("DROP TABLE t")
    site.sql("ALTER TABLE backup RENAME TO t")
    with pytest.raises(UsageError, match="as after a restore or a swap"):
        run.undo(force=True)
    assert rows(site) == [(1, "old")]


@pytest.mark.parametrize("gone", ["id = 2", "v = 'a'"])
def test_an_undo_brings_back_a_slice_whose_new_rows_were_deleted_by_hand(sqlite, gone):
    sqlite.sql("CREATE TABLE t (id integer, v text)")
    sqlite.sql("INSERT INTO t VALUES (1, 'a'), (9, 'b')")
    run = load(sqlite, "id\n2\n3\n", mode="replace", where={"v": "a"}, lineage=True)
    sqlite.sql(f"DELETE FROM t WHERE {gone}")
    run.undo()
    assert rows(sqlite) == [(1, "a"), (9, "b")]


def test_a_replace_whose_rows_a_trigger_all_drops_changes_nothing(postgres):
    postgres.sql("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'old'), (5, 'old')")
    trigger(postgres, "BEFORE INSERT", "IF NEW.id = 1 THEN RETURN NULL; END IF; RETURN NEW;")
    assert "would be empty" in failure_of(load(postgres, "id,v\n1,old\n", mode="replace")).error
    assert rows(postgres) == [(1, "old"), (5, "old")]
    load(postgres, "id,v\n1,old\n2,new\n", mode="mirror").wait()
    assert rows(postgres) == [(1, "old"), (2, "new")]


def test_a_replace_on_sqlite_may_leave_out_some_rows_and_not_all(sqlite):
    sqlite.sql("CREATE TABLE t (id integer PRIMARY KEY ON CONFLICT IGNORE, v text)")
    assert counts(load(sqlite, "id,v\n1,a\n1,b\n", mode="replace")) == (1, 1, 1, 0, 0)
    sqlite.sql("CREATE TRIGGER skip BEFORE INSERT ON t BEGIN SELECT RAISE(IGNORE); END")
    assert "would be empty" in failure_of(load(sqlite, "id,v\n2,c\n", mode="replace")).error
    assert rows(sqlite) == [(1, "a")]
    assert counts(load(sqlite, "id,v\n2,c\n", mode="replace", allow_empty=True)) == (0, 1, 0, 0, 1)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_rows_that_the_table_deletes_to_make_room_are_counted_and_never_lost_unseen(request, database):
    site = request.getfixturevalue(database)
    if database == "sqlite":
        site.sql("CREATE TABLE t (id integer UNIQUE ON CONFLICT REPLACE, v text)")
    else:
        site.sql("CREATE TABLE t (id integer, v text)")
        trigger(site, "BEFORE INSERT", "DELETE FROM t WHERE id = NEW.id; RETURN NEW;")
    site.sql("INSERT INTO t VALUES (1, 'a'), (2, 'a')")
    other_slice = load(site, "id\n1\n", mode="replace", where={"v": "b"})
    assert "would lose 1 row outside the slice" in failure_of(other_slice).error
    only_its_own = load(site, "id,v\n7,x\n7,y\n", lineage=True)
    assert counts(only_its_own)[2:] == (2, 0, 1)
    only_its_own.undo()
    run = load(site, "id,v\n2,c\n3,c\n", lineage=True)
    assert counts(run)[2:] == (2, 0, 1)
    with pytest.raises(UsageError, match="1 older row would stay lost"):
        run.undo(force=True)
    assert rows(site) == [(1, "a"), (2, "c"), (3, "c")]


@pytest.mark.parametrize("action", ["SET NULL", "CASCADE"])
def test_an_upsert_and_its_undo_cut_no_reference_to_another_unique_column(site, action):
    site.sql("CREATE TABLE t (id integer PRIMARY KEY, v varchar(9) UNIQUE)")
    site.sql(f"CREATE TABLE notes (v varchar(9), FOREIGN KEY (v) REFERENCES t (v) ON UPDATE {action})")
    site.sql("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    site.sql("INSERT INTO notes VALUES ('a')")
    unreferenced = load(site, "id,v\n1,a\n2,c\n", mode="upsert", lineage=True)
    site.sql("INSERT INTO notes VALUES ('c')")
    run = load(site, "id,v\n1,d\n", mode="upsert", lineage=True)
    if action == "CASCADE":
        run.undo()
        unreferenced.undo()
    else:
        assert "1 row of the table 'notes' would no longer refer" in failure_of(run).error
        with pytest.raises(UsageError, match="would no longer refer"):
            unreferenced.undo()
    assert site.sql("SELECT id FROM notes JOIN t USING (v) ORDER BY 1") == [(1,), (2,)]


def test_a_mirror_loses_no_column_to_a_trigger_that_changes_keys(sqlite):
    sqlite.sql("CREATE TABLE t (id text PRIMARY KEY, v text, note text)")
    sqlite.sql("INSERT INTO t VALUES ('a', 'old', 'mine')")
    lower = "UPDATE t SET id = lower(id) WHERE rowid = NEW.rowid"
    sqlite.sql(f"CREATE TRIGGER lower AFTER INSERT ON t BEGIN {lower}; END")
    assert "lose the column 'note'" in failure_of(load(sqlite, "id,v\nA,new\n", mode="mirror")).error
    load(sqlite, "id,v\na,new\n", mode="mirror").wait()
    assert rows(sqlite, "id, v, note") == [("a", "new", "mine")]


def test_a_rule_that_postgresql_cannot_upsert_through_is_named(postgres):
    postgres.sql("""CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE audit (id int);
        CREATE RULE r AS ON INSERT TO t DO ALSO INSERT INTO audit VALUES (NEW.id)""")
    assert "make that rule a trigger" in failure_of(load(postgres, "id\n1\n", mode="upsert")).error
    assert counts(load(postgres, "id\n1\n", mode="replace"))[0] == 1


def test_tenants_of_one_table_neither_double_nor_hide_each_others_files(postgres):
    postgres.sql("""CREATE TABLE t (id int, v text DEFAULT current_setting('app.tenant'));
        ALTER TABLE t ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON t USING (v = current_setting('app.tenant'))""")
    as_loader(postgres)
    url = postgres.settings["database_url"]

    def load_as(tenant, text, **options):
        postgres.settings["database_url"] = f"{url}?options=-capp.tenant%3D{tenant}"
        return load(postgres, text, **options).wait()

    load_as("a", "id\n1\n2\n")
    assert load_as("a", "id\n1\n2\n").already_loaded
    with pytest.raises(SourceError, match="may be another tenant's"):
        load_as("b", "id\n1\n2\n")
    load_as("b", "id\n9\n", mode="replace")
    assert load_as("a", "id\n1\n2\n").already_loaded
    with pytest.raises(SourceError, match="would be doubled"):
        load_as("a", "id\n1\n2\n3\n4\n5\n")
    assert rows(postgres) == [(1, "a"), (2, "a"), (9, "b")]
    load_as("a", "id\n9\n", mode="replace")
    load_as("a", "id\n1\n2\n")
    assert sorted(rows(postgres)) == [(1, "a"), (2, "a"), (9, "a"), (9, "b")]


@pytest.mark.parametrize(("appended", "replaced"), [("t", "part"), ("part", "t")])
def test_a_replace_through_a_partition_or_its_parent_is_noticed(postgres, appended, replaced):
    postgres.sql("""CREATE TABLE t (id int, v text) PARTITION BY LIST (v);
        CREATE TABLE part PARTITION OF t FOR VALUES IN ('a')""")
    Path("first.csv").write_text("id,v\n1,a\n2,a\n")
    Path("second.csv").write_text("id,v\n5,a\n")
    postgres.run("first.csv", table=appended)
    assert postgres.run("first.csv", table=appended).wait().already_loaded
    postgres.run("second.csv", table=replaced, mode="replace")
    assert not postgres.run("first.csv", table=appended).wait().already_loaded
    assert rows(postgres, "id") == [(1,), (2,), (5,)]


def test_a_small_import_reads_little_of_a_large_table(postgres, monkeypatch):
    postgres.sql(f"CREATE TABLE t (id int PRIMARY KEY, v text, {LINEAGE}); CREATE INDEX ON t (v)")
    postgres.sql("INSERT INTO t SELECT n, 'other' FROM generate_series(10, 20000) n; ANALYZE t")
    publish, read = SqlTable.publish, []

    def counting(table, attempt):
        query = sa.text(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 't'"
        )
        before = attempt.connect().scalar(query)
        outcome = publish(table, attempt)
        read.append(attempt.connect().scalar(query) - before)
        return outcome

    monkeypatch.setattr(SqlTable, "publish", counting)
    for n, mode in enumerate(("upsert", "replace", "mirror")):
        load(postgres, f"id\n{n}\n9\n", mode=mode, where={"v": "ours"}, lineage=True).wait()
    assert [count < 100 for count in read] == [True] * 3
