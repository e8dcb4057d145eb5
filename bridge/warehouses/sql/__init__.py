"""What the databases share that run our own statements on a SQLAlchemy connection."""

from dataclasses import dataclass

import sqlalchemy as sa

from bridge.tables.columns import Table
from bridge.tables.plan import ColumnPlan
from bridge.warehouses import warehouse_for
from bridge.warehouses.base import Warehouse
from bridge.warehouses.sql.catalog import Catalog
from bridge.warehouses.sql.guard import Guard
from bridge.warehouses.sql.statements import Statements
from bridge.warehouses.sql.writer import Writer


@dataclass(frozen=True)
class SqlWarehouse(Warehouse):
    catalog: type[Catalog]  # reads and creates tables
    guard: type[Guard]  # locks a table, and notices what others did to it
    statements: type[Statements]  # spells what the modes ask for
    writer: type[Writer]  # inserts rows, and finds those that are refused


def warehouse_of(connection: sa.Connection) -> SqlWarehouse:
    warehouse = warehouse_for(connection.dialect.name)
    assert isinstance(warehouse, SqlWarehouse)
    return warehouse


def catalog_of(connection: sa.Connection) -> Catalog:
    return warehouse_of(connection).catalog(connection)


def guard_of(connection: sa.Connection, schema: str, name: str) -> Guard:
    return warehouse_of(connection).guard(connection, schema, name)


def statements_of(connection: sa.Connection, table: Table) -> Statements:
    return warehouse_of(connection).statements(connection, table)


def writer_of(connection: sa.Connection, plan: ColumnPlan) -> Writer:
    return warehouse_of(connection).writer(statements_of(connection, plan.table), plan)
