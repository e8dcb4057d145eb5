"""Settings of a URL or of the server that must not change what lands, or who sees it."""

import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from bridge import UsageError, schedule_tasks
from bridge.database.engine import Database
from bridge.ledger import migrations
from devstack.postgres import PostgresServer
from tests.columnar import DuckDBFile
from tests.fixtures.missing import required
from tests.integration.destinations.sql.conftest import Bench
from tests.integration.destinations.target.conftest import warehouse_at  # noqa: F401
from tests.sites import Site, numbers_file


@pytest.mark.parametrize(
    ("server", "query"),
    [
        ("postgres", "client_encoding=latin1"),
        ("postgres", "options=-c%20client_encoding%3Dlatin1"),
        ("mariadb", "charset=latin1&collation=latin1_bin&use_unicode=0"),
        ("mariadb", "init_command=SET%20NAMES%20latin1"),
    ],
)
def test_text_lands_whole_whatever_encoding_the_url_asks_for(request, server, query):
    url = request.getfixturevalue(f"{server}_url")
    assert Bench(f"{url}?{query}").load("name\nMüller 東京\n") == {}
    assert Bench(url).rows() == [("Müller 東京",)]


def test_a_statement_by_itself_is_read_committed_whatever_the_default(postgres_url):
    database = Database(f"{postgres_url}?options=-c%20default_transaction_isolation%3Dserializable")
    found = database.execute_alone("SELECT current_setting('transaction_isolation')", {})
    assert found == [("read committed",)]


@pytest.mark.parametrize(
    "options",
    [
        {"target": "postgresql://u@127.0.0.1:1/d?pwd=hunter2"},
        {"target": "sqlite:///a.sqlite?odbc_connect=UID%3Du%3BPWD%3Dhunter2"},
        {"target": "duckdb:///a.duckdb?Pass=hunter2"},
        {"database_url": "postgresql://u@127.0.0.1:1/d?password=hunter2@127.0.0.1"},
    ],
)
def test_a_password_in_a_query_is_never_repeated(options):
    with pytest.raises(UsageError, match="password") as refusal:
        schedule_tasks(numbers_file(1), table="t", **options)
    assert "hunter2" not in str(refusal.value)


@pytest.fixture
def german_postgres(monkeypatch):
    with tempfile.TemporaryDirectory() as locales:
        Path(locales).chmod(0o755)  # the server may run as another user
        subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", f"{locales}/de_DE"], check=True)
        monkeypatch.setenv("LOCPATH", locales)
        with required():
            server = PostgresServer(durable=False)
        with server:
            yield Bench(f"{server.url()}?options=-c%20lc_monetary%3Dde_DE")


def test_amounts_do_not_depend_on_the_servers_locale(german_postgres):
    db = german_postgres
    db.run(
        "CREATE DOMAIN price AS money",
        "CREATE TABLE t (k money PRIMARY KEY, one price CHECK (one < 100::money),"
        " many money[], prices price[])",
    )
    source = 'k,one,many,prices\n1.50,12.50,"[1.25]","[2.25]"\n2.50,200.00,,\n'
    for mode in ("append", "upsert", "replace"):
        assert list(db.load(source, mode=mode)) == [3]
        amounts = db.run("SELECT k::numeric, one::numeric, many[1]::numeric, prices[1]::numeric FROM t")
        assert amounts == [(1.5, 12.5, 1.25, 2.25)]
    for where in ({"one": "12.50"}, {"k": "3.00"}):
        db.load("k,one,many,prices\n3.00,12.50,,\n", mode="replace", where=where)
        assert db.run("SELECT k::numeric FROM t") == [(3,)]


def open_to(site, role):
    query = (
        f"SELECT relname FROM pg_class WHERE has_table_privilege('{role}', oid, 'SELECT') AND relkind = 'r'"
    )
    return {name for (name,) in site.sql(query) if name.startswith("bridge_")}


def new_reader(site):
    role = f"reader_{uuid.uuid4().hex[:8]}"
    site.sql(f"CREATE ROLE {role}")
    site.sql(f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO {role}")
    return role


def test_default_privileges_open_no_cell_of_a_ledger(postgres_url, tmp_path):
    with Site("local", tmp_path, database_url=postgres_url) as site:
        reader = new_reader(site)
        left = f"bridge_displaced_{uuid.uuid4().hex}"
        site.sql(f"CREATE TABLE {left} (n int)")
        site.sql("CREATE TABLE bridge_customers (n int)")  # the user's own
        site.schedule(numbers_file(1), table="t", workers=1).wait()
        assert open_to(site, reader) == {migrations.VERSION_TABLE, "bridge_customers"}
        assert site.sql(f"SELECT has_table_privilege('{reader}', 't', 'SELECT')") == [(True,)]


def test_default_privileges_open_no_receipt(warehouse_at, postgres_url):  # noqa: F811
    warehouse = warehouse_at(postgres_url)
    reader = new_reader(warehouse)
    warehouse.sql("CREATE TABLE bridge_history (n int)")  # the user's own, as the ledger is elsewhere
    warehouse.load(numbers_file(1))
    assert "bridge_receipts" not in open_to(warehouse, reader)
    assert "bridge_history" in open_to(warehouse, reader)


def test_under_a_publication_of_all_tables(warehouse_at, postgres_url, tmp_path, caplog):  # noqa: F811
    site, duck = warehouse_at(postgres_url), DuckDBFile(tmp_path)
    reader = new_reader(site)
    site.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    site.use_ledger(postgres_url)
    assert "the publication 'everything' includes the bridge_ tables" in caplog.text
    site.load(numbers_file(1), target=f"{postgres_url}?options=-c%20search_path%3Dpublic,other")

    run = site.start(numbers_file(5), target=duck.target, table="t")
    site.work(2)
    prepared = f"bridge_stage_{run.id}"
    published = {name for (name,) in site.sql("SELECT tablename FROM pg_publication_tables")}
    keyed = site.sql("SELECT indrelid::regclass::text FROM pg_index WHERE indisprimary")
    assert published - {name for (name,) in keyed} == {site.table}
    assert prepared not in published | open_to(site, reader)
    site.sql(f"TRUNCATE {prepared}")  # as a crash does to an unlogged table
    assert site.finish(run).state == "succeeded"
    assert duck.rows("t") == [(n,) for n in range(5)]
