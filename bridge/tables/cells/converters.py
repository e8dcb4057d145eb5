"""The converter for each family of column, and those that are neither numbers nor moments."""

import json
import re
import uuid
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from bridge.tables.cells import moments, numbers, spelling
from bridge.tables.cells.base import BadValue, Converter, Reading, joined, matches
from bridge.tables.cells.formats import Formatted
from bridge.tables.columns import Column

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), "1") | dict.fromkeys(
    ("false", "f", "no", "n", "off", "0"), "0"
)
_HEX = r"\\x(?:[0-9a-fA-F]{2})*"
_NUMBER_TO_SQLITE = r"\s*[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\s*"


def converter(column: Column, reading: Reading) -> Converter:
    if reading.format:
        plain = structs.replace(reading, format=None, decimal=None, currency=None)
        return Formatted(converter(column, plain), reading)
    return _BY_FAMILY[column.family](column, reading)


class _Texts(Converter):
    def clean(self, cells: pa.Array) -> pa.Array | None:
        column, clean = self.column, None
        if column.labels is not None:
            return pc.or_(pc.is_in(cells, pa.array(column.labels, pa.string())), cells.is_null())
        if column.makes_numbers:
            return pc.invert(matches(cells, _NUMBER_TO_SQLITE))
        if not column.holds_nul and b"\0" in joined(cells):
            clean = pc.invert(pc.match_substring(cells, "\0"))
        if column.length is not None:
            short = pc.less_equal(pc.utf8_length(cells), column.length)
            clean = short if clean is None else pc.and_(clean, short)
        return clean

    def read_cell(self, text: str) -> str | None:
        column = self.column
        if column.labels is not None:
            if text.strip() not in column.labels:
                raise BadValue(f"is not a value of {column.sql}")
            return text.strip()
        if column.makes_numbers and not re.fullmatch(r"0|-?[1-9]\d{0,17}|-?[1-9]\d{0,6}\.\d{0,7}[1-9]", text):
            self.lose("would be turned into a number", "accepts that", "make the column text")
        if not column.holds_nul and "\0" in text:
            self.lose("would lose its NUL character", "strips it")
            text = text.replace("\0", "")
        if column.length is not None and len(text) > column.length:
            self.lose("would be cut short", "cuts it", self.widening)
        return text[: column.length]


class _Booleans(Converter):
    def respell(self, cells: pa.Array) -> pa.Array:
        known = pc.index_in(pc.ascii_lower(cells), pa.array(list(_TRUTHS)))
        return pc.coalesce(pa.array(list(_TRUTHS.values())).take(known), cells)

    def clean(self, cells: pa.Array) -> pa.Array | None:
        return matches(cells, "[01]")

    def read(self, text: str) -> str:
        if text.lower() not in _TRUTHS:
            raise BadValue("is not true or false")
        return _TRUTHS[text.lower()]


class _Uuids(Converter):
    def clean(self, cells: pa.Array) -> pa.Array | None:
        return matches(cells, r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")

    def read(self, text: str) -> str:
        if not re.fullmatch(r"\{?(?:[0-9a-fA-F]{4}-?){8}\}?", text):
            raise BadValue("is not a UUID")
        return str(uuid.UUID(text))


class _Binaries(Converter):
    """Bytes travel as PostgreSQL writes them, \\x and hex digits. Other text stands for its UTF-8."""

    def clean(self, cells: pa.Array) -> pa.Array | None:
        return matches(cells, _HEX)

    def read_cell(self, text: str) -> str | None:
        return rf"\x{text.encode().hex()}"


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


class _Documents(Converter):
    _DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=_refuse_constant)

    def clean(self, cells: pa.Array) -> pa.Array | None:
        return matches(cells, r"\{\}|\[\]")

    def read(self, text: str) -> str:
        try:
            self._DECODER.decode(text)
        except (ValueError, RecursionError):
            raise BadValue("is not JSON") from None
        return text


class _Arrays(Converter):
    """A JSON list, or PostgreSQL's own {1,2}."""

    def clean(self, cells: pa.Array) -> pa.Array | None:
        return matches(cells, r"\{[^\x00]*\}")

    def read(self, text: str) -> str:
        try:
            items = spelling.parse_json(text)
        except (ValueError, RecursionError):
            items = None
        if not isinstance(items, list):
            raise BadValue("is not a list")
        return self._literal(items)

    def _literal(self, item: Any) -> str:
        element = self.column.element
        assert element is not None
        if isinstance(item, list) and (element.family != "json" or not item):
            return "{" + ",".join(map(self._literal, item)) + "}"
        text = spelling.spell_value(item, element.family, self.reading)
        if text is not None:
            converted, problems = converter(element, self.reading).convert(pa.array([text]))
            if problems:
                raise BadValue(f"has a bad item: {problems[0]}")
            text = converted[0].as_py()
        if text is None:
            return "NULL"
        escaped = text.replace("\\", "\\\\").replace('"', '\\"')
        return f'"{escaped}"'


_BY_FAMILY: dict[str, type[Converter]] = {
    "text": _Texts,
    "integer": numbers.Integers,
    "decimal": numbers.Decimals,
    "float": numbers.Floats,
    "boolean": _Booleans,
    "date": moments.Dates,
    "time": moments.Times,
    "timestamp": moments.Timestamps,
    "uuid": _Uuids,
    "json": _Documents,
    "binary": _Binaries,
    "array": _Arrays,
    "other": Converter,
}
