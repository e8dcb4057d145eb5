"""Cuts batches of any size into chunks of one size."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from bridge.core.errors import SourceError
from bridge.core.import_options import LARGE_CHUNK, SMALL_CHUNK
from bridge.core.options import require_count
from bridge.core.places import first_place
from bridge.core.report import Reject
from bridge.core.rows import Rows, concatenate
from bridge.sources.options import ReadOptions, named, past

# Staging a great many tiny chunks takes far longer than counting their rows first.
_TINY_CHUNK, _MANY_CHUNKS = 100, 1000
_USUAL_BYTES = 4 * 2**20
_MOST_GROWTH = 6  # of a chunk in memory, beside its usual bytes


def cut(items: Iterable[Rows | Reject], chunk_size: int, options: ReadOptions) -> Iterator[Rows | Reject]:
    """Chunks of exactly `chunk_size` rows, the last one fewer. Rejects pass through."""
    require_count("chunk_size", chunk_size)
    return Cutter(chunk_size, options).cut(items)


class Cutter:
    """With no `size`, it chooses one by the first rows. If later rows are far wider, it shrinks that once."""

    def __init__(
        self,
        size: int | None,
        options: ReadOptions,
        has_more_rows_than: Callable[[int], bool] = lambda count: False,
    ) -> None:
        self.size = size or LARGE_CHUNK
        self.has_shrunk = False  # so the chunks before that must be cut again
        self._chooses = size is None
        self._options = options
        self._has_more_rows_than = has_more_rows_than
        self._most_bytes = min(_USUAL_BYTES * _MOST_GROWTH, options.max_chunk_bytes)

    def cut(self, items: Iterable[Rows | Reject]) -> Iterator[Rows | Reject]:
        items = iter(items)
        if self._chooses:
            head = _Chunk()
            for item in items:
                if isinstance(item, Reject):
                    yield item
                elif len(item):
                    head.add(item)
                if head.rows >= LARGE_CHUNK or head.is_larger_than(self._most_bytes):
                    break
            if head.rows:
                self.size = self._fitting_size(head.joined().slice(0, LARGE_CHUNK))
                items = itertools.chain([head.joined()], items)
            del head
        yield from self._cut_evenly(items)

    def _fitting_size(self, rows: Rows) -> int:
        # As in a file, where a delimiter takes one byte. Arrow takes four to mark where a text ends.
        text_cells = len(rows) * sum(map(pa.types.is_string, rows.data.schema.types))
        row_bytes = max((rows.data.nbytes - 3 * text_cells) / len(rows), 1)
        size = int(self._most_bytes / _MOST_GROWTH / row_bytes)
        return max(min(_round_down(size), LARGE_CHUNK), 1)

    def _cut_evenly(self, items: Iterator[Rows | Reject]) -> Iterator[Rows | Reject]:
        chunk, count = _Chunk(), 0
        for item in items:
            if isinstance(item, Reject):
                yield item
                continue
            start = 0
            while start < len(item):
                if not chunk.rows:
                    count += 1
                    self._require_few_chunks(count)
                part = item.slice(start, self.size - chunk.rows)
                chunk.add(part)
                start += len(part)
                if self._chooses and self.size > SMALL_CHUNK and chunk.is_larger_than(self._most_bytes):
                    self.size, self.has_shrunk = SMALL_CHUNK, count > 1
                    yield from self._cut_evenly(itertools.chain([chunk.joined(), item.slice(start)], items))
                    return
                self._require_few_bytes(chunk)
                if chunk.rows == self.size:
                    yield chunk.joined()
                    chunk = _Chunk()
        if chunk.rows:
            yield chunk.joined()

    def _require_few_chunks(self, count: int) -> None:
        most = self._options.max_chunks
        is_worth_counting = self.size < _TINY_CHUNK and count == _MANY_CHUNKS
        if count > most or (is_worth_counting and self._has_more_rows_than(most * self.size)):
            raise SourceError(
                f"with a chunk size of {self.size:,} the chunks are {past(self._options, 'max_chunks')} "
                f"or {named('chunk_size')}"
            )

    def _require_few_bytes(self, chunk: "_Chunk") -> None:
        if chunk.is_larger_than(self._options.max_chunk_bytes):
            line = chunk.joined().places[0].as_py() % first_place(1)
            raise SourceError(
                f"the bytes of the chunk from line or row {line} are "
                f"{past(self._options, 'max_chunk_bytes')} or lower {named('chunk_size')}"
            )


def _round_down(number: int) -> int:
    """To two significant digits."""
    unit: int = 10 ** max(len(str(number)) - 2, 0)
    return number // unit * unit


class _Chunk:
    def __init__(self) -> None:
        self.rows = 0
        self._parts: list[Rows] = []
        self._measured = 0  # parts
        self._measured_bytes = self._most_bytes = 0

    def add(self, part: Rows) -> None:
        if part.cells is not None and part.cells.get_total_buffer_size() > part.data.get_total_buffer_size():
            part = dataclasses.replace(part, cells=None)  # mostly empty, and no limit counts them
        self._parts.append(part)
        self.rows += len(part)
        self._most_bytes += part.data.get_total_buffer_size()

    def is_larger_than(self, limit: int) -> bool:
        # Measuring a slice is slow, so it waits until the size of the whole batches gives cause.
        if self._most_bytes > limit:
            self._measured_bytes += sum(part.data.nbytes for part in self._parts[self._measured :])
            self._measured, self._most_bytes = len(self._parts), self._measured_bytes
        return self._most_bytes > limit

    def joined(self) -> Rows:
        return concatenate(self._parts)
