"""Reads a CSV or TSV file: its preamble, its header, then its rows, in bulk wherever that is safe."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.core.threads import in_order
from bridge.sources.base import Source
from bridge.sources.delimited import printouts
from bridge.sources.delimited.dialect import choose_reading, sample
from bridge.sources.delimited.escapes import EscapeSigns
from bridge.sources.delimited.paired_quotes import PairedQuotes
from bridge.sources.delimited.splitter import Dialect, Splitter
from bridge.sources.grid.doubts import checked_rows
from bridge.sources.grid.evidence import says_no_rows
from bridge.sources.grid.header import check_header_line, shape_of, warn_of_skipped
from bridge.sources.grid.records import Batch, Record, Shape
from bridge.sources.options import named
from bridge.sources.rejects_file import is_rejects_header, read_rejects
from bridge.sources.streams import Stream
from bridge.sources.text import Cursor, Text, count_lines

if TYPE_CHECKING:
    from bridge.sources.delimited.bulk import BulkParser, Stretch

HEAD_BYTES = 2**17
BULK_BYTES = 2**14  # a shorter stretch is split sooner than Arrow is set up for it
_SEP_LINE = re.compile(rb'"?sep=([^\r\n\0\x80-\xff])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n?|\n)")


@dataclass(frozen=True)
class _Top:
    """What stands above the rows."""

    splitter: Splitter
    header: Record | None
    rule: Record | None = None  # the dashes below the header
    is_log: bool = False


def read_delimited(stream: Stream, source: Source) -> Iterator[Rows | Reject]:
    text = Text(stream, source)
    top = _read_top(text, source)
    header, splitter, dialect = top.header, top.splitter, top.splitter.dialect
    splitter.keeps_quoted_blanks = header is not None and len(header.cells) == 1
    below = sample(_head(text, source), text.line, Splitter(dialect, source))
    signs = EscapeSigns(dialect.delimiter, dialect.quote)
    if header and (is_rejects_header(header.cells) or source.options.escape == "apostrophe"):
        yield from read_rejects(header, _records(text, splitter, source), source)
    elif header or below:
        below = [record for record in below if not _is_repeated_top(record, top)]
        shape = shape_of(header, below, source)
        splitter.keeps_quoted_blanks = len(shape.names) == 1
        batches = _without_repeated_top(_batches(text, splitter, shape, signs, source), top, shape, source)
        pairs = PairedQuotes(dialect, shape, below)
        if dialect.quote and source.options.quote is None:
            batches = map(pairs.look, batches)
        yield from checked_rows(batches, shape, below, source)
        pairs.report(source)
    elif first := next(_records(text, splitter, source), None):
        raise source.refusal("the first row is too far down, or too long, to count its fields", first.line)
    are_escapes = source.options.escape is None and signs.report(source, bool(splitter.first_stray_quote))
    if splitter.first_stray_quote and not are_escapes:
        source.warnings.append(
            f"line {splitter.first_stray_quote} has a quote that does not enclose its field; "
            "such quotes were kept as text"
        )


def _is_repeated_top(record: Record, top: _Top) -> bool:
    if top.is_log:
        return record.text.startswith("#")
    return top.rule is not None and record.cells == top.rule.cells


def _without_repeated_top(
    batches: Iterator[Batch], top: _Top, shape: Shape, source: Source
) -> Iterator[Batch]:
    for batch in batches:
        if top.is_log:
            batch = printouts.without_log_comments(batch, shape, source)
        if top.rule and top.splitter.dialect.trim_spaces:
            batch = printouts.without_padding(batch)
        if top.rule:
            batch = printouts.without_page_headers(batch, shape, top.rule)
        yield batch


def _head(text: Text, source: Source) -> bytes:
    """Enough of what comes next to judge by, however long its lines are."""
    size = HEAD_BYTES
    while count_lines((head := text.peek(size)).strip()) < 20:
        if size > source.options.max_row_bytes or len(text.data) - text.start <= size:
            break
        size *= 4
    return head


def _read_top(text: Text, source: Source) -> _Top:
    """Settles the dialect, and moves `text` on to the first row."""
    options = source.options
    declared = _SEP_LINE.match(text.peek(HEAD_BYTES))
    delimiter = None
    first_line = options.header_line or 1
    if declared:
        delimiter = declared[1].decode()
        first_line = max(first_line, 2)
    _skip_to(text, first_line)
    log = printouts.find_log_header(_head(text, source), text.line, source)
    if log and options.header_line in (None, log.header.line):
        _skip_to(text, log.first_row)
        has_escapes = options.escape == "backslash"
        dialect = Dialect(log.delimiter, options.quote_mark, bool(options.trim_spaces), has_escapes)
        _note_dialect(dialect, source)
        _check_header(log.header, source)
        return _Top(Splitter(dialect, source), log.header, is_log=True)
    reading = choose_reading(_head(text, source), text.line, delimiter, source)
    if reading.skipped:
        first, last, line = reading.skipped[0], reading.skipped[-1], reading.table[0].line
        warn_of_skipped(first.line, last.line, first.text.rstrip(reading.dialect.delimiter), line, source)
        _skip_to(text, line)
    _note_dialect(reading.dialect, source)
    splitter = Splitter(reading.dialect, source)
    header = None
    if options.header_line != 0:
        header = next(_records(text, splitter, source), None)
    if header and says_no_rows(header):
        header = None
    _check_header(header, source)
    header_rows = options.header_rows or 1
    rule = None
    if header and reading.is_ruled and options.header_rows != 1:
        header_rows = source.decisions["header_rows"] = max(header_rows, 2)
        rule = reading.table[1]
        printouts.doubt_fixed_widths(header, rule, source)
    for _ in itertools.islice(_records(text, splitter, source), header_rows - 1):
        pass
    return _Top(splitter, header, rule)


def _note_dialect(dialect: Dialect, source: Source) -> None:
    source.decisions.update(
        delimiter=dialect.delimiter, quote=dialect.quote or "none", trim_spaces=dialect.trim_spaces
    )
    if dialect.has_escapes:  # only then, since the decisions are part of a file's fingerprint
        source.decisions["escape"] = source.options.escape


def _skip_to(text: Text, line: int) -> None:
    while text.line < line:
        if found := _LINE.match(text.data, text.start, text.end):
            text.start, text.line = found.end(), text.line + 1
        elif not text.extend():
            return


def _check_header(header: Record | None, source: Source) -> None:
    check_header_line(header, source)
    if header and "\0" in header.text:
        cause = (
            f"the header holds NUL bytes; if this is text at all, set {named('encoding')}, say to utf-16-le"
        )
        raise source.refusal(cause, header.line)
    source.decisions["header_line"] = header.line if header else 0


def _read_on(text: Text, splitter: Splitter, source: Source) -> bool:
    """Called when the window has no whole record left. False at the end of the file."""
    is_open = text.start < text.end
    advice = ""
    if is_open:
        advice = f", or, if a quote was left open here, {splitter.advice(text)}"
    if text.extend(advice):
        return True
    if is_open:
        raise splitter.unclosed(text)
    return False


def _records(text: Text, splitter: Splitter, source: Source) -> Iterator[Record]:
    while True:
        yield from splitter.records(text, text.end)
        if not _read_on(text, splitter, source):
            return


def _batches(
    text: Text, splitter: Splitter, shape: Shape, signs: EscapeSigns, source: Source
) -> Iterator[Batch]:
    bulk = None
    while True:
        if _is_worth_bulk(text):
            from bridge.sources.delimited.bulk import BulkParser

            bulk = bulk or BulkParser(splitter, shape)
            yield from _in_bulk(text, splitter, shape, signs, source, bulk)
        # Splits a little past an irregular place.
        start, line = text.start, text.line
        if records := list(splitter.records(text, start + BULK_BYTES)):
            signs.look(text.data, start, text.start, line)
            yield shape.batch(records)
        if text.start == start and not _read_on(text, splitter, source):
            return


def _is_worth_bulk(text: Text) -> bool:
    """The splitter passes a run of empty lines in one step, where Arrow would make a row of each."""
    ahead = text.data[text.start : min(text.start + BULK_BYTES, text.end)]
    return len(ahead) == BULK_BYTES and bool(ahead.strip(b"\r\n"))


def _in_bulk(
    text: Text, splitter: Splitter, shape: Shape, signs: EscapeSigns, source: Source, bulk: "BulkParser"
) -> Iterator[Batch]:
    """Up to the next irregular place. Row ends are found in order, and only then do threads parse."""
    limit = source.options.max_row_bytes  # no row in a stretch can be past it if the stretch is not

    def stretches() -> Iterator["Stretch"]:
        while _is_worth_bulk(text):
            stretch = bulk.take(text, BULK_BYTES, limit)
            if not stretch:
                return
            yield stretch
            if len(text.data) - text.start < min(BULK_BYTES, limit):
                text.extend()

    for stretch, parsed in in_order(lambda stretch: (stretch, bulk.parse(stretch)), stretches()):
        batch = bulk.finish(parsed) if parsed else None
        if batch is None:
            cursor = Cursor(stretch.data, stretch.start, stretch.end, stretch.line)
            batch = shape.batch(splitter.records(cursor, stretch.end))
            assert cursor.start == stretch.end
        signs.look(stretch.data, stretch.start, stretch.end, stretch.line)
        yield batch
