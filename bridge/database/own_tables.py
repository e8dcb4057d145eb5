"""Keeps our tables from harming their neighbours on PostgreSQL. The other databases need nothing."""

import logging
from collections.abc import Iterable

import sqlalchemy as sa

log = logging.getLogger("bridge")

VERSION_TABLE = "bridge_alembic_version"  # the first table of a ledger

# Each grant on these tables to a role that their owner's default privileges name. A grant to another role
# was made on purpose.
_DEFAULT_GRANTS = """
SELECT DISTINCT c.oid::regclass::text,
  CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END
FROM pg_class c, aclexplode(relacl) given, pg_default_acl d, aclexplode(defaclacl) usual
WHERE {tables} AND pg_has_role(relowner, 'USAGE') AND given.grantee <> relowner
  AND usual.grantee = given.grantee AND defaclrole = relowner
  AND defaclobjtype = 'r' AND defaclnamespace IN (0, relnamespace)
"""
_ALL_OURS = """relnamespace = to_regnamespace(quote_ident(current_schema())) AND relkind = 'r'
  AND (relname = ANY (%s) OR relname ~ '^bridge_(stage|displaced)_')"""
_PUBLICATIONS = """
SELECT pubname FROM pg_publication_tables
WHERE (schemaname, tablename) IN (
  SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
  WHERE pg_class.oid = to_regclass(%s))
ORDER BY pubname
"""


def keep_private(connection: sa.Connection, table: str) -> None:
    """Default privileges would show cells to roles that the user's table keeps out. `table` is quoted."""
    _revoke_default_grants(connection, "c.oid = to_regclass(%s)", table)


def keep_all_private(connection: sa.Connection, tables: Iterable[sa.Table]) -> None:
    """The same for these in the default schema, and for any import's that an earlier release left."""
    _revoke_default_grants(connection, _ALL_OURS, [table.name for table in tables])


def _revoke_default_grants(connection: sa.Connection, tables: str, *values: object) -> None:
    if connection.dialect.name != "postgresql":
        return
    for table, grantee in connection.exec_driver_sql(_DEFAULT_GRANTS.format(tables=tables), values).all():
        revoke = f"REVOKE ALL ON {table} FROM {grantee} CASCADE"
        connection.exec_driver_sql(revoke, execution_options={"no_parameters": True})


def find_publications(connection: sa.Connection, table: str) -> list[str]:
    """Those that include the table, as one FOR ALL TABLES does with every new one."""
    if connection.dialect.name != "postgresql":
        return []
    return list(connection.exec_driver_sql(_PUBLICATIONS, (table,)).scalars())


def warn_of_subscribers(connection: sa.Connection, table: str) -> None:
    """After making or changing permanent tables. They must outlive a crash, so they cannot be unlogged."""
    for publication in find_publications(connection, table):
        log.warning(
            "the publication %r includes the bridge_ tables, which are new or changed, and its subscribers "
            "wait until theirs match; copy the definitions with `pg_dump --schema-only --table '*.bridge_*'`",
            publication,
        )
