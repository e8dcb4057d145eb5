"""A table in a DuckDB file, which only one process at a time can have open for writing."""

import contextlib
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from bridge.core.actions import Action
from bridge.core.effects import Effect
from bridge.core.errors import UsageError
from bridge.tables.columns import Column, Table
from bridge.warehouses.duckdb.catalog import Catalog, new_column
from bridge.warehouses.library import base
from bridge.warehouses.library.base import (
    Chunks,
    IsHeld,
    Library,
    Place,
    Publication,
    Receipt,
    Refusal,
    quoted,
)

_PATIENCE_SECONDS = 2
# An import's first row has no token. A fence has its attempt's, and the receipt an outcome too.
# A landing has the source's digest in place of the import's id, and that id for a token.
_RECEIPTS = "target.main.bridge_receipts"
_TARGET = "target.main.bridge_target"
_CREATE_RECEIPTS = (
    f"CREATE TABLE IF NOT EXISTS {_RECEIPTS} (import_id VARCHAR, token VARCHAR, landed BOOLEAN, outcome BLOB)"
)
_NOTE = f"INSERT INTO {_RECEIPTS} (import_id, token) VALUES (?, ?)"
_ADD_COUNTS = f"ALTER TABLE {_RECEIPTS} ADD COLUMN IF NOT EXISTS counts VARCHAR"


