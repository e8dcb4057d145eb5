"""The fast path: Arrow parses long stretches whose quoting is regular, with no Python object per row."""

import array
import codecs
import copy
import functools
import re
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources.batches import integers, joined, whole
from bridge.sources.delimited.splitter import Splitter
from bridge.sources.grid.records import GAPS_CHECKED, Batch, Shape
from bridge.sources.text import Cursor, after_last_line, count_lines

_ONE, _ZERO = pa.scalar(1, pa.int64()), pa.scalar(0, pa.int32())
_LF, _CR = pa.scalar(10, pa.uint8()), pa.scalar(13, pa.uint8())
_MOST_LINES, _MOST_CELLS = 2**16, 2**22
_PROBE_STEP = 61  # bytes
# A record with another number of fields: the position of the next row, its text, and its lines.
_Uneven = tuple[int, bytes, int]


class Stretch(NamedTuple):
    """Whole, regularly quoted records in `data[start:end]`, from `line` on."""

    data: bytes
    start: int
    end: int
    line: int
    next_line: int


class _Parsed(NamedTuple):
    data: pa.Table
    places: pa.Array  # with one more, for the line after the stretch
    blank: pa.Array | None
    uneven: list[_Uneven]
    skipped: "array.array[int]"  # lines of uneven records, by the row that follows them


