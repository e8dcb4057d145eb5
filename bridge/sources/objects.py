"""Rows and Arrow data that the caller gives from Python."""

import hashlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from bridge.core import values
from bridge.core.errors import SourceError
from bridge.core.redact import describe
from bridge.core.rows import Kind, Rows
from bridge.sources import queries
from bridge.sources.base import Source
from bridge.sources.batches import empty_batch, single_column
from bridge.sources.options import ReadOptions, past

_BATCH_ROWS = 4096
_BATCH_BYTES = 2**22


def is_arrow(value: object) -> bool:
    return isinstance(value, pa.RecordBatch) or hasattr(type(value), "__arrow_c_stream__")


class ObjectSource(Source):
    """Its first item decides whether all are rows or all are pieces of Arrow data."""

    is_file = False

    def __init__(self, items: Iterable[Any], options: ReadOptions) -> None:
        super().__init__("rows", Kind.VALUES, options)
        self._items = items
        if isinstance(items, list) and items and is_arrow(items[0]):
            self.kind = Kind.TYPED

    def read(self) -> Iterator[Rows]:
        rest = iter(queries.streamed(self._items))
        first = list(itertools.islice(rest, 1))
        items = itertools.chain(first, rest)
        if first and is_arrow(first[0]):
            yield from self._read_arrow(items)
        else:
            yield from self._read_values(items)

    def has_more_rows_than(self, count: int) -> bool:
        if not isinstance(self._items, list | tuple | range):
            return False
        if self.kind is Kind.VALUES:
            return len(self._items) > count
        return (
            sum(len(piece) for piece in self._items if isinstance(piece, pa.Table | pa.RecordBatch)) > count
        )

    def _read_values(self, rows: Iterable[Any]) -> Iterator[Rows]:
        self.decisions["format"] = "python"
        digest = hashlib.sha256()
        batch: list[bytes] = []
        size = number = 0
        for number, row in enumerate(map(queries.plain, rows), 1):
            # Packed at once: a generator may yield one dict again and again, changed each time.
            try:
                packed = values.pack(row)
            except (TypeError, ValueError, OverflowError) as error:
                raise SourceError(f"row {number}: {describe(error)}") from None
            if len(packed) > self.options.max_row_bytes:
                raise SourceError(f"row {number}: its bytes are {past(self.options, 'max_row_bytes')}")
            digest.update(packed)
            batch.append(packed)
            size += len(packed)
            if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
                yield single_column(Kind.VALUES, batch, range(number - len(batch) + 1, number + 1))
                batch, size = [], 0
        if batch:
            yield single_column(Kind.VALUES, batch, range(number - len(batch) + 1, number + 1))
        self.digest = digest.hexdigest()

    def _read_arrow(self, pieces: Iterable[Any]) -> Iterator[Rows]:
        from bridge.sources.arrow import typed_rows
        from bridge.sources.arrow_digest import ArrowDigest

        self.kind = Kind.TYPED
        self.decisions["format"] = "arrow"
        digest = ArrowDigest()
        for rows in typed_rows(self._batches(pieces), self):
            digest.update(rows.data)
            yield rows
        self.digest = digest.hexdigest()

    def _batches(self, pieces: Iterable[Any]) -> Iterator[pa.RecordBatch]:
        for number, piece in enumerate(pieces, 1):
            if isinstance(piece, pa.RecordBatch):
                yield piece
                continue
            if not is_arrow(piece):
                raise self.refusal(f"item {number} is a {type(piece).__name__}, but the first was Arrow data")
            try:
                reader = piece.to_reader() if isinstance(piece, pa.Table) else piece
                if not isinstance(reader, pa.RecordBatchReader):
                    reader = pa.RecordBatchReader.from_stream(piece)
                yield empty_batch(reader.schema)
                yield from reader
            except pa.ArrowException as error:
                cause = f"this {type(piece).__name__} cannot be read as an Arrow table: {describe(error)}"
                raise self.refusal(cause) from None
