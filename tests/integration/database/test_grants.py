"""`fanout doctor` names the grants that a role lacks, and they are enough."""

import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from bridge import ServiceError
from bridge.core.settings import Settings
from bridge.ledger import migrations
from tests.sites import Site


class Role:
    """One with no grants, and the DBA who gives it what `fanout doctor` asks for."""

    def __init__(self, dba):
        self.dba, self.name = dba, f"Role-{uuid.uuid4().hex[:8]}"
        if dba.database.is_postgresql:
            dba.sql(f'CREATE ROLE "{self.name}" LOGIN')
        else:
            dba.sql(f"CREATE USER `{self.name}`@'127.0.0.1' IDENTIFIED BY 'p@ss'")
        url = sa.make_url(dba.settings["database_url"]).set(username=self.name, password="p@ss")
        self.site = Site("local", dba.folder, database_url=url.render_as_string(False), workers=1)

    def ask_the_dba(self, *flags):
        checks = self.site.fanout("doctor", "--json", *flags, expect=1)["checks"]
        statements = [statement for check in checks for statement in check.get("grants", ())]
        assert statements, checks
        for statement in statements:
            self.dba.sql(statement)
        return [statement.partition(" TO ")[0].replace("`", "") for statement in statements]

    def load(self, numbers, table="numbers", **options):
        Path("rows.csv").write_text("".join(f"{cell}\n" for cell in ["n", *numbers]))
        self.site.schedule("rows.csv", 2, table=table, **options).wait()
        return self.dba.numbers(table)


def role_on(url, folder):
    with Site("local", folder, database_url=url, workers=1) as dba:
        dba.sql("CREATE TABLE numbers (id serial, n bigint PRIMARY KEY)")
        role = Role(dba)
        with role.site:
            yield role


@pytest.fixture(params=["postgres_url", "mariadb_url", "mysql_url"])
def role(request, tmp_path):
    yield from role_on(request.getfixturevalue(request.param), tmp_path)


@pytest.fixture
def postgres_role(postgres_url, tmp_path):
    yield from role_on(postgres_url, tmp_path)


def test_a_role_with_no_grants_loads_in_every_mode_and_may_create_nothing_beside_the_table(role):
    schema = role.site.settings["ledger_schema"] = f"ledger_{uuid.uuid4().hex[:8]}"
    with pytest.raises(ServiceError, match="`fanout doctor` names the missing grants"):
        role.load([1])

    granted = role.ask_the_dba("--table", "numbers")
    if role.dba.database.is_postgresql:
        assert granted == [
            f"CREATE SCHEMA {schema};",
            f"GRANT USAGE, CREATE ON SCHEMA {schema}",
            "GRANT SELECT, INSERT ON public.numbers",
            "GRANT USAGE ON SEQUENCE public.numbers_id_seq",
        ]
    else:
        assert granted == [
            f"GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX ON {schema}.*",
            f"GRANT SELECT, INSERT, CREATE ON {role.dba.database.url.database}.numbers",
        ]
    assert role.load([1, 2, 3, 3], max_rejects=1) == [1, 2, 3]
    role.dba.sql("TRUNCATE TABLE numbers")  # it sees that too
    assert role.load([1, 2, 3, 3], max_rejects=1) == [1, 2, 3]

    [granted] = role.ask_the_dba("--table", "numbers", "--mode", "upsert")
    assert granted.startswith("GRANT UPDATE ON")
    assert role.load([3, 4], mode="upsert") == [1, 2, 3, 4]

    granted, *to_see_keys = role.ask_the_dba("--table", "numbers", "--mode", "replace")
    assert to_see_keys == ([] if role.dba.database.is_postgresql else ["GRANT REFERENCES ON *.*"])
    role.site.database.engine.dispose()  # a grant on every database reaches only new sessions
    assert granted.startswith("GRANT DELETE ON")
    assert role.load([5], mode="replace") == [5]

    assert f"in the schema {schema!r}" in role.site.fanout("doctor", "--table", "numbers").stdout
    with pytest.raises(ServiceError, match="denied"):
        role.load([6], "fresh")


def test_the_grants_for_a_ledger_that_another_role_made_and_for_a_new_table(role):
    first = role.dba.schedule([{"n": 1}], table="numbers").wait()
    role.ask_the_dba("--table", "fresh")
    assert role.load([2, 2], "fresh", atomic=True) == [2, 2]
    assert role.site.fanout("status", first.id, "--json")["rows_done"] == 1


def test_a_role_that_is_kept_out_of_a_database_with_no_ledger_is_let_in(mariadb_url, tmp_path):
    for role in role_on(mariadb_url, tmp_path):
        role.site.settings["ledger_schema"] = f"ledger_{uuid.uuid4().hex[:8]}"
        role.ask_the_dba()
        assert role.load([1]) == [1]


def test_a_role_that_may_not_connect_or_see_the_default_schema(postgres_role):
    role = postgres_role
    role.dba.sql(f"REVOKE ALL ON DATABASE {role.dba.database.url.database} FROM PUBLIC")
    role.dba.sql("REVOKE ALL ON SCHEMA public FROM PUBLIC")
    assert f' TO "{role.name}";\n' in role.site.fanout("doctor", expect=1).stdout
    assert role.ask_the_dba() == [f'GRANT CONNECT ON DATABASE "{role.dba.database.url.database}"']
    assert "GRANT USAGE, CREATE ON SCHEMA public" in role.ask_the_dba("--table", "numbers")
    assert role.load([1]) == [1]


def test_only_its_owner_can_upgrade_a_ledger(postgres_role, monkeypatch):
    role = postgres_role
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "HEAD", "0001")
        migrations.upgrade(role.dba.database, Settings.load(**role.dba.settings))
    role.dba.sql(f'GRANT SELECT ON ALL TABLES IN SCHEMA public TO "{role.name}"')
    assert "ALTER TABLE public.bridge_imports OWNER" in role.ask_the_dba("--table", "numbers")
    assert role.load([1]) == [1]
