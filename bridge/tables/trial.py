"""Converts a source's rows while they are read, so that a bad value is known before any row lands."""

from msgspec import structs

from bridge.core.rows import Rows
from bridge.tables.conversion import Conversion
from bridge.tables.plan import ColumnPlan
from bridge.tables.shapes import ByShape

_MOST_COUNTED = 200_000  # a bad value is slow to read, and a file may have nothing else


class Trial:
    def __init__(self, draft: ColumnPlan) -> None:
        """`draft` goes by the first rows alone."""
        self._draft, self._conversion = draft, Conversion(draft)
        self.bad_rows = 0

    def observe(self, rows: Rows, records: ByShape) -> None:
        if self.bad_rows <= _MOST_COUNTED:
            self.bad_rows += len(self._conversion.convert(rows, records)[1])

    @property
    def clean(self) -> list[str]:
        return sorted(self._conversion.clean)

    @property
    def is_all_clean(self) -> bool:
        return not self.bad_rows and len(self._conversion.clean) == len(self._draft.fields)

    def has_checked(self, plan: ColumnPlan) -> bool:
        """Whether it saw all the rows, and read them as `plan` does."""
        draft = self._draft
        # Without the columns that lineage has added since.
        table = structs.replace(plan.table, columns=plan.table.columns[: len(draft.table.columns)])
        is_same = (table, plan.shape, plan.fields) == (draft.table, draft.shape, draft.fields)
        return is_same and self.bad_rows <= _MOST_COUNTED
