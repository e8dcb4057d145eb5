"""Folders such as day=2026-01-05, whose value Hive and Spark leave out of the files below them."""

import dataclasses
import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

import pyarrow as pa

from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources.base import bare_name
from bridge.sources.batches import single_column

_FOLDER = re.compile(r"([^=]+)=([^=]*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_TYPES = {pa.int64(): re.compile(r"0|-?[1-9][0-9]{0,17}"), pa.date32(): re.compile(r"\d{4}-\d\d-\d\d")}

Values = dict[str, str]  # by column; empty text for NULL


def values_in(path: str) -> Values:
    """Those of the folders above the file."""
    values = {}
    for folder in path.split("/")[:-1]:
        if found := _FOLDER.fullmatch(folder):
            values[unquote(found[1])] = "" if found[2] == _NO_VALUE else unquote(found[2])
    return values


def types_of(paths: Iterable[str]) -> dict[str, pa.DataType]:
    """Beside Parquet's typed columns, those that hold only whole numbers or only dates get that type."""
    seen: dict[str, set[str]] = {}
    for path in paths:
        for name, value in values_in(path).items():
            seen.setdefault(name, set()).add(value)
    types = {}
    for name, values in seen.items():
        for type, pattern in _TYPES.items():
            texts = list(filter(None, values))
            if texts and all(map(pattern.fullmatch, texts)) and _can_cast(texts, type):
                types[name] = type
    return types


def _can_cast(texts: list[str], type: pa.DataType) -> bool:
    try:
        pa.array(texts).cast(type)
    except pa.ArrowInvalid:
        return False
    return True


def lacking(values: Values, columns: Iterable[str]) -> Values:
    """A column that the file has itself wins."""
    own = set(map(bare_name, columns))
    return {name: value for name, value in values.items() if bare_name(name) not in own}


def add_to_rows(rows: Rows, values: Values, types: Mapping[str, pa.DataType]) -> Rows:
    if rows.kind is Kind.JSON:
        documents = [_add_to_json(text, values) for text in rows.data.column(0).to_pylist()]
        return Rows(rows.kind, single_column(Kind.JSON, documents, ()).data, rows.places)
    data = rows.data
    for name, value in values.items():
        cell = pa.scalar(value, pa.string())
        if rows.kind is Kind.TYPED:
            cell = pa.scalar(value or None, pa.string()).cast(types.get(name, pa.string()))
        data = data.append_column(name, pa.repeat(cell, len(data)))
    return Rows(rows.kind, data, rows.places)


def add_to_reject(reject: Reject, values: Values, width: int) -> Reject:
    """`width` is that of the file's own columns."""
    if isinstance(reject.cells, dict):
        return dataclasses.replace(reject, cells=reject.cells | values)
    if reject.cells is None:
        return reject
    # A row that was short gets one field too many, or it would pass for mended.
    padded = reject.cells + [""] * (width + 1 - len(reject.cells))
    return dataclasses.replace(reject, cells=[*padded[:width], *values.values(), *padded[width:]])


def _add_to_json(text: str, values: Values) -> str:
    row = json.loads(text)
    if not isinstance(row, dict):
        return text
    added = lacking(values, row)
    if not added:
        return text
    more = json.dumps({name: value or None for name, value in added.items()}, ensure_ascii=False)
    unclosed = text.rstrip()[:-1]
    if row:
        unclosed += ", "
    return unclosed + more[1:]
