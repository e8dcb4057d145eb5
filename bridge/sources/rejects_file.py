"""The CSV of rejects: safe to open in a spreadsheet, and read back once it is mended.

Our two columns come first, so that surplus fields can run on to the right. A spreadsheet pads every
row to one width, so a missing or surplus empty field is written as a marker, which a mend removes.
Each reason ends with the id of its import, so that any part of the file can be traced to it.
"""

import csv
import dataclasses
import itertools
import json
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

import pyarrow.compute as pc

from bridge.core import literals, values
from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources.base import Source, excerpt
from bridge.sources.batches import name_columns, single_column
from bridge.sources.grid.records import Record, Shape
from bridge.sources.json_files.rows import json_rows
from bridge.sources.options import named

_OWN_COLUMNS = ["reject_line", "reject_reason"]
_WHOLE_ROW = {Kind.LINES: "reject_text", Kind.JSON: "reject_json", Kind.VALUES: "reject_python"}
_MISSING, _SURPLUS = "<missing field>", "<surplus field>"
# What a spreadsheet would run or rewrite. Leading apostrophes count in, so that escaping can be undone.
_UNSAFE = re.compile(
    r"'*+(?:[\t\r\n]|\s*+[-=+@\uff1d\uff0b\uff0d\uff20]"
    rf"|(?:0\d+|\d{{12,}}|\d+[eE]\d+|\d\d?[-/]\d\d?|{_MISSING}|{_SURPLUS})\Z)"
)
_IMPORT = re.compile(r"\[import ([0-9a-f]{32})\]\s*\Z")
_BATCH_RECORDS = 256
_MOST_MENDED = 20_000  # rows; a longer file was not mended by hand
_ROWS_TO_A_STRAY = 100  # rarer apostrophes than one in so many rows may well be text


def write_rejects(
    out: TextIO,
    rejects: Iterable[Reject],
    columns: Sequence[str],
    kind: Kind,
    import_id: str,
    *,
    for_handler: bool = False,
) -> None:
    """A file should be opened with `newline=""`, and as utf-8-sig for Excel's sake."""
    rejects = (dataclasses.replace(each, reason=f"{each.reason} [import {import_id}]") for each in rejects)
    if kind is Kind.VALUES and for_handler:  # a table gives text its types again, but a handler would not
        literal = (dataclasses.replace(each, text=each.literal or repr(each.value)) for each in rejects)
        _write(out, literal, [_WHOLE_ROW[kind]])
    elif kind in (Kind.LINES, Kind.JSON):
        _write(out, rejects, [_WHOLE_ROW[kind]])
    elif columns:
        _write(out, rejects, columns)
    else:
        # Rows from Python have no fixed columns, and the header must name those of them all.
        names: dict[str, None] = {}
        with tempfile.TemporaryFile("w+", encoding="ascii") as spool:
            for reject in rejects:
                cells = reject.cells
                if not isinstance(cells, dict):
                    cells = {"value": reject.text}
                names.update(dict.fromkeys(cells))
                print(json.dumps([reject.line, "", reject.reason, cells, reject.file]), file=spool)
            spool.seek(0)
            _write(out, (Reject(*json.loads(line)) for line in spool), list(names))


def _write(out: TextIO, rejects: Iterable[Reject], columns: Sequence[str]) -> None:
    # All in quotes, so that a spreadsheet that splits at semicolons finds no formula inside a cell.
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    writer.writerow([*_OWN_COLUMNS, *map(guard_cell, columns)])
    for reject in rejects:
        if isinstance(reject.cells, dict) and columns[0] not in _WHOLE_ROW.values():
            cells = [guard_cell(reject.cells.get(name, "")) for name in columns]
        elif isinstance(reject.cells, list):
            cells = _with_markers(reject.cells, len(columns))
        else:
            cells = _with_markers([reject.text], len(columns))
        place: int | str = reject.line
        if reject.file:
            place = guard_cell(f"{reject.file}:{reject.line}")
        writer.writerow([place, guard_cell(reject.reason), *cells])


def _with_markers(fields: list[str], width: int) -> list[str]:
    """The guarded cells, with a marker for each missing field and each blank one past `width`."""
    cells = list(map(guard_cell, fields))
    for position in range(width, len(cells)):
        if not cells[position].strip():
            cells[position] = _SURPLUS
    return cells + [_MISSING] * (width - len(cells))


def guard_cell(cell: str) -> str:
    cell = cell.encode(errors="backslashreplace").decode()
    if _UNSAFE.match(cell):
        return "'" + cell
    return cell