class BulkParser:
    """Gives what `Splitter` and `Shape.batch` would, or declines."""

    def __init__(self, splitter: Splitter, shape: Shape) -> None:
        self._splitter = splitter
        self._uneven_splitter = copy.copy(splitter)  # since these come out of turn
        self._shape = shape
        dialect = splitter.dialect
        self._quote = dialect.quote.encode()
        self._names = [str(number) for number in range(shape.width)]
        self._as_text = pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(self._names, pa.string()), check_utf8=False, null_values=[]
        )
        marks = {b"q": re.escape(self._quote or b'"'), b"d": re.escape(dialect.delimiter.encode()[:1])}
        # Escapes that may move the end of a field are left to the splitter.
        self._escaped_mark = re.compile(rb"\\[%(q)b%(d)b\r\n. ]" % marks)
        # Arrow takes a misplaced or unclosed quote without a word, so it sees only what this matches.
        self._regular = re.compile(
            rb"[^%(q)b]*+(?>(?<![^%(d)b\r\n])%(q)b[^%(q)b]*+(?>%(q)b%(q)b[^%(q)b]*+)*+%(q)b(?![^%(d)b\r\n])"
            rb"[^%(q)b]*+)*+" % marks
        )
        # Slower, as it goes field by field: with spaces around the quotes, or with a quote inside a field.
        quoted = rb"%(q)b[^%(q)b]*+(?>%(q)b%(q)b[^%(q)b]*+)*+%(q)b"
        field = (
            (
                rb"(?> *+%b *+|[^%%(q)b%%(d)b\r\n]*+)"
                if dialect.trim_spaces
                else rb"(?>%b|(?!%%(q)b)[^%%(d)b\r\n]*+)"
            )
            % quoted
            % marks
        )
        self._records = re.compile(rb"(?>%b(?>%b%b)*+(?:\r\n?|\n))*+" % (field, marks[b"d"], field))

    def take(self, cursor: Cursor, least_bytes: int, most_bytes: int) -> Stretch | None:
        """Moves `cursor` over a stretch, unless that would be too short."""
        data, start, line = cursor.data, cursor.start, cursor.line
        if (end := self._regular_end(cursor, most_bytes)) - start < least_bytes:
            return None
        cursor.start, cursor.line = end, line + _count_many_lines(data, start, end)
        return Stretch(data, start, end, line, cursor.line)

    def _regular_end(self, cursor: Cursor, most_bytes: int) -> int:
        """Where the run of whole, regularly quoted records at `cursor` ends."""
        data, start = cursor.data, cursor.start
        end = after_last_line(
            data, start, start + self._affordable(cursor, min(cursor.end - start, most_bytes))
        )
        if self._splitter.escapes and (escape := self._escaped_mark.search(data, start, end)):
            end = after_last_line(data, start, escape.start())
        if not self._quote or data.find(self._quote, start, end) < 0:
            return end
        if self._splitter.dialect.is_long:  # which may stand inside quotes, where it must not be replaced
            return after_last_line(data, start, data.find(self._quote, start, end))
        # The first stray quote is left to the splitter, which notes its line.
        if self._splitter.dialect.trim_spaces or self._splitter.first_stray_quote:
            records = self._records.match(data, start, end)
            return records.end() if records else start
        regular = self._regular.match(data, start, end)
        stop = regular.end() if regular else start
        end = after_last_line(data, start, stop)
        # An odd number of quotes since a line end puts that line end inside a field.
        while data.count(self._quote, end, stop) % 2:
            stop = data.rfind(self._quote, start, end)
            end = after_last_line(data, start, stop)
        return end

    def parse(self, stretch: Stretch) -> _Parsed | None:
        """The slow part. It changes nothing, so any thread may do it, in any order."""
        content, start, end = stretch.data, stretch.start, stretch.end
        block = pa.py_buffer(content).slice(start, end - start)
        dialect = self._splitter.dialect
        if dialect.is_long:
            stand_in = dialect.one_byte_delimiter.encode()
            if content.find(stand_in, start, end) >= 0:
                return None
            block = pa.py_buffer(content[start:end].replace(dialect.delimiter.encode(), stand_in))
        if dialect.trim_spaces:
            if content.find(b"\r ", start, end) >= 0:  # two line ends could become one CRLF
                return None
            block = pa.py_buffer(self._trimmed(block.to_pybytes()))
        if block[:3].to_pybytes() == codecs.BOM_UTF8:  # Arrow would drop it
            return None
        table, uneven = self._read(block)
        if uneven and (dialect.trim_spaces or dialect.is_long):  # a reject keeps its text as it was typed
            return None
        count = len(self._shape.names)
        columns = list(map(whole, table.columns))
        if not len(table) or self._needs_a_closer_look(columns):
            return None
        has_quotes = bool(self._quote) and content.find(self._quote, start, end) >= 0
        blank = _blank_rows(columns)
        if blank is not None and has_quotes and count == 1:
            return None
        # Arrow skipped the uneven rows, so their lines are added to the place of the row after them.
        skipped = array.array("q", bytes(8 * (len(table) + 1)))
        for position, _, height in uneven:
            skipped[position] += height
        breaks = stretch.next_line - stretch.line - len(table) - sum(height for *_, height in uneven)
        heights = _heights(columns, breaks)
        steps = pc.add(pa.concat_arrays([integers([stretch.line]), heights]), integers(skipped))
        places = pc.cumulative_sum(steps)
        if places[-1].as_py() != stretch.next_line:
            return None
        if escapes := self._splitter.escapes:
            columns = [escapes.undo_column(each) if b"\\" in joined(each) else each for each in columns]
        data = pa.Table.from_arrays(columns[:count], self._shape.names)
        return _Parsed(data, places, blank, uneven, skipped)

    def finish(self, parsed: _Parsed) -> Batch | None:
        """The part that depends on the stretch before."""
        sorted_out = self._sort_uneven(parsed.uneven, parsed.skipped, parsed.places)
        if sorted_out is None:
            return None
        rejects, above_is_blank = sorted_out
        rows = Rows(Kind.TEXT, parsed.data, pa.chunked_array([parsed.places[:-1]]))
        return self._without_blanks(Batch(rows, rejects), parsed.blank, above_is_blank)

    def _affordable(self, cursor: Cursor, size: int) -> int:
        """Arrow makes a full row of even an empty line, so a stretch of very short lines is kept short."""
        most_lines = min(_MOST_LINES, _MOST_CELLS // self._shape.width + 1)
        while size > most_lines:
            probe = cursor.data[cursor.start : cursor.start + size : _PROBE_STEP]
            if max(probe.count(b"\n"), probe.count(b"\r")) * _PROBE_STEP <= most_lines:
                break
            size //= 2
        return size

    def _trimmed(self, block: bytes) -> bytes:
        """Without the spaces around fields. In a regular stretch, every other part is outside the quotes."""
        parts = block.split(self._quote) if self._quote else [block]
        outside = self._quote.join(parts[::2]).lstrip(b" ")
        for mark in (self._splitter.dialect.one_byte_delimiter.encode(), b"\n", b"\r"):
            if mark in outside:
                outside = outside.replace(mark + b" ", mark)
                if mark + b" " in outside or b" " + mark in outside:
                    outside = mark.join([piece.strip(b" ") for piece in outside.split(mark)])
        parts[::2] = outside.split(self._quote) if self._quote else [outside]
        return self._quote.join(parts)

    def _read(self, block: pa.Buffer) -> tuple[pa.Table, list[_Uneven]]:
        uneven: list[_Uneven] = []

        def set_aside(row: Any) -> str:
            raw = row.text.encode() + b"\n"
            uneven.append((row.number - 1 - len(uneven), raw, count_lines(raw)))
            return "skip"

        dialect = self._splitter.dialect
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(column_names=self._names, use_threads=False, block_size=block.size + 1),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.one_byte_delimiter,
                quote_char=dialect.quote or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            self._as_text,
        )
        return table, uneven

    def _needs_a_closer_look(self, columns: list[pa.Array]) -> bool:
        """Whether some row has text past the last column, or may repeat the header."""
        count, header = len(self._shape.names), self._shape.header
        if any(joined(column) for column in columns[count:]):
            return True
        if header is None or count < 2:
            return False
        same = pc.equal(columns[1], pa.scalar(header.cells[1], pa.string()))
        return bool(same.true_count and pc.ends_with(columns[0].filter(same), header.cells[0]).true_count)

    def _sort_uneven(
        self, uneven: list[_Uneven], skipped: "array.array[int]", places: pa.Array
    ) -> tuple[list[Reject], dict[int, bool]] | None:
        """The rejects, and by row whether the uneven record just above is blank. None if one is a row."""
        rejects, above_is_blank = [], {0: self._splitter.after_gap}
        lines = memoryview(places.buffers()[1])[: 8 * len(places)].cast("q")
        for position, raw, height in uneven:
            cursor = Cursor(raw, 0, len(raw), lines[position] - skipped[position])
            skipped[position] -= height
            record = next(self._uneven_splitter.records(cursor, len(raw)), None)
            above_is_blank[position] = record is None
            if record is not None:
                if self._shape.fits(record.cells):
                    return None
                rejects.append(self._shape.misfit(record))
        return rejects, above_is_blank

    def _without_blanks(self, batch: Batch, blank: pa.Array | None, above_is_blank: dict[int, bool]) -> Batch:
        gaps = [position for position, is_blank in above_is_blank.items() if is_blank]
        if blank is not None:
            # One longer than the rows, for a gap at the very end.
            kept = pa.concat_arrays([pc.invert(blank), pa.array([True])])
            below = pc.add(pc.indices_nonzero(blank).cast(pa.int64()), _ONE)
            below = below.filter(pc.invert(pc.is_in(below, integers(above_is_blank))))
            below = pa.concat_arrays([below, integers(gaps)]).sort()
            below = below.filter(kept.take(below))
            renumbered = pc.subtract(pc.cumulative_sum(kept.cast(pa.int64())).take(below), _ONE)
            gaps = renumbered[:GAPS_CHECKED].to_pylist() + renumbered[GAPS_CHECKED:][-1:].to_pylist()
            batch.rows = Rows(
                Kind.TEXT, batch.rows.data.filter(kept[:-1]), batch.rows.places.filter(kept[:-1])
            )
        self._splitter.after_gap = len(batch.rows) in gaps
        batch.after_gaps = [position for position in gaps if position < len(batch.rows)]
        return batch


