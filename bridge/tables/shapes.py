"""Rows of any kind as named columns."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core import values
from bridge.core.rows import Kind, Rows
from bridge.sources.json_files.flat import FlatColumn, flat_columns
from bridge.sources.json_files.mongodb import without_mongodb_forms
from bridge.tables.batch import counting
from bridge.tables.cells.spelling import parse_json
from bridge.tables.names import NAMED, SINGLE, Shape

_NO_CELL = pa.scalar(None, pa.string())
_ZERO = pa.scalar(0, pa.int32())


class Records:
    """The rows of a JSON or Python source that have one shape."""

    flat: Mapping[str, FlatColumn] = {}  # the columns, if Arrow could parse them

    def __init__(self, positions: list[int], rows: list[dict[str, Any]]) -> None:
        self.positions, self._rows = positions, rows

    @property
    def rows(self) -> list[dict[str, Any]]:
        return self._rows

    def position_array(self) -> pa.Array:
        if self.flat:  # which all the rows have, or none
            return counting(len(self.positions))
        return pa.array(self.positions, pa.int64())

    def names(self) -> list[str]:
        return list(
            self.flat or self._even_columns or dict.fromkeys(itertools.chain.from_iterable(self.rows))
        )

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


class _FlatRecords(Records):
    """Python parses them only if a column needs more than its text."""

    def __init__(self, documents: Rows, flat: Mapping[str, FlatColumn]) -> None:
        super().__init__(list(range(len(documents))), [])
        self._documents, self.flat = documents, flat

    @functools.cached_property
    def rows(self) -> list[dict[str, Any]]:
        return _parse_documents(self._documents)


ByShape = dict[Shape, Records]


def has_records(rows: Rows) -> bool:
    return rows.kind in (Kind.JSON, Kind.VALUES)


def records(rows: Rows) -> ByShape:
    if rows.kind is not Kind.JSON:
        unpacked = list(map(values.unpack, rows.data.column(0).to_pylist()))
    elif flat := flat_columns(rows):
        return {NAMED: _FlatRecords(rows, flat)}
    else:
        unpacked = _parse_documents(rows)
        if set(map(type, unpacked)) == {dict}:
            return {NAMED: Records(list(range(len(rows))), unpacked)}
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


def _parse_documents(rows: Rows) -> list[Any]:
    documents = without_mongodb_forms(",".join(rows.data.column(0).to_pylist()))
    return list(parse_json(f"[{documents}]"))


def named(row: Any) -> tuple[Shape, dict[Any, Any]]:
    if isinstance(row, dict):
        return NAMED, row
    if isinstance(row, list | tuple):
        return len(row), {str(number): cell for number, cell in enumerate(row, 1)}
    return SINGLE, {"value": row}


def describe(shape: Shape) -> str:
    return {NAMED: "named cells", SINGLE: "a single value"}.get(str(shape), f"a list of {shape}")


def as_strings(cells: pa.Array) -> pa.Array:
    if cells.type == pa.string():
        return cells
    return cells.cast(pa.string())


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
