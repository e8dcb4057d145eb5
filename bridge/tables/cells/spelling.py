"""Python, JSON and Arrow values as text, so that one set of rules fits every source to its table."""

import contextlib
import datetime as dt
import itertools
import json
import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.tables.cells.base import BadValue, Reading, shown

NUMERIC = ("integer", "decimal", "float")
CONTROL = r"[\x00-\x08\x0e-\x1f]"  # bytes that are UTF-8 by chance soon hold one
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class JsonNumber(str):
    """A JSON number with the digits that it was written with."""

    __slots__ = ()


parse_json: Callable[[str], Any] = json.JSONDecoder(parse_int=JsonNumber, parse_float=JsonNumber).decode
_json_string = json.JSONEncoder(ensure_ascii=False).encode


def _json(value: Any) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict):
        pairs = (f"{_json_string(_text(name))}: {_json(item)}" for name, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_json, value)) + "]"
    if isinstance(value, set | frozenset):
        return "[" + ", ".join(sorted(map(_json, value))) + "]"
    if (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, Decimal) and not value.is_finite()
    ):
        raise BadValue(f"JSON has no way to say {value}")
    if isinstance(value, JsonNumber | int | float | Decimal):
        return _text(value)
    return _json_string(_text(value))


def _duration(nanoseconds: int) -> str:
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    amount = f"{seconds}.{fraction:09}".rstrip("0").rstrip(".")
    if nanoseconds < 0:
        return f"PT-{amount}S"
    return f"PT{amount}S"


def _text(value: Any) -> str:
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int():
            return str(Decimal(value))  # `str` refuses a very long integer
        case Decimal():
            if abs(value.adjusted()) < 100:
                return f"{value:f}"
            return str(value)
        case bytes():
            return rf"\x{value.hex()}"
        case dt.datetime() if (value.utcoffset() or dt.timedelta()).total_seconds() % 60:
            return str(value.astimezone(dt.UTC))  # an old local mean time; offsets stop at minutes
        case dt.timedelta():
            return _duration(value // dt.timedelta(microseconds=1) * 1000)
        case dict() | list() | tuple() | set() | frozenset():
            return _json(value)
    return str(value)


def spell_value(value: Any, family: str, reading: Reading, *, documents: bool = False) -> str | None:
    """With `documents`, a string that holds a JSON object or list is one, to a JSON column."""
    if value is None:
        return None
    if family == "json":
        if documents and isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            return value
        return _json(value)
    if family not in ("binary", "uuid", "other") and isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise BadValue(f"{shown(_text(value))} is not UTF-8 text") from None
    if family == "binary" and isinstance(value, str):
        return _text(value.encode(errors="surrogatepass"))
    if family in NUMERIC and isinstance(value, JsonNumber | int | float | Decimal):
        if isinstance(value, bool):
            value = int(value)
        return _text(value).replace(".", reading.decimal or ".")
    return _text(value)


def spell_values(
    values: Sequence[Any], family: str, reading: Reading, *, documents: bool = False
) -> tuple[pa.Array, dict[int, str]]:
    """The text of each value, and what is wrong at each position that has none."""
    as_they_are = family not in ("json", "binary")
    if as_they_are and reading.decimal != "," and set(map(type, values)) <= {str, JsonNumber, type(None)}:
        with contextlib.suppress(UnicodeEncodeError):
            return pa.array(values, pa.string()), {}
    texts: list[str | None] = []
    problems = {}
    for position, value in enumerate(values):
        text: str | None
        try:
            if as_they_are and type(value) is str:
                text = value
            else:
                text = spell_value(value, family, reading, documents=documents)
            if text and not text.isascii():
                text.encode()
        except UnicodeEncodeError:
            problems[position] = f"{shown(text or '')} is not valid Unicode"
            text = None
        except RecursionError:
            problems[position] = "the value is nested too deeply"
            text = None
        except BadValue as error:
            problems[position] = str(error)
            text = None
        texts.append(text)
    return pa.array(texts, pa.string()), problems


def unwrapped(array: pa.Array) -> pa.Array:
    """Without the encodings that change no value."""
    if pa.types.is_dictionary(array.type):
        return unwrapped(array.dictionary_decode())
    if pa.types.is_run_end_encoded(array.type):
        return unwrapped(pc.run_end_decode(array))
    if pa.types.is_float16(array.type):
        return array.cast(pa.float32())
    return array


def is_string(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind)


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_time(kind))


