"""Columns that an import adds or widens. Each is given by its type, as the option `types` spells it."""

from collections.abc import Mapping

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.core.interruptions import Blocked, CheckFailed
from bridge.core.redact import describe
from bridge.tables.columns import Column, Table
from bridge.tables.fitting import listed
from bridge.tables.plan import Widening
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sql import catalog_of, guard_of, pending, warehouse_of
from bridge.warehouses.sql.statements import ROW_NUMBER


def extended(connection: sa.Connection, table: Table, types: Mapping[str, str], scratch: str) -> Table:
    """The table as it will be. A `scratch` one shows what the database makes of the types."""
    catalog = catalog_of(connection)
    schema = pending.own_schema(connection) or table.schema
    catalog.create(schema, scratch, {ROW_NUMBER: "bigint", **types}, [ROW_NUMBER])
    made = catalog.read(schema, scratch)
    pending.drop(connection, scratch)
    assert made
    return table.with_columns(made.columns[1:])


def add_columns(connection: sa.Connection, table: Table, types: Mapping[str, str]) -> None:
    """Raises `Blocked` rather than keep the table's readers waiting behind it."""
    catalog, guard = catalog_of(connection), guard_of(connection, table.schema, table.name)
    for name, type_name in types.items():
        guard.alter(f"ADD COLUMN {catalog.quote(name)} {catalog.spell_type(type_name, 0)}")


def alter_for_publishing(connection: sa.Connection, plan: LoadPlan) -> None:
    """In the rows' commit, except where ALTER TABLE would end the transaction."""
    if not warehouse_of(connection).capabilities.transactional_ddl:
        with connection.engine.connect() as apart:
            _alter(apart, plan)
    else:
        _alter(connection, plan)


def _alter(connection: sa.Connection, plan: LoadPlan) -> None:
    """Another import, or an earlier attempt, may have done some of it."""
    table = catalog_of(connection).read(plan.table.schema, plan.table.name)
    if table is None:
        raise UsageError(f"the table {plan.table.name!r} was dropped; run the source again")
    present = {column.name: column.sql for column in table.columns}
    to_widen = []
    for column in plan.table.columns:
        sql = present.get(column.name, column.sql)
        if column.name in plan.widened and sql == plan.widened[column.name].old_sql:
            to_widen.append(column)
        elif sql != column.sql and (column.name in plan.added or column.name in plan.widened):
            raise Blocked(f"a new look at the table {table.name!r}, whose column {column.name!r} has changed")
    if to_widen:
        _widen(connection, table, [(column, plan.widened[column.name]) for column in to_widen])
    add_columns(connection, table, {name: kind for name, kind in plan.added.items() if name not in present})


def _widen(connection: sa.Connection, table: Table, wider: list[tuple[Column, Widening]]) -> None:
    catalog, guard = catalog_of(connection), guard_of(connection, table.schema, table.name)
    failure = f"the table {table.name!r} could not have its {listed(c.name for c, _ in wider)} widened"
    advice = "alter it yourself and resume, or run the source again with --new-types reject"
    for column, widening in wider:
        if widening.was_empty and not guard.is_empty(f"{catalog.quote(column.name)} IS NOT NULL"):
            raise CheckFailed(f"{failure}: {column.name!r} has been filled with text meanwhile; {advice}")
    try:
        catalog.change_types(table, wider, guard)
    except sa.exc.DBAPIError as error:
        if error.connection_invalidated:
            raise
        raise CheckFailed(f"{failure}: {describe(error.orig or error)}; {advice}") from None
