"""What a role lacks, as the statements with which a DBA gives it."""

import abc
import contextlib
import getpass
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import sqlalchemy as sa

from bridge.core.interruptions import CheckFailed
from bridge.database.dialects import DIALECTS
from bridge.database.engine import Database

READ_AND_WRITE = ("SELECT", "INSERT", "UPDATE", "DELETE")


class Grants(abc.ABC):
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    @abc.abstractmethod
    def to_keep_tables(self, schema: str, prefix: str, *, altering: bool) -> list[str]:
        """To create, use and drop tables whose names begin with `prefix`; and maybe alter those there are."""

    @abc.abstractmethod
    def to_load(self, schema: str, name: str, privileges: Sequence[str]) -> list[str]:
        """To use a table in these ways, and to create it if it is missing."""


class PostgreSQLGrants(Grants):
    _TABLES = """
        SELECT c.oid, format('%%I.%%I', nspname, relname) AS name, relname AS bare_name,
          pg_has_role(relowner, 'USAGE') AS is_own
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = %s AND starts_with(relname, %s) AND relkind IN ('r', 'p') ORDER BY relname"""
    # Those of `serial` columns. An identity column needs no grant.
    _SEQUENCES = """
        SELECT DISTINCT format('%%I.%%I', nspname, relname) FROM pg_attrdef d
          JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
          JOIN pg_class c ON refclassid = 'pg_class'::regclass AND c.oid = refobjid
          JOIN pg_namespace n ON n.oid = relnamespace
        WHERE adrelid = %s AND CASE relkind WHEN 'S' THEN NOT has_sequence_privilege(c.oid, 'USAGE') END"""

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._role = self._one("SELECT quote_ident(current_user)")

    def to_keep_tables(self, schema: str, prefix: str, *, altering: bool) -> list[str]:
        missing = self._on_schema(schema, "USAGE", "CREATE")
        if self._is_missing(schema) and not self._one(
            "SELECT has_database_privilege(current_database(), 'CREATE')"
        ):
            name = self._quoted(schema)
            return [f"CREATE SCHEMA {name}", *_grant(["USAGE", "CREATE"], f"SCHEMA {name}", self._role)]
        for table in self._connection.exec_driver_sql(self._TABLES, (schema, prefix)).all():
            if altering and not table.is_own:  # no grant allows ALTER TABLE
                missing.append(f"ALTER TABLE {table.name} OWNER TO {self._role}")
            else:
                missing += self._on_table(table, READ_AND_WRITE)
        return missing

    def to_load(self, schema: str, name: str, privileges: Sequence[str]) -> list[str]:
        for table in self._connection.exec_driver_sql(self._TABLES, (schema, name)).all():
            if table.bare_name == name:
                return self._on_schema(schema, "USAGE") + self._on_table(table, privileges)
        return self._on_schema(schema, "USAGE", "CREATE")

    def _on_schema(self, schema: str, *privileges: str) -> list[str]:
        if self._is_missing(schema):
            return []
        lacking = [p for p in privileges if not self._one("SELECT has_schema_privilege(%s, %s)", schema, p)]
        return _grant(lacking, f"SCHEMA {self._quoted(schema)}", self._role)

    def _is_missing(self, schema: str) -> Any:
        return self._one("SELECT to_regnamespace(quote_ident(%s)) IS NULL", schema)

    def _quoted(self, name: str) -> Any:
        return self._one("SELECT quote_ident(%s)", name)

    def _on_table(self, table: Any, privileges: Sequence[str]) -> list[str]:
        def has(privilege: str) -> Any:
            function = "has_table_privilege" if privilege == "DELETE" else "has_any_column_privilege"
            return self._one(f"SELECT {function}(%s::oid, %s)", table.oid, privilege)

        missing = _grant(
            [privilege for privilege in privileges if not has(privilege)], table.name, self._role
        )
        for (sequence,) in self._connection.exec_driver_sql(self._SEQUENCES, (table.oid,)):
            missing += _grant(["USAGE"], f"SEQUENCE {sequence}", self._role)
        return missing

    def _one(self, query: str, *parameters: object) -> Any:
        return self._connection.exec_driver_sql(query, parameters).scalar()