def spell_arrow(array: pa.Array, family: str, reading: Reading) -> tuple[pa.Array, dict[int, str]]:
    array = unwrapped(array)
    kind = array.type
    if getattr(kind, "extension_name", None) == "arrow.json":
        return array.storage.cast(pa.string()), {}
    if is_string(kind) and family != "binary":
        return array.cast(pa.string()), {}
    if is_binary(kind) and family == "binary":
        return _hex(array.cast(pa.binary())), {}
    if family != "other" and (texts := as_text(array)) is not None:
        return texts, {}
    if _is_moment(kind) and family != "json":
        return _moments(array, family), {}
    if pa.types.is_boolean(kind):
        if family in NUMERIC:
            array = array.cast(pa.int8())
        return array.cast(pa.string()), {}
    if is_number(kind):
        if pa.types.is_floating(kind) and family not in ("float", "json"):
            texts = _floats(array)
        else:
            texts = array.cast(pa.string())
        if family in NUMERIC and reading.decimal == ",":
            return pc.replace_substring(texts, ".", ","), {}
        return texts, {}
    return spell_values(_python(array), family, reading)


def as_text(array: pa.Array) -> pa.Array | None:
    """Hive and Impala store text as plain binary. None unless these are such bytes, and all UTF-8."""
    if is_binary(array.type):
        with contextlib.suppress(pa.ArrowInvalid):
            return array.cast(pa.binary()).cast(pa.string())
    return None


def _text_or_bytes(value: bytes | None) -> str | bytes | None:
    if value is None:
        return None
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return value
    if re.search(CONTROL, text):
        return value
    return text


def _floats(array: pa.Array) -> pa.Array:
    """One NULL makes pandas turn ids into floats, and Arrow would print the long ones with an exponent."""
    exact_bits = 53 if array.type == pa.float64() else 24
    most = 2.0**exact_bits
    is_whole = pc.and_(pc.equal(pc.floor(array), array), pc.less_equal(pc.abs(array), most))
    digits = pc.if_else(is_whole, array, None).cast(pa.int64()).cast(pa.string())
    return pc.coalesce(digits, array.cast(pa.string()))


def _hex(array: pa.Array) -> pa.Array:
    validity, offsets, data = array.buffers()
    ends = pa.Array.from_buffers(pa.int32(), len(array) + 1, [None, offsets], offset=array.offset)
    first, last = ends[0].as_py(), ends[-1].as_py()
    digits = pa.py_buffer(memoryview(data or b"")[first:last].hex().encode())
    doubled = pc.multiply_checked(pc.subtract(ends, ends[0]), pa.scalar(2, pa.int32()))
    texts = pa.Array.from_buffers(pa.string(), len(array), [None, doubled.buffers()[1], digits])
    texts = pc.binary_join_element_wise(r"\x", texts, "")
    if validity is None:
        return texts
    return pc.if_else(array.is_valid(), texts, None)


def _moments(array: pa.Array, family: str) -> pa.Array:
    zone = getattr(array.type, "tz", None)
    if zone is None or family == "date":  # a day is the one in the value's own zone
        return array.cast(pa.string())
    in_utc = array.view(pa.timestamp(array.type.unit)).cast(pa.string())
    return pc.binary_join_element_wise(in_utc, "+00:00", "")


def _python(array: pa.Array) -> list[Any]:
    """As `to_pylist`, which cannot give nanoseconds, and gives a map as a list of pairs."""
    array = unwrapped(array)
    kind = array.type
    values: list[Any]
    if _is_moment(kind):
        values = _moments(array, "text").to_pylist()
    elif pa.types.is_duration(kind):
        counts = array.view(pa.int64()).to_pylist()
        values = _map_valid(lambda count: _duration(count * _NANOSECONDS[kind.unit]), counts)
    elif pa.types.is_float32(kind):
        values = array.cast(pa.string()).cast(pa.float64()).to_pylist()
    elif pa.types.is_struct(kind):
        values = _struct_dicts(array)
    elif pa.types.is_map(kind):
        entries = _python(array.view(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
        values = _map_valid(_map_dict, entries)
    elif hasattr(array, "value_lengths") or pa.types.is_fixed_size_list(kind):
        items = iter(_python(array.flatten()))
        lengths = pc.list_value_length(array).to_pylist()
        values = _map_valid(lambda length: list(itertools.islice(items, length)), lengths)
    elif is_binary(kind) and not pa.types.is_fixed_size_binary(kind):
        values = list(map(_text_or_bytes, array.to_pylist()))
    elif isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        values = _python(array.storage)
    else:
        values = array.to_pylist()
    return values


def _map_valid(function: Callable[[Any], Any], values: list[Any]) -> list[Any]:
    return [None if value is None else function(value) for value in values]


def _struct_dicts(array: pa.Array) -> list[dict[str, Any] | None]:
    names = [field.name for field in array.type]
    fields = dict(zip(names, map(_python, array.flatten()), strict=True))
    dicts: list[dict[str, Any] | None] = []
    for position, is_valid in enumerate(array.is_valid().to_pylist()):
        if is_valid:
            dicts.append({name: items[position] for name, items in fields.items()})
        else:
            dicts.append(None)
    return dicts


def _map_dict(entries: list[dict[str, Any]]) -> dict[str, Any]:
    return {_text(key): value for key, value in map(dict.values, entries)}
