"""A digest of Arrow data that depends on its values alone, not on batches, slices or bytes under nulls."""

import hashlib
from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.sources.arrow import VARIABLE_WIDTH

_Path = tuple[int, ...]
_NULLS, _LENGTHS, _VALUES = -1, -2, -3


class ArrowDigest:
    """Each column's nulls, lengths and values are hashed apart, so that no batch boundary shows."""

    def __init__(self) -> None:
        self._schema = ""
        self._hashes: defaultdict[_Path, Any] = defaultdict(hashlib.sha256)

    def update(self, table: pa.Table) -> None:
        self._schema = self._schema or repr([(field.name, str(field.type)) for field in table.schema])
        for number, column in enumerate(table.columns):
            for chunk in column.chunks:
                self._add((number,), chunk)

    def hexdigest(self) -> str:
        parts = [(path, self._hashes[path].hexdigest()) for path in sorted(self._hashes)]
        return hashlib.sha256(repr((self._schema, parts)).encode()).hexdigest()

    def _add(self, path: _Path, column: pa.Array) -> None:
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        self._add_fixed((*path, _NULLS), column.is_null())
        if column.null_count:
            column = column.drop_null()
        type = column.type
        if not len(column):
            return
        if type in VARIABLE_WIDTH:
            self._add_fixed((*path, _LENGTHS), pc.binary_length(column))
            _, offsets, data = column.buffers()
            count = column.offset + len(column) + 1
            if type in (pa.large_string(), pa.large_binary()):
                bounds = memoryview(offsets)[: count * 8].cast("q")
            else:
                bounds = memoryview(offsets)[: count * 4].cast("i")
            self._hashes[*path, _VALUES].update(memoryview(data or b"")[bounds[column.offset] : bounds[-1]])
        elif pa.types.is_struct(type):
            for number, field in enumerate(column.flatten()):
                self._add((*path, number), field)
        elif pa.types.is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type):
            self._add_fixed((*path, _LENGTHS), pc.list_value_length(column))
            self._add((*path, 0), column.flatten())
        elif pa.types.is_primitive(type) or pa.types.is_decimal(type) or pa.types.is_fixed_size_binary(type):
            self._add_fixed((*path, _VALUES), column)
        else:
            for value in column.to_pylist():
                self._hashes[*path, _VALUES].update(f"{value!r}\n".encode())

    def _add_fixed(self, path: _Path, column: pa.Array) -> None:
        if not len(column):
            return
        if column.type == pa.bool_():
            column = column.cast(pa.uint8())
        width = column.type.bit_width // 8
        self._hashes[path].update(column.buffers()[1].slice(column.offset * width, len(column) * width))
