"""For each database, a catalog that reads and creates tables, and a writer that fills them."""

import sqlalchemy as sa

from bridge.tables.dialects.catalog import Catalog
from bridge.tables.dialects.mariadb import MariaDBCatalog, MariaDBWriter
from bridge.tables.dialects.postgresql_catalog import PostgreSQLCatalog
from bridge.tables.dialects.postgresql_writer import PostgreSQLWriter
from bridge.tables.dialects.sqlite import SQLiteCatalog, SQLiteWriter
from bridge.tables.dialects.writer import Writer
from bridge.tables.layout import Layout

_DIALECTS: dict[str, tuple[type[Catalog], type[Writer]]] = {
    "postgresql": (PostgreSQLCatalog, PostgreSQLWriter),
    "mysql": (MariaDBCatalog, MariaDBWriter),
    "sqlite": (SQLiteCatalog, SQLiteWriter),
}


def catalog_of(connection: sa.Connection) -> Catalog:
    return _DIALECTS[connection.dialect.name][0](connection)


def writer_of(connection: sa.Connection, layout: Layout) -> Writer:
    return _DIALECTS[connection.dialect.name][1](connection, layout)
