"""Reads one sheet of a workbook as a CSV would be read."""

import csv
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import IO

from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.sources.archives import open_zip
from bridge.sources.base import Source, excerpt
from bridge.sources.grid.doubts import checked_rows
from bridge.sources.grid.header import (
    SAMPLE_RECORDS,
    check_header_line,
    find_header,
    names_the_columns,
    shape_of,
    warn_of_skipped,
)
from bridge.sources.grid.records import SPACES, Record
from bridge.sources.options import named, past
from bridge.sources.rejects_file import is_rejects_header, read_rejects
from bridge.sources.streams import check_unpacked_size
from bridge.sources.workbook.cells import Cells
from bridge.sources.workbook.package import Package, refusing_damage
from bridge.sources.workbook.sheet import MergedCells, SheetRows, XlsxRows

_BATCH_RECORDS = 500
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"


def read_xlsx(file: IO[bytes], source: Source) -> Iterator[Rows | Reject]:
    if file.read(4) == _OLD_OR_LOCKED:
        raise source.refusal(
            "this workbook has a password or Excel's old format; save it without the password, "
            f"or set {named('format')} to xls"
        )
    with open_zip(file, source) as archive:
        check_unpacked_size(source, sum(part.file_size for part in archive.infolist()))
        with refusing_damage(source):
            package = Package(archive, source)
            cells = Cells(package, source)
        yield from read_sheet([XlsxRows(package, sheet, cells) for sheet in package.sheets], source)


def read_sheet(sheets: Sequence[SheetRows], source: Source) -> Iterator[Rows | Reject]:
    with refusing_damage(source):
        rows = _choose_sheet(sheets, source)
        merged = MergedCells(rows)
    source.decisions["sheet"] = rows.title
    last_line = 0
    for item in _read_table(rows, merged, source):
        if isinstance(item, Rows):
            last_line = max(item.places[-1].as_py(), last_line)
        else:
            last_line = max(item.line, last_line)
        yield item
    rows.report(source, range(source.decisions.get("header_line", 0), last_line + 1))
    merged.report(source, last_line)


def _choose_sheet(every: Sequence[SheetRows], source: Source) -> SheetRows:
    wanted, option = source.options.sheet, named("sheet")
    if wanted is not None:
        for sheet in every:
            if sheet.title.casefold() == wanted.casefold():
                return sheet
        raise source.refusal(f"it has no sheet {wanted!r}; set {option} to one of {_titles(every)}")
    visible = [sheet for sheet in every if sheet.is_visible] or every
    filled = [sheet for sheet in visible if _has_content(sheet)]
    if len(filled) < 2:
        return (filled or visible)[0]
    headers = {sheet: _header_of(sheet, source) for sheet in filled}

    def merit(sheet: SheetRows) -> tuple[bool, bool]:
        return names_the_columns(headers[sheet], source), _has_table(sheet)

    chosen, *others = sorted(filled, key=merit, reverse=True)
    names = set(headers[chosen].cells)
    if alike := [sheet for sheet in others if len(names) > 1 and set(headers[sheet].cells) == names]:
        raise source.refusal(
            f"the sheets {_titles([chosen, *alike])} have the same columns, and an import reads one; "
            f"set {option} to the one to load"
        )
    source.warnings.append(
        f"read the sheet {excerpt(chosen.title)} and not {_titles(others)}; "
        f"set {option} to confirm or change that"
    )
    return chosen


def _header_of(rows: SheetRows, source: Source) -> Record:
    sample = []
    for line, cells in itertools.islice(rows, SAMPLE_RECORDS):
        if any(cells):
            sample.append(Record(line, [cell or "" for cell in cells], ""))
    if not sample:
        return Record(0, [], "")
    return sample[find_header(sample, source)]


def _has_content(rows: SheetRows) -> bool:
    return any(cell not in (None, "", "0", "FALSE") for _, cells in rows for cell in cells)


def _has_table(rows: SheetRows) -> bool:
    """A cover sheet has one cell to a row."""
    first = itertools.takewhile(lambda row: row[0] <= SAMPLE_RECORDS, rows)
    return any(len(cells) - cells.count(None) > 1 for _, cells in first)


def _titles(sheets: Sequence[SheetRows]) -> str:
    titles = [excerpt(sheet.title) for sheet in sheets[:10]]
    if len(sheets) > 10:
        titles.append("...")
    return ", ".join(titles)


def _records(rows: SheetRows, source: Source) -> Iterator[Record]:
    options, above = source.options, 0
    spell = csv.writer(SimpleNamespace(write=str)).writerow
    with refusing_damage(source):
        for line, values in rows:
            cells = [value or "" for value in values]
            while cells and not cells[-1].strip(SPACES):
                cells.pop()
            if not cells:
                continue
            text = spell(cells).removesuffix("\r\n")
            if len(cells) > options.max_columns:
                raise source.refusal(f"this row's cells are {past(options, 'max_columns')}", line)
            if len(text.encode()) > options.max_row_bytes:
                raise source.refusal(f"this row's bytes are {past(options, 'max_row_bytes')}", line)
            yield Record(line, cells, text, after_gap=line > above + 1)
            above = line


def _read_table(rows: SheetRows, merged: MergedCells, source: Source) -> Iterator[Rows | Reject]:
    wanted = source.options.header_line
    records = _records(rows, source)
    first = []
    skipped: deque[Record] = deque(maxlen=SAMPLE_RECORDS)
    for record in records:
        if record.line >= (wanted or 0):
            first = [record, *itertools.islice(records, SAMPLE_RECORDS - 1)]
            break
        skipped.append(record)
    check_header_line(next(iter(first), None), source)
    if not first:
        return
    width = max(len(record.cells) for record in first)
    margin = min(next(n for n, cell in enumerate(record.cells) if cell) for record in first)

    def aligned(record: Record) -> Record:
        """What a later row has in the empty margin moves past the last column, which makes it a reject."""
        if len(record.cells) == width and not margin:
            return record
        cells = record.cells + [""] * (width - len(record.cells))
        return record._replace(cells=cells[margin:] + [cell for cell in cells[:margin] if cell])

    sample = list(map(aligned, first))
    position = 0
    if wanted is None and not is_rejects_header(sample[0].cells):
        position = find_header(sample, source)
    if position:
        warn_of_skipped(
            sample[0].line, sample[position - 1].line, sample[0].text, sample[position].line, source
        )
    header = None
    header_line = first_row = 0
    if wanted != 0:
        header = aligned(merged.filled_header(first[position], [*skipped, *first[:position]]))
        header_line = header.line
        first_row = position + (source.options.header_rows or 1)
    source.decisions["header_line"] = header_line
    body = (
        aligned(merged.filled(record, header_line))
        for record in itertools.islice(itertools.chain(first, records), first_row, None)
    )
    if header and is_rejects_header(header.cells):
        names = header.cells
        yield from read_rejects(header, body, source)
    else:
        below = list(itertools.islice(body, len(first[first_row:])))
        shape = shape_of(header, below, source, padded=True)
        if below:
            merged.doubt_header(header_line, margin + len(shape.names), below[0].line, source)
        names = shape.names
        rest = itertools.chain(below, body)
        groups = iter(lambda: list(itertools.islice(rest, _BATCH_RECORDS)), [])
        yield from checked_rows(map(shape.batch, groups), shape, below, source)
    source.with_fractions |= {name for at, name in enumerate(names, margin) if at in rows.with_fractions}
    source.with_unsure_text |= {name for at, name in enumerate(names, margin) if at in rows.with_unsure_text}
