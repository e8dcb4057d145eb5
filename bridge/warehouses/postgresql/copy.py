"""Rows as COPY takes them: in binary, which spares the server the parsing, or else in its text format."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bridge.tables.batch import Batch
from bridge.tables.cells.base import joined
from bridge.warehouses.sql.catalog import sizes

_BARE = pyarrow.csv.WriteOptions(include_header=False, batch_size=4096, delimiter="\t", quoting_style="none")
# The backslash goes first. COPY would take a quote as it is, but Arrow writes none in a bare cell.
_ESCAPES = {b"\\": rb"\\", b"\t": rb"\t", b"\n": rb"\n", b"\r": rb"\r", b'"': rb"\042"}
_NULL = pa.scalar(r"\N")

_ROWS_IN_PIECE = 4096
_MOST_DIGITS = 38
# A type is sent as its own Arrow type and no other: the server would take an integer's bytes for a float.
_ARROW_TYPES = {
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "real": pa.float32(),
    "double precision": pa.float64(),
    "numeric": pa.decimal128(_MOST_DIGITS),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
    **dict.fromkeys(("text", "character varying", "character", "json"), pa.string()),
}


@functools.cache
def arrow_type(sql: str) -> pa.DataType | None:
    """None for a type that is not sent in binary."""
    return _ARROW_TYPES.get(re.sub(r"\([-\d,]+\)", "", sql))


def copy_binary(batch: Batch) -> Iterator[bytes] | None:
    """None if some cell is better read by the server, such as a time that depends on the session's zone."""
    kinds = [arrow_type(column.sql) for column in batch.columns]
    if any(kind is None for kind in kinds) or (encoder_of := _encoder_class()) is None:
        return None
    try:
        arrays = [
            _typed(cells, kind, column.sql)
            for cells, kind, column in zip(batch.data.columns, kinds, batch.columns, strict=True)
        ]
    except pa.ArrowInvalid:
        return None
    data = pa.RecordBatch.from_arrays(arrays, batch.data.column_names)
    return _pieces(encoder_of(data.schema), data)


def _pieces(encoder: Any, data: pa.RecordBatch) -> Iterator[bytes]:
    """The server takes one while the next is made."""
    yield encoder.write_header()
    for start in range(0, len(data), _ROWS_IN_PIECE):
        yield encoder.write_batch(data.slice(start, _ROWS_IN_PIECE))
    yield encoder.finish()


@functools.cache
def _encoder_class() -> Any:
    try:
        from pgpq import ArrowToPostgresBinaryEncoder
    except ImportError:  # psycopg was installed by itself, without our extra
        return None
    return ArrowToPostgresBinaryEncoder


def _typed(cells: pa.Array, kind: pa.DataType, sql: str) -> pa.Array:
    if cells.type == kind:
        return cells
    if pa.types.is_decimal(kind):
        precision, scale = sizes(sql) or (_MOST_DIGITS, _one_scale(cells))
        if not 0 <= scale <= precision <= _MOST_DIGITS:
            raise pa.ArrowInvalid(f"Arrow has no decimal for these cells of {sql}")
        kind = pa.decimal128(precision, scale)
    if pa.types.is_timestamp(kind) and len(cells) > 1:
        cells[:1].cast(kind)  # a cast that fails goes on to the end, slowly
    return cells.cast(kind)


def _one_scale(cells: pa.Array) -> int:
    """A plain `numeric` tells 1.5 from 1.50, where an Arrow column has one scale. -1 if they differ."""
    lengths, points = pc.binary_length(cells), pc.find_substring(cells, ".")
    scales = pc.if_else(pc.less(points, 0), 1, pc.subtract(lengths, points)).unique().drop_null().to_pylist()
    is_short = (pc.max(lengths).as_py() or 0) <= _MOST_DIGITS
    return int(max(scales, default=1)) - 1 if len(scales) <= 1 and is_short else -1


def copy_text(data: pa.RecordBatch) -> pa.Buffer:
    text = pa.BufferOutputStream()
    escaped = pa.RecordBatch.from_arrays(list(map(_escaped, data.columns)), schema=data.schema)
    pyarrow.csv.write_csv(escaped, text, _BARE)
    return text.getvalue()


def _escaped(cells: pa.Array) -> pa.Array:
    content = joined(cells)
    for mark, escape in _ESCAPES.items():
        if mark in content:
            cells = pc.replace_substring(cells, mark, escape)
    return pc.coalesce(cells, _NULL) if cells.null_count else cells


def failed_row(context: str | None) -> int | None:
    """From 0, by an error's context such as "COPY orders, line 7", in any language. It is only a guess."""
    found = re.search(r"^COPY [^,]+, \D*(\d+)", context or "", re.MULTILINE)
    if found is None:
        return None
    return int(found[1]) - 1
