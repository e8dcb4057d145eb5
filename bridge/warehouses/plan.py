"""All that a worker needs to load a chunk into a table. The ledger keeps it, so never rename a field."""

from collections.abc import Collection
from typing import Any

from msgspec import field

from bridge.tables.plan import ColumnPlan, Widening


class LoadPlan(ColumnPlan, frozen=True, omit_defaults=True):
    mode: str = "append"
    allow_empty: bool = False
    before_commit: str | None = None  # the user's function
    storage: Any = None  # by which the table is known again
    surroundings: Any = None  # and by which a restore of its whole database is known
    added: dict[str, str] = field(default_factory=dict)  # the columns that publishing adds, and their types
    widened: dict[str, Widening] = field(default_factory=dict)  # by publishing too
    created: dict[str, str] = field(default_factory=dict)  # the types, if the import made the table
    stage: str | None = None  # the table of pending rows, if the rows land at once
    # The columns that `stage` holds, and their types when it was made.
    pending: dict[str, str] = field(default_factory=dict)
    skips_pending: bool = False  # its chunks are good as they were staged, so publishing writes those
    landings: dict[str, int] = field(default_factory=dict)  # as in a library's `Publication`

    def resets_a_column(self, given: Collection[str]) -> bool:
        """Whether an upsert of a row with only these columns sets another to its default."""
        if self.transform:
            return False
        lacking = {each.column for each in self.fields}.difference(given)
        return any(column.name in lacking and not column.numbered for column in self.table.columns)
