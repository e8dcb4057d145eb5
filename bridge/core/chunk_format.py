"""A staged chunk as bytes: a header, then an Arrow IPC stream whose last column is each row's place.

Format 2 compresses all that follows the header as one piece. Arrow's offsets hardly compress, so a column
of text stands in the stream as its cells' lengths. After the stream comes a byte for each column that says
whether it does, and then the text of those columns. Format 1 has only the stream, which compresses itself.
"""

import itertools
import struct
import zlib

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import ServiceError
from bridge.core.rows import Kind, Rows
from bridge.core.texts import text_buffer

_MAGIC = b"BRIDGE"
_VERSION = 2
_HEADER = struct.Struct("<6sH8sI")  # magic, version, kind, CRC-32 of the rest
_SIZE = struct.Struct("<Q")  # before compressing
_READ = pa.ipc.IpcReadOptions(use_threads=False)
_FIRST_OFFSET = pa.array([0], pa.int32())
_MOST_TEXT_BYTES = 2**31 - 1  # in one Arrow array


def encode(rows: Rows) -> bytes:
    table = rows.data.append_column("place", rows.places)
    texts = [_text_of(column) for column in table.columns]
    fields, columns = list(table.schema), table.columns
    for number in (number for number, text in enumerate(texts) if text):
        columns[number] = pc.binary_length(columns[number])
        fields[number] = fields[number].with_type(pa.int32())
    schema, sink = pa.schema(fields, table.schema.metadata), pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "zstd") as plain:  # a large chunk is never held twice
        with pa.ipc.new_stream(plain, schema) as writer:
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))
        for piece in itertools.chain([bytes(map(bool, texts))], *texts):
            plain.write(piece)
        size = _SIZE.pack(plain.tell())
    packed = sink.getvalue()
    checksum = zlib.crc32(packed, zlib.crc32(size))
    return b"".join((_HEADER.pack(_MAGIC, _VERSION, rows.kind.encode(), checksum), size, packed))


def decode(data: bytes) -> Rows:
    magic, version, kind, checksum = _HEADER.unpack_from(data.ljust(_HEADER.size))
    rest = memoryview(data)[_HEADER.size :]
    if magic == _MAGIC and version > _VERSION:
        raise ServiceError(f"the chunk has format {version}, from a newer fanout-bridge; upgrade this worker")
    if magic != _MAGIC or zlib.crc32(rest) != checksum:
        raise ServiceError("the staged chunk is damaged: its checksum does not match")
    if version > 1:
        rest = pa.decompress(rest[_SIZE.size :], *_SIZE.unpack_from(rest), codec="zstd")
    reader = pa.BufferReader(rest)
    table = pa.ipc.open_stream(reader, options=_READ).read_all()
    fields, columns = list(table.schema), table.columns
    for number, is_text in enumerate(reader.read(len(columns))):
        if is_text:
            columns[number] = _cells(columns[number], reader)
            fields[number] = fields[number].with_type(pa.string())
    table = pa.Table.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))
    return Rows(Kind(kind.rstrip(b"\0").decode()), table.remove_column(len(columns) - 1), columns[-1])


def _text_of(column: pa.ChunkedArray) -> list[pa.Buffer]:
    """Nothing for a column that stays as it is."""
    if column.type != pa.string() or column.null_count:
        return []
    pieces = [text_buffer(cells) for cells in column.chunks]
    return pieces if sum(map(len, pieces)) <= _MOST_TEXT_BYTES else []


def _cells(lengths: pa.ChunkedArray, reader: pa.BufferReader) -> pa.Array:
    offsets = pc.cumulative_sum(pa.concat_arrays([_FIRST_OFFSET, *lengths.chunks]))
    text = reader.read_buffer(offsets[-1].as_py())
    return pa.Array.from_buffers(pa.string(), len(lengths), [None, offsets.buffers()[1], text])