def _count_many_lines(data: bytes, start: int, end: int) -> int:
    """As `count_lines`, but Arrow is quicker at it and lets other threads run."""
    content = pa.Array.from_buffers(pa.uint8(), end - start, [None, pa.py_buffer(data)[start:end]])
    is_feed = pc.equal(content, _LF)
    if data.find(b"\r", start, end) < 0:
        return int(is_feed.true_count)
    is_return = pc.equal(content, _CR)
    pairs = pc.and_(is_return[:-1], is_feed[1:])
    return int(is_feed.true_count + is_return.true_count - pairs.true_count)


def _heights(columns: list[pa.Array], breaks: int) -> pa.Array:
    """How many lines each row takes, given how many line breaks all the cells hold."""
    heights = pa.repeat(_ONE, len(columns[0]))
    for column in reversed(columns):  # notes tend to come last
        if not breaks:
            break
        content, counts = joined(column), []
        if b"\n" in content:
            counts.append(pc.count_substring(column, "\n"))
        if b"\r" in content:
            counts.append(pc.subtract(pc.count_substring(column, "\r"), pc.count_substring(column, "\r\n")))
        heights = functools.reduce(pc.add, counts, heights)
        breaks -= sum(pc.sum(count).as_py() for count in counts)
    return heights


def _blank_rows(columns: list[pa.Array]) -> pa.Array | None:
    blank = None
    for column in columns:
        empty = pc.or_(pc.equal(pc.binary_length(column), _ZERO), pc.ascii_is_space(column))
        blank = empty if blank is None else pc.and_(blank, empty)
        if not blank.true_count:
            return None
    return blank