def _unescape(cell: str) -> str:
    if cell.startswith("'") and _UNSAFE.match(cell):
        return cell[1:]
    return cell


def is_rejects_header(cells: Sequence[str]) -> bool:
    return list(cells[: len(_OWN_COLUMNS)]) == _OWN_COLUMNS


def read_rejects(header: Record, records: Iterator[Record], source: Source) -> Iterator[Rows | Reject]:
    own = len(list(itertools.takewhile(_OWN_COLUMNS.__contains__, header.cells[: len(_OWN_COLUMNS)])))
    names = name_columns([_unescape(cell) for cell in header.cells[own : header.extent]], source)
    source.kind = next((kind for kind, name in _WHOLE_ROW.items() if names == [name]), Kind.TEXT)
    source.columns = {Kind.LINES: ["line"], Kind.JSON: [], Kind.VALUES: []}.get(source.kind, names)
    source.decisions["rejects_file"] = True
    shape = Shape(names, None, len(names), padded=True)
    while some := list(itertools.islice(records, _BATCH_RECORDS)):
        mended = []
        for record in some:
            _note_import(record.cells[:own], source)
            cells = record.cells[own : max(record.extent, own + len(names))]
            if len(cells) == len(names) and _MISSING not in cells and _SURPLUS not in cells:
                mended.append(record._replace(cells=list(map(_unescape, cells))))
            else:
                yield _unmended(record, cells, len(names))
        if source.kind is Kind.JSON:
            yield from json_rows(((record.line, record.cells[0]) for record in mended), source)
        elif source.kind is Kind.VALUES:
            yield from map(_python_row, mended)
        elif mended and source.kind is Kind.LINES:
            yield single_column(
                Kind.LINES, [each.cells[0] for each in mended], (each.line for each in mended)
            )
        elif mended:
            yield shape.batch(mended).rows


def _note_import(own_cells: Sequence[str], source: Source) -> None:
    found = _IMPORT.search("".join(own_cells))
    if found and found[1] not in source.decisions.setdefault("rejects_of", []):
        source.decisions["rejects_of"].append(found[1])


def _python_row(record: Record) -> Rows | Reject:
    try:
        return single_column(Kind.VALUES, [values.pack(literals.read(record.cells[0]))], [record.line])
    except (TypeError, ValueError) as error:
        return Reject(record.line, record.cells[0], str(error), literal=record.cells[0])


def _unmended(record: Record, cells: list[str], count: int) -> Reject:
    fields = ["" if cell == _SURPLUS else _unescape(cell) for cell in cells if cell != _MISSING]
    reason = (
        f"it still does not fit the {count} columns; fill or clear each {_MISSING}, "
        f"and remove each {_SURPLUS} and whatever is past the last column"
    )
    # One more, or the next file of rejects would show a row whose marker only moved as mended.
    if len(fields) == count:
        fields.append("")
    return Reject(record.line, record.text, reason, fields)


class GuardSigns:
    """Watches a file for our apostrophes and markers, which stay when its first two columns are deleted."""

    def __init__(self) -> None:
        self._rows = 0
        self._signs: dict[int, str] = {}  # by line

    def look(self, rows: Rows) -> None:
        self._rows += len(rows)
        if self._rows > _MOST_MENDED:
            return
        for column in rows.data.columns:
            suspect = pc.or_(pc.starts_with(column, "'"), pc.ends_with(column, " field>"))
            lines, cells = rows.places.filter(suspect).to_pylist(), column.filter(suspect).to_pylist()
            for line, cell in zip(lines, cells, strict=True):
                # With an apostrophe at each end, it is in quotes.
                if cell in (_MISSING, _SURPLUS) or (_unescape(cell) != cell and not cell.endswith("'")):
                    self._signs.setdefault(line, cell)

    def report(self, source: Source) -> None:
        if not self._signs or source.options.escape or self._rows > _MOST_MENDED:
            return
        line = min(self._signs)
        is_workbook = source.decisions.get("format") == "xlsx"
        as_csv = "save it as CSV, and " if is_workbook else ""
        source.warn(
            f"line {line} has {excerpt(self._signs[line])}, as in a file of rejects, where an apostrophe "
            f"guards a cell from spreadsheets; {as_csv}set {named('escape')} to apostrophe to read the "
            "original values, or to none if this is plain text",
            is_misread=len(self._signs) * _ROWS_TO_A_STRAY >= self._rows and not is_workbook,
        )
