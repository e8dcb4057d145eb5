"""Rows that are ready for the database."""

import dataclasses
import functools
from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.actions import Action
from bridge.tables.columns import Column


@functools.lru_cache(1)
def counting(size: int) -> pa.Array:
    """0, 1, 2 and so on."""
    return pc.indices_nonzero(pa.repeat(True, size)).view(pa.int64())


def all_but(positions: Collection[int], among: pa.Array) -> pa.Array:
    return pc.invert(pc.is_in(among, pa.array(positions, pa.int64())))


@dataclass(frozen=True)
class Batch:
    columns: list[Column]
    data: pa.RecordBatch  # text or NULL, under the table's names
    positions: pa.Array  # in the chunk
    action: Action = Action.WRITE

    def __len__(self) -> int:
        return len(self.positions)

    def slice(self, start: int, length: int) -> "Batch":
        data, positions = self.data.slice(start, length), self.positions.slice(start, length)
        return Batch(self.columns, data, positions, self.action)

    def filter(self, mask: pa.Array) -> "Batch":
        return Batch(self.columns, self.data.filter(mask), self.positions.filter(mask), self.action)

    def without(self, positions: Collection[int]) -> "Batch":
        if not positions:
            return self
        return self.filter(all_but(positions, self.positions))

    def only(self, positions: Collection[int]) -> "Batch":
        return self.filter(pc.invert(all_but(positions, self.positions)))

    def dropping(self, names: Collection[str]) -> "Batch":
        columns = [column for column in self.columns if column.name not in names]
        data = self.data.select([column.name for column in columns])
        return Batch(columns, data, self.positions, self.action)

    def keeping(self, names: Collection[str]) -> "Batch":
        return self.dropping([column.name for column in self.columns if column.name not in names])

    def asking(self, action: Action) -> "Batch":
        return dataclasses.replace(self, action=action)

    def last_of_each(self, key: list[str]) -> "Batch":
        """Without the rows whose key comes again."""
        keys = self.data.column(key[0])
        if len(key) > 1:
            codes = [self.data.column(name).dictionary_encode().indices.cast(pa.string()) for name in key]
            keys = pc.binary_join_element_wise(*codes, " ")
        distinct = keys.unique()
        if len(distinct) == len(keys):
            return self
        last = self.positions[::-1].take(pc.index_in(distinct, keys[::-1]))
        return self.filter(pc.is_in(self.positions, last))
