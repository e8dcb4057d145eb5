"""What a mode must say. Options are checked against these files, so they import nothing heavy."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

from bridge.core.effects import Effect

if TYPE_CHECKING:
    from collections.abc import Mapping

    from bridge.tables.columns import Table
    from bridge.warehouses.sql.change import Change
    from bridge.warehouses.sql.displaced import DisplacedRows
    from bridge.warehouses.sql.rows import TableRows


class Mode(abc.ABC):
    name: str
    # From this follow the imports that it collides with.
    # DuckDB and Delta Lake, which take a whole change in one call, go by it too.
    effect = Effect()
    lands_at_once = True  # otherwise chunks are written as they come, and `publish` is only for `atomic`
    reads_pending = True  # otherwise `publish` only calls `change.write()`, which may do without pending rows
    options: tuple[str, ...] = ()  # those that it takes and some other mode does not
    grants: tuple[str, ...] = ()  # that it needs on the table, besides SELECT and INSERT
    mode_for_rejects = "append"  # by which its rejects, once mended, join the rows that landed

    @property
    def has_key(self) -> bool:
        return "key" in self.options

    def check_table(self, table: Table, where: Mapping[str, object]) -> None:  # noqa: B027
        """Raise `UsageError` if it cannot work on this table. It is asked before the source is read."""

    def check_source(self, rows: int, rejects_without_key: int, *, allow_empty: bool) -> None:  # noqa: B027
        """Raise `CheckFailed` if a source with so many rows, good or bad, may not be published."""

    @abc.abstractmethod
    def publish(self, change: Change) -> None:
        """Bring the pending rows into the table, and raise `CheckFailed` unless it ends as it must."""

    @abc.abstractmethod
    def undo(self, table: TableRows, displaced: DisplacedRows) -> None:
        """Take the import's own rows away, and put back those that it displaced.

        The caller checks that the first are gone, and compares the others in every column.
        """

    def rows_that_undo_deletes(self, table: TableRows, displaced: DisplacedRows) -> str:
        """As a condition."""
        return table.is_own
