"""Looks for a few rows in a table, by one query that every database takes."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from bridge.core.rows import Rows
from bridge.imports.presence import Search
from bridge.tables.columns import Column, Table
from bridge.tables.conversion import Conversion
from bridge.tables.plan import ColumnPlan

_EXACT_FAMILIES = ("integer", "text", "uuid", "decimal", "date", "timestamp", "time", "boolean")
_MOST_COLUMNS = 100
_LONGEST_CELL = 1000


class Sample(Struct, frozen=True):
    table: Table
    rows: list[dict[str, str]]  # the cells that are filled and can be compared, as they would land
    keys: list[str]  # the one or two columns that best tell the rows apart
    has_all_columns: bool = False

    def query(self, table: str, is_equal: Callable[[str, str], str]) -> str:
        """For each row, the most cells that it shares with a row of the table that has one of its keys."""
        scores: list[str] = []
        by_key = []
        for row in self.rows:
            has_key = " OR ".join(is_equal(name, row[name]) for name in self.keys if name in row)
            shared = " + ".join(f"CASE WHEN {is_equal(*cell)} THEN 1 ELSE 0 END" for cell in row.items())
            scores.append(f"max(CASE WHEN {has_key} THEN {shared} ELSE 0 END) AS row_{len(scores)}")
            by_key.append(has_key)
        return f"SELECT {', '.join(scores)} FROM {table} WHERE {' OR '.join(by_key)}"

    def result(self, table_rows: int, scores: Sequence[int | None]) -> Search:
        """`scores` is the row that `query` gave."""
        shares = [(score or 0) / len(row) for score, row in zip(scores, self.rows, strict=True)]
        return Search(
            table_rows,
            sampled=len(shares),
            with_key=sum(share > 0 for share in shares),
            similar=sum(share >= 0.5 for share in shares),
            equal=sum(share == 1 for share in shares),
            has_start=shares[:2] == [1, 1],
            columns=max(map(len, self.rows), default=0),
            has_all_columns=self.has_all_columns,
            has_triggers=self.table.rewrites_rows,
        )


def sample_of(plan: ColumnPlan, some: Iterable[Rows]) -> Sample:
    conversion = Conversion(plan)
    names = {column.name for column in list(filter(_is_comparable, conversion.columns))[:_MOST_COLUMNS]}
    rows, has_all_columns = [], True
    for batch in (batch for each in some for batch in conversion.convert(each)[0]):
        for row in batch.data.to_pylist():
            filled = {name: text for name, text in row.items() if text is not None}
            kept = {name: text for name, text in filled.items() if name in names and _is_plain(text)}
            has_all_columns &= kept == filled
            rows.append(kept)
    keys = _choose_keys(plan, rows)
    return Sample(plan.table, [row for row in rows if row.keys() & keys], keys, has_all_columns)


def _is_comparable(column: Column) -> bool:
    if column.family == "float":
        return column.bits == 64
    return column.family in _EXACT_FAMILIES and "money" not in column.cast


def _is_plain(text: str) -> bool:
    return len(text) <= _LONGEST_CELL and "\0" not in text


def _choose_keys(plan: ColumnPlan, rows: list[dict[str, str]]) -> list[str]:
    """A second one still finds the rows if the first was updated."""
    constant = {*plan.where, *(field.column for field in plan.fields if field.source in plan.constants)}
    values: dict[str, set[str]] = {}
    for row in rows:
        for name, text in row.items():
            if name not in constant:
                values.setdefault(name, set()).add(text)
    key = plan.key or plan.table.primary_key
    ranked = sorted(values, key=lambda name: (-len(values[name]), name not in key))
    return ranked[:1] + [name for name in ranked[1:2] if 2 * len(values[name]) > len(rows)]
