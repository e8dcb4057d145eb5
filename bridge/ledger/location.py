"""Which schema holds the ledger. One that exists is used where it is, as a second would load files again."""

from dataclasses import dataclass

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.database.engine import Database
from bridge.database.own_tables import VERSION_TABLE

# Each ledger's schema, whether a bare name means it, and its comment.
_LEDGERS = {
    "postgresql": f"""
        SELECT nspname, pg_table_is_visible(c.oid),
          CASE WHEN has_table_privilege(c.oid, 'SELECT') THEN obj_description(c.oid, 'pg_class') END
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = '{VERSION_TABLE}'""",
    "mysql": f"""
        SELECT table_schema, IF(@@lower_case_table_names, lower(table_schema) = lower(%(database)s),
          table_schema = CAST(%(database)s AS BINARY)), table_comment
        FROM information_schema.tables WHERE table_name = '{VERSION_TABLE}'""",
}


@dataclass(frozen=True)
class Location:
    schema: str
    exists: bool
    comment: str | None = None  # for a new one that `ledger_schema` puts out of the way


def locate(database: Database, connection: sa.Connection, wanted: str | None) -> Location:
    """The ledger in the schema `wanted`, else the one in the default schema, else the place for a new one.

    With none `wanted`, a ledger that another process was told to put elsewhere is found too.
    """
    if database.is_sqlite:
        if wanted:
            raise UsageError("ledger_schema needs PostgreSQL, MariaDB or MySQL: SQLite has no schemas")
        return Location("main", sa.inspect(connection).has_table(VERSION_TABLE))
    ledgers = connection.exec_driver_sql(
        _LEDGERS[connection.dialect.name], {"database": database.url.database}
    ).all()
    mark = "Placed by ledger_schema"
    # On MariaDB and MySQL, schemas are the server's databases, most of which are other teams'.
    if not database.is_postgresql:
        mark += f" for {database.url.database}"
    found = (
        [schema for schema, _, _ in ledgers if schema == wanted]
        or [schema for schema, is_default, _ in ledgers if is_default]
        or sorted(schema for schema, _, comment in ledgers if comment == mark and not wanted)
    )
    if len(found) > 1:
        raise UsageError(f"{database.name} has several ledgers; set ledger_schema to {' or '.join(found)}")
    if found:
        return Location(found[0], exists=True)
    default = database.default_schema(connection)
    if wanted and wanted != default:
        return Location(wanted, exists=False, comment=mark)
    if default is None:
        raise UsageError(f"{database.name} has no default schema for the ledger; set ledger_schema")
    return Location(default, exists=False)
