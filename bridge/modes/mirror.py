"""Makes a table, or one slice, equal to a full snapshot: an upsert that also deletes the keys it lacks.

A row that has not changed is not written, and a key whose row was rejected is kept. Afterwards the slice
must hold the snapshot's keys and no other.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from bridge.core.actions import Action
from bridge.core.effects import Effect
from bridge.core.interruptions import CheckFailed
from bridge.core.wording import counted
from bridge.modes.upsert import Upsert

if TYPE_CHECKING:
    from bridge.warehouses.sql.change import Change

_CHANGED = 20  # marks a pending row that is to be written


class Mirror(Upsert):
    name = "mirror"
    effect = Effect(overwrites=True, clears=True)
    options = ("key", "where", "allow_empty")
    grants = ("UPDATE", "DELETE")

    def check_source(self, rows: int, rejects_without_key: int, *, allow_empty: bool) -> None:
        _require_keys(rejects_without_key)
        if not (rows or allow_empty):
            raise CheckFailed("the source has no rows, and a mirror would delete all; allow_empty lets it")

    def publish(self, change: Change) -> None:
        table, pending = change.table, change.pending
        pending.prepare_for_matching()
        _require_keys(pending.counts.without_key)  # which only the database refused
        # Found once, for the delete and for the checks before and after it.
        by_search = f"{table.in_slice} AND {pending.lacks_key_of_row()}"
        keys = table.listed_by_key(by_search)
        lacking = f"{table.in_slice} AND {keys}"
        # Deleting first frees unique values, but a row may stop referring to another only once it is written.
        if not table.definition.refers_to_itself:
            change.delete_all(lacking)
        self._mark_changed(change)
        self.write(change, pending.asking(_CHANGED))
        if table.definition.refers_to_itself:
            change.delete_all(lacking)
        elif change.deleted and (keys != by_search or table.definition.rewrites_rows):
            self._require_no_row_anew(change, lacking)
        self._require_every_key(change)

    def _mark_changed(self, change: Change) -> None:
        pending = change.pending
        unmarked = pending.asking(Action.WRITE)
        is_unchanged = pending.key_is_in_table(f"NOT ({pending.would_change_row()})")
        with change.unless_a_value_is_refused(instead=lambda: pending.mark(_CHANGED, unmarked)):
            pending.mark(_CHANGED, f"{unmarked} AND NOT {is_unchanged}")
        # Where a key comes twice its last row must win, even if that one is as the table has it.
        pending.mark(_CHANGED, pending.shares_key(unmarked, pending.asking(_CHANGED)))

    def _require_no_row_anew(self, change: Change, deleted: str) -> None:
        """A trigger may give a row of the source the key of one that was deleted for its lack."""
        filled = {field.column for field in change.plan.fields}
        others = [column.name for column in change.table.definition.data_columns if column.name not in filled]
        if others and (again := change.table.count(deleted)):
            raise CheckFailed(
                f"{counted(again, 'row')} would be deleted and inserted again, and lose the column "
                f"{others[0]!r}; the likely cause is a trigger that changes keys, so give the changed ones"
            )

    def _require_every_key(self, change: Change) -> None:
        table, pending = change.table, change.pending
        expected = pending.counts.good - len(change.rejects) - change.writer.not_kept
        if table.count(table.in_slice) < expected:
            repeated = pending.count_repeated_keys(pending.asking(Action.WRITE, _CHANGED))
            table.require_in_slice(expected - repeated)


def _require_keys(rejects_without_key: int) -> None:
    if rejects_without_key:
        raise CheckFailed(
            f"the key of {counted(rejects_without_key, 'rejected row')} cannot be read, so a mirror cannot "
            "tell which rows to delete; mend the source, and run it again"
        )


MODE = Mirror()
