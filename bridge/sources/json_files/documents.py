"""Cuts one JSON array, or values that follow one another, into the text of each value, as a stream."""

import codecs
import json
import re
from collections.abc import Iterator

from bridge.core.errors import SourceError
from bridge.sources import text
from bridge.sources.base import Source
from bridge.sources.options import past
from bridge.sources.streams import Stream

_SPACE = re.compile(r"[ \t\r\n\ufeff\x1a]*")
_LINE_BREAK = re.compile(r"[\r\n][ \t\r\n]*")  # which no JSON string can hold
_LONGEST_TOKEN = 16  # characters of a number or an escape that the end of a block may cut off
_BATCH_CHARACTERS = 2**21
_decode = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode


class DocumentSplitter:
    def __init__(self, stream: Stream, source: Source) -> None:
        self._stream, self._source = stream, source
        self._encoding = source.decisions["encoding"] = text.encoding_of(source)
        self._decoder = codecs.getincrementaldecoder(self._encoding)()
        self._text = ""
        self._position = 0
        self._line = 1  # at that position
        self._has_ended = False

    def batches(self) -> Iterator[list[tuple[int, str]]]:
        """Each value with its line. Values that share a line are numbered on, since places must rise."""
        batch: list[tuple[int, str]] = []
        place = size = 0
        for line, document in self._documents():
            place = max(line, place + 1)
            batch.append((place, document))
            size += len(document)
            if size >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        yield batch

    def _documents(self) -> Iterator[tuple[int, str]]:
        while first := self._next_character():
            if first == "[":
                yield from self._items()
            else:
                yield self._value()

    def _items(self) -> Iterator[tuple[int, str]]:
        self._position += 1
        if self._next_character() != "]":
            yield self._value()
        while (mark := self._next_character()) == ",":
            self._position += 1
            self._next_character()
            yield self._value()
        if not mark:
            raise self._source.refusal("the JSON array never ends, so the file may be cut short", self._line)
        if mark != "]":
            raise self._source.refusal("not valid JSON: a comma or ] should come here", self._line)
        self._position += 1

    def _value(self) -> tuple[int, str]:
        while (end := self._end_of_value()) is None:
            self._check_size(self._text[self._position :])
            self._read_on()
        line = self._line
        document = self._text[self._position : end]
        self._check_size(document)
        self._move_to(end)
        if "\n" in document or "\r" in document:
            document = _LINE_BREAK.sub(" ", document)
        return line, document

    def _end_of_value(self) -> int | None:
        """None if more must be read to tell."""
        settled = len(self._text)
        if not self._has_ended:
            settled -= _LONGEST_TOKEN
        try:
            _, end = _decode(self._text, self._position)
        except RecursionError:
            limit = past(self._source.options, "max_json_depth")
            raise self._source.refusal(f"this JSON is nested {limit}", self._line) from None
        except json.JSONDecodeError as error:
            is_cut = error.pos >= settled or error.msg.startswith("Unterminated string")
            if is_cut and not self._has_ended:
                return None
            raise self._invalid(error, is_cut) from None
        if end > settled:
            return None
        return end

    def _invalid(self, error: json.JSONDecodeError, is_cut: bool) -> SourceError:
        cause = f"not valid JSON: {error.msg.removesuffix(' at')}"
        if is_cut:
            cause = "the JSON ends in the middle of a value, so the file may be cut short"
        return self._source.refusal(cause, self._line + self._text.count("\n", self._position, error.pos))

    def _check_size(self, document: str) -> None:
        limit = self._source.options.max_row_bytes
        if len(document) * 4 > limit and len(document.encode()) > limit + _LONGEST_TOKEN:
            cause = f"this row's bytes are {past(self._source.options, 'max_row_bytes')}"
            raise self._source.refusal(cause, self._line)

    def _next_character(self) -> str:
        """After any white space. Empty at the end of the file."""
        while True:
            if space := _SPACE.match(self._text, self._position):
                self._move_to(space.end())
            if self._position < len(self._text) or self._has_ended:
                return self._text[self._position : self._position + 1]
            self._read_on()

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_on(self) -> None:
        held = self._text[self._position :]
        block = self._stream.read(max(text.BLOCK_BYTES, len(held)))
        self._has_ended = not block
        try:
            self._text, self._position = held + self._decoder.decode(block, final=not block), 0
        except UnicodeDecodeError as error:
            line = self._line + held.count("\n") + error.object.count(b"\n", 0, error.start)
            raise text.undecodable(self._source, f"byte 0x{error.object[error.start]:02X}", line) from None
        except UnicodeError:
            raise text.undecodable(self._source, "the text", self._line) from None
