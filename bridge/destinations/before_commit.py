"""Calls the user's own rule within the transaction that publishes, after the mode's statements."""

from typing import Any

import sqlalchemy as sa

from bridge.core import functions
from bridge.core.actions import Action
from bridge.core.errors import UsageError
from bridge.core.handler_errors import AbortImport, PermanentError, RetryLater
from bridge.core.redact import describe
from bridge.core.report import Report
from bridge.tables.columns import Column
from bridge.warehouses.sql.change import Change

# A server's driver gives each value its own type. These are for a database that keeps text.
_TYPES: dict[str, sa.types.TypeEngine[Any]] = {
    "integer": sa.BigInteger(),
    "float": sa.Double(),
    "decimal": sa.Numeric(),
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "time": sa.Time(),
    "timestamp": sa.DateTime(),
}


def call(name: str, change: Change, report: Report) -> None:
    """If it raises, the attempt fails with no retry: the rule would say the same again."""
    function, rows = functions.load(name, "before_commit"), _good_rows(change)
    connection = change.table.sql.connection
    try:
        function(report, connection, rows)
    except (AbortImport, RetryLater):
        raise
    except Exception as error:
        if connection.invalidated and isinstance(error, sa.exc.DBAPIError):
            raise  # the database's trouble, and no verdict
        said = f": {describe(error)}" if str(error) else ""
        raise PermanentError(
            f"nothing landed, as before_commit raised {type(error).__name__}{said}"
        ) from error


def _good_rows(change: Change) -> sa.Subquery:
    """Those that were not rejected and are no deletes, under the table's names."""
    pending, sql = change.pending, change.table.sql
    cells = pending.typed_cells()
    if cells is None:
        raise UsageError(
            f"before_commit cannot be given the rows: {change.table.label} is too wide, or a column has "
            "changed its type since the source was read"
        )
    pending.delete_lines(reject.line for reject in change.rejects)
    columns = {column.name: column for column in change.plan.table.columns}
    cells = {c.name: sql.value(c, None) for c in change.plan.table.data_columns} | cells
    selected = [_typed(sql.computable(cell, columns[name]), columns[name]) for name, cell in cells.items()]
    is_good = sa.text(f"NOT {pending.asking(Action.DELETE, Action.KEEP)}")
    return sa.select(*selected).select_from(pending.relation).where(is_good).subquery("bridge_rows")


def _typed(cell: str, column: Column) -> sa.Label[Any]:
    return sa.literal_column(cell, _TYPES.get(column.family)).label(column.name)
