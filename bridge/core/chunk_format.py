"""A staged chunk as bytes: a header, then an Arrow IPC stream whose last column is each row's place."""

import struct
import zlib

import pyarrow as pa

from bridge.core.errors import ServiceError
from bridge.core.rows import Kind, Rows

_MAGIC = b"BRIDGE"
_VERSION = 1
_HEADER = struct.Struct("<6sH8sI")  # magic, version, kind, CRC-32 of the stream
_WRITE = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_READ = pa.ipc.IpcReadOptions(use_threads=False)


def encode(rows: Rows) -> bytes:
    table = rows.data.append_column("place", rows.places)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_WRITE) as writer:
        writer.write_table(table)
    stream = sink.getvalue()
    return b"".join((_HEADER.pack(_MAGIC, _VERSION, rows.kind.encode(), zlib.crc32(stream)), stream))


def decode(data: bytes) -> Rows:
    magic, version, kind, checksum = _HEADER.unpack_from(data.ljust(_HEADER.size))
    stream = memoryview(data)[_HEADER.size :]
    if magic == _MAGIC and version > _VERSION:
        raise ServiceError(f"the chunk has format {version}, from a newer fanout-bridge; upgrade this worker")
    if magic != _MAGIC or zlib.crc32(stream) != checksum:
        raise ServiceError("the staged chunk is damaged: its checksum does not match")
    table = pa.ipc.open_stream(stream, options=_READ).read_all()
    last = table.num_columns - 1
    return Rows(Kind(kind.rstrip(b"\0").decode()), table.remove_column(last), table.column(last))
