"""One sheet's rows, and what their text does not show: merged cells, errors, and which cells are numbers."""

import abc
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from openpyxl.utils.cell import column_index_from_string, get_column_letter, range_boundaries

from bridge.sources.base import Source
from bridge.sources.grid.header import SAMPLE_RECORDS
from bridge.sources.grid.looks import look_of
from bridge.sources.grid.records import Record
from bridge.sources.options import named
from bridge.sources.workbook.cells import Cells
from bridge.sources.workbook.package import Package, Sheet

_POINT_OR_THOUSANDS = re.compile(r"\D*[1-9]\d{0,2}\.\d{3}\D*")
_MOST_NOTES = 20
_column_number = functools.cache(column_index_from_string)


Range = tuple[int, int, int, int]  # left, top, right and bottom, each from 1


class SheetRows(abc.ABC):
    def __init__(self, title: str, *, is_visible: bool) -> None:
        self.title, self.is_visible = title, is_visible
        # By position in a row.
        self.with_fractions: set[int] = set()
        self.with_unsure_text: set[int] = set()
        self._errors: dict[str, list[tuple[int, int]]] = {}  # the lines and positions of the first of each
        self._uncomputed: list[tuple[int, int]] = []

    @abc.abstractmethod
    def __iter__(self) -> Iterator[tuple[int, list[str | None]]]:
        """The number of each row, and its cells up to the last with a value."""

    @abc.abstractmethod
    def merged_ranges(self) -> Iterator[Range]: ...

    def note(self, kind: str, text: str, line: int, position: int) -> None:
        """`kind` is "e" for an error and "n" for a number."""
        if kind == "e" and len(self._errors) < _MOST_NOTES:
            _keep_first(self._errors.setdefault(text, []), line, position)
        elif "." in text:
            if kind == "n":
                self.with_fractions.add(position)
            elif len(text) < 16 and _POINT_OR_THOUSANDS.fullmatch(text):
                self.with_unsure_text.add(position)

    def report(self, source: Source, lines: range) -> None:
        """`lines` are those of the rows, without titles and totals."""
        if cell := _first_within(self._uncomputed, lines):
            source.warn(
                f"cell {cell} holds a formula with no saved result, and would be read as empty; "
                "open the workbook in a spreadsheet and save it",
                is_misread=True,
            )
        cells = {text: _first_within(places, lines) for text, places in self._errors.items()}
        kept = [text for text, cell in cells.items() if cell and text not in source.nulls]
        if kept and "" not in source.nulls:
            source.warn(
                f"cell {cells[kept[0]]} holds the error {kept[0]}; name {' and '.join(map(repr, kept))} in "
                f"nulls (--nulls {','.join([*source.nulls, *kept])!r}) to load such cells as NULL, "
                "or set that to '' to load them as text",
                is_misread=True,
            )


def _keep_first(places: list[tuple[int, int]], line: int, position: int) -> None:
    """One to a line, and enough of them to reach past any titles."""
    if len(places) <= SAMPLE_RECORDS and (not places or places[-1][0] < line):
        places.append((line, position))


def _first_within(places: list[tuple[int, int]], lines: range) -> str | None:
    return next((_name(line, position) for line, position in places if line in lines), None)


class XlsxRows(SheetRows):
    def __init__(self, package: Package, sheet: Sheet, cells: Cells) -> None:
        super().__init__(sheet.title, is_visible=sheet.is_visible)
        self._package, self._sheet, self._cells = package, sheet, cells

    def __iter__(self) -> Iterator[tuple[int, list[str | None]]]:
        line = 0
        text_of = self._cells.text
        for row in self._package.elements(self._sheet.part, "row", depth=2):
            line = max(int(float(row.get("r", "0"))), line + 1)
            number = 0
            cells: list[str | None] = []
            for cell in row:
                name, kind = cell.get("r"), cell.get("t", "n")
                if name:
                    number = _column_number(name.rstrip("0123456789"))
                else:
                    number += 1
                text = text_of(cell, kind)
                if text is None:
                    if len(cell) and kind != "str" and cell.find("{*}f") is not None:
                        _keep_first(self._uncomputed, line, number - 1)
                    continue
                if number == len(cells) + 1:
                    cells.append(text)
                else:
                    cells += [None] * (number - len(cells))
                    cells[number - 1] = text
                if kind == "e" or "." in text:
                    self.note(kind, text, line, number - 1)
            yield line, cells

    def merged_ranges(self) -> Iterator[Range]:
        for cells in self._package.merged_ranges(self._sheet):
            left, top, right, bottom = (bound or 1 for bound in range_boundaries(cells))
            yield left, top, right, bottom


class MergedCells:
    """A cell that is merged downwards belongs to each of its rows."""

    def __init__(self, sheet: SheetRows) -> None:
        self._starting: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for left, top, right, bottom in sheet.merged_ranges():
            self._starting[top].append((left - 1, right - 1, bottom))
        self._open: dict[int, tuple[int, int, str]] = {}  # by position: the first and last line, and the text
        self._doubts: dict[str, tuple[int, int]] = {}

    def filled_header(self, header: Record, above: Sequence[Record]) -> Record:
        """A name that is merged down into the header counts."""
        cells = list(header.cells)
        for record in above:
            for left, _, bottom in self._starting.get(record.line, ()):
                if bottom >= header.line and left < len(record.cells):
                    cells += [""] * (left + 1 - len(cells))
                    cells[left] = cells[left] or record.cells[left]
        return header._replace(cells=cells)

    def doubt_header(self, line: int, end: int, first_row: int, source: Source) -> None:
        """`end` is the position after the last column."""
        for left, right, bottom in self._starting.get(line, ()):
            if bottom >= first_row and source.options.header_rows is None:
                raise source.refusal(
                    f"cell {_name(line, left)} is merged from the header into line {first_row}; set "
                    f"{named('header_line')} to {bottom} if that names the columns, or "
                    f"{named('header_rows')} to {bottom - line + 1} to leave it out",
                    line,
                )
            if left < min(right, end - 1):
                self._doubts.setdefault("across, and names only its first column", (line, left))

    def filled(self, record: Record, header_line: int) -> Record:
        """Takes the rows in order, from the first below the header."""
        if not self._starting:
            return record
        line, cells = record.line, list(record.cells)
        self._open = {position: span for position, span in self._open.items() if span[1] >= line}
        for position, (top, _, text) in self._open.items():
            cells += [""] * (position + 1 - len(cells))
            cells[position] = cells[position] or text
            if look_of(text) == "number":
                self._doubts.setdefault("down, so each of its rows repeats its number", (top, position))
        for left, right, bottom in self._starting.get(line, ()):
            if left < len(cells) and cells[left]:
                self._open[left] = line, bottom, cells[left]
                if right > left and all(span[:2] != (left, right) for span in self._starting[header_line]):
                    self._doubts.setdefault("across, and only its first column got its value", (line, left))
        return record._replace(cells=cells)

    def report(self, source: Source, last_line: int) -> None:
        source.warnings += [
            f"cell {_name(line, position)} is merged {how}; unmerge such cells to change that"
            for how, (line, position) in self._doubts.items()
            if line <= last_line
        ]


def _name(line: int, position: int) -> str:
    return f"{get_column_letter(position + 1)}{line}"