class MariaDBGrants(Grants):
    """Tries statements that can change nothing. The catalog does not add up roles and patterns of names."""

    _TRIALS: ClassVar = {
        "SELECT": "SELECT 1 FROM {} LIMIT 0",
        "INSERT": "INSERT INTO {} (bridge_absent) VALUES (1)",
        "UPDATE": "UPDATE {} SET bridge_absent = 1 LIMIT 0",
        "DELETE": "DELETE FROM {} LIMIT 0",
        "CREATE": "CREATE TABLE {} (bridge_twice int, bridge_twice int)",
        "ALTER": "ALTER TABLE {} DROP COLUMN bridge_absent",
        "INDEX": "CREATE INDEX bridge_absent ON {} (bridge_absent)",
        "DROP": "DROP TABLE {}",
    }
    _DENIED, _MISSING = (1044, 1142), (1049, 1146)

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        user, _, host = connection.exec_driver_sql("SELECT CURRENT_USER()").scalar_one().rpartition("@")
        self._role = f"{_backticked(user)}@{_backticked(host)}"

    def to_keep_tables(self, schema: str, prefix: str, *, altering: bool) -> list[str]:
        # Only a grant on the whole schema covers tables that are yet to be named.
        wanted = [*READ_AND_WRITE, "CREATE", "DROP", *(("ALTER", "INDEX") if altering else ())]
        absent = _backticked(schema, f"{prefix}absent")
        lacking = [privilege for privilege in wanted if self._error_of(privilege, absent) in self._DENIED]
        return _grant(lacking, f"{_backticked(schema)}.*", self._role)

    def to_load(self, schema: str, name: str, privileges: Sequence[str]) -> list[str]:
        table = _backticked(schema, name)
        errors = {privilege: self._error_of(privilege, table) for privilege in privileges}
        lacking = [privilege for privilege in privileges if errors[privilege] in self._DENIED]
        # A role with no grant on a table is not told whether it exists. Only with CREATE does one GRANT
        # serve both cases.
        may_be_missing = lacking == list(privileges) or any(code in self._MISSING for code in errors.values())
        if may_be_missing and (lacking or self._error_of("CREATE", table) in self._DENIED):
            lacking.append("CREATE")
        return _grant(lacking, table, self._role)

    def to_read(self, schema: str, name: str) -> str | None:
        table = _backticked(schema, name)
        if self._error_of("SELECT", table) in self._DENIED:
            return f"GRANT SELECT ON {table} TO {self._role}"
        return None

    def to_see_every_table(self) -> str:
        """It shows their foreign keys, and none of their rows."""
        return f"GRANT REFERENCES ON *.* TO {self._role}"

    def to_enter(self, schema: str) -> list[str]:
        """A role with no grant in a database cannot even connect to it."""
        return _grant(["SELECT", "INSERT"], f"{_backticked(schema)}.*", self._role)

    def _error_of(self, privilege: str, table: str) -> int | None:
        statement = self._TRIALS[privilege].format(table)
        try:
            self._connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated or error.orig is None:
                raise
            return int(error.orig.args[0])
        return None


def grants_of(connection: sa.Connection) -> Grants:
    return (PostgreSQLGrants if connection.dialect.name == "postgresql" else MariaDBGrants)(connection)


@contextlib.contextmanager
def naming_missing_grants(
    connection: sa.Connection, schema: str, name: str, privileges: Sequence[str]
) -> Iterator[sa.NestedTransaction]:
    """A savepoint. If the role is denied a statement within it, the error says what a DBA must run."""
    try:
        with connection.begin_nested() as savepoint:
            yield savepoint
    except sa.exc.DBAPIError as error:
        if not DIALECTS[connection.dialect.name].is_denial(error.orig or error):
            raise
        lacking = grants_of(connection).to_load(schema, name, privileges)
        if not lacking:
            raise
        raise CheckFailed(f"the role lacks grants; have a DBA run `{'; '.join(lacking)}`") from None


def to_connect(database: Database) -> list[str]:
    """For a role that PostgreSQL knows and keeps out. The defaults are those of its client library."""
    role = database.url.username or os.environ.get("PGUSER") or getpass.getuser()
    name = database.url.database or os.environ.get("PGDATABASE") or role
    quote = sa.engine.default.DefaultDialect().identifier_preparer.quote_identifier
    return _grant(["CONNECT"], f"DATABASE {quote(name)}", quote(role))


def _grant(privileges: Iterable[str], subject: str, role: str) -> list[str]:
    listed = ", ".join(privileges)
    return [f"GRANT {listed} ON {subject} TO {role}"] if listed else []


def _backticked(*path: str) -> str:
    return ".".join(f"`{name.replace('`', '``')}`" for name in path)
