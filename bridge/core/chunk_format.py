"""A staged chunk as bytes: a header, then two Arrow IPC streams.

The first has the rows, with each row's place as the last column. Arrow keeps rising numbers for where each
text ends, which compress so badly that they would be over half of a chunk. So a column of text has its cells'
lengths there, and its bytes in the second stream. Places are kept as steps. Format 1 does neither.
Where the rows have `cells`, two more such streams follow.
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
    places = rows.places.combine_chunks()
    steps = pc.coalesce(pc.pairwise_diff(places), places)
    schema = pa.schema([*rows.data.schema, pa.field("place", pa.int64())], rows.data.schema.metadata)
    sink = pa.BufferOutputStream()
    placed = pa.Table.from_arrays([*rows.data.columns, steps], schema=schema)
    _write(sink, placed, splits_text=rows.kind is not Kind.TYPED)
    if rows.cells is not None:
        _write(sink, rows.cells, splits_text=True)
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
    table = _read(streams) if version > 1 else _read_stream(streams)
    last = table.num_columns - 1
    table, places = table.remove_column(last), table.column(last)
    if version > 1:
        places = pc.cumulative_sum(places)
    cells = _read(streams) if streams.tell() < len(content) else None
    return Rows(Kind(kind.rstrip(b"\0").decode()), table, places, cells=cells)


def _write(sink: pa.BufferOutputStream, table: pa.Table, *, splits_text: bool) -> None:
    columns, fields, texts = table.columns, list(table.schema), {}
    for index, column in enumerate(columns):
        if splits_text and len(column) and column.type == pa.string() and column.nbytes < _MOST_BYTES:
            columns[index], texts[str(index)] = _split(column.combine_chunks())
            fields[index] = fields[index].with_type(pa.int32())
    schema = pa.schema(fields, table.schema.metadata)
    for each in (pa.Table.from_arrays(columns, schema=schema), pa.table(texts)):
        with pa.ipc.new_stream(sink, each.schema, options=_WRITE) as writer:
            writer.write_table(each)


def _read(streams: pa.BufferReader) -> pa.Table:
    table, texts = _read_stream(streams), _read_stream(streams)
    columns, fields = table.columns, list(table.schema)
    for index, text in zip(map(int, texts.column_names), texts.columns, strict=True):
        lengths = columns[index].combine_chunks()
        ends = pc.cumulative_sum(pa.concat_arrays([_START, lengths.fill_null(0)]))
        buffers = [lengths.buffers()[0], ends.buffers()[1], text.chunk(0).buffers()[2]]
        columns[index] = pa.Array.from_buffers(pa.string(), len(table), buffers)
        fields[index] = fields[index].with_type(pa.string())
    return pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))


def _read_stream(streams: pa.BufferReader) -> pa.Table:
    return pa.ipc.open_stream(streams, options=_READ).read_all()


def _split(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The length of each cell, and one value with the bytes of all."""
    lengths = pc.binary_length(cells)
    if cells.null_count:  # under which Arrow may keep any bytes
        cells = cells.fill_null("")
    _, offsets, data = cells.buffers()
    ends = pa.Array.from_buffers(pa.int32(), len(cells) + 1, [None, offsets], offset=cells.offset)
    first, last = ends[0].as_py(), ends[-1].as_py()
    bounds = pa.array([0, last - first], pa.int32()).buffers()[1]
    text = pa.Array.from_buffers(pa.binary(), 1, [None, bounds, data[first:last]])
    return lengths, text
