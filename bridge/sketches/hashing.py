"""A 64-bit hash of each row's cells, whatever the file's format and the order of its columns.

An empty cell counts as no cell. The others are joined in the order of their names, and hashed. That hash is
multiplied by an odd number made from those names, which tells the column of each cell and loses no bit.
"""

import array
import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from bridge.core.rows import Rows
from bridge.sketches import cells as source_cells
from bridge.sketches.spelling import Speller
from bridge.tables.names import loose

T = TypeVar("T")

_SEPARATOR = "\x1f"
_START = "row"  # so that a row with no cell has a text too
_TEXTS_AT_ONCE = 2048  # with many more, Python asks the system for memory each time, which triples the cost
_NO_CELL = pa.scalar(None, pa.string())
_ZERO = pa.scalar(0, pa.uint64())
_loose = functools.lru_cache(2**12)(loose)


@dataclass(frozen=True)
class Shaping:
    """What the options do to every row. Each key is a `loose` name."""

    rename: Mapping[str, str] = field(default_factory=dict)
    constants: Mapping[str, str | None] = field(default_factory=dict)
    slice: Mapping[str, str] = field(default_factory=dict)  # it fills the columns that a row lacks

    def apply(self, given: Mapping[str, T], fixed: Mapping[str, T]) -> dict[str, T]:
        """`fixed` has each of `fixed_values`, in the form of the given cells."""
        named: dict[str, T] = {}
        for old, cells in given.items():
            name = self.rename.get(_loose(old), _loose(old))
            if name in named:
                name = f"{name} {old}"
            named[name] = cells
        return {**fixed, **named, **{name: fixed[name] for name in self.constants}}

    @property
    def fixed_values(self) -> dict[str, str | None]:
        return {**self.slice, **self.constants}


def hash_rows(rows: Rows, shaping: Shaping, speller: Speller) -> tuple[pa.Array, set[str]]:
    """Also the columns that are seen to have no empty cell."""
    columns = shaped_columns(rows, shaping)
    if columns is None:
        return _hash_records(source_cells.records_of(rows), shaping, speller), set()
    filled = {name for name, cells in columns.items() if not cells.null_count}
    return hash_columns(columns, len(rows), speller), filled


def shaped_columns(rows: Rows, shaping: Shaping) -> dict[str, pa.Array] | None:
    """As text, with null for an empty cell. A constant has one cell. None as for `columns_of`."""
    given = source_cells.columns_of(rows)
    if given is None:
        return None
    fixed = {name: pa.array([text], pa.string()) for name, text in shaping.fixed_values.items()}
    return {name: _without_empty(cells) for name, cells in shaping.apply(given, fixed).items()}


def hash_columns(columns: Mapping[str, pa.Array], count: int, speller: Speller) -> pa.Array:
    texts = [pa.repeat(_START, count)]
    factors = pa.scalar(1, pa.uint64())
    for name in sorted(columns):
        cells = columns[name]
        if cells.null_count == len(cells):
            continue
        summand = pa.scalar(_even_hash(name), pa.uint64())
        if cells.null_count:
            summand = pc.if_else(cells.is_valid(), summand, _ZERO)
        factors = pc.add(factors, summand)
        spelt = speller.respell(cells)
        texts.append(spelt if len(spelt) == count else spelt[0])
    joined = pc.binary_join_element_wise(*texts, _SEPARATOR, null_handling="skip")
    return pc.multiply(_hash_texts(joined), factors)


def _hash_records(records: list[dict[str, Any]], shaping: Shaping, speller: Speller) -> pa.Array:
    """The same hashes, row by row."""
    cells: list[Any] = []
    ends, factors = [0], []
    for record in records:
        named = shaping.apply(record, shaping.fixed_values)
        names = sorted(name for name, cell in named.items() if cell not in (None, ""))
        cells += [_START, *(named[name] for name in names)]
        ends.append(len(cells))
        factors.append((1 + sum(map(_even_hash, names))) % 2**64)
    by_row = pa.ListArray.from_arrays(ends, speller.respell(source_cells.as_texts(cells)))
    return pc.multiply(_hash_texts(pc.binary_join(by_row, _SEPARATOR)), pa.array(factors, pa.uint64()))


def _hash_texts(texts: pa.Array) -> pa.Array:
    hashes, cells = array.array("Q"), texts.view(pa.binary())
    for start in range(0, len(cells), _TEXTS_AT_ONCE):
        some = cells.slice(start, _TEXTS_AT_ONCE).to_pylist()
        hashes.fromlist(list(map(xxhash.xxh3_64_intdigest, some)))
    return pa.Array.from_buffers(pa.uint64(), len(hashes), [None, pa.py_buffer(hashes)])


def _even_hash(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode(errors="replace")) & ~1


def _without_empty(cells: pa.Array) -> pa.Array:
    is_empty = pc.equal(pc.binary_length(cells), 0)
    if not is_empty.true_count:
        return cells
    return pc.if_else(is_empty, _NO_CELL, cells)
