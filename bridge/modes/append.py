"""Adds rows, and touches no other. Unless it is atomic, each chunk is written to the table as it comes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bridge.modes.base import Mode

if TYPE_CHECKING:
    from bridge.warehouses.sql.change import Change
    from bridge.warehouses.sql.displaced import DisplacedRows
    from bridge.warehouses.sql.rows import TableRows


class Append(Mode):
    name = "append"
    lands_at_once = False
    reads_pending = False

    def publish(self, change: Change) -> None:
        change.write()

    def undo(self, table: TableRows, displaced: DisplacedRows) -> None:
        table.delete(table.is_own)


MODE = Append()
