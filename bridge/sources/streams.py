"""A file's bytes, unpacked, counted and hashed as they pass."""

import contextlib
import gzip
import hashlib
import importlib
import io
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from typing import IO, Any

import pyarrow as pa

from bridge.core.errors import BridgeError
from bridge.core.redact import describe
from bridge.sources.base import Source
from bridge.sources.locations import CutShort, Tally
from bridge.sources.options import past

COMPRESSIONS = {
    ".gz": "gzip",
    ".gzip": "gzip",
    ".zst": "zstd",
    ".zstd": "zstd",
    ".bz2": "bzip2",
    ".xz": "xz",
}
# Servers also put such things as "utf-8" there, which mean nothing.
_CONTENT_ENCODINGS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "br": "brotli", "zstd": "zstd"}
_SIGNATURES = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18"),  # a frame, or the index that pzstd puts first
    "bzip2": re.compile(rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)"),  # a block, or the end of an empty file
    "xz": re.compile(rb"\xfd7zXZ\0"),
}


class Stream(io.RawIOBase):
    """Reads in full, can look ahead, and turns a failure of `inner` into a refusal that names the place."""

    def __init__(
        self,
        inner: IO[bytes],
        source: Source,
        failure: str,
        explain: Callable[[BaseException], str] = describe,
        *,
        tally: Tally | None = None,  # if `inner` unpacks
    ) -> None:
        self._inner = inner
        self._source = source
        self._failure = failure
        self._explain = explain
        self._tally = tally
        self._ahead = b""
        self._count = 0
        self.hash: Any = None

    def readable(self) -> bool:
        return True

    def start_hashing(self) -> None:
        # Twice as quick as SHA-256 on a processor with no instructions for that.
        self.hash = hashlib.blake2b(digest_size=32)

    def peek(self, size: int) -> bytes:
        self._ahead += self._fetch(size - len(self._ahead))
        return self._ahead[:size]

    def read(self, size: int = -1, /) -> bytes:
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        data += self._fetch(size - len(data))
        if self.hash is not None:
            self.hash.update(data)
        return data

    def _fetch(self, size: int) -> bytes:
        parts = []
        while size > 0:
            try:
                part = self._inner.read(size)
            except BridgeError:
                raise
            except Exception as error:  # each file system and decompressor has errors of its own
                cause = f"{self._failure} after {self._count:,} bytes: {self._explain(error)}"
                refusal = self._source.refusal(cause)
                if self._tally:  # what is unpacked fails the same way each time
                    raise refusal from None
                raise CutShort(str(refusal)) from None
            if not part:
                break
            parts.append(part)
            size -= len(part)
            self._count += len(part)
            if self._tally:
                self._tally.size += len(part)
                check_unpacked_size(self._source, self._tally.size)
        return b"".join(parts)

    def rewindable(self, stack: contextlib.ExitStack) -> IO[bytes]:
        """The whole content in a file that can seek, for formats whose index is at the end."""
        if isinstance(self._inner, io.BufferedReader) and self._inner.seekable():
            while self.hash is not None and self.read(2**20):
                pass
            file: IO[bytes] = self._inner
        else:
            file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self, file, 2**20)
        file.seek(0)
        return file


def check_unpacked_size(source: Source, size: int) -> None:
    if size > source.options.max_unpacked_bytes:
        raise source.refusal(
            f"it unpacks to {size:,} bytes or more, {past(source.options, 'max_unpacked_bytes')}"
        )


def compression_of(stream: Stream) -> str | None:
    start = stream.peek(10)
    return next((name for name, signature in _SIGNATURES.items() if signature.match(start)), None)


def decode(stream: Stream, encodings: Sequence[str], source: Source, stack: contextlib.ExitStack) -> Stream:
    """Undo HTTP's `Content-Encoding`."""
    for compression in filter(None, map(_CONTENT_ENCODINGS.get, reversed(encodings))):
        if not stream.peek(1):
            raise source.refusal(f"the {compression} archive is cut short at its first byte")
        stream = decompress(stream, compression, source, stack, Tally())
    return stream


def decompress(
    stream: Stream, compression: str, source: Source, stack: contextlib.ExitStack, tally: Tally
) -> Stream:
    inner: Any
    if compression == "gzip":
        inner = gzip.GzipFile(fileobj=stream, mode="rb")
    elif compression in ("bzip2", "xz"):
        # Python can be built without these modules.
        module = {"bzip2": "bz2", "xz": "lzma"}[compression]
        inner = importlib.import_module(module).open(stream)
    else:
        codec = "gzip" if compression == "deflate" else compression  # Arrow's gzip reads both
        inner = pa.CompressedInputStream(pa.PythonFile(stream, "r"), codec)
    failure = f"the {compression} archive is cut short or damaged"
    return Stream(stack.enter_context(inner), source, failure, tally=tally)