class DuckDBTable(Library):
    def __init__(self, chunks: Chunks, place: Place) -> None:
        super().__init__(chunks, place)
        self._path, self._schema = Path(place.location), place.schema
        self._table = f"target.{quoted(place.schema)}.{quoted(place.name)}"

    @contextlib.contextmanager
    def _open(self, *, writing: bool = False, creating: bool = False) -> Iterator[DuckDBPyConnection]:
        """A file that is missing reads as an empty one."""
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "temp_directory": f"{self._path}.tmp",
        }
        exists = self._path.exists()
        path = "':memory:'"
        if exists or creating:
            path = quoted(str(self._path), "'")
        with duckdb.connect(config=settings) as connection:
            _attach(connection, f"ATTACH {path} AS target (TYPE duckdb, READ_ONLY {exists and not writing})")
            connection.execute("USE target; SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield connection

    def _read(self, connection: DuckDBPyConnection) -> Table | None:
        return Catalog(connection, self._schema, self.name).read()

    def _entries(self, connection: DuckDBPyConnection, import_id: str) -> dict[str | None, Receipt | None]:
        """By token. The column `counts` comes with the first receipt."""
        try:
            found = connection.execute(f"FROM {_RECEIPTS} WHERE import_id = ?", [import_id])
            rows = [
                dict(zip([c[0] for c in found.description], row, strict=True)) for row in found.fetchall()
            ]
        except duckdb.CatalogException:
            return {}
        entries: dict[str | None, Receipt | None] = {}
        for row in rows:
            receipt = Receipt(row["landed"], row["outcome"], json.loads(row.get("counts") or "{}"))
            entries[row["token"]] = None if row["outcome"] is None else receipt
        return entries

    def hold(self) -> None:
        if not self._path.parent.is_dir():
            raise OSError(f"the folder {self._path.parent} does not exist")
        with self._open(writing=True):
            pass

    def split_name(self) -> tuple[str, str]:
        prefix, _, rest = self.name.partition(".")
        with self._open() as connection:
            if rest and _has_schema(connection, prefix) and self._read(connection) is None:
                return prefix, rest
        return self._schema, self.name

    def read(self, effect: Effect, may_add_columns: bool) -> Table | None:
        with self._open() as connection:
            if not _has_schema(connection, self._schema):
                raise UsageError(f"the schema {self._schema!r} does not exist; create it, or give another")
            return self._read(connection)

    def describe(self, types: dict[str, str]) -> list[Column]:
        return [new_column(*each) for each in types.items()]

    def count(self, where: dict[str, str]) -> int:
        with self._open() as connection:
            if self._read(connection) is None:
                return 0
            query = f"SELECT count(*) FROM {self._table} WHERE {base.condition(where)}"
            return int(connection.execute(query).fetchall()[0][0])

    def is_unfilled(self, column: str) -> bool:
        with self._open() as connection:
            query = f"SELECT 1 FROM {self._table} WHERE {quoted(column)} IS NOT NULL LIMIT 1"
            return not connection.execute(query).fetchall()

    def obstacle_to_widening(self, column: str) -> str | None:
        with self._open() as connection:
            return Catalog(connection, self._schema, self.name).obstacle_to_widening(column)

    def select_row(self, query: str) -> list[Any]:
        with self._open() as connection:
            return list(
                connection.execute(f"WITH {base.SEARCHED} AS (FROM {self._table}) {query}").fetchall()[0]
            )

    def home(self) -> str:
        with self._open() as connection:
            return self._home(connection)

    def _home(self, connection: DuckDBPyConnection) -> str:
        with contextlib.suppress(duckdb.CatalogException):
            for (home,) in connection.execute(f"SELECT home FROM {_TARGET}").fetchall():
                if not Path(home).exists():
                    return str(home)
        return str(self._path)

    def find_imports(self) -> list[str]:
        query = (
            f"SELECT import_id FROM {_RECEIPTS} WHERE landed ORDER BY rowid DESC LIMIT {base.MOST_IMPORTS}"
        )
        with self._open() as connection, contextlib.suppress(duckdb.CatalogException):
            return [import_id for (import_id,) in connection.execute(query).fetchall()]
        return []

    def count_landings(self, source: str) -> int:
        with self._open() as connection:
            return len(self._entries(connection, source))

    def begin(self, import_id: str, types: dict[str, str], key: list[str]) -> str:
        parts = [f"{quoted(name)} {new_column(name, type_name).sql}" for name, type_name in types.items()]
        if key:
            parts.append(f"PRIMARY KEY ({', '.join(map(quoted, key))})")
        with self._open(writing=True, creating=True) as connection:
            home = self._home(connection)
            connection.begin().execute(_CREATE_RECEIPTS)
            connection.execute(f"CREATE OR REPLACE TABLE {_TARGET} AS SELECT ? AS home", [home])
            if parts:
                connection.execute(f"CREATE TABLE {self._table} ({', '.join(parts)})")
            connection.execute(f"INSERT INTO {_RECEIPTS} (import_id) VALUES (?)", [import_id]).commit()
        return import_id

    def check(self, asked: Publication) -> None:
        with self._open() as connection:
            self._checked(connection, asked)

    def _checked(self, connection: DuckDBPyConnection, asked: Publication) -> Table:
        table = self._read(connection)
        mark = None
        if self._entries(connection, asked.mark):
            mark = asked.mark
        self._require_as_planned(asked, table, mark)
        assert table
        return table

    def publish(self, asked: Publication) -> Receipt | Refusal | None:
        from bridge.warehouses.duckdb.publishing import Publishing  # which imports Arrow

        with self._open(writing=True) as connection:
            entries = self._entries(connection, asked.import_id)
            earlier = next(filter(None, entries.values()), None)
            if earlier or asked.token in entries:
                return earlier
            table = self._checked(connection, asked)
            base.require_no_rival(asked, lambda source: len(self._entries(connection, source)))
            landed = asked.allow_empty or any(
                self._chunks.batches(asked.left_out, (Action.WRITE, Action.DELETE))
            )
            connection.execute(_ADD_COUNTS).begin()
            counts = {}
            if landed:
                publishing = Publishing(connection, table, asked, self._chunks)
                counts = publishing.run()
                if publishing.refused:
                    return Refusal(publishing.refused)
                for source in asked.landings:
                    connection.execute(_NOTE, [source, asked.import_id])
            receipt = [asked.import_id, asked.token, landed, asked.outcome, json.dumps(counts)]
            columns = "import_id, token, landed, outcome, counts"
            connection.execute(
                f"INSERT INTO {_RECEIPTS} ({columns}) VALUES (?, ?, ?, ?, ?)", receipt
            ).commit()
        return Receipt(landed, asked.outcome, counts)

    def match(self, asked: Publication) -> list[Any]:
        from bridge.warehouses.duckdb.writer import as_typed
        from bridge.warehouses.library.changes import matching

        with self._open() as connection:
            for batch in self._chunks.batches():
                connection.register("bridge_rows", batch)
                rows = f"({as_typed(asked.columns, batch.schema.names, 'bridge_rows')})"
                return connection.execute(matching(asked, batch.schema.names, self._table, rows)).fetchall()
        return []

    def drop_if_empty(self, asked: Publication) -> None:
        with self._open(writing=True) as connection:
            self._checked(connection, asked)
            if not connection.execute(f"SELECT 1 FROM {self._table} LIMIT 1").fetchall():
                connection.execute(f"DROP TABLE {self._table}")

    def find(self, import_id: str) -> Receipt | None:
        with self._open() as connection:
            return next(filter(None, self._entries(connection, import_id).values()), None)

    def fence(self, import_id: str, token: str) -> None:
        with self._open(writing=True) as connection:
            entries = self._entries(connection, import_id)
            if entries and token not in entries:
                connection.execute(_NOTE, [import_id, token])

    def prune(self, import_id: str) -> None:
        """With its first row gone too, no attempt can publish."""
        with self._open(writing=True) as connection, contextlib.suppress(duckdb.CatalogException):
            connection.execute(f"DELETE FROM {_RECEIPTS} WHERE ? IN (import_id, token)", [import_id])


def _has_schema(connection: DuckDBPyConnection, name: str) -> bool:
    schemas = "FROM duckdb_schemas() WHERE database_name = 'target' AND lower(schema_name) = lower(?)"
    return bool(connection.execute(schemas, [name]).fetchall())


def _attach(connection: DuckDBPyConnection, statement: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.execute(statement)
            return
        except duckdb.IOException as error:
            if "Could not set lock" not in str(error):
                raise OSError(str(error)) from None
            if time.monotonic() > deadline:
                found = re.search(r"lock is held in (.*?PID \d+\)?)", str(error))
                holder = found[1] if found else "another process"
                raise IsHeld(holder) from None
        time.sleep(0.05)
