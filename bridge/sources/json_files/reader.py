"""Reads JSON in whichever layout it has: a value to a line, one array, or values one after another."""

import dataclasses
import json
import re
from collections.abc import Iterator

import pyarrow as pa

from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.core.threads import in_order
from bridge.sources.base import Source, excerpt
from bridge.sources.batches import single_column
from bridge.sources.json_files.documents import DocumentSplitter
from bridge.sources.json_files.flat import parse_flat
from bridge.sources.json_files.rows import json_rows
from bridge.sources.options import named
from bridge.sources.streams import Stream
from bridge.sources.text import Text

_HEAD_BYTES = 2**16
_LINES_BY_CHANCE = 3  # a broken line may take the next for its value
_ARRAY_OF_OBJECTS = re.compile(r"\[\s*[{\]]")
_first_value = json.JSONDecoder(parse_int=str).raw_decode


def read_json(stream: Stream, source: Source) -> Iterator[Rows | Reject]:
    head = _head(stream, source)
    may_be_wrapper = source.decisions["format"] == "json" and head.startswith("{")
    if _has_a_value_to_a_line(head, source):
        items = _read_lines(stream, source)
    else:
        items = _read_documents(stream, source)
    count, last = 0, None
    for item in items:
        if isinstance(item, Rows):
            count, last = count + len(item), item
        yield item
    if last is not None and count == 1 and may_be_wrapper:
        _doubt_wrapper(last, source)


def _read_lines(stream: Stream, source: Source) -> Iterator[Rows | Reject]:
    def parse(block: tuple[pa.Array, range]) -> Rows:
        rows = single_column(Kind.JSON, *block)
        return dataclasses.replace(rows, cells=parse_flat(rows.data.column(0)))

    for rows in in_order(parse, Text(stream, source).lines()):
        if rows.cells is None:
            yield from json_rows(zip(rows.places.to_pylist(), rows.data[0].to_pylist(), strict=True), source)
        else:
            yield rows


def _read_documents(stream: Stream, source: Source) -> Iterator[Rows | Reject]:
    for documents in DocumentSplitter(stream, source).batches():
        yield from json_rows(documents, source)


def _has_a_value_to_a_line(head: str, source: Source) -> bool:
    """A first line that is merely broken is a reject of JSON Lines, like any other."""
    line = re.split("[\r\n]", head, maxsplit=1)[0]
    is_json = source.decisions["format"] == "json"
    is_list_of_rows = bool(_ARRAY_OF_OBJECTS.match(head)) or (is_json and head.startswith("["))
    try:
        _, end = _first_value(head)
    except RecursionError:
        return True  # which refuses it for its depth
    except json.JSONDecodeError as error:
        # Valid so far down, it is one value that goes on past the head.
        is_long = head.count("\n", 0, error.pos) > _LINES_BY_CHANCE
        first_lines = head.split("\n", _LINES_BY_CHANCE)[:_LINES_BY_CHANCE]
        is_indented = any(each.strip() in ("[", "{") for each in [line, *first_lines])
        return not (is_list_of_rows or is_long or is_indented)
    if end > len(line):
        return False
    if line[end:].strip():
        return not (head.startswith("{") and line[end:].lstrip().startswith("{"))
    return bool(head[end:].strip()) or not is_list_of_rows


def _head(stream: Stream, source: Source) -> str:
    """Past the end of the first line, unless that is longer than any row."""
    size = _HEAD_BYTES
    while True:
        data = stream.peek(size)
        head = data.decode(source.options.encoding, errors="replace").lstrip("\ufeff \t\r\n")
        if len(data) < size or size > source.options.max_row_bytes or re.search(r"[\r\n]\s*\S", head):
            return head.rstrip("\x1a")
        size *= 4


def _doubt_wrapper(rows: Rows, source: Source) -> None:
    """An API's answer is often one object with the rows under a key."""
    [row] = rows.to_list()
    if not isinstance(row, dict):
        return
    for key, value in row.items():
        has_rows = isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
        if has_rows and not source.has_table_column(key):
            source.warn(
                f"it is one object, whose {excerpt(key)} holds a list of objects; save that list as the "
                f"file, or set {named('format')} to jsonl to load the object as one row",
                is_misread=True,
            )
            return
