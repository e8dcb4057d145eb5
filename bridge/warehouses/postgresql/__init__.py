"""PostgreSQL."""

from bridge.tables.names import NameRules
from bridge.warehouses.base import Capabilities
from bridge.warehouses.postgresql.catalog import PostgreSQLCatalog
from bridge.warehouses.postgresql.guard import PostgreSQLGuard
from bridge.warehouses.postgresql.statements import PostgreSQLStatements
from bridge.warehouses.postgresql.writer import PostgreSQLWriter
from bridge.warehouses.sql import SqlWarehouse

WAREHOUSE = SqlWarehouse(
    title="PostgreSQL",
    capabilities=Capabilities(
        NameRules(
            is_length_limited=True,
            is_case_sensitive=True,
            reserved=("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"),
        )
    ),
    catalog=PostgreSQLCatalog,
    guard=PostgreSQLGuard,
    statements=PostgreSQLStatements,
    writer=PostgreSQLWriter,
)
