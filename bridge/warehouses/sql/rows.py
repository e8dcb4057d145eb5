"""Counts and deletes rows of the user's table, in one transaction. No delete of ours ever cascades."""

import collections
import contextlib
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.core.interruptions import CheckFailed
from bridge.core.redact import describe
from bridge.core.wording import counted
from bridge.tables.columns import IMPORT_ID, Table
from bridge.tables.plan import ColumnPlan
from bridge.warehouses.sql import catalog_of, statements_of
from bridge.warehouses.sql.catalog import Reference
from bridge.warehouses.sql.statements import Statements

_MOST_LISTED = 20_000
_MOST_LISTS = 100


def slice_condition(sql: Statements, where: dict[str, str]) -> str:
    """True of every row if `where` is empty."""
    columns = {column.name: column for column in sql.table.columns}
    conditions = []
    for name, text in where.items():
        if name not in columns:
            raise UsageError(f"the table {sql.table.name!r} no longer has the column {name!r}; add it again")
        conditions.append(sql.has_value(columns[name], text))
    return " AND ".join(conditions) or "1 = 1"


def all_filled(cells: Iterable[str]) -> str:
    return " AND ".join(f"{cell} IS NOT NULL" for cell in cells)


def _is_plain(value: object) -> bool:
    if type(value) is str:
        return len(value) <= 100 and value.isprintable()
    return type(value) in (int, uuid.UUID)


class TableRows:
    def __init__(self, connection: sa.Connection, plan: ColumnPlan, definition: Table | None = None) -> None:
        """`definition` is the table as it is now, if that may not be as it was planned for."""
        self.plan = plan
        self.definition = definition or plan.table
        self.sql = statements_of(connection, self.definition)
        self.label = f"the table {self.definition.name!r}"
        self.slice_label = f"the slice of {self.label}" if plan.where else self.label
        self.key_cells = [self.sql.cell(name) for name in plan.key]
        self.has_key = all_filled(self.key_cells)

    @property
    def in_slice(self) -> str:
        return slice_condition(self.sql, self.plan.where)

    @property
    def is_own(self) -> str:
        """Whether this import wrote the row, by its lineage."""
        assert self.plan.origin
        return f"{self.sql.cell(IMPORT_ID)} = {self.sql.literal(self.plan.origin.import_id)}"

    def count(self, condition: str) -> int:
        return self.sql.count(f"{self.sql.target} WHERE {condition}")

    def listed_by_key(self, condition: str) -> str:
        """A cheap condition for the rows that now meet a costly one, if they are few and have plain keys."""
        families = {column.family for column in self.definition.columns if column.name in self.plan.key}
        if not families <= {"integer", "text", "uuid"}:
            return condition
        cells = ", ".join(self.key_cells)
        keys = self.sql.run(
            f"SELECT {cells} FROM {self.sql.target} WHERE {condition} LIMIT {_MOST_LISTED + 1}"
        ).all()
        if len(keys) > _MOST_LISTED or not all(_is_plain(value) for key in keys for value in key):
            return condition
        return self._has_one_of(keys) or condition

    def _has_one_of(self, keys: Sequence[Sequence[object]]) -> str | None:
        """A list of the most varied column for each value of the others. None if that makes too many."""
        cells = self.key_cells
        varied = max(range(len(cells)), key=lambda number: len({key[number] for key in keys}))
        lists = collections.defaultdict(list)
        for key in keys:
            literals = [str(value) if type(value) is int else self.sql.literal(str(value)) for value in key]
            others = [f"{cells[n]} = {literal} AND " for n, literal in enumerate(literals) if n != varied]
            lists["".join(others)].append(literals[varied])
        if len(lists) > _MOST_LISTS:
            return None
        each = [f"{others}{cells[varied]} IN ({', '.join(values)})" for others, values in lists.items()]
        return f"({' OR '.join(each) or '1 = 0'})"

    def lock(self, condition: str) -> None:
        """Keep others from changing these rows until the commit."""
        if self.sql.for_update:
            self.sql.count(
                f"(SELECT 1 AS one FROM {self.sql.target} WHERE {condition}{self.sql.for_update}) locked"
            )

    def require_in_slice(self, expected: int) -> None:
        """More rows are no fault: other sessions may have added them."""
        found = self.count(self.in_slice)
        if found < expected:
            raise CheckFailed(
                f"{self.slice_label} should hold {counted(expected, 'row')} of the source, and shows "
                f"{found:,}; the likely cause is a trigger or rule that changes or moves rows, or a row "
                "policy that hides them from this role"
            )

    def delete(self, condition: str, by: Callable[[str], int] | None = None) -> int:
        """`by` is another way to delete the rows that meet a condition."""
        self.require_unreferenced(condition)
        try:
            with self.sql.refusing_cascades():
                return (by or self.sql.delete)(condition)
        except sa.exc.IntegrityError as error:
            cause = describe(error.orig or error)
            raise CheckFailed(f"rows of {self.label} cannot be deleted: {cause}") from None

    def require_unreferenced(self, condition: str, *, by_itself: bool = True) -> None:
        """A foreign key would refuse to delete these rows or, worse, take other rows along."""
        catalog = catalog_of(self.sql.connection)
        grant = catalog.grant_to_see_references(self.definition)
        if grant and self.count(condition):
            raise CheckFailed(
                f"deleting rows of {self.label} could cascade to tables that this role cannot see; "
                f"have a DBA run `{grant}`, and restart any workers"
            )
        references = catalog.references(self.definition)
        if not by_itself:
            references = [reference for reference in references if not self._is_itself(reference)]
        if references:
            self.sql.hold_against_references(condition)
        for reference in references:
            count = self._count_referring(reference, condition)
            if count:
                raise CheckFailed(
                    f"rows of {self.label} cannot be deleted, as the table {reference.name!r} refers to "
                    f"them {counted(count, 'time')}; delete or change those references first"
                )

    @contextlib.contextmanager
    def keeping_references(self, condition: str) -> Iterator[None]:
        """Around an update by key of the rows that meet `condition`. ON UPDATE SET NULL would cut links."""
        references = []
        if self.definition.referenced_by:
            references = [
                reference
                for reference in catalog_of(self.sql.connection).references(self.definition)
                if not (self._is_itself(reference) or set(reference.columns.values()) <= set(self.plan.key))
            ]
        before = [self._count_referring(reference, condition) for reference in references]
        yield
        for reference, count in zip(references, before, strict=True):
            cut = count - self._count_referring(reference, condition)
            if cut > 0:
                raise CheckFailed(
                    f"{counted(cut, 'row')} of the table {reference.name!r} would no longer refer to "
                    f"{self.label}, as the value that they refer to changes; change those references first"
                )

    def _is_itself(self, reference: Reference) -> bool:
        folded = catalog_of(self.sql.connection).folded
        return folded(self.sql.quote(reference.schema, reference.name)) == folded(self.sql.target)

    def _count_referring(self, reference: Reference, condition: str) -> int:
        sql = self.sql
        going = f"{sql.target} WHERE {condition}"
        referred = [sql.cell(name) for name in reference.columns.values()]
        cells = [f"bridge_child.{sql.quote(name)}" for name in reference.columns]
        rows = sql.quote(reference.schema, reference.name)
        if self._is_itself(reference):
            rows = f"(SELECT {sql.quote_all(reference.columns)} FROM {rows} WHERE ({condition}) IS NOT TRUE)"
        return sql.count(f"{rows} bridge_child WHERE {sql.is_among(cells, referred, going)}")
