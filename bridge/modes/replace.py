"""Swaps the rows of a table, or of one slice, for the source's.

Afterwards the slice must hold the new rows and no old one. It deletes, as TRUNCATE would not leave
readers the old rows until the commit.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from bridge.core.effects import Effect
from bridge.core.errors import UsageError
from bridge.core.interruptions import CheckFailed
from bridge.core.wording import counted
from bridge.modes.base import Mode

if TYPE_CHECKING:
    from collections.abc import Mapping

    from bridge.tables.columns import Table
    from bridge.warehouses.sql.change import Change
    from bridge.warehouses.sql.displaced import DisplacedRows
    from bridge.warehouses.sql.rows import TableRows


class Replace(Mode):
    name = "replace"
    effect = Effect(overwrites=True, clears=True)
    reads_pending = False
    options = ("where", "allow_empty")
    grants = ("DELETE",)

    def check_table(self, table: Table, where: Mapping[str, object]) -> None:
        referring = list(table.referenced_by)
        if where and table.refers_to_itself:
            referring.append(table.name)
        if referring:
            raise UsageError(
                f"mode='replace' would delete rows of {table.name!r} that the table {referring[0]!r} "
                "may refer to; use mode='mirror' or mode='upsert'"
            )

    def publish(self, change: Change) -> None:
        table = change.table
        change.delete_all(table.in_slice)
        change.write()
        if change.deleted and change.writer.not_kept and not (change.written or change.plan.allow_empty):
            raise CheckFailed(
                f"{table.slice_label} would be empty, as it kept no row of the source; the likely cause is a "
                "trigger or rule that leaves rows out; use mode='mirror', or allow_empty to empty it"
            )
        table.require_in_slice(change.written)
        if change.plan.where and change.writer.deleted:
            raise CheckFailed(
                f"{table.label} would lose {counted(change.writer.deleted, 'row')} outside the slice; the "
                "likely cause is a trigger or an ON CONFLICT REPLACE, and a key that another slice has too"
            )

    def undo(self, table: TableRows, displaced: DisplacedRows) -> None:
        table.delete(table.is_own)
        before = table.count(table.in_slice)
        displaced.insert_into_table()
        lost = displaced.count() - (table.count(table.in_slice) - before)
        if lost > 0:
            raise CheckFailed(
                f"{counted(lost, 'displaced row')} did not come back into {table.slice_label}; "
                "a trigger, rule or row policy of the table is the likely cause"
            )


MODE = Replace()
