"""Writes an import's chunks to its table."""

import dataclasses
from typing import Any

import sqlalchemy as sa

from bridge.errors import UsageError
from bridge.report import Reject
from bridge.rows import Rows
from bridge.tables.batch import all_but, counting
from bridge.tables.conversion import Conversion
from bridge.tables.dialects import catalog_of, writer_of
from bridge.tables.dialects.writer import Writer
from bridge.tables.layout import Layout
from bridge.tables.stage import Stage


class Target:
    def __init__(self, stored: dict[str, Any]) -> None:
        self._layout = Layout.from_stored(stored)
        self._table = self._layout.table
        self._conversion = Conversion(self._layout)
        self._stage = Stage(self._layout.stage) if self._layout.stage else None

    @property
    def deferred(self) -> bool:
        """Whether rows reach the table only with `publish`."""
        return self._stage is not None

    def load(self, connection: sa.Connection, rows: Rows) -> list[Reject]:
        """Write a chunk within the caller's transaction. Raises for all that is not a row's fault."""
        if self._stage is None:
            return self._write(writer_of(connection, self._layout), rows)
        _, reasons = self._conversion.convert(rows)
        good = rows
        if reasons:
            kept = all_but(reasons, counting(len(rows)))
            good = Rows(rows.kind, rows.data.filter(kept), rows.places.filter(kept))
        if len(good):
            self._stage.put(connection, good)
        return rows.rejects(reasons) if reasons else []

    def publish(self, connection: sa.Connection) -> list[Reject]:
        """Write all the staged rows, in the source's order, within the caller's transaction."""
        if self._stage is None or not self._table.columns:
            return []
        writer = writer_of(connection, self._layout)
        rejects: list[Reject] = []
        with writer.alone(), connection.begin_nested() as undo:
            if self._layout.mode == "replace":
                writer.clear()
            staged = 0
            for rows in self._stage.batches(connection):
                rejects += self._write(writer, rows)
                staged += len(rows)
            if staged == len(rejects) and not self._layout.allow_empty:
                undo.rollback()  # nothing came, so nothing goes
        return rejects

    def _write(self, writer: Writer, rows: Rows) -> list[Reject]:
        batches, reasons = self._conversion.convert(rows)
        reasons |= writer.write(batches)
        return rows.rejects(reasons) if reasons else []

    def has_rows(self, connection: sa.Connection) -> bool:
        return catalog_of(connection).has_rows(self._table.schema, self._table.name)

    def refreshed(self, connection: sa.Connection) -> dict[str, Any]:
        """The stored plan, with the table as it is now."""
        if not self._layout.fields:
            return self._layout.stored()
        table = catalog_of(connection).read(self._table.schema, self._table.name)
        if table is None:
            raise UsageError(f"the table {self._table.name!r} is gone; import the source again")
        present = {column.name for column in table.columns}
        if gone := [field.column for field in self._layout.fields if field.column not in present]:
            raise UsageError(f"the table {table.name!r} no longer has the column {gone[0]!r}; add it again")
        typeless = {column.name: column for column in self._table.columns if not column.sql}
        columns = [column if column.sql else typeless.get(column.name, column) for column in table.columns]
        return dataclasses.replace(self._layout, table=dataclasses.replace(table, columns=columns)).stored()
