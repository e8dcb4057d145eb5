"""Fills a MySQL or MariaDB table by INSERTs of many rows."""

import contextlib
import functools
import hashlib
import re
from collections.abc import Iterator
from typing import Any

from bridge.tables.batch import Batch
from bridge.warehouses.mysql.catalog import is_mysql
from bridge.warehouses.sql.writer import Selection, Writer, python_rows, sift

# Bad values, broken constraints, no partition for the row (1526) and a trigger's SIGNAL (1644).
_ROW_FAULTS = {1048, 1062, 1264, 1265, 1292, 1366, 1367, 1406, 1451, 1452, 1526, 1586, 1644}
_ROW_FAULTS |= {4025}  # MariaDB's own: a CHECK
_ROW_FAULTS |= {3140, 3141, 3157, 3819, 3854, 3988}  # MySQL's own: JSON, a CHECK, a character set
_OTHER_KEY = 1242
_STATEMENT_CHARACTERS = 250_000


class MySQLWriter(Writer):
    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        lock = f"fanout table {hashlib.sha256(self.target.encode()).hexdigest()[:32]}"
        self.ask("SELECT GET_LOCK(%s, 86400)", lock)
        try:
            yield
        finally:
            with contextlib.suppress(self.driver.Error):
                self.driver.query(f"DO RELEASE_LOCK('{lock}')")

    def write(self, batches: list[Batch]) -> dict[int, str]:
        # Whoever took a turn between two of ours could wait for our rows, while we wait for the turn.
        needs_turns = len(batches) > 1 or self.table.refers_to_itself
        with self.alone() if needs_turns and self.table.has_unique_index else contextlib.nullcontext():
            return super().write(batches)

    def insert(self, batch: Batch) -> dict[int, str]:
        names = {column.name for column in batch.columns}
        marks = f"({', '.join(['%s'] * len(names))})"
        rows = python_rows(batch, lambda column: int if column.sql.startswith("bit") else None)
        # Duplicate keys lock gaps here, and a deadlock would end the whole transaction.
        spared = [[c.name] for c in self.table.columns if c.numbered and c.name not in names]
        may_collide = self.table.has_unique_index and not (spared and self.table.unique_keys == spared)
        with self.driver.cursor() as cursor:
            spelled = [cursor.mogrify(marks, row) for row in rows]
            with self.alone() if may_collide else contextlib.nullcontext():
                found = self._send(cursor, batch, spelled)
        return {batch.positions[index].as_py(): reason for index, reason in found.items()}

    def insert_selected(self, selection: Selection) -> bool:
        try:
            with self.driver.cursor() as cursor:
                self._execute(cursor, self.insert_select(selection) + self._on_duplicate(), selection.count)
        except self.driver.Error as error:
            if error.args[0] not in {*_ROW_FAULTS, _OTHER_KEY}:
                raise
            return False
        return True

    def _send(self, cursor: Any, batch: Batch, rows: list[str]) -> dict[int, str]:
        head = f"{self.sql.insert_head(batch.columns)} VALUES "
        tail = self._on_duplicate()

        def attempt(first: int, start: int, stop: int) -> str | None:
            statement = head + ",".join(rows[first + start : first + stop]) + tail
            if len(statement) > 4 * _STATEMENT_CHARACTERS and not self._fits_packet(statement):
                return "the row is larger than the server's max_allowed_packet"
            try:
                self._execute(cursor, statement, stop - start)
            except self.driver.Error as error:
                if error.args[0] == _OTHER_KEY and tail:
                    return "duplicate of another row under a unique key that is not the upsert's"
                if error.args[0] not in _ROW_FAULTS:
                    raise
                return re.sub(r" at row \d+$", "", str(error.args[1]))
            return None

        reasons: dict[int, str] = {}
        for first, size in _statements(rows):
            found = sift(size, functools.partial(attempt, first), lambda: self._suspect(cursor))
            reasons |= {first + index: reason for index, reason in found.items()}
        return reasons

    def _execute(self, cursor: Any, statement: str, sent: int) -> None:
        """The server counts an update that changes nothing like an insert, so the statement counts them."""
        matched = 0
        if self.plan.key:
            cursor.execute("SET @bridge_matched = 0")
        cursor.execute(statement)
        if self.plan.key:
            cursor.execute("SELECT @bridge_matched")
            matched = int(cursor.fetchone()[0])
        self.inserted += sent - matched
        if self.plan.key and self.updated_columns():
            self.updated += matched

    def _suspect(self, cursor: Any) -> int | None:
        """The row at which the last statement failed."""
        if is_mysql(self.connection):
            return None
        try:
            cursor.execute("GET DIAGNOSTICS CONDITION 1 @bridge_row = ROW_NUMBER")
        except self.driver.ProgrammingError:  # before MariaDB 10.7
            return None
        cursor.execute("SELECT @bridge_row")
        (number,) = cursor.fetchone()
        return int(number) - 1 if number else None

    def _fits_packet(self, statement: str) -> bool:
        limit: int = self.run("SELECT @@max_allowed_packet").scalar_one()
        return len(statement.encode(errors="replace")) + 16 < limit

    def _on_duplicate(self) -> str:
        if not self.plan.key:
            return ""
        key = [self.quote(name) for name in self.plan.key]
        same = " AND ".join(f"{name} = VALUES({name})" for name in key)
        # The clause fires for any unique key. A subquery with two rows stops it from updating a stranger.
        counting = "(@bridge_matched := @bridge_matched + 1)"
        guard = f"{key[0]} = IF({same} AND {counting}, {key[0]}, (SELECT {key[0]} UNION ALL SELECT {key[0]}))"
        return " ON DUPLICATE KEY UPDATE " + ", ".join(
            [guard, *(f"{n} = VALUES({n})" for n in self.updated_columns())]
        )


def _statements(rows: list[str]) -> Iterator[tuple[int, int]]:
    """The first row and the number of rows of each statement."""
    first = size = 0
    for index, row in enumerate(rows):
        if size and size + len(row) > _STATEMENT_CHARACTERS:
            yield first, index - first
            first, size = index, 0
        size += len(row)
    yield first, len(rows) - first
