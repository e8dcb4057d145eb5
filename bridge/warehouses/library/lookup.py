"""Compares rows with a table in DuckDB or Delta Lake, for a preview."""

from bridge.tables.batch import Batch, counting
from bridge.warehouses.library.base import Publication
from bridge.warehouses.library.client import LibraryTable
from bridge.warehouses.library.prepared import to_stream
from bridge.warehouses.lookup import Match


class LibraryLookup:
    def __init__(self, table: LibraryTable, asked: Publication) -> None:
        self._table, self._asked = table, asked

    def count_slice(self) -> int:
        return int(self._table.call("count", self._asked.where))

    def match(self, batch: Batch) -> dict[int, Match]:
        indices = counting(len(batch))
        stream = to_stream(Batch(batch.columns, batch.data, indices), indices, {})
        found = self._table.call("match", self._asked, chunks=[[stream]])
        return {index: Match(*map(bool, facts)) for index, *facts in found}
