"""Updates the rows whose key the table has, and inserts the others. The last good row of a key wins.

With `delete_when` a row may delete its key, and with `order_by` the greatest wins, the table's row included.
Each row is counted as what the database says happened to it, so one that a trigger left out is skipped.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from bridge.core.actions import Action
from bridge.core.effects import Effect
from bridge.core.errors import ServiceError
from bridge.core.interruptions import CheckFailed
from bridge.core.wording import counted
from bridge.modes.base import Mode

if TYPE_CHECKING:
    from bridge.warehouses.sql.change import Change
    from bridge.warehouses.sql.displaced import DisplacedRows
    from bridge.warehouses.sql.rows import TableRows

_SKIPPED = 10  # marks a pending row that another, or the table's, has outdated


class Upsert(Mode):
    name = "upsert"
    effect = Effect(overwrites=True)
    options: tuple[str, ...] = ("key", "where", "delete_when", "order_by")
    grants: tuple[str, ...] = ("UPDATE",)
    mode_for_rejects = "upsert"

    def publish(self, change: Change) -> None:
        plan, pending = change.plan, change.pending
        pending.prepare_for_matching()
        if plan.order_by:
            sql = change.table.sql
            column = next(column for column in plan.table.columns if column.name == plan.order_by)
            order = sql.sortable(pending.cell(column.name), column)
            self._skip_rows_older_than_another(change, order)
            self._skip_rows_older_than_the_tables(change, order, sql.sortable(sql.cell(column.name), column))
        elif plan.delete_when:
            self._skip_rows_up_to_a_delete(change)
        if plan.delete_when:
            self._delete(change, pending.asking(Action.DELETE))
        self.write(change, pending.asking(Action.WRITE))

    def _skip_rows_older_than_another(self, change: Change, order: str) -> None:
        pending = change.pending
        # A delete with no order outdates the rows before it, and is outdated by any after it.
        undated_so_far = (
            f"sum(CASE WHEN {order} IS NULL THEN 1 ELSE 0 END)"
            f" OVER (PARTITION BY {_key(change)} ORDER BY bridge_line)"
        )
        rows = f"SELECT bridge_line, {pending.named_key}, {order} AS age, {undated_so_far} AS era"
        turn = (
            f"row_number() OVER (PARTITION BY {', '.join(pending.key_names)}"
            " ORDER BY era DESC, age IS NULL, age DESC, bridge_line DESC)"
        )
        ranked = f"SELECT bridge_line, {turn} AS turn FROM ({rows} FROM {_with_keys(change)}) each_row"
        self._skip(change, ranked, "turn > 1")

    def _skip_rows_older_than_the_tables(self, change: Change, order: str, tables_order: str) -> None:
        pending = change.pending
        in_play = f"NOT {pending.asking(_SKIPPED)}"
        change.table.lock(pending.has_key_of_row(in_play))
        is_older = pending.key_is_in_table(f"{tables_order} > {order}")
        change.skipped += pending.mark(_SKIPPED, f"{in_play} AND {is_older}")

    def _skip_rows_up_to_a_delete(self, change: Change) -> None:
        """Of a key there stay the rows after its last delete, or if there are none, that delete."""
        of_key = f"OVER (PARTITION BY {_key(change)})"
        last_delete = f"max(CASE WHEN {change.pending.asking(Action.DELETE)} THEN bridge_line END) {of_key}"
        cells = f"bridge_line, {last_delete} AS last_delete, max(bridge_line) {of_key} AS last_row"
        is_outdated = "bridge_line <= last_delete AND bridge_line < last_row"
        self._skip(change, f"SELECT {cells} FROM {_with_keys(change)}", is_outdated)

    def _skip(self, change: Change, rows: str, condition: str) -> None:
        lines = f"SELECT bridge_line FROM ({rows}) judged WHERE {condition}"
        change.skipped += change.pending.mark(_SKIPPED, f"bridge_line IN ({lines})")

    def _delete(self, change: Change, which: str) -> None:
        """A delete that finds no row, or that a trigger or a row policy stops, is skipped."""
        asked = change.pending.count(which)
        if not asked:
            return
        deleted = change.delete(f"{change.table.in_slice} AND {change.pending.has_key_of_row(which)}")
        change.skipped += asked - deleted
        if change.displaced:
            change.displaced.delete(change.displaced.key_is_in_table())

    def write(self, change: Change, which: str) -> None:
        """Upsert the pending rows that meet `which`. With lineage, keep each row that they overwrite."""
        at_risk = [change.table.has_key]
        if change.pending.holds_key:
            at_risk.insert(0, change.pending.has_key_of_row(which))
        with change.table.keeping_references(at_risk[0]):
            if change.displaced is None:
                change.write(which)
            else:
                self._write_for_undo(change, change.displaced, which, at_risk)

    def _write_for_undo(self, change: Change, displaced: DisplacedRows, which: str, tries: list[str]) -> None:
        # A trigger may give a row another key than the source's. Only then is the whole table copied.
        for at_risk in tries:
            with change.savepoint() as savepoint:
                if self._write_keeping(change, displaced, which, at_risk):
                    return
                savepoint.rollback()
        raise ServiceError(
            f"not every row that was overwritten in {change.table.label} could be kept for an undo; "
            "the likely cause is another session that inserts the same keys, or a trigger that sets "
            "_import_id"
        )

    def _write_keeping(self, change: Change, displaced: DisplacedRows, which: str, at_risk: str) -> bool:
        """False if a row was overwritten that is not among the displaced ones."""
        table = change.table
        copied = displaced.copy(at_risk)
        change.write(which)
        # A row of the source that was rejected or left out has displaced nothing.
        kept = copied - displaced.delete(displaced.key_is_in_table(f"({table.is_own}) IS NOT TRUE"))
        if change.updated <= kept:
            return True
        return change.updated <= kept + change.pending.count_repeated_keys(which)

    def undo(self, table: TableRows, displaced: DisplacedRows) -> None:
        inserted = self.rows_that_undo_deletes(table, displaced)
        is_absent = f"NOT {displaced.key_is_in_table()}"
        # Overwritten rows are restored in place, for the sake of rows that refer to them.
        if table.definition.refers_to_itself:
            displaced.insert_into_table(is_absent)
            displaced.update_table(table.is_own)
            table.delete(inserted)
        else:  # in this order, a unique value is free again before it is needed
            table.delete(inserted)
            displaced.update_table(table.is_own)
            displaced.insert_into_table(is_absent)
        lost = displaced.count(f"{displaced.has_key} AND {is_absent}")
        if lost:
            raise CheckFailed(
                f"{counted(lost, 'displaced row')} did not come back into {table.label}; "
                "a trigger, rule or row policy of the table is the likely cause"
            )

    def rows_that_undo_deletes(self, table: TableRows, displaced: DisplacedRows) -> str:
        return f"{table.is_own} AND {displaced.lacks_key_of_row()}"


def _key(change: Change) -> str:
    return ", ".join(change.pending.key_cells)


def _with_keys(change: Change) -> str:
    """A row whose key its column cannot hold waits without one, to be rejected."""
    return f"{change.pending.name} WHERE {change.pending.key_cells[0]} IS NOT NULL"


MODE = Upsert()
