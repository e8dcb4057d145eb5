"""The fast path for JSON: Arrow parses objects of plain values, with no Python object per row.

It gives what Python's parser would, or declines.
"""

import json
import re
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.rows import Rows
from bridge.sources.batches import joined, whole

LEAST_ROWS = 64  # fewer are parsed sooner than Arrow is set up
_MOST_CELLS = 2**23
_KIND = b"kind"  # in a column's metadata, which a staged chunk keeps
_KINDS: dict[pa.DataType, Literal["string", "number", "boolean"]] = {
    pa.string(): "string",
    pa.int64(): "number",
    pa.float64(): "number",
    pa.bool_(): "boolean",
}
_TYPES = {
    frozenset[type](): pa.string(),
    frozenset({str}): pa.string(),
    frozenset({int}): pa.int64(),
    frozenset({float}): pa.float64(),
    frozenset({int, float}): pa.float64(),
    frozenset({bool}): pa.bool_(),
}
_UNSAFE_KEY = re.compile(r'"|^\s*[,:]')  # a search for it could match between two other strings
_LONGEST_NUMBER = 100


class FlatColumn(NamedTuple):
    kind: Literal["string", "number", "boolean"]
    texts: pa.Array  # a number has the digits that it was written with; null also where the key is absent


def flat_columns(rows: Rows) -> dict[str, FlatColumn] | None:
    cells = parse_flat(rows.data.column(0)) if rows.cells is None else rows.cells
    if cells is None:
        return None
    return {
        field.name: FlatColumn(field.metadata[_KIND].decode(), whole(texts))
        for field, texts in zip(cells.schema, cells.columns, strict=True)
    }


def parse_flat(lines: pa.ChunkedArray) -> pa.Table | None:
    """A column for each key, as they first come. None unless each line is one valid, flat object."""
    if len(lines) < LEAST_ROWS:
        return None
    documents = whole(lines)
    if pc.and_(pc.starts_with(documents, "{"), pc.ends_with(documents, "}")).false_count:
        return None
    try:
        return _columns(documents)
    except (ValueError, RecursionError, pa.ArrowException):
        return None


def _columns(documents: pa.Array) -> pa.Table | None:
    content = joined(pc.binary_join_element_wise(documents, "", "\n"))
    schema = _schema_of([json.loads(each) for each in documents[:LEAST_ROWS].to_pylist()])
    if schema is None or len(schema) * len(documents) > _MOST_CELLS:
        return None
    try:
        table = _read(content, schema)
    except pa.ArrowInvalid:  # a later row may have a fraction where the first had whole numbers
        table = _read(content, pa.schema(map(_as_fraction, schema)))
    if len(table) != len(documents):
        return None
    fields = [pa.field(each.name, pa.string(), metadata={_KIND: _KINDS[each.type]}) for each in table.schema]
    columns = [_as_written(name, whole(table[name]), documents) for name in table.column_names]
    return pa.Table.from_arrays(columns, schema=pa.schema(fields))


def _read(content: bytes, schema: pa.Schema) -> pa.Table:
    """Told the keys of the first rows, Arrow declines any other key, and never takes text for a timestamp."""
    import pyarrow.json

    table = pyarrow.json.read_json(
        pa.BufferReader(content),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(content) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
    )
    table.validate(full=True)  # half a surrogate pair is no UTF-8
    return table


def _schema_of(sample: list[dict[str, object]]) -> pa.Schema | None:
    seen: dict[str, set[type]] = {}
    for row in sample:
        for name, value in row.items():
            seen.setdefault(name, set()).add(type(value))
    fields = []
    for name, types in seen.items():
        arrow_type = _TYPES.get(frozenset(types - {type(None)}))
        if arrow_type is None or _UNSAFE_KEY.search(name):
            return None
        fields.append((name, arrow_type))
    if not fields:
        return None
    return pa.schema(fields)


def _as_fraction(field: pa.Field) -> pa.Field:
    if field.type == pa.int64():
        return field.with_type(pa.float64())
    return field


def _as_written(name: str, column: pa.Array, documents: pa.Array) -> pa.Array:
    """Arrow rounds fractions and drops the sign of -0, so such numbers are cut from the text."""
    if _KINDS[column.type] != "number":
        return column.cast(pa.string())
    if column.type == pa.int64():
        texts, to_cut = column.cast(pa.string()), pc.equal(column, 0).fill_null(False)
    else:
        texts, to_cut = pa.nulls(len(column), pa.string()), column.is_valid()
    if not to_cut.true_count:
        return texts
    # Inside a string, the key's quotes would be escaped. A key that is spelled otherwise raises.
    key = json.dumps(name, ensure_ascii=False) + ":"
    rest = pc.list_element(pc.split_pattern(documents.filter(to_cut), key, max_splits=1), 1)
    digits = pc.ascii_trim(pc.list_element(pc.split_pattern(rest, ",", max_splits=1), 0), " \t}")
    if pc.is_finite(column).false_count or pc.max(pc.binary_length(digits)).as_py() > _LONGEST_NUMBER:
        raise ValueError("Python may refuse this number")
    return pc.replace_with_mask(texts, to_cut, digits)
