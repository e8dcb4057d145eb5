"""Writes prepared rows in a DuckDB transaction. It has no savepoints, so bad rows are looked for first."""

import contextlib
from typing import Any

import duckdb

from bridge.tables.columns import Column, Table
from bridge.warehouses.duckdb.catalog import Catalog
from bridge.warehouses.library.base import LINE, quoted
from bridge.warehouses.library.changes import differs


def as_typed(columns: list[Column], names: list[str], rows: str) -> str:
    """A query for `rows`, with each of these names that is a column cast to its type."""
    types = {column.name: f"::{column.sql}" for column in columns}
    cells = [f"{quoted(name)}{types.get(name, '')} AS {quoted(name)}" for name in names]
    return f"SELECT {', '.join(cells)} FROM {rows}"


def as_collated(key: list[str], table: str, rows: str) -> str:
    """A union gives these quoted columns of the query `rows` the collation that they have in the table."""
    if not key:
        return rows
    return f"SELECT {', '.join(key)} FROM {table} WHERE false UNION ALL BY NAME {rows}"


class Writer:
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, table: Table, key: list[str], *, only_changes: bool
    ) -> None:
        self._run, self._connection, self._table = connection.execute, connection, table
        self._target = f"target.{quoted(table.schema)}.{quoted(table.name)}"
        self._key = list(map(quoted, key))
        self._only_changes = only_changes
        self.updated = 0
        self.refused: dict[int, str] = {}
        catalog = Catalog(connection, table.schema, table.name)
        self._checks = catalog.constraints("CHECK", "constraint_text, expression")
        self._links = catalog.constraints(
            "FOREIGN KEY",
            "constraint_text, constraint_column_names, referenced_table, referenced_column_names",
        )
        self._indexed = catalog.indexed_columns([column.name for column in table.columns])
        self._unique = [(f"the index {name}", parts) for name, parts in catalog.unique_indexes()] + [
            (text, list(map(quoted, names)))
            for kind in ("PRIMARY KEY", "UNIQUE")
            for text, names in catalog.constraints(kind, "constraint_text, constraint_column_names")
            if set(names) != set(key)
        ]

    def write(self, reader: Any) -> None:
        """`reader` gives Arrow batches of the same columns."""
        columns = [column for column in self._table.columns if column.name in reader.schema.names]
        names = [quoted(column.name) for column in columns]
        if not names:  # every cell is left to its default
            for _ in range(len(reader.read_all())):
                self._run(f"INSERT INTO {self._target} DEFAULT VALUES")
            return
        self._connection.register("bridge_rows", reader)
        listed = ", ".join(names)
        if not (self._key or self._checks or self._links or self._unique):
            self._run(f"INSERT INTO {self._target} ({listed}) SELECT {listed} FROM bridge_rows")
            return
        rows = as_typed(columns, reader.schema.names, "bridge_rows")
        self._run(
            f"CREATE OR REPLACE TEMP TABLE bridge_pending AS {as_collated(self._key, self._target, rows)}"
        )
        self._sift()
        parents_are_there = " AND ".join(self._has_parent(link) for link in self._own_links(columns))
        if not parents_are_there:
            self._write_pending(columns, "true")
            return
        # DuckDB looks for a row's parent only among the rows of earlier statements.
        while self._run(f"FROM bridge_pending p WHERE {parents_are_there} LIMIT 1").fetchall():
            ready = f"SELECT {LINE} FROM bridge_pending p WHERE {parents_are_there}"
            self._run(f"CREATE OR REPLACE TEMP TABLE bridge_ready AS {ready}")
            self._write_pending(columns, f"{LINE} IN (FROM bridge_ready)")
            self._run(f"DELETE FROM bridge_pending WHERE {LINE} IN (FROM bridge_ready)")
        self._refuse(f"SELECT {LINE} FROM bridge_pending", f"it breaks {self._own_links(columns)[0][0]}")

    def _write_pending(self, columns: list[Column], which: str) -> None:
        rows, is_new = f"(FROM bridge_pending WHERE {which}) s", "true"
        if self._key:
            same = " AND ".join(f"t.{name} = s.{name}" for name in self._key)
            self._update(
                [c.name for c in columns if not (c.numbered or quoted(c.name) in self._key)], rows, same
            )
            is_new = f"NOT EXISTS (FROM {self._target} t WHERE {same})"
        listed = ", ".join(quoted(column.name) for column in columns)
        new = f"SELECT {listed} FROM {rows} WHERE {is_new} ORDER BY {LINE}"
        self._run(f"INSERT INTO {self._target} ({listed}) {new}")

    def _update(self, names: list[str], rows: str, same: str) -> None:
        """Setting an indexed column deletes the row and inserts it again, which a foreign key to it refuses.

        So such columns are set only in the rows where one of them changes.
        """
        if not names:
            return
        indexed = [name for name in names if name in self._indexed]
        wanted = differs(names) if self._only_changes else "true"
        others = [name for name in names if name not in indexed]
        matched = f"SELECT count(*) FROM {self._target} t, {rows} WHERE {same} AND ({wanted})"
        self.updated += self._run(matched).fetchall()[0][0]
        for group, condition in ((others, wanted), (indexed, differs(indexed))):
            if group:
                changes = ", ".join(f"{quoted(name)} = s.{quoted(name)}" for name in group)
                self._run(f"UPDATE {self._target} t SET {changes} FROM {rows} WHERE {same} AND ({condition})")

    def _own_links(self, columns: list[Column]) -> list[Any]:
        """The foreign keys from these columns to the table itself."""
        names = {column.name for column in columns}
        return [link for link in self._links if self._is_own(link) and names.issuperset(link[1])]

    def _is_own(self, link: Any) -> bool:
        return bool(link[2].lower() == self._table.name.lower())

    def _has_parent(self, link: Any) -> str:
        _, ours, parent, theirs = link
        needs_none = " OR ".join(f"p.{quoted(name)} IS NULL" for name in ours)
        same = " AND ".join(f"t.{quoted(t)} = p.{quoted(p)}" for p, t in zip(ours, theirs, strict=True))
        parents = f"target.{quoted(self._table.schema)}.{quoted(parent)}"
        return f"({needs_none} OR EXISTS (FROM {parents} t WHERE {same}))"

    def _sift(self) -> None:
        lines = f"SELECT {LINE} FROM bridge_pending p"
        for text, expression in self._checks:
            self._refuse(f"{lines} WHERE NOT ({expression})", f"it breaks {text}")
        for link in self._links:
            if not self._is_own(link):
                self._refuse(f"{lines} WHERE NOT {self._has_parent(link)}", f"it breaks {link[0]}")
        if self._key:  # the last row of each key wins
            last = f"max({LINE}) OVER (PARTITION BY {', '.join(self._key)})"
            self._run(f"DELETE FROM bridge_pending WHERE {LINE} IN ({lines} QUALIFY {LINE} < {last})")
        for text, parts in self._unique:
            self._refuse(self._duplicates(parts), f"it is a duplicate by {text}")

    def _duplicates(self, parts: list[str]) -> str:
        """The lines that repeat a row of the table, other than the one they update, or an earlier line."""
        filled = " AND ".join(f"{part} IS NOT NULL" for part in parts)
        values = f"row({', '.join(parts)}) AS value, row({', '.join(self._key) or 0}) AS key"
        other = ""
        if self._key:
            other = " AND t.key IS DISTINCT FROM p.key"
        return f"""WITH p AS (SELECT {LINE}, {values} FROM bridge_pending WHERE {filled})
            SELECT {LINE} FROM p SEMI JOIN (SELECT {values} FROM {self._target}) t ON t.value = p.value{other}
            UNION SELECT {LINE} FROM p QUALIFY {LINE} > min({LINE}) OVER (PARTITION BY value)"""

    def _refuse(self, lines: str, reason: str) -> None:
        # A rule on a column that the rows lack is left to the insert.
        with contextlib.suppress(duckdb.BinderException):
            gone = self._run(f"DELETE FROM bridge_pending WHERE {LINE} IN ({lines}) RETURNING {LINE}")
            self.refused |= {line: reason for (line,) in gone.fetchall()}
