"""Files with one row to a line."""

from collections.abc import Iterator

from bridge.core.rows import Kind, Rows
from bridge.sources.base import Source
from bridge.sources.batches import single_column
from bridge.sources.delimited.dialect import even_delimiter
from bridge.sources.grid.header import SAMPLE_RECORDS
from bridge.sources.options import named
from bridge.sources.streams import Stream
from bridge.sources.text import Text

_HEAD_BYTES = 2**17


def read_lines(stream: Stream, source: Source) -> Iterator[Rows]:
    text = Text(stream, source)
    if source.options.format is None:
        _doubt_lines(text.peek(_HEAD_BYTES), source)
    source.columns = ["line"]
    for lines, places in text.lines():
        yield single_column(Kind.LINES, lines, places)


def _doubt_lines(head: bytes, source: Source) -> None:
    if mark := even_delimiter([line for line in head.splitlines()[:SAMPLE_RECORDS] if line.strip()]):
        source.warn(
            f"each line is one value, though the lines split evenly at {mark!r}; "
            f"set {named('format')} to csv if this is a table, or to lines to confirm it",
            is_misread=len(source.table_columns) != 1 and not source.has_table_column("line"),
        )
