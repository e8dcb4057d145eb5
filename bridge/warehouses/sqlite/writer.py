"""Fills a SQLite table, a row at a time or from the pending rows."""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any

from bridge.tables.batch import Batch
from bridge.tables.cells.base import shown
from bridge.tables.columns import Column
from bridge.warehouses.sql.rows import all_filled
from bridge.warehouses.sql.writer import Selection, Writer, python_rows
from bridge.warehouses.sqlite.catalog import SQLiteCatalog
from bridge.warehouses.sqlite.spellings import has_spellings
from bridge.warehouses.sqlite.statements import SQLiteStatements


def _as_number(column: Column) -> Callable[[str], Any] | None:
    """SQLite's own reading of a float can be off in the last digit."""
    if column.as_float:
        return lambda text: (
            int(text) if "." not in text and len(text) < 21 and abs(int(text)) < 2**63 else float(text)
        )
    return {"float": float, "integer": None if column.sql else int}.get(column.family)


class SQLiteWriter(Writer):
    sql: SQLiteStatements

    def alone(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()  # there is only ever one writer

    @contextlib.contextmanager
    def refusing_cascades(self) -> Iterator[None]:
        """ON CONFLICT REPLACE deletes the older row. If another refers to that, the new row is a reject."""
        references = SQLiteCatalog(self.connection).references(self.table) if self.table.referenced_by else []
        for number, reference in enumerate(references):
            old = {parent: f"OLD.{self.quote(child)}" for child, parent in reference.columns.items()}
            same = " AND ".join(f"{self.sql.cell(parent)} = {cell}" for parent, cell in old.items())
            is_orphan = (
                f"{all_filled(old.values())} AND NOT EXISTS (SELECT 1 FROM {self.target} WHERE {same})"
            )
            reason = self.sql.literal(f"it would replace a row that the table {reference.name!r} refers to")
            self.run(
                f"CREATE TEMP TRIGGER bridge_cascade_{number}"
                f" BEFORE DELETE ON main.{self.quote(reference.name)}"
                f" WHEN {is_orphan} BEGIN SELECT RAISE(ABORT, {reason}); END"
            )
        try:
            with self._counting_replaced():
                yield
        finally:
            for number in range(len(references)):
                self.driver.execute(f"DROP TRIGGER IF EXISTS temp.bridge_cascade_{number}")

    def may_leave_out_rows(self) -> bool:
        return self._says("table", "IGNORE") or self._says("trigger", "IGNORE")

    def _says(self, kind: str, word: str) -> bool:
        query = "SELECT sql FROM sqlite_master WHERE tbl_name = ? COLLATE NOCASE AND type = ?"
        return any(re.search(rf"\b{word}\b", sql, re.I) for (sql,) in self.ask(query, self.table.name, kind))

    @contextlib.contextmanager
    def _counting_replaced(self) -> Iterator[None]:
        """No trigger fires for such a row, and no counter has it."""
        if not self._says("table", r"CONFLICT\s+REPLACE"):
            yield
            return
        others = self.count(self.target) - self.inserted
        yield
        self.deleted += max(others + self.inserted - self.count(self.target), 0)

    def insert(self, batch: Batch) -> dict[int, str]:
        names = [column.name for column in batch.columns]
        values = (
            f"({self.quote_all(names)}) VALUES ({self._parameters(batch)})" if names else "DEFAULT VALUES"
        )
        statement = f"INSERT INTO {self.target} {values}{self.on_conflict()}"
        checks = self._deferred_checks(names)
        reasons: dict[int, str] = {}
        position = -1
        cursor = self.driver.cursor()
        sent = written = 0

        def feed() -> Iterator[tuple[Any, ...]]:
            nonlocal position, sent, written
            for position, row in remaining:
                if checks and (reason := next(filter(None, (check(row) for check in checks)), None)):
                    reasons[position] = reason
                else:
                    before = cursor.rowcount
                    yield row
                    sent += 1
                    written += cursor.rowcount - before  # 0 after RAISE(IGNORE), or ON CONFLICT IGNORE

        # A refused row undoes only itself, so the next call goes on from the row after it.
        remaining = zip(batch.positions.to_pylist(), python_rows(batch, _as_number), strict=True)
        with self._counting() as tally:
            while True:
                try:
                    cursor.executemany(statement, feed())
                except (self.driver.IntegrityError, self.driver.DataError) as error:
                    if not self.driver.in_transaction:  # the table says ON CONFLICT ROLLBACK
                        raise
                    reasons[position] = str(error)
                else:
                    tally(sent, written)
                    return reasons

    def _parameters(self, batch: Batch) -> str:
        columns = {f"?{number}": column for number, column in enumerate(batch.columns, 1)}
        key = {mark: column for mark, column in columns.items() if column.name in self.plan.key}
        respelled = {mark: self.sql.known_spelling(mark, key) for mark in key if has_spellings(key[mark])}
        return ", ".join(respelled.get(mark, mark) for mark in columns)

    def insert_selected(self, selection: Selection) -> bool:
        if self._deferred_checks([column.name for column in selection.columns.values()]):
            return False
        with self._counting() as tally:
            self.driver.execute("SAVEPOINT bridge_rows")  # the table may say ON CONFLICT FAIL
            try:
                moved = self.driver.execute(self.insert_select(selection) + self.on_conflict())
            except (self.driver.IntegrityError, self.driver.DataError):
                if not self.driver.in_transaction:
                    raise
                self.driver.execute("ROLLBACK TO bridge_rows")
                moved = None
            else:
                tally(selection.count, moved.rowcount)
            self.driver.execute("RELEASE bridge_rows")
        return moved is not None

    @contextlib.contextmanager
    def _counting(self) -> Iterator[Callable[[int, int], None]]:
        """Yields a function that takes the rows sent and those written, since the block began."""
        if not self.plan.key:
            yield lambda sent, written: self.tally(sent, written, 0)
            return

        def tally(sent: int, written: int) -> None:
            (inserted,) = self.driver.execute("SELECT rows FROM temp.bridge_inserted").fetchone()
            self.tally(sent, inserted, written - inserted)

        # SQLite counts an upsert's inserts and updates together. Only this connection has the trigger.
        self.driver.execute("CREATE TEMP TABLE bridge_inserted AS SELECT 0 AS rows")
        self.driver.execute(
            f"CREATE TEMP TRIGGER bridge_count AFTER INSERT ON {self.target}"
            " BEGIN UPDATE bridge_inserted SET rows = rows + 1; END"
        )
        try:
            yield tally
        finally:
            self.driver.execute("DROP TRIGGER IF EXISTS temp.bridge_count")
            self.driver.execute("DROP TABLE IF EXISTS temp.bridge_inserted")

    def _deferred_checks(self, names: list[str]) -> list[Callable[[tuple[Any, ...]], str | None]]:
        """A deferred foreign key cannot be made immediate, and would fail the whole commit."""
        query = """
            SELECT f.id, f."table", f."from",
              coalesce(f."to", (SELECT name FROM pragma_table_info(f."table") WHERE pk = f.seq + 1))
            FROM sqlite_master m, pragma_foreign_key_list(m.name) f
            WHERE m.type = 'table' AND m.name = ? COLLATE NOCASE AND m.sql LIKE '%DEFERRED%'
        """
        links: dict[tuple[int, str], dict[str, str]] = {}
        for number, parent, ours, theirs in self.ask(query, self.table.name):
            links.setdefault((number, parent), {})[ours] = theirs
        return [
            self._check(names, parent, link) for (_, parent), link in links.items() if set(link) <= set(names)
        ]

    def _check(
        self, names: list[str], parent: str, link: dict[str, str]
    ) -> Callable[[tuple[Any, ...]], str | None]:
        same = " AND ".join(f"{self.quote(column)} = ?" for column in link.values())
        query = f"SELECT 1 FROM {self.quote(parent)} WHERE {same}"
        ours = [names.index(name) for name in link]
        is_self = parent.lower() == self.table.name.lower()
        theirs = [names.index(name) for name in link.values() if is_self and name in names]

        def check(row: tuple[Any, ...]) -> str | None:
            key = [row[index] for index in ours]
            if (
                None in key
                or key == [row[index] for index in theirs]
                or self.driver.execute(query, key).fetchall()
            ):
                return None
            cells = ", ".join(shown(str(cell)) for cell in key)
            return (
                f"column {', '.join(map(repr, link))}: {cells} is not in {parent}, as a foreign key requires"
            )

        return check
