"""Applies a `Publication` to a DuckDB table, within the transaction that will hold its receipt."""

import itertools
from collections.abc import Iterable, Iterator

import duckdb
import pyarrow as pa

from bridge.core.actions import Action
from bridge.core.errors import UsageError
from bridge.tables.columns import Table
from bridge.warehouses.duckdb.writer import Writer, as_collated, as_typed
from bridge.warehouses.library import base, changes
from bridge.warehouses.library.base import ACTION, LINE, Chunks, Publication, quoted

_ROW_GROUP = 122_880  # rows; DuckDB's default
_MOST_BYTES = 32 * 2**20


class Publishing:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, table: Table, asked: Publication, chunks: Chunks
    ) -> None:
        self._connection, self._table, self._asked, self._chunks = connection, table, asked, chunks
        self._target = f"target.{quoted(table.schema)}.{quoted(table.name)}"
        self._left_out = list(asked.left_out)
        self._skipped = self._deleted = 0
        self.refused: dict[int, str] = {}  # with any, the transaction must not commit

    def run(self) -> dict[str, int]:
        """Returns the counts."""
        asked = self._asked
        self._alter_columns()
        if asked.effect.clears and not asked.key:
            self._delete("true")
        elif asked.effect.clears:
            self._delete_lacking_keys()
        elif asked.order_by or asked.deletes:
            self._skip_and_delete()
        before = self._one(f"SELECT count(*) FROM {self._target}")
        writer = Writer(self._connection, self._table, asked.key, only_changes=asked.effect.clears)
        for schema, alike in itertools.groupby(self._chunks.batches(self._left_out), lambda b: b.schema):
            writer.write(pa.RecordBatchReader.from_batches(schema, _as_row_groups(alike)))
        self.refused = writer.refused
        inserted = self._one(f"SELECT count(*) FROM {self._target}") - before
        return {
            "inserted": inserted,
            "updated": writer.updated,
            "deleted": self._deleted,
            "skipped": self._skipped,
        }

    def _alter_columns(self) -> None:
        present = {column.name: column for column in self._table.columns}
        for column in self._asked.columns:
            name, old = quoted(column.name), present.get(column.name)
            if old is None:
                self._connection.execute(f"ALTER TABLE {self._target} ADD COLUMN {name} {column.sql}")
            elif old.sql != column.sql:
                if old.family == "text" and self._one(f"SELECT count({name}) FROM {self._target}"):
                    raise UsageError(f"column {column.name!r} was filled meanwhile; run the source again")
                self._connection.execute(f"ALTER TABLE {self._target} ALTER {name} TYPE {column.sql}")
        self._table = self._table.with_columns(self._asked.columns)

    def _delete_lacking_keys(self) -> None:
        """The key of a row that the table refuses stays too."""
        if self._load_keys([]):
            self._delete(f"NOT EXISTS (FROM bridge_keys s WHERE {changes.same_key(self._asked)})")
        else:
            self._delete("true")

    def _skip_and_delete(self) -> None:
        asked, same = self._asked, changes.same_key(self._asked)
        skipped = changes.find_outdated(self._chunks, asked, self._with_one_spelling)
        self._load_keys(self._left_out + skipped)
        is_older = f"EXISTS (FROM {self._target} t WHERE {same} AND {changes.table_is_newer(asked)})"
        older = self._connection.execute(f"DELETE FROM bridge_keys s WHERE {is_older} RETURNING {LINE}")
        skipped += [line for (line,) in older.fetchall()]
        deletes = f"bridge_keys s WHERE {ACTION} = {int(Action.DELETE)}"
        self._delete(f"EXISTS (FROM {deletes} AND {same})")
        self._left_out += skipped
        self._skipped = len(skipped) + self._one(f"SELECT count(*) FROM {deletes}") - self._deleted

    def _with_one_spelling(self, rows: pa.Table) -> pa.Table:
        """Each key of text is given as in the first row that its column's collation finds equal."""
        for column in self._table.columns:
            if column.name in self._asked.key and column.family == "text":
                self._connection.register("bridge_rows", rows)
                name = quoted(column.name)
                cells = as_collated([name], self._target, f"SELECT {name}, {LINE} FROM bridge_rows")
                spelled = f"SELECT arg_min({name}, {LINE}) OVER (PARTITION BY {name}) FROM ({cells})"
                found = self._connection.sql(f"{spelled} ORDER BY {LINE}").to_arrow_table()
                rows = rows.sort_by(LINE)
                rows = rows.set_column(rows.column_names.index(column.name), column.name, found.column(0))
        return rows

    def _load_keys(self, left_out: list[int]) -> bool:
        keys = changes.keys(self._chunks, self._asked, left_out)
        if keys is not None:
            self._connection.register("bridge_rows", keys)
            rows = as_typed(self._table.columns, keys.column_names, "bridge_rows")
            self._connection.execute(f"CREATE TEMP TABLE bridge_keys AS {rows}")
        return keys is not None

    def _delete(self, condition: str) -> None:
        in_slice = base.condition(self._asked.where, "t.")
        try:
            self._deleted += self._one(f"DELETE FROM {self._target} t WHERE {in_slice} AND {condition}")
        except duckdb.ConstraintException as error:
            raise UsageError(f"rows of the table {self._table.name!r} cannot be deleted: {error}") from None

    def _one(self, statement: str) -> int:
        return int(self._connection.execute(statement).fetchall()[0][0])


def _as_row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """DuckDB compresses a whole row group in the thread that took it. Smaller batches it merges in turn."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        while len(batch):
            part, batch = batch[: _ROW_GROUP - rows], batch[_ROW_GROUP - rows :]
            held.append(part)
            rows += len(part)
            size += part.nbytes
            if rows == _ROW_GROUP or size >= _MOST_BYTES:
                yield from pa.Table.from_batches(held).combine_chunks().to_batches()
                held, rows, size = [], 0, 0
    if held:
        yield from pa.Table.from_batches(held).combine_chunks().to_batches()
