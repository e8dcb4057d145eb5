"""Rows of any kind as cells of text, as a CSV file would hold them."""

import contextlib
import itertools
import json
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from bridge.core.rows import Kind, Rows
from bridge.sources.batches import whole
from bridge.sources.json_files.flat import flat_columns
from bridge.tables import shapes

_MOST_KEYS = 256


def columns_of(rows: Rows) -> dict[str, pa.Array] | None:
    """None for records with so many different keys that columns would be mostly empty."""
    if not shapes.has_records(rows):
        return dict(zip(rows.data.column_names, map(_as_text, rows.data.columns), strict=True))
    flat = flat_columns(rows) if rows.kind is Kind.JSON else None
    if flat:
        return {name: column.texts for name, column in flat.items()}
    records = records_of(rows)
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    if len(names) > _MOST_KEYS:
        return None
    return {name: as_texts([record.get(name) for record in records]) for name in names}


def records_of(rows: Rows) -> list[dict[str, Any]]:
    if rows.kind is Kind.JSON:
        documents = ",".join(rows.data.column(0).to_pylist())
        parsed = json.loads(f"[{documents}]", parse_float=str, parse_int=str)
        return [shapes.named(row)[1] for row in parsed]
    return [{str(name): cell for name, cell in shapes.named(row)[1].items()} for row in rows.to_list()]


def as_texts(cells: Iterable[Any]) -> pa.Array:
    texts = [cell if cell is None or type(cell) is str else _text(cell) for cell in cells]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # half a surrogate pair
        return pa.array([text and text.encode(errors="backslashreplace") for text in texts], pa.string())


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    cells = whole(column)
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if pa.types.is_timestamp(cells.type):  # as `Speller` would leave it
            return cells.cast(pa.timestamp("us", cells.type.tz)).cast(pa.int64()).cast(pa.string())
        if not (isinstance(cells, pa.ExtensionArray) or "binary" in str(cells.type)):
            return cells.cast(pa.string())
    try:
        return as_texts(cells.to_pylist())
    except (ValueError, OverflowError):  # what Python cannot hold, such as the year 10000 in a list
        return as_texts(cells.slice(row, 1).to_string() for row in range(len(cells)))


def _text(value: Any, depth: int = 20) -> str:
    if isinstance(value, int) and value.bit_length() > 4096:  # too long for `str`
        return hex(value)
    if not depth:
        return str(value)
    if isinstance(value, dict):
        return _listed(sorted(f"{name!r}:{_text(cell, depth - 1)}" for name, cell in value.items()))
    if isinstance(value, set | frozenset):
        return _listed(sorted(_text(cell, depth - 1) for cell in value))
    if isinstance(value, list | tuple):
        return _listed(_text(cell, depth - 1) for cell in value)
    return str(value)


def _listed(texts: Iterable[str]) -> str:
    return "[" + "\x1e".join(texts) + "]"
