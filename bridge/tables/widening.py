"""Finds the columns whose cells need a wider type.

How a column is read is known only at the source's end. So the few cells that could need more room are
kept while it is read, and then tried in the column as it is and in each wider one.
"""

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from bridge.core.rows import Kind, Rows
from bridge.sources.batches import whole
from bridge.tables import shapes
from bridge.tables.cells import numbers, spelling
from bridge.tables.cells.base import Reading, joined, matches
from bridge.tables.cells.converters import converter
from bridge.tables.columns import Column

_MOST_OF_A_KIND = 50
# By family: a byte that such a cell must have, and the pattern that finds it.
_SUSPECTS = {
    "integer": {b".": r"\.\d*[1-9]\d*\D*$", b",": r",\d*[1-9]\d*\D*$", b"-": r"\d[eE]-\d"},
    "date": {b":": r"(?:^|[ T])(?:\d?[1-9]:|[12]0:|\d\d?:(?:00:)?(?:00\.)?\d*[1-9])"},
}


class Extremes:
    """The cells of one column that are the likeliest not to fit it."""

    def __init__(self, name: str, column: Column, nulls: list[str]) -> None:
        """`name` is the source's."""
        self._name, self._column, self._nulls = name, column, nulls
        self._kept: dict[str, list[str]] = {}
        self._is_typed = False

    def observe(self, rows: Rows, records: shapes.Records | None) -> None:
        self._is_typed = rows.kind is not Kind.TEXT
        cells = shapes.nulled(self._as_text(rows, records), self._nulls, empty=False)
        if cells.null_count == len(cells):
            return
        self._keep("first", cells[:5].drop_null())  # for a column with a format, which no pattern knows
        lengths = pc.utf8_length(cells) if self._column.family == "text" else pc.binary_length(cells)
        longest = cells[pc.index(lengths, pc.max(lengths)).as_py()].as_py()
        self._kept["longest"] = [max([longest, *self._kept.get("longest", ())], key=len)]
        if self._column.family == "integer" and len(longest) >= len(str(2 ** (self._column.bits - 1))):
            self._keep_least_and_greatest(cells)
        content = joined(cells)
        for sign, pattern in _SUSPECTS.get(self._column.family, {}).items():
            if sign in content and len(self._kept.get(pattern, ())) < _MOST_OF_A_KIND:
                self._keep(pattern, cells.filter(pc.match_substring_regex(cells, pattern)))

    def _as_text(self, rows: Rows, records: shapes.Records | None) -> pa.Array:
        family = self._column.family
        if records is None:
            return spelling.spell_arrow(whole(rows.data.column(self._name)), family, Reading())[0]
        if self._name in records.flat:
            return records.flat[self._name].texts
        return spelling.spell_values(records.column(self._name), family, Reading())[0]

    def _keep(self, kind: str, cells: pa.Array) -> None:
        found = self._kept.get(kind, []) + cells.unique()[:_MOST_OF_A_KIND].to_pylist()
        self._kept[kind] = list(dict.fromkeys(found))[:_MOST_OF_A_KIND]

    def _keep_least_and_greatest(self, cells: pa.Array) -> None:
        integers = cells.filter(matches(cells, r"-?[1-9]\d{0,37}")).cast(pa.decimal128(38))
        ends = [int(end) for end in pc.min_max(integers).as_py().values() if end is not None]
        ends += map(int, self._kept.get("ends", ()))
        if ends:
            self._kept["ends"] = [str(min(ends)), str(max(ends))]

    def wider_type(self, reading: Reading) -> str | None:
        """The narrowest that takes the most of them, as `types` spells it; None for the column's own."""
        # A shortened id is wrong in any type.
        cells = [cell for kept in self._kept.values() for cell in kept if not numbers.is_shortened(cell)]
        reading = structs.replace(reading, lossy=False)
        best, fewest = None, self._count_unfit(self._column, reading, cells)
        for type_name, column in _wider_columns(self._column, cells).items():
            unfit = self._count_unfit(column, reading, cells)
            if unfit < fewest:
                best, fewest = type_name, unfit
        return best

    def _count_unfit(self, column: Column, reading: Reading, cells: list[str]) -> int:
        array = pa.array(cells, pa.string())
        unfit = set(converter(column, reading).convert(array)[1])
        if self._is_typed:  # a true number was spelled with a point, whatever the mark of the source's text
            unfit &= set(converter(column, structs.replace(reading, decimal=".")).convert(array)[1])
        return len(unfit)


def _wider_columns(column: Column, cells: list[str]) -> dict[str, Column]:
    """Narrowest first."""
    if column.family == "date":
        return {"timestamp": Column(column.name, "timestamp", "timestamp", scale=6)}
    if column.family == "text":
        length = max(map(len, cells), default=1)
        return {f"varchar({length})": structs.replace(column, length=length)}
    wider = {}
    if column.bits < 64:
        wider["bigint"] = Column(column.name, "bigint", "integer")
    if not column.numbered:
        wider["numeric"] = Column(column.name, "numeric", "decimal")
    return wider
