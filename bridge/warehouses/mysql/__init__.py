"""MySQL and MariaDB."""

from bridge.tables.names import NameRules
from bridge.warehouses.base import Capabilities
from bridge.warehouses.mysql.catalog import MySQLCatalog
from bridge.warehouses.mysql.guard import MySQLGuard
from bridge.warehouses.mysql.statements import MySQLStatements
from bridge.warehouses.mysql.writer import MySQLWriter
from bridge.warehouses.sql import SqlWarehouse

WAREHOUSE = SqlWarehouse(
    title="MySQL and MariaDB",
    capabilities=Capabilities(
        NameRules(is_length_limited=True, unusable=r"[\U00010000-\U0010ffff]"),
        transactional_ddl=False,
        reorders_columns=True,
    ),
    catalog=MySQLCatalog,
    guard=MySQLGuard,
    statements=MySQLStatements,
    writer=MySQLWriter,
)
