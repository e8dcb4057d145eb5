"""Writes batches within one transaction, and finds the rows that the database refuses."""

import abc
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bridge.core.actions import Action
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.database.driver import driver_of
from bridge.tables.batch import Batch
from bridge.tables.columns import Column
from bridge.tables.conversion import Conversion
from bridge.tables.plan import ColumnPlan
from bridge.warehouses.sql.statements import Statements
from bridge.warehouses.sql.text import Sql

_MOST_REASON = 500


@dataclass(frozen=True)
class Selection:
    """Pending rows, in SQL."""

    columns: dict[str, Column]  # the table's column that each pending one is for
    rows: str  # what follows FROM, up to the end of a WHERE
    line: str  # the column that gives their order
    count: int


class Writer(Sql, abc.ABC):
    def __init__(self, sql: Statements, plan: ColumnPlan) -> None:
        super().__init__(sql.connection)
        self.sql = sql
        self.plan = plan
        self.table = plan.table
        self.target = sql.target
        self.driver: Any = sql.connection.connection.driver_connection
        self._spared: set[str] = set()  # columns that a transform did not give for the rows in hand
        self.start_over()

    def start_over(self) -> None:
        """Forget what was written, as after a rollback."""
        self.taken = 0  # rows that the table took with no error
        self.not_kept = 0  # those of them that it left out
        self.inserted = self.updated = 0  # as the database counted them
        self.deleted = 0  # rows of the table that went to make room, by a trigger or ON CONFLICT REPLACE

    def tally(self, sent: int, inserted: int, updated: int) -> None:
        """For each statement that succeeded."""
        self.inserted += inserted
        self.updated += updated
        # With DO NOTHING, a row that is there already is neither.
        if not self.plan.key or self.assignments():
            self.not_kept += max(sent - inserted - updated, 0)

    def refusing_cascades(self) -> contextlib.AbstractContextManager[object]:
        """Writing deletes no row, unless a trigger does."""
        if self.table.referenced_by and self.table.rewrites_rows:
            return self.sql.refusing_cascades()
        return contextlib.nullcontext()

    def write_rows(self, rows: Rows, conversion: Conversion) -> list[Reject]:
        batches, reasons = conversion.convert(rows)
        reasons |= self.write([batch for batch in batches if batch.action is Action.WRITE])
        return rows.rejects(reasons) if reasons else []

    def write(self, batches: list[Batch]) -> dict[int, str]:
        """Write all the rows that can be; the result has the reason at the position of each other."""
        with driver_of(self.connection):
            reasons = self._insert_all(batches)
            waiting = sum(map(len, batches))
            # A row may have come before the row that it refers to.
            while self.table.refers_to_itself and not self.plan.key and 0 < len(reasons) < waiting:
                waiting = len(reasons)
                reasons = self._insert_all([batch.only(reasons) for batch in batches])
        self.taken += sum(map(len, batches)) - len(reasons)
        return {position: " ".join(reason.split())[:_MOST_REASON] for position, reason in reasons.items()}

    def _insert_all(self, batches: list[Batch]) -> dict[int, str]:
        reasons: dict[int, str] = {}
        for batch in filter(len, batches):
            if self.plan.transform:
                self._spared = {field.column for field in self.plan.fields} - set(batch.data.column_names)
            reasons |= self.insert(batch)
        self._spared = set()
        return reasons

    @abc.abstractmethod
    def insert(self, batch: Batch) -> dict[int, str]: ...

    def move(self, selection: Selection) -> bool:
        """Write all the rows by one statement, or none if the database refuses any."""
        with driver_of(self.connection):
            is_moved = self.insert_selected(selection)
        self.taken += selection.count * is_moved
        return is_moved

    @abc.abstractmethod
    def insert_selected(self, selection: Selection) -> bool: ...

    def insert_select(self, selection: Selection) -> str:
        """An INSERT of these rows, in their order."""
        head = self.sql.insert_head(list(selection.columns.values()))
        return f"{head} SELECT {', '.join(selection.columns)} FROM {selection.rows} ORDER BY {selection.line}"

    @abc.abstractmethod
    def alone(self) -> contextlib.AbstractContextManager[object]:
        """Take turns with other imports of the table, whose row locks could cross ours."""

    def updated_columns(self) -> list[str]:
        """What an upsert sets, quoted. A row keeps its number; all else is as an insert would leave it."""
        kept = {
            *self.plan.key,
            *self._spared,
            *(column.name for column in self.table.columns if column.numbered),
        }
        # With no lineage of its own, a row must still stop leading to the import before.
        names = [*(field.column for field in self.plan.fields), *(c.name for c in self.table.lineage)]
        return [self.quote(name) for name in dict.fromkeys(names) if name not in kept]

    def may_leave_out_rows(self) -> bool:
        return self.table.rewrites_rows

    def assignments(self) -> list[str]:
        if (updated := self.updated_columns()) or not self.may_leave_out_rows():
            return [f"{name} = excluded.{name}" for name in updated]
        # With DO NOTHING, a row that is there already would look like one that a trigger left out.
        free = [self.quote(c.name) for c in self.table.columns if not (c.numbered or c.generated)]
        return [f"{name} = {self.quote(self.table.name)}.{name}" for name in free[:1]]

    def on_conflict(self) -> str:
        if not self.plan.key:
            return ""
        changes = ", ".join(self.assignments())
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        return f" ON CONFLICT ({self.quote_all(self.plan.key)}) DO {action}"


def sift(
    size: int,
    attempt: Callable[[int, int], str | None],
    suspect: Callable[[], int | None] = lambda: None,
) -> dict[int, str]:
    """Write rows 0 to `size` in order; `attempt(start, stop)` writes all of its rows or says why none.

    `suspect()` may guess which row of a failed attempt was the cause; without a guess, they are halved.
    After a bad row it tries as many as lay between the last two, so few good rows are written in vain.
    """
    reasons = {}
    start, step, last_bad = 0, size, -1
    bad_before: int | None = None
    guess = -1
    while start < size:
        stop = min(start + step, size) if bad_before is None else (start + bad_before + 1) // 2
        if guess >= start:
            stop = max(guess, start + 1)
        reason = attempt(start, stop)
        if reason is None:
            start, step = stop, step * 2 if bad_before is None else step
            bad_before = None if bad_before == stop else bad_before
        elif stop - start > 1:
            bad_before, offset = stop, suspect()
            guess = start + offset if offset is not None and 0 <= offset < stop - start else -1
        else:
            reasons[start] = reason
            start, step, last_bad, bad_before = stop, start - last_bad, start, None
    return reasons


def python_rows(batch: Batch, numbers: Callable[[Any], Callable[[str], Any] | None]) -> list[tuple[Any, ...]]:
    """For drivers that take a row at a time. `numbers` says how to bind a column that must not be text."""
    if not batch.columns:
        return [()] * len(batch)
    columns = []
    for column, array in zip(batch.columns, batch.data.columns, strict=True):
        cells = array.to_pylist()
        bind = (lambda text: bytes.fromhex(text[2:])) if column.family == "binary" else numbers(column)
        columns.append([None if cell is None else bind(cell) for cell in cells] if bind else cells)
    return list(zip(*columns, strict=True))
