"""SQLite."""

from bridge.tables.names import NameRules
from bridge.warehouses.base import Capabilities
from bridge.warehouses.sql import SqlWarehouse
from bridge.warehouses.sqlite.catalog import SQLiteCatalog
from bridge.warehouses.sqlite.guard import SQLiteGuard
from bridge.warehouses.sqlite.statements import SQLiteStatements
from bridge.warehouses.sqlite.writer import SQLiteWriter

WAREHOUSE = SqlWarehouse(
    title="SQLite",
    capabilities=Capabilities(NameRules()),
    catalog=SQLiteCatalog,
    guard=SQLiteGuard,
    statements=SQLiteStatements,
    writer=SQLiteWriter,
)
