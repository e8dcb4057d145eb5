"""Workbooks in Excel's old format, which xlrd parses."""

import io
from collections.abc import Iterator
from typing import IO, Any

import xlrd
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH

from bridge.core.redact import describe
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.sources.base import Source
from bridge.sources.options import past
from bridge.sources.streams import check_unpacked_size
from bridge.sources.workbook.cells import number_format, spell_number
from bridge.sources.workbook.reader import read_sheet
from bridge.sources.workbook.sheet import Range, SheetRows

_KINDS = {xlrd.XL_CELL_NUMBER: "n", xlrd.XL_CELL_DATE: "n", xlrd.XL_CELL_ERROR: "e"}


def read_xls(file: IO[bytes], source: Source) -> Iterator[Rows | Reject]:
    size = file.seek(0, io.SEEK_END)
    check_unpacked_size(source, size)
    if size > source.options.max_chunk_bytes:
        limit = past(source.options, "max_chunk_bytes")
        raise source.refusal(f"an .xls file is held whole, and its bytes are {limit}")
    file.seek(0)
    try:
        book = xlrd.open_workbook(
            file_contents=file.read(), formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except Exception as error:  # xlrd lets any error through for a damaged file
        raise source.refusal(f"it is cut short or damaged, or has a password: {describe(error)}") from None
    if not book.nsheets:
        raise source.refusal("it holds no sheet")
    yield from read_sheet([XlsRows(book, sheet) for sheet in book.sheets()], source)


class XlsRows(SheetRows):
    def __init__(self, book: Any, sheet: Any) -> None:
        super().__init__(sheet.name, is_visible=not sheet.visibility)
        self._sheet = sheet
        self._epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
        own = {str(key): each.format_str for key, each in book.format_map.items() if each.format_str}
        self._formats = {style.xf_index: number_format(str(style.format_key), own) for style in book.xf_list}

    def __iter__(self) -> Iterator[tuple[int, list[str | None]]]:
        for line, row in enumerate(self._sheet.get_rows(), 1):
            cells = list(map(self._text, row))
            for position, (cell, text) in enumerate(zip(row, cells, strict=True)):
                if text:
                    self.note(_KINDS.get(cell.ctype, "s"), text, line, position)
            yield line, cells

    def merged_ranges(self) -> Iterator[Range]:
        for top, bottom, left, right in self._sheet.merged_cells:
            yield left + 1, top + 1, right, bottom

    def _text(self, cell: Any) -> str | None:
        if _KINDS.get(cell.ctype) == "n":
            return spell_number(repr(cell.value), self._formats.get(cell.xf_index, ""), self._epoch)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return "TRUE" if cell.value else "FALSE"
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return str(xlrd.error_text_from_code.get(cell.value, "#N/A"))
        return cell.value or None
