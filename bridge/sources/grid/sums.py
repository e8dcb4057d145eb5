"""The sums of a table's columns of numbers, by which a row of totals is recognised."""

import math
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from bridge.sources.grid.looks import column_looks
from bridge.sources.grid.records import Record

Numbers = dict[int, float]  # by position in the row

_DECIMAL_COMMA = re.compile(r"\d,(?:\d\d?|\d{4,})\D*$|\.\d{3},")
_POINTS_GROUP = re.compile(r"\D*[1-9]\d{0,2}(?:\.\d{3})*\D*")
_PADDED_CODE = re.compile(r"0\d+")
_MANY_ROWS = 30
_NO_CELL = pa.scalar(None, pa.string())


class ColumnSums:
    """Reads numbers roughly, in any notation. A cell that holds none counts as 0."""

    def __init__(self, sample: Sequence[Record]) -> None:
        columns = {
            position: [record.cells[position].strip() for record in sample]
            for position, look in column_looks(sample).items()
            if look in ("number", "year")
        }
        amounts = {position: cells for position, cells in columns.items() if not _are_ids(position, cells)}
        self._marks = {position: _decimal_mark(cells) for position, cells in (amounts or columns).items()}
        self.totals: Numbers = dict.fromkeys(self._marks, 0.0)

    def add(self, rows: pa.Table) -> None:
        for position, mark in self._marks.items():
            numbers = _as_numbers(rows.column(position), mark)
            self.totals[position] += pc.sum(numbers, min_count=0).as_py()

    def numbers_of(self, records: Sequence[Record]) -> list[Numbers]:
        found: list[Numbers] = [{} for _ in records]
        for position, mark in self._marks.items():
            cells = ["".join(record.cells[position : position + 1]) for record in records]
            column = _as_numbers(pa.chunked_array([cells], pa.string()), mark)
            for numbers, number in zip(found, column.to_pylist(), strict=True):
                if number is not None:
                    numbers[position] = number
        return found


def _are_ids(position: int, cells: list[str]) -> bool:
    """Nobody sums row numbers or postcodes, and leaving them out saves time in a large file."""
    if len(cells) < _MANY_ROWS:
        return False
    cells = cells[:_MANY_ROWS]
    if not all(cell.isascii() and cell.isdigit() and len(cell) < 20 for cell in cells):
        return False
    counts_up = [int(cell) - int(cells[0]) for cell in cells] == list(range(len(cells)))
    return (position == 0 and counts_up) or any(_PADDED_CODE.fullmatch(cell) for cell in cells)


def _decimal_mark(cells: list[str]) -> str:
    if any(_DECIMAL_COMMA.search(cell) for cell in cells):
        return ","
    has_points = any("." in cell for cell in cells)
    if has_points and all(_POINTS_GROUP.fullmatch(cell) for cell in cells if cell):
        return ","
    return "."


def _as_numbers(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    grouping = "," if mark == "." else "."
    if mark == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, grouping, ""), mark, ".")
    if pc.min(pc.binary_length(cells)).as_py() == 0:
        cells = pc.if_else(pc.equal(cells, ""), _NO_CELL, cells)
    try:
        numbers = cells.cast(pa.float64())
        if math.isfinite(pc.sum(numbers, min_count=0).as_py()):
            return numbers
    except pa.ArrowInvalid:
        pass
    # Several times slower: for grouping, currencies, a minus at the end, brackets, and cells with words.
    digits = pc.replace_substring_regex(cells, r"[^\d.]+", "")
    is_number = pc.match_substring_regex(digits, r"^(?:\d{1,30}\.?\d{0,30}|\.\d{1,30})$")
    numbers = pc.if_else(is_number, digits, _NO_CELL).cast(pa.float64())
    return pc.if_else(pc.match_substring_regex(cells, "[-(\u2212]"), pc.negate(numbers), numbers)
