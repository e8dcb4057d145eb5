"""Brings a database's ledger up to date, however many processes try at once."""

from pathlib import Path

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.core.settings import Settings
from bridge.database import own_tables
from bridge.database.engine import Database
from bridge.database.own_tables import VERSION_TABLE
from bridge.ledger.location import Location, locate
from bridge.ledger.schema import metadata

HEAD = "0008"


def upgrade(database: Database, settings: Settings) -> str:
    """Returns the schema that holds the ledger."""
    with database.transaction(reading=True) as connection:
        location = locate(database, connection, settings.ledger_schema)
        if location.exists and revision(connection, location.schema) == HEAD:
            return location.schema
    if not location.exists:
        with database.exclusive() as connection:
            location = locate(database, connection, settings.ledger_schema)
            if not location.exists:
                _begin_ledger(connection, location)
    # Alembic is slow to import, and needed once in a database's life.
    from alembic import command, config

    with database.exclusive_within(location.schema) as connection:
        if (revision(connection, location.schema) or "") > HEAD:
            raise UsageError(f"the ledger in {database.name} is from a newer fanout-bridge; upgrade this one")
        given = {"connection": connection, "database": database, "settings": settings}
        alembic = config.Config(attributes=given)
        alembic.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
        command.upgrade(alembic, HEAD)
        # Not the version's table: a role that could not read it might start a second ledger.
        own_tables.keep_all_private(connection, metadata.tables.values())
        own_tables.warn_of_subscribers(connection, VERSION_TABLE)
    return location.schema


def revision(connection: sa.Connection, schema: str) -> str | None:
    return connection.scalar(sa.select(_version_table(schema)))


def _begin_ledger(connection: sa.Connection, location: Location) -> None:
    """From now on, every process finds it here."""
    # IF NOT EXISTS would ask for the right to create one even if it does.
    if not sa.inspect(connection).has_schema(location.schema):
        connection.execute(sa.schema.CreateSchema(location.schema))
    _version_table(location.schema, location.comment).create(connection, checkfirst=True)


def _version_table(schema: str, comment: str | None = None) -> sa.Table:
    number = sa.Column("version_num", sa.String(32), primary_key=True)
    return sa.Table(VERSION_TABLE, sa.MetaData(schema), number, comment=comment, mysql_engine="InnoDB")
