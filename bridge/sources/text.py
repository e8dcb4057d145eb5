"""A moving window of whole lines over a text file, as valid UTF-8."""

import array
import codecs
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import SourceError
from bridge.sources.base import Source
from bridge.sources.options import named, past
from bridge.sources.streams import Stream

BLOCK_BYTES = 2**21
# Ctrl-Z, with which DOS ends a file: on a line of its own, or as the very last bytes.
_END_MARK = re.compile(rb"(?:(?<![^\r\n])\x1a++[\r\n]*+|\x1a++)\Z")
_END_MARK_BYTES = 1024


def count_lines(data: bytes) -> int:
    """Its line ends: LF, CRLF and a lone CR."""
    count = data.count(b"\n")
    if b"\r" not in data:
        return count
    return count + data.count(b"\r") - data.count(b"\r\n")


def after_last_line(data: bytes, start: int, end: int) -> int:
    """The position after the last line end in `data[start:end]`, or `start`. Never splits a CRLF."""
    if end > start and data[end - 1 : end + 1] == b"\r\n":
        end -= 1
    feed = data.rfind(b"\n", start, end)
    return max(feed + 1, data.rfind(b"\r", max(feed, start), end) + 1, start)


def _split_lines(data: bytes) -> pa.Array:
    """Of whole lines that are known to be UTF-8."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return pc.split_pattern(pa.array([data]).view(pa.string()), "\n").flatten()[:-1]


def encoding_of(source: Source) -> str:
    return codecs.lookup(source.options.encoding).name.removesuffix("-sig")


def undecodable(source: Source, what: str, line: int) -> SourceError:
    return source.refusal(
        f"{what} is not {encoding_of(source)} text; set {named('encoding')} to the file's own, "
        "such as cp1252, utf-16 or utf-16-le",
        line,
    )


@dataclass
class Cursor:
    """Whole lines in `data[start:end]`, of which the first is `line`."""

    data: bytes
    start: int
    end: int
    line: int


class Text(Cursor):
    """The lines not yet taken. Whoever takes some moves `start` and `line` on."""

    def __init__(self, stream: Stream, source: Source) -> None:
        super().__init__(b"", 0, 0, 1)
        self._stream = stream
        self._source = source
        self._begun = self._ended = False
        self._encoding = encoding_of(source)
        self._decoder = None if self._encoding == "utf-8" else codecs.getincrementaldecoder(self._encoding)()
        source.decisions["encoding"] = self._encoding

    def extend(self, advice: str = "") -> bool:
        """Read on, since no whole row is left in the window. False at the end of the file."""
        if self._ended:
            return False
        if len(self.data) - self.start > self._source.options.max_row_bytes + len(b"\r\n"):
            raise self._too_long(self.line, advice)
        self._read()
        return True

    def peek(self, size: int) -> bytes:
        """The whole lines within the next `size` bytes."""
        while not self._ended and len(self.data) - self.start <= size + 1:
            self._read()
        return self.data[
            self.start : after_last_line(self.data, self.start, min(self.start + size, self.end))
        ]

    def lines(self) -> Iterator[tuple[pa.Array, range]]:
        """Takes all the lines, a block at a time, with their numbers."""
        limit = self._source.options.max_row_bytes
        while self.start < self.end or self.extend():
            lines = _split_lines(self.data[self.start : self.end])
            numbers = range(self.line, self.line + len(lines))
            if self.end - self.start > limit:
                too_long = pc.indices_nonzero(pc.greater(pc.binary_length(lines), limit))
                if len(too_long):
                    raise self._too_long(numbers[too_long[0].as_py()])
            self.start, self.line = self.end, numbers.stop
            if len(lines):
                yield lines, numbers

    def _too_long(self, line: int, advice: str = "") -> SourceError:
        cause = f"this row's bytes are {past(self._source.options, 'max_row_bytes')}{advice}"
        return self._source.refusal(cause, line)

    def _read(self) -> None:
        held, checked = self.data[self.start :], self.end - self.start
        # Doubling keeps the work linear when one row is many blocks long.
        block = self._stream.read(max(BLOCK_BYTES, len(held)))
        self._ended = not block
        data = held + self._to_utf8(block, held)
        if not self._begun and not codecs.BOM_UTF8[:2].startswith(data):
            data, self._begun = data.removeprefix(codecs.BOM_UTF8), True
        end_mark = _END_MARK.search(data, max(len(data) - _END_MARK_BYTES, 0))
        if end_mark and self._ended:
            data = data[: end_mark.start()]
            self._source.decisions["ctrl_z"] = "left out"
        if self._ended and data and not data.endswith((b"\n", b"\r")):
            data += b"\n"
        decided = len(data)
        if end_mark and not self._ended:
            decided = end_mark.start()
        elif data.endswith(b"\r") and not self._ended:  # it may be half of a CRLF
            decided -= 1
        self.data, self.start, self.end = data, 0, after_last_line(data, 0, decided)
        self._check(checked)

    def _to_utf8(self, block: bytes, held: bytes) -> bytes:
        if self._decoder is None:
            return block
        _, mode = self._decoder.getstate()
        try:
            return self._decoder.decode(block, final=not block).encode()
        except UnicodeDecodeError as error:
            self._decoder.setstate((b"", mode))
            self._decoder.errors = "ignore"
            with contextlib.suppress(UnicodeError):
                held += self._decoder.decode(error.object[: error.start]).encode()
            raise self._undecodable(held, f"byte 0x{error.object[error.start]:02X}") from None
        except UnicodeError:
            raise self._undecodable(held, "the text") from None

    def _check(self, start: int) -> None:
        if self.line == 1 and b"\0" in self.data[: min(self.end, 2)]:
            raise self._undecodable(b"", "a NUL byte at the start")
        # Arrow checks several times faster than Python decodes.
        offsets = pa.py_buffer(array.array("q", [start, self.end]))
        text = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(self.data)])
        try:
            text.validate(full=True)
        except pa.ArrowInvalid:
            try:
                self.data[: self.end].decode()
            except UnicodeDecodeError as error:
                what = f"byte 0x{self.data[error.start]:02X}"
                raise self._undecodable(self.data[: error.start], what) from None

    def _undecodable(self, before: bytes, what: str) -> SourceError:
        return undecodable(self._source, what, self.line + count_lines(before))
