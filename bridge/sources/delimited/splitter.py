"""Splits text into records one by one. Slower than Arrow, but it notices every irregular quote."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bridge.sources.base import Source
from bridge.sources.grid.records import Record, is_blank
from bridge.sources.options import named, past
from bridge.sources.text import Cursor, count_lines

UNCLOSED = f"close it, or set {named('quote')} to none if quotes are plain text"
_EMPTY_LINES = re.compile(rb"[\r\n]++")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str  # empty for none
    trim_spaces: bool


class Splitter:
    def __init__(self, dialect: Dialect, source: Source) -> None:
        self.dialect = dialect
        self.first_stray_quote: int | None = None  # a line
        self.after_gap = False
        self.keeps_quoted_blanks = False  # in a table of one column, "" is a row
        self._source = source
        self._delimiter, self._quote = dialect.delimiter.encode(), dialect.quote.encode()
        delimiter, quote = re.escape(self._delimiter), re.escape(self._quote)
        self._unquoted_line = re.compile(rb"([^%b\r\n]*+)(?:\r\n?|\n)" % quote)
        self._field = re.compile(
            rb"%(before)b(?:%(q)b([^%(q)b]*+(?:%(q)b%(q)b[^%(q)b]*+)*+)%(q)b%(after)b)?([^%(d)b\r\n]*+)(%(d)b|\r\n?|\n)"
            % {
                b"q": quote or rb"\0",  # never used without a quote, since every line is then unquoted
                b"d": delimiter,
                b"before": b" *+" * dialect.trim_spaces,
                b"after": b" *+" * (dialect.delimiter != " "),
            }
        )

    def records(self, cursor: Cursor, until: int) -> Iterator[Record]:
        """Moves `cursor` over the records that start before `until`, or up to a quote that is still open."""
        data, end, options = cursor.data, cursor.end, self._source.options
        delimiter, most = self.dialect.delimiter, options.max_columns
        until = min(until, end)
        while (start := cursor.start) < until:
            if data[start] in b"\r\n" and (empty := _EMPTY_LINES.match(data, start, end)):
                cursor.start, self.after_gap = empty.end(), True
                cursor.line += count_lines(empty[0])
                continue
            if plain := self._unquoted_line.match(data, start, end):
                raw, after, lines = plain[1], plain.end(), 1
                text = raw.decode()
                cells = text.split(delimiter, most + 1)
                if self.dialect.trim_spaces:
                    cells = [cell.strip(" ") for cell in cells]
            elif split := self._split_quoted(cursor):
                cells, stop, after = split
                raw = data[start:stop]
                text, lines = raw.decode(), count_lines(raw) + 1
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
            if not self.after_gap:
                yield record

    def line_of_open_quote(self, cursor: Cursor) -> int:
        """Where `records` stopped short: the line of the field that is not closed."""
        position = cursor.start
        while (field := self._field.match(cursor.data, position, cursor.end)) and not self._is_open(field):
            position = field.end()
        return cursor.line + count_lines(cursor.data[cursor.start : position])

    def _is_open(self, field: re.Match[bytes]) -> bool:
        return field[1] is None and field[2].startswith(self._quote)

    def _split_quoted(self, cursor: Cursor) -> tuple[list[str], int, int] | None:
        """The cells, where their text stops, and where the next record starts."""
        data, position, quote = cursor.data, cursor.start, self._quote
        cells: list[str] = []
        while (field := self._field.match(data, position, cursor.end)) and not self._is_open(field):
            quoted, rest, ending = field.groups()
            if quoted is not None and not rest:
                cell = quoted.replace(quote * 2, quote)
            else:
                cell = data[position : field.end(2)]
                cell = cell.strip(b" ") if self.dialect.trim_spaces else cell
                if quote in cell:
                    self._note_stray_quote(cursor, position, cell)
            cells.append(cell.decode())
            position = field.end()
            if ending != self._delimiter or len(cells) > self._source.options.max_columns + 1:
                return cells, field.end(2), position
        return None

    def _note_stray_quote(self, cursor: Cursor, position: int, cell: bytes) -> None:
        breaks = count_lines(cell)
        if breaks or self.first_stray_quote is None:
            line = cursor.line + count_lines(cursor.data[cursor.start : position])
            if breaks:
                # The quote that seems to close it opens another field, and the rows between would be lost.
                cause = f"a quote opens here and the next one, on line {line + breaks}, does not end a field"
                raise self._source.refusal(f"{cause}; {UNCLOSED}", line)
            self.first_stray_quote = line
