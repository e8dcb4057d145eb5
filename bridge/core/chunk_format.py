"""A staged chunk as bytes: a header, then two Arrow IPC streams.

The first has the rows, with each row's place as the last column. Arrow keeps rising numbers for where each
text ends, which compress so badly that they would be over half of a chunk. So a column of text has its cells'
lengths there, and its bytes in the second stream. Places are kept as steps. Format 1 does neither.
"""

import struct
import zlib

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import ServiceError
from bridge.core.rows import Kind, Rows

_MAGIC = b"BRIDGE"
_VERSION = 2
_HEADER = struct.Struct("<6sH8sI")  # magic, version, kind, CRC-32 of the streams
_WRITE = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_READ = pa.ipc.IpcReadOptions(use_threads=False)
_MOST_BYTES = 2**31 - 1  # of one array of text
_START = pa.array([0], pa.int32())


def encode(rows: Rows) -> bytes:
    columns, fields, texts = rows.data.columns, list(rows.data.schema), {}
    for index, column in enumerate(columns):
        if len(rows) and rows.kind is not Kind.TYPED and _is_plain_text(column):
            columns[index], texts[str(index)] = _split(column.combine_chunks())
            fields[index] = fields[index].with_type(pa.int32())
    places = rows.places.combine_chunks()
    steps = pc.coalesce(pc.pairwise_diff(places), places)
    schema = pa.schema([*fields, pa.field("place", pa.int64())], rows.data.schema.metadata)
    sink = pa.BufferOutputStream()
    for table in (pa.Table.from_arrays([*columns, steps], schema=schema), pa.table(texts)):
        with pa.ipc.new_stream(sink, table.schema, options=_WRITE) as writer:
            writer.write_table(table)
    streams = sink.getvalue()
    return b"".join((_HEADER.pack(_MAGIC, _VERSION, rows.kind.encode(), zlib.crc32(streams)), streams))


def decode(data: bytes) -> Rows:
    magic, version, kind, checksum = _HEADER.unpack_from(data.ljust(_HEADER.size))
    content = memoryview(data)[_HEADER.size :]
    if magic == _MAGIC and version > _VERSION:
        raise ServiceError(f"the chunk has format {version}, from a newer fanout-bridge; upgrade this worker")
    if magic != _MAGIC or zlib.crc32(content) != checksum:
        raise ServiceError("the staged chunk is damaged: its checksum does not match")
    streams = pa.BufferReader(content)
    table = pa.ipc.open_stream(streams, options=_READ).read_all()
    last = table.num_columns - 1
    table, places = table.remove_column(last), table.column(last)
    if version > 1:
        table = _with_texts(table, pa.ipc.open_stream(streams, options=_READ).read_all())
        places = pc.cumulative_sum(places)
    return Rows(Kind(kind.rstrip(b"\0").decode()), table, places)


def _is_plain_text(column: pa.ChunkedArray) -> bool:
    return bool(column.type == pa.string() and not column.null_count and column.nbytes < _MOST_BYTES)


def _split(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The length of each cell, and one value with the bytes of all."""
    _, offsets, data = cells.buffers()
    ends = pa.Array.from_buffers(pa.int32(), len(cells) + 1, [None, offsets], offset=cells.offset)
    first, last = ends[0].as_py(), ends[-1].as_py()
    bounds = pa.array([0, last - first], pa.int32()).buffers()[1]
    text = pa.Array.from_buffers(pa.binary(), 1, [None, bounds, data[first:last]])
    return pc.subtract(ends[1:], ends[:-1]), text


def _with_texts(table: pa.Table, texts: pa.Table) -> pa.Table:
    if not texts.num_columns:
        return table
    columns = table.columns
    for index, text in zip(map(int, texts.column_names), texts.columns, strict=True):
        ends = pc.cumulative_sum(pa.concat_arrays([_START, *columns[index].chunks]))
        buffers = [None, ends.buffers()[1], text.chunk(0).buffers()[2]]
        columns[index] = pa.Array.from_buffers(pa.string(), len(table), buffers)
    return pa.Table.from_arrays(columns, table.column_names)
