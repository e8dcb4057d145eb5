"""Works out the delimiter and the header's line from the start of a file."""

import contextlib
import itertools
import re
from collections import Counter
from dataclasses import dataclass

from bridge.core.errors import SourceError
from bridge.sources.base import Source
from bridge.sources.delimited.splitter import Dialect, Splitter
from bridge.sources.grid.evidence import is_rule, may_be_footer
from bridge.sources.grid.header import (
    SAMPLE_RECORDS,
    count_names,
    find_by_names,
    find_header,
    names_the_columns,
    usual_width,
)
from bridge.sources.grid.looks import look_of
from bridge.sources.grid.records import Record
from bridge.sources.options import named
from bridge.sources.rejects_file import is_rejects_header
from bridge.sources.text import Cursor, count_lines

# Rarest in ordinary text first, which settles a tie.
_DELIMITERS = "\t|;,"
# Named but never chosen: a file that was once read without them would count as new, and load again.
_RARE_DELIMITERS = {"\x01": "ctrl-a", "\x1f": r"\x1f", "\x1c": r"\x1c", "~": "~", "^": "^"}
_RUN_OF_MARKS = re.compile(r"[~^|;:*@!#$]*[~^|;][~^|;:*@!#$]*|::")
_NO_DELIMITERS = re.compile(rb'"[^"]*"|:\d\d,\d{3} ')  # in quotes, or before a log's milliseconds


@dataclass(frozen=True)
class Reading:
    """The start of the file in one dialect."""

    dialect: Dialect
    skipped: list[Record]
    table: list[Record]  # from the header on
    has_stray_quotes: bool
    names: int  # how many columns of an existing table its header names, if it names most
    is_ruled: bool  # dashes stand below the header

    @property
    def agreeing(self) -> int:
        """How many records speak for this delimiter."""
        if not self.table or len(self.table[0].cells) < 2:
            return 0
        width = usual_width(self.table)
        count = sum(len(record.cells) == width for record in self.table)
        if self.skipped:
            # The odd comma in a file of one column must not make titles of the lines above it.
            is_title = len(self.skipped) == 1 and self.table[0].after_gap
            are_comments = all(record.text.startswith("#") for record in self.skipped)
            if count * 2 <= len(self.table) or not (count > 1 or is_title or are_comments):
                return 0
        return count + (len(self.table[0].cells) != width)


def sample(head: bytes, line: int, splitter: Splitter) -> list[Record]:
    """The first records. A fault ends them, and is raised when the file is read in earnest."""
    records: list[Record] = []
    with contextlib.suppress(SourceError):
        records += itertools.islice(
            splitter.records(Cursor(head, 0, len(head), line), len(head)), SAMPLE_RECORDS
        )
    return records


def choose_reading(head: bytes, line: int, declared: str | None, source: Source) -> Reading:
    if delimiter := source.options.delimiter or declared:
        reading = _read(head, line, delimiter, source)
    else:
        reading = _likeliest(head, line, source)
        _doubt_delimiter(reading, head, line, source)
    if source.options.quote is None and reading.table and not is_rejects_header(reading.table[0].cells):
        _doubt_single_quotes(reading, source)
    return reading


def _doubt_delimiter(best: Reading, head: bytes, line: int, source: Source) -> None:
    others = {mark: name for mark, name in _RARE_DELIMITERS.items() if mark.encode() in head}
    if best.agreeing:
        others = {mark: name for mark, name in others.items() if not mark.isprintable()}
    if best.table and (long := _long_delimiter(best.table[0].text)):
        others = {long: long} | others
    for mark, name in others.items():
        other = _read(head, line, mark, source)
        if other.agreeing >= best.agreeing and other.agreeing * 2 > len(other.table):
            source.warn(
                f"line {other.table[0].line} and those below split evenly at {mark!r}; "
                f"set {named('delimiter')} to '{name}', or to {best.dialect.delimiter!r} if that is text",
                is_misread=True,
            )
            return


def _long_delimiter(header: str) -> str | None:
    """The one run of marks, such as ~|~, that stands between all the names."""
    runs: set[str] = set(_RUN_OF_MARKS.findall(header))
    if len(runs) != 1:
        return None
    [run] = runs
    if len(run) > 1 and run.strip(";"):
        return run
    return None


def _doubt_single_quotes(reading: Reading, source: Source) -> None:
    """Where most rows have a field in single quotes at one position, and no row has other text there."""
    rows = [
        record for record in reading.table[1:] if "\"'" not in record.text and not may_be_footer(record.text)
    ]
    if not rows:
        return
    for position in range(len(reading.table[0].cells)):
        filled = [record for record in rows if look_of("".join(record.cells[position : position + 1]))]
        if len(filled) * 2 >= len(rows) and all(_is_in_single_quotes(row.cells[position:]) for row in filled):
            source.warn(
                f"line {filled[0].line} and those below have text in single quotes; set {named('quote')} to "
                "\"'\" to remove them, or to '\"' if they are part of the text",
                is_misread=True,
            )
            return


def _is_in_single_quotes(cells: list[str]) -> bool:
    """Of the first, which a delimiter in its text may have cut into several."""
    first, *rest = (cell.strip() for cell in cells)
    return first.startswith("'") and any(cell.endswith("'") for cell in [first[1:], *rest])


