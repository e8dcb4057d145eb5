"""Which grants the role lacks for the ledger and for a table. Nothing is created to find out."""

import contextlib
from collections.abc import Callable

import sqlalchemy as sa

from bridge import modes
from bridge.commits.target_schema import identity
from bridge.core.errors import BridgeError, ServiceError
from bridge.core.settings import Settings
from bridge.database.engine import Database
from bridge.database.grants import MariaDBGrants, grants_of, to_connect
from bridge.destinations.options import TableOptions
from bridge.ledger import migrations
from bridge.ledger.location import locate
from bridge.tables.columns import Table
from bridge.warehouses.sql import catalog_of


class MissingGrants(BridgeError):
    def __init__(self, statements: list[str]) -> None:
        self.statements = [f"{statement};" for statement in statements]
        super().__init__("\n    ".join(["the role lacks grants; have a DBA run:", *self.statements]))


def require_for_ledger(settings: Settings, *, has_table: bool) -> None:
    database = Database(settings.database_url)

    def missing(connection: sa.Connection) -> list[str]:
        location = locate(database, connection, settings.ledger_schema)
        altering = not location.exists
        if location.exists:
            with contextlib.suppress(sa.exc.DBAPIError), connection.begin_nested():  # it may not read yet
                altering = migrations.revision(connection, location.schema) != migrations.HEAD
        found = grants_of(connection).to_keep_tables(location.schema, "bridge_", altering=altering)
        # Any grant in a database lets a role in, so the ledger's or the table's will do.
        is_kept_out = connection.engine is not database.engine
        if is_kept_out and not has_table and location.schema != database.url.database:
            found += MariaDBGrants(connection).to_enter(str(database.url.database))
        return found

    _require(database, missing)


def require_for_receipts(database: Database) -> None:
    def missing(connection: sa.Connection) -> list[str]:
        schema = database.default_schema(connection)
        is_new = True
        with contextlib.suppress(sa.exc.DBAPIError), connection.begin_nested():  # it may not read yet
            is_new = not sa.inspect(connection).has_table(identity.name, schema)
        if not schema:
            return []
        return grants_of(connection).to_keep_tables(schema, "bridge_", altering=is_new)

    _require(database, missing)


def require_for_table(database: Database, table: str, options: TableOptions) -> None:
    mode = modes.named(options.mode)

    def missing(connection: sa.Connection) -> list[str]:
        given, name = catalog_of(connection).split_name(options.schema, table)
        on_path = None
        if database.is_postgresql:
            on_path = catalog_of(connection).find_schema(None, name)
        schema = given or on_path or database.default_schema(connection)
        privileges = ("SELECT", "INSERT", *mode.grants)
        if options.delete_when:
            privileges += ("DELETE",)
        if not schema:
            return []
        lacking = grants_of(connection).to_load(schema, name, privileges)
        if "DELETE" in privileges:
            grant = catalog_of(connection).grant_to_see_references(Table(schema, name, []))
            if grant:
                lacking.append(grant)
        return lacking

    _require(database, missing)


def _require(database: Database, missing: Callable[[sa.Connection], list[str]]) -> None:
    if database.is_sqlite:
        return
    try:
        with database.transaction() as connection:
            statements = missing(connection)
    except ServiceError as error:
        if not database.dialect.is_denial(getattr(error.__cause__, "orig", error)):
            raise
        if database.is_postgresql:
            statements = to_connect(database)
        else:
            with database.beside("information_schema").transaction() as connection:
                statements = missing(connection)
    if statements:
        raise MissingGrants(statements)
