"""Reads a run of small CSV files as one, since setting a reader up costs more than their rows do.

It gives what reading each would, or declines: whatever needs a word to the user is left to that.
"""

import array
import codecs
import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import SourceError
from bridge.core.places import first_place
from bridge.core.rows import Kind, Rows
from bridge.sources.batches import integers
from bridge.sources.files import FileSource
from bridge.sources.grid.evidence import may_be_footer
from bridge.sources.options import ReadOptions
from bridge.sources.parts import partitions
from bridge.sources.parts.fetching import SMALL_BYTES, Fetched
from bridge.sources.text import count_lines

_RUN_BYTES = 2**22
_END_BYTES = 4096


@dataclass
class Member:
    number: int  # in `Source.files`
    source: FileSource
    values: partitions.Values  # of its folders
    header: bytes | None = None  # None if it must be read alone
    body: bytes = b""

    @property
    def form(self) -> object:
        return self.header is not None and (self.header, self.source.decisions["format"], self.values)


def member(number: int, source: FileSource, values: partitions.Values, *, is_small: bool) -> Member:
    options = source.options
    alone = Member(number, source, values)
    if not (is_small and source.decisions.get("format") in ("csv", "tsv") and _may_join(options)):
        return alone
    content = source.content(SMALL_BYTES * 8)
    if not content or content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return alone
    if _may_have_footer(content, options.encoding):
        return alone
    if not content.endswith(b"\n"):
        content += b"\n"
    if options.header_line == 0:
        return Member(number, source, values, b"", content.removeprefix(codecs.BOM_UTF8))
    end = content.index(b"\n") + 1
    if count_lines(content[:end]) > 1:
        return alone
    return Member(number, source, values, content[:end], content[end:])


def _may_have_footer(content: bytes, encoding: str) -> bool:
    """In the middle of a run, it would pass for a row."""
    last_lines = content[-_END_BYTES:].decode(encoding, errors="replace").strip().splitlines()[-3:]
    has_unlabelled_sums = any(line.startswith(tuple(",;|\t")) for line in last_lines[-1:])
    return b"\x1a" in content[-_END_BYTES:] or has_unlabelled_sums or any(map(may_be_footer, last_lines))


def _may_join(options: ReadOptions) -> bool:
    has_plain_line_ends = codecs.lookup(options.encoding).name.startswith(
        ("utf-8", "cp125", "iso8859", "ascii")
    )
    return has_plain_line_ends and not options.footer_rows and (options.header_rows or 1) == 1


def runs(members: Iterable[Member]) -> Iterator[list[Member]]:
    run: list[Member] = []
    size = 0
    for new in members:
        if run and (not new.form or new.form != run[0].form or size > _RUN_BYTES):
            yield run
            run, size = [], 0
        if new.form:
            run.append(new)
            size += len(new.body)
        else:
            yield [new]  # before the next is drawn, which may close the archive that holds it
    if run:
        yield run


def read_joined(run: list[Member]) -> tuple[FileSource, list[Rows]] | None:
    """The reader that took them all, and their rows with their places."""
    first, header = run[0].source, run[0].header or b""
    options = dataclasses.replace(first.options, format=first.decisions["format"])
    joined = FileSource(Fetched(first.name, "", header + b"".join(each.body for each in run)), options)
    joined.nulls, joined.table_columns = first.nulls, first.table_columns
    try:
        items = list(joined.read())
    except SourceError:
        return None
    batches = [item for item in items if isinstance(item, Rows) and item.kind is Kind.TEXT]
    above = int(bool(header))
    if joined.warnings or len(batches) < len(items) or joined.decisions.get("header_line") != above:
        return None
    if joined.decisions.get("footer_rows") or joined.decisions.get("header_rows") != above:
        return None
    heights = [count_lines(each.body) for each in run]
    starts = list(itertools.accumulate(heights, initial=above + 1))
    lines = pa.chunked_array([chunk for rows in batches for chunk in rows.places.chunks], pa.int64())
    # A quote that one file leaves open would swallow the start of the next.
    if (pc.sum(pc.is_in(lines, integers(starts))).as_py() or 0) < sum(map(bool, heights)):
        return None
    shifts = array.array("q", [0]) * starts[0]
    for each, start, height in zip(run, starts, heights, strict=False):
        shifts += array.array("q", [first_place(each.number) + starts[0] - start]) * height
    by_line = integers(shifts)
    return joined, [
        Rows(rows.kind, rows.data, pc.add(rows.places, by_line.take(rows.places))) for rows in batches
    ]
