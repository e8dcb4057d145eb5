"""Rows in the one shape that sources give, the store keeps and handlers and tables take."""

import csv
import enum
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from bridge.core import values
from bridge.core.errors import UsageError
from bridge.core.report import Reject


class Kind(enum.StrEnum):
    """What `Rows.data` holds. The values are part of the stored format."""

    TEXT = "text"  # a string column per header name, "" for an empty cell, never null
    TYPED = "typed"  # Parquet or Arrow columns as they came
    LINES = "lines"  # one string column, "line"
    JSON = "json"  # one string column, "json", a valid document each
    VALUES = "values"  # one binary column, "value", from `values.pack`


@dataclass(frozen=True)
class Rows:
    kind: Kind
    data: pa.Table
    places: pa.ChunkedArray  # int64, rising: each row's first line, or its number from 1; see `places`
    # Of flat JSON: the columns that checking it gave, which spare each later step a parse.
    cells: pa.Table | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.data)

    def slice(self, start: int, length: int | None = None) -> "Rows":
        cells = None if self.cells is None else self.cells.slice(start, length)
        return Rows(self.kind, self.data.slice(start, length), self.places.slice(start, length), cells=cells)

    def to_list(self) -> list[Any]:
        """The rows as a handler gets them."""
        if self.kind in (Kind.TEXT, Kind.TYPED):
            return _as_dicts(self.data)
        cells: list[Any] = self.data.column(0).to_pylist()
        if self.kind is Kind.LINES:
            return cells
        return list(map(json.loads if self.kind is Kind.JSON else values.unpack, cells))

    def to_printable_list(self) -> list[Any]:
        """As `to_list`, which fails for what Python cannot hold."""
        return _as_dicts(_printable(self.data)) if self.kind is Kind.TYPED else self.to_list()

    def to_arrow(self) -> pa.Table:
        """The rows as columns. Rows that are not dicts make one column, "value"."""
        if self.kind not in (Kind.JSON, Kind.VALUES):
            return self.data
        rows = [row if isinstance(row, dict) else {"value": row} for row in self.to_list()]
        names = dict.fromkeys(name for row in rows for name in row)
        try:
            return pa.table({str(name): [row.get(name) for row in rows] for name in names})
        except (pa.ArrowException, OverflowError) as error:
            raise UsageError(f"these rows have no common Arrow type: {error}") from None

    def rejects(self, reasons: Mapping[int, str]) -> list[Reject]:
        """The rows at the positions that `reasons` names, as they were read."""
        if not reasons:
            return []
        positions = pa.array(sorted(reasons), pa.int64())
        chosen = Rows(self.kind, self.data.take(positions), self.places.take(positions))
        return [
            Reject(place, text, reasons[position], cells, literal=literal)
            for position, place, (text, cells), literal in zip(
                sorted(reasons), chosen.places.to_pylist(), chosen._spelled(), chosen._literals(), strict=True
            )
        ]

    def _literals(self) -> list[str | None]:
        if self.kind is Kind.VALUES:
            return list(map(repr, self.to_list()))
        return [None] * len(self)

    def _spelled(self) -> list[tuple[str, dict[str, str] | None]]:
        if self.kind in (Kind.LINES, Kind.JSON):
            return [(text, None) for text in self.data.column(0).to_pylist()]
        spelled: list[tuple[str, dict[str, str] | None]] = []
        for row in self.to_printable_list():
            if isinstance(row, dict):
                cells = {str(name): "" if cell is None else str(cell) for name, cell in row.items()}
                line = io.StringIO()
                csv.writer(line).writerow(cells.values())
                spelled.append((line.getvalue().removesuffix("\r\n"), cells))
            else:
                spelled.append((str(row), None))
        return spelled


def concatenate(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    places = [chunk for part in parts for chunk in part.places.chunks]
    data = pa.concat_tables([part.data for part in parts])
    return Rows(parts[0].kind, data, pa.chunked_array(places, pa.int64()), cells=_common_cells(parts))


def _common_cells(parts: Sequence[Rows]) -> pa.Table | None:
    first = parts[0].cells
    if first is None:
        return None
    for part in parts:
        if part.cells is None or not part.cells.schema.equals(first.schema, check_metadata=True):
            return None
    return pa.concat_tables([part.cells for part in parts])


def without_first(batches: Iterable[Rows], count: int) -> Iterator[Rows]:
    for rows in batches:
        if count < len(rows):
            yield rows.slice(count)
        count = max(count - len(rows), 0)


def _as_dicts(table: pa.Table) -> list[dict[str, Any]]:
    """A quarter quicker than `to_pylist`, since no dict has to grow."""
    blank = dict.fromkeys(table.column_names)
    rows = [blank.copy() for _ in range(len(table))]
    for name, column in zip(table.column_names, table.columns, strict=True):
        for row, cell in zip(rows, column.to_pylist(), strict=True):
            row[name] = cell
    return rows


def _printable(table: pa.Table) -> pa.Table:
    """With Arrow's own text for what Python cannot hold, such as nanoseconds or the year 10000."""
    for index, column in enumerate(table.columns):
        try:
            column.to_pylist()
        except (ValueError, OverflowError):
            if pa.types.is_nested(column.type):
                texts = pa.array([column.slice(row, 1).to_string() for row in range(len(column))])
            else:
                texts = column.cast(pa.string())
            table = table.set_column(index, table.field(index).name, texts)
    return table
