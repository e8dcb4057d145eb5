"""Counts a SQL table's rows by slice, in one scan of bounded length."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from msgspec import structs

from bridge.core.errors import UsageError
from bridge.database.dialects import DIALECTS
from bridge.tables import slices
from bridge.tables.columns import Table
from bridge.tables.options import ColumnOptions
from bridge.warehouses.sql import catalog_of, guard_of, statements_of
from bridge.warehouses.sql.rows import slice_condition

MOST_ROWS = 1_000_000

Slices = Sequence[Mapping[str, str]]

_READ_WITHOUT_OPTIONS = ("date", "text", "integer", "boolean")


def count_in_slices(there: sa.Connection, planned: Table, groups: Sequence[Slices]) -> dict[int, int]:
    """By the index of each group that can be counted: the rows that are in any of its slices.

    None can if the table has more than `MOST_ROWS`, or rows that the role may not see.
    """
    guard = guard_of(there, planned.schema, planned.name)
    if not guard.hold() or guard.has_row_policy():
        return {}
    try:
        with there.begin_nested():
            table = catalog_of(there).read(planned.schema, planned.name)
            return _count(there, table, _resolve(table, groups)) if table else {}
    except sa.exc.DBAPIError as error:
        if not DIALECTS[there.dialect.name].is_denial(error.orig or error):
            raise
        return {}


def _resolve(table: Table, groups: Sequence[Slices]) -> dict[int, list[dict[str, str]]]:
    plain = [column for column in table.columns if column.family in _READ_WITHOUT_OPTIONS]
    table = structs.replace(table, columns=plain)
    resolved = {}
    for index, group in enumerate(groups):
        try:
            resolved[index] = [slices.resolve(table, ColumnOptions(where=where)) for where in group]
        except UsageError:  # its column has gone, or has another type
            continue
    return resolved


def _count(there: sa.Connection, table: Table, groups: dict[int, list[dict[str, str]]]) -> dict[int, int]:
    if not groups:
        return {}
    sql = statements_of(there, structs.replace(table, schema="", name="bridge_values"))
    columns = sql.quote_all({name for group in groups.values() for where in group for name in where})
    scanned = f"SELECT {columns} FROM {sql.quote(table.schema, table.name)} LIMIT {MOST_ROWS + 1}"
    values = f"SELECT {columns}, count(*) AS bridge_rows FROM ({scanned}) scanned GROUP BY {columns}"
    sums = ["sum(bridge_rows)"]
    for group in groups.values():
        is_in_group = " OR ".join(f"({slice_condition(sql, where)})" for where in group)
        sums.append(f"sum(CASE WHEN {is_in_group} THEN bridge_rows END)")
    total, *counts = sql.run(f"SELECT {', '.join(sums)} FROM ({values}) {sql.target}").one()
    if (total or 0) > MOST_ROWS:
        return {}
    return {index: int(count or 0) for index, count in zip(groups, counts, strict=True)}
