"""Splits text into records one by one. Slower than Arrow, but it notices every irregular quote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bridge.core.errors import SourceError
from bridge.sources.base import Source
from bridge.sources.delimited import escapes
from bridge.sources.grid.records import Record, is_blank
from bridge.sources.options import named, past
from bridge.sources.text import Cursor, count_lines

_END_OF_DUMP = r"\."
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_EMPTY_LINES = re.compile(rb"[\r\n]++")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str  # empty for none
    trim_spaces: bool
    has_escapes: bool = False

    @property
    def is_long(self) -> bool:
        return len(self.delimiter.encode()) > 1

    @property
    def one_byte_delimiter(self) -> str:
        """What takes the place of a long delimiter for Arrow, which knows no such thing."""
        return "\x1f" if self.is_long else self.delimiter


def _field_pattern(dialect: Dialect) -> re.Pattern[bytes]:
    """Its groups are the text in quotes, the text outside them, and what ends the field."""
    if dialect.has_escapes:
        inside = rb"(?>[^%(q)b\\]++|%(q)b%(q)b|\\(?s:.))*+"
        bare = rb"(?>[^%(d)b\r\n\\]++|\\(?s:.))*+"
        if dialect.is_long:
            bare = rb"(?>\\(?s:.)|(?!%(d)b)[^\r\n\\])*+"
    else:
        inside = rb"[^%(q)b]*+(?>%(q)b%(q)b[^%(q)b]*+)*+"
        bare = rb"[^%(d)b\r\n]*+"
        if dialect.is_long:
            bare = rb"(?>(?!%(d)b)[^\r\n])*+"
    quoted = rb"%(q)b(" + inside + rb")%(q)b"
    if not dialect.delimiter.startswith(" "):
        quoted += b" *+"
    field = rb"(?:" + quoted + rb")?(" + bare + rb")(%(d)b|\r\n?|\n)"
    if dialect.trim_spaces:
        field = b" *+" + field
    quote = re.escape(dialect.quote.encode()) or rb"\xff"  # which UTF-8 never holds
    return re.compile(field % {b"q": quote, b"d": re.escape(dialect.delimiter.encode())})


class Splitter:
    def __init__(self, dialect: Dialect, source: Source) -> None:
        self.dialect = dialect
        self.first_stray_quote: int | None = None  # a line
        self.after_gap = False
        self.keeps_quoted_blanks = False  # in a table of one column, "" is a row
        self._source = source
        self._delimiter = dialect.delimiter.encode()
        self._quote = dialect.quote.encode()
        self.escapes = None
        special = re.escape(self._quote)
        if dialect.has_escapes:
            self.escapes = escapes.Escapes(dialect.delimiter, dialect.quote)
            special += rb"\\"
        self._unquoted_line = re.compile(rb"([^%b\r\n]*+)(?:\r\n?|\n)" % special)
        self._field = _field_pattern(dialect)

    def records(self, cursor: Cursor, until: int) -> Iterator[Record]:
        """Moves `cursor` over the records that start before `until`, or up to a quote that is still open."""
        data, end, options = cursor.data, cursor.end, self._source.options
        delimiter, most = self.dialect.delimiter, options.max_columns
        until = min(until, end)
        while (start := cursor.start) < until:
            if data[start] in b"\r\n" and (empty := _EMPTY_LINES.match(data, start, end)):
                cursor.start = empty.end()
                self.after_gap = True
                cursor.line += count_lines(empty[0])
                continue
            if plain := self._unquoted_line.match(data, start, end):
                raw = plain[1]
                after = plain.end()
                lines = 1
                text = raw.decode()
                cells = text.split(delimiter, most + 1)
                if self.dialect.trim_spaces:
                    cells = [cell.strip(" ") for cell in cells]
            elif split := self._split_quoted(cursor):
                cells, stop, after = split
                raw = data[start:stop]
                text = raw.decode()
                lines = count_lines(raw) + 1
            else:
                return
            if len(raw) > options.max_row_bytes:
                raise self._source.refusal(
                    f"this row's bytes are {past(options, 'max_row_bytes')}", cursor.line
                )
            # One more passes, for a delimiter at the end of the line.
            if len(cells) > most + 1:
                raise self._source.refusal(
                    f"this row's fields are {past(options, 'max_columns')}", cursor.line
                )
            record = Record(cursor.line, cells, text, self.after_gap)
            cursor.start = after
            cursor.line += lines
            self.after_gap = is_blank(cells) and not (
                self.keeps_quoted_blanks and not plain and len(cells) == 1
            )
            if self.escapes and "\\" in text:  # a row of NULLs is a row
                self.after_gap = text == _END_OF_DUMP
            if not self.after_gap:
                yield record

    def advice(self, cursor: Cursor) -> str:
        """For a quote that is not closed where it should be."""
        advice = f"close it, or set {named('quote')} to none if quotes are plain text"
        if self._source.options.escape is None and b"\\" + self._quote in cursor.data:
            return f"{escapes.ADVICE} if \\{self.dialect.quote} stands for a quote; otherwise {advice}"
        return advice

    def unclosed(self, cursor: Cursor) -> SourceError:
        """Why `records` stopped short of the end of the file."""
        position = cursor.start
        while (field := self._field.match(cursor.data, position, cursor.end)) and not self._is_open(field):
            position = field.end()
        cause = f"a quote opens here and is never closed; {self.advice(cursor)}"
        if not field:
            cause = "the file ends in a backslash that escapes nothing, so it may be cut short"
        return self._source.refusal(cause, cursor.line + count_lines(cursor.data[cursor.start : position]))

    def _is_open(self, field: re.Match[bytes]) -> bool:
        return field[1] is None and bool(self._quote) and field[2].startswith(self._quote)

    def _split_quoted(self, cursor: Cursor) -> tuple[list[str], int, int] | None:
        """The cells, where their text stops, and where the next record starts."""
        data, position, quote = cursor.data, cursor.start, self._quote
        cells: list[str] = []
        while (field := self._field.match(data, position, cursor.end)) and not self._is_open(field):
            quoted, rest, ending = field.groups()
            is_quoted = quoted is not None and not rest
            if is_quoted:
                cell = quoted
            else:
                cell = data[position : field.end(2)]
                if self.dialect.trim_spaces:
                    cell = cell.strip(b" ")
                if quote and quote in cell and self._has_unescaped_quote(cell):
                    self._note_stray_quote(cursor, position, cell)
            if self.escapes:
                cells.append(self.escapes.undo(cell.decode(), is_quoted))
            elif is_quoted:
                cells.append(cell.replace(quote * 2, quote).decode())
            else:
                cells.append(cell.decode())
            position = field.end()
            if ending != self._delimiter or len(cells) > self._source.options.max_columns + 1:
                return cells, field.end(2), position
        return None

    def _has_unescaped_quote(self, cell: bytes) -> bool:
        if self.escapes:
            cell = _ESCAPE.sub(b"", cell)
        return self._quote in cell

    def _note_stray_quote(self, cursor: Cursor, position: int, cell: bytes) -> None:
        breaks = count_lines(cell) if cell.startswith(self._quote) else 0
        if breaks or self.first_stray_quote is None:
            line = cursor.line + count_lines(cursor.data[cursor.start : position])
            if breaks:
                # The quote that seems to close it opens another field, and the rows between would be lost.
                cause = f"a quote opens here and the next one, on line {line + breaks}, does not end a field"
                raise self._source.refusal(f"{cause}; {self.advice(cursor)}", line)
            self.first_stray_quote = line
