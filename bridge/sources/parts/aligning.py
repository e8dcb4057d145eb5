"""Brings each part's columns into the order, names and types of the whole."""

import contextlib
import dataclasses
from collections.abc import Iterable

import pyarrow as pa

from bridge.core.errors import SourceError
from bridge.core.redact import describe
from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.sources.arrow import plain_type
from bridge.sources.base import Source, excerpt
from bridge.sources.locations import Location

# Types are decided over all the parts, and these settle how their numbers are read.
_ALIKE = {"format": "format", "delimiter": "delimiter", "rejects_file": "kind of file"}


class Aligner:
    def __init__(self, first: Source, names: list[str], types: dict[str, pa.DataType]) -> None:
        """`first` is the first part with a row, and `names` its columns with those of its folders."""
        self._first, self._names, self._types = first, names, types
        self._schema: pa.Schema | None = None

    def order_of(self, part: Source, columns: list[str]) -> list[int]:
        """Where each column of the whole is in this part. Refuses one that does not belong."""
        first = self._first
        for decision, what in _ALIKE.items():
            if part.decisions.get(decision) != first.decisions.get(decision) or part.kind is not first.kind:
                raise part.refusal(f"it has another {what} than {first.name}; import the two apart")
        for fold in (str, _folded):
            positions = {fold(name): position for position, name in enumerate(columns)}
            wanted = list(map(fold, self._names))
            if sorted(positions) == sorted(wanted) and len(positions) == len(columns):
                return [positions[name] for name in wanted]
        lacking = [name for name in self._names if name not in columns]
        surplus = [name for name in columns if name not in self._names]
        causes = [
            f"{verb} {', '.join(map(excerpt, some[:5]))}"
            for verb, some in (("lacks", lacking), ("has", surplus))
            if some
        ]
        raise part.refusal(f"unlike {first.name}, it {' and '.join(causes)}; import the two apart")

    def rows(self, rows: Rows, order: list[int], part: Source) -> Rows:
        if rows.kind not in (Kind.TEXT, Kind.TYPED):
            return rows
        data = rows.data
        if data.column_names != self._names:
            data = data.select(order).rename_columns(self._names)
        if self._schema is None:
            self._schema = pa.schema((f.name, self._types.get(_folded(f.name), f.type)) for f in data.schema)
        if data.schema != self._schema:
            columns = [self._cast(data.column(field.name), field, part) for field in self._schema]
            data = pa.Table.from_arrays(columns, schema=self._schema)
        return Rows(rows.kind, data, rows.places)

    def _cast(self, column: pa.ChunkedArray, field: pa.Field, part: Source) -> pa.ChunkedArray:
        cause = f"column {excerpt(field.name)} is {column.type} here, and {field.type} in another file"
        if _common({column.type, field.type}) != field.type:
            raise part.refusal(f"{cause}; import them apart")
        try:
            return column.cast(field.type)
        except pa.ArrowException as error:
            raise part.refusal(f"{cause}: {describe(error)}") from None

    def reject(self, reject: Reject, order: list[int], columns: list[str]) -> Reject:
        """The file of rejects has one header for all the parts."""
        cells = reject.cells
        if columns == self._names or cells is None:
            return reject
        if isinstance(cells, dict):
            named = {name: cells.get(columns[at], "") for name, at in zip(self._names, order, strict=True)}
            return dataclasses.replace(reject, cells=named)
        # A row that was short gets one field too many, or it would pass for mended.
        padded = cells + [""] * (len(order) + 1 - len(cells))
        return dataclasses.replace(reject, cells=[padded[at] for at in order] + padded[len(order) :])


def parquet_schema(location: Location) -> pa.Schema | None:
    import pyarrow.parquet as pq

    with contextlib.suppress(SourceError, pa.ArrowException, OSError, ValueError), location.open() as file:
        return pq.read_schema(file)
    return None  # reading it will say why


def common_types(schemas: Iterable[pa.Schema | None]) -> dict[str, pa.DataType]:
    """For each column whose type differs among the parts, one that holds them all."""
    seen: dict[str, set[pa.DataType]] = {}
    last = None
    for schema in filter(None, schemas):
        if schema != last and len(set(map(_folded, schema.names))) == len(schema):
            last = schema
            for field in schema:
                seen.setdefault(_folded(field.name), set()).add(plain_type(field.type))
    common = {name: _common(types) for name, types in seen.items() if len(types) > 1}
    return {name: type for name, type in common.items() if type is not None}


def _common(types: set[pa.DataType]) -> pa.DataType | None:
    if any(map(pa.types.is_decimal, types)) and any(map(pa.types.is_floating, types)):
        return None  # Arrow would round the decimals
    try:
        schemas = [pa.schema([("column", type)]) for type in sorted(types, key=str)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


def _folded(name: str) -> str:
    return name.strip().casefold()