def even_delimiter(lines: list[bytes]) -> str | None:
    """The delimiter that these lines hold equally often, but for the odd title or broken row."""
    if len(lines) < 2:
        return None
    lines = [_NO_DELIMITERS.sub(b"", line) for line in lines]
    for mark in "\x01" + _DELIMITERS:
        count, times = Counter(line.count(mark.encode()) for line in lines).most_common(1)[0]
        # In prose and in logs, a space follows.
        is_prose = mark in ",;" and count < 2 and sum(f"{mark} ".encode() in line for line in lines) >= times
        if count and times * 4 >= len(lines) * 3 and not is_prose:
            return mark
    return None


def _likeliest(head: bytes, line: int, source: Source) -> Reading:
    is_tsv = source.decisions["format"] == "tsv"
    default = "\t" if is_tsv else ","
    readings = [_read(head, line, mark, source) for mark in _DELIMITERS if mark.encode() in head]
    if is_tsv:
        tabbed = [reading for reading in readings if reading.dialect.delimiter == "\t" and reading.agreeing]
        readings = tabbed or [reading for reading in readings if not reading.skipped]
    readings = [reading for reading in readings if reading.agreeing or reading.names]
    if not readings:
        return _read(head, line, default, source, has_titles=False)
    best, *others = sorted(readings, key=_merit, reverse=True)
    if others and _merit(others[0])[:-1] == _merit(best)[:-1]:
        _doubt_tie(best, others[0].dialect.delimiter, source)
    return best


def _doubt_tie(best: Reading, other: str, source: Source) -> None:
    used, header = best.dialect.delimiter, best.table[0]
    # No name holds a tab. Other marks may be punctuation, as in "Price, net" and 1,25.
    is_punctuation = f"{other} " in header.text and f"{used} " not in header.text
    is_decimal_comma = other == "," and not re.search(r"(?<!\d),|,(?!\d)", header.text)
    is_settled = used == "\t" or is_punctuation or is_decimal_comma
    message = (
        f"line {header.line} and those below split evenly at {used!r} and at {other!r}; "
        f"set {named('delimiter')} to the right one"
    )
    if is_settled:
        message += f" ({used!r} was used)"
    source.warn(message, is_misread=not is_settled)


def _merit(reading: Reading) -> tuple[int, bool, int, bool, int]:
    skips_cells = any(mark in record.text for record in reading.skipped for mark in _DELIMITERS)
    is_flawless = reading.agreeing == len(reading.table) and not (skips_cells or reading.has_stray_quotes)
    width = len(reading.table[0].cells)
    return reading.names, is_flawless, reading.agreeing, not reading.has_stray_quotes, width


def _read(head: bytes, line: int, delimiter: str, source: Source, has_titles: bool = True) -> Reading:
    options = source.options
    has_escapes = options.escape == "backslash"
    quote = options.quote_mark
    if not options.quote and has_escapes and _is_bare_dump(head, delimiter):
        quote = ""

    def attempt(trim_spaces: bool) -> Reading:
        splitter = Splitter(Dialect(delimiter, quote, trim_spaces, has_escapes), source)
        records = sample(head, line, splitter)
        position = 0
        if records and options.header_line is None:
            if has_titles:
                position = find_header(records, source)
            else:
                position = find_by_names(records, source) or 0
        table = records[position:]
        has_header = bool(table) and options.header_line != 0
        return Reading(
            splitter.dialect,
            records[:position],
            table,
            has_stray_quotes=splitter.first_stray_quote is not None,
            names=_count_names(table[0], source) if has_header else 0,
            is_ruled=has_header and len(table) > 1 and is_rule(table[1], table[0]),
        )

    if options.trim_spaces is None and delimiter != " " and f"{delimiter} ".encode() in head:
        trimmed = attempt(True)
        if trimmed.table and _has_space_after_each(trimmed.table[0].text, delimiter, quote):
            return trimmed
    reading = attempt(bool(options.trim_spaces))
    if (
        options.trim_spaces is None
        and delimiter != " "
        and reading.is_ruled
        and _is_padded(*reading.table[:2])
    ):
        return attempt(True)
    return reading


def _count_names(header: Record, source: Source) -> int:
    if len(header.cells) > 1 and names_the_columns(header, source):
        return count_names(header, source)
    return 0


def _is_padded(header: Record, rule: Record) -> bool:
    return [len(cell.strip()) for cell in header.cells] != list(map(len, rule.cells))


def _is_bare_dump(head: bytes, delimiter: str) -> bool:
    """With tabs, both databases write quotes as plain text, unless MySQL is told to enclose every text."""
    enclosing = len(re.findall(rb'(?m)^(?:.*\t)?"', head))
    is_escaped = re.search(rb'(?<!\\)\\"', head)
    return delimiter == "\t" and not is_escaped and enclosing * 2 <= count_lines(head)


def _has_space_after_each(text: str, delimiter: str, quote: str) -> bool:
    outside_quotes = text
    if quote:
        outside_quotes = "x".join(text.split(quote)[::2])
    followers = re.findall(f"{re.escape(delimiter)}(?=(.))", outside_quotes.rstrip(delimiter))
    return set(followers) == {" "}
