"""Rows of any kind as named columns."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core import values
from bridge.core.rows import Kind, Rows
from bridge.destinations.sql.cells.spelling import parse_json
from bridge.destinations.sql.names import NAMED, SINGLE, Shape

_NO_CELL = pa.scalar(None, pa.string())
_ZERO = pa.scalar(0, pa.int32())


@dataclass(frozen=True)
class Records:
    """The rows of a JSON or Python source that have one shape."""

    positions: list[int]
    rows: list[dict[str, Any]]

    def names(self) -> list[str]:
        return list(self._even_columns or dict.fromkeys(itertools.chain.from_iterable(self.rows)))

    def column(self, name: str) -> Sequence[Any]:
        return self._even_columns.get(name) or [row.get(name) for row in self.rows]

    @functools.cached_property
    def _even_columns(self) -> dict[str, Sequence[Any]]:
        """All columns in one pass, if every row has the same keys in the same order."""
        names = tuple(self.rows[0]) if self.rows else ()
        if not all(map(names.__eq__, map(tuple, self.rows))):
            return {}
        cells = list(itertools.chain.from_iterable(map(dict.values, self.rows)))
        return {name: cells[at :: len(names)] for at, name in enumerate(names)}


ByShape = dict[Shape, Records]


def has_records(rows: Rows) -> bool:
    return rows.kind in (Kind.JSON, Kind.VALUES)


def records(rows: Rows) -> ByShape:
    packed = rows.data.column(0).to_pylist()
    unpacked = parse_json(f"[{','.join(packed)}]") if rows.kind is Kind.JSON else map(values.unpack, packed)
    if rows.kind is Kind.JSON and set(map(type, unpacked)) == {dict}:
        return {NAMED: Records(list(range(len(packed))), list(unpacked))}
    found: ByShape = {}
    for position, row in enumerate(unpacked):
        shape, cells = named(row)
        if shape == NAMED and rows.kind is not Kind.JSON:
            cells = {str(name): cell for name, cell in cells.items()}
        if shape not in found:
            found[shape] = Records([], [])
        found[shape].positions.append(position)
        found[shape].rows.append(cells)
    return found


def named(row: Any) -> tuple[Shape, dict[Any, Any]]:
    if isinstance(row, dict):
        return NAMED, row
    if isinstance(row, list | tuple):
        return len(row), {str(number): cell for number, cell in enumerate(row, 1)}
    return SINGLE, {"value": row}


def describe(shape: Shape) -> str:
    return {NAMED: "named cells", SINGLE: "a single value"}.get(str(shape), f"a list of {shape}")


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def nulled(cells: pa.Array, nulls: list[str], *, empty: bool) -> pa.Array:
    """With NULL for the cells that mean it, padded or not."""
    if nulls:
        is_null = pc.is_in(cells, pa.array(nulls))
        if words := [word for word in nulls if word]:
            is_null = pc.or_(is_null, pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(words)))
        cells = pc.if_else(is_null, _NO_CELL, cells)
    if not empty:
        return cells
    filled = pc.not_equal(pc.binary_length(cells), _ZERO)
    if not filled.false_count:
        return cells
    if cells.offset or cells.null_count:
        return pc.if_else(filled, cells, _NO_CELL)
    return pa.Array.from_buffers(cells.type, len(cells), [filled.buffers()[1], *cells.buffers()[1:]])
