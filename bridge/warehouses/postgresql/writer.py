"""COPY, and INSERT where COPY cannot do the job."""

import contextlib
import functools
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import sqlalchemy as sa

from bridge.core.interruptions import CheckFailed
from bridge.tables.batch import Batch
from bridge.tables.cells.base import shown
from bridge.tables.columns import Column
from bridge.warehouses.postgresql import probes
from bridge.warehouses.postgresql.catalog import holds_money
from bridge.warehouses.postgresql.copy import copy_binary, copy_text, failed_row
from bridge.warehouses.postgresql.guard import TREE
from bridge.warehouses.sql.writer import Selection, Writer, sift

# Bad data, a broken constraint, a key twice in one upsert, a trigger's RAISE, a value too big to index.
_KEY_TWICE = "21000"
_ROW_FAULTS = ("22", "23", _KEY_TWICE, "P0001", "54000")
_HELD_UP = ("55P03", "40P01")  # a lock's timeout, a deadlock
_PATIENCE = "50ms"
_MOST_TURNS = 5
_MOST_OPEN_SAVEPOINTS = 32
_LOCK_SPACE = int.from_bytes(b"brdg")
_MOST_ROWS_SORTED = 50_000
_COUNTS = f"""{TREE} SELECT sum(pg_stat_get_xact_tuples_inserted(oid)) AS inserted,
  sum(pg_stat_get_xact_tuples_deleted(oid)) AS deleted FROM tree"""
_TYPES = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass;"


class PostgreSQLWriter(Writer):
    _has_turn = False
    _suspect: int | None = None  # the row at which the last attempt failed, if the server said so
    _types: dict[str, str] | None = None

    def start_over(self) -> None:
        super().start_over()
        self._savepoints = 0

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        self.run(f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, {zlib.crc32(self.target.encode()) >> 1})")
        self._has_turn = True
        yield

    def write(self, batches: list[Batch]) -> dict[int, str]:
        """Chunks that share keys can deadlock, which the server takes a second to notice.

        So a chunk that has to wait soon gives up all that it holds, and starts again in turn.
        """
        if self._has_turn or not self.table.has_unique_index:
            return super().write(batches)
        self.run(f"SAVEPOINT bridge_chunk; SET LOCAL lock_timeout = '{_PATIENCE}'")
        turns = 0
        counts = (self.not_kept, self.inserted, self.updated, self.deleted)
        while True:
            try:
                if turns:
                    with self.alone():
                        reasons = super().write(batches)
                else:
                    reasons = super().write(batches)
            except sa.exc.DBAPIError as error:
                if getattr(error.orig, "sqlstate", None) not in _HELD_UP or turns == _MOST_TURNS:
                    raise
                self.run("ROLLBACK TO bridge_chunk")
                turns += 1
                self._savepoints = 0
                self.not_kept, self.inserted, self.updated, self.deleted = counts
            else:
                self.run("SET LOCAL lock_timeout TO DEFAULT")
                return reasons

    def insert(self, batch: Batch) -> dict[int, str]:
        if self._attempt(batch) is None:
            return {}
        reasons: dict[int, str] = {}
        # A key's second row is a duplicate only if its first gets in, so it waits for a second round.
        for is_last_round in (False, True):
            refused, waiting = self._probe(batch)
            if is_last_round:
                waiting = set()
            reasons |= refused | self._sift(batch.without({*refused, *waiting}))
            if not waiting:
                break
            batch = batch.only(waiting)
        return reasons

    def _sift(self, batch: Batch) -> dict[int, str]:
        def attempt(start: int, stop: int) -> str | None:
            return self._attempt(batch.slice(start, stop - start))

        found = sift(len(batch), attempt, lambda: self._suspect)
        return {batch.positions[index].as_py(): reason for index, reason in found.items()}

    def _attempt(self, batch: Batch) -> str | None:
        if self.plan.key:
            batch = batch.last_of_each(self.plan.key)
        error = self._refusal(lambda cursor: self._send(cursor, batch))
        if error is None:
            return None
        self._suspect = failed_row(error.diag.context)
        detail = error.diag.message_detail
        if detail and error.sqlstate not in ("23502", "23514"):  # those repeat the row
            return f"{error.diag.message_primary}: {detail}"
        return str(error.diag.message_primary)

    def _refusal(self, send: Callable[[Any], int]) -> Any:
        """The error for which the database took none of the rows, if any. `send` says how many it sent."""
        try:
            with self._savepoint() as cursor:
                self._send_and_count(cursor, send)
        except self.driver.Error as error:
            if self.plan.key and error.diag.source_function == "RewriteQuery":
                raise CheckFailed(
                    f"PostgreSQL cannot upsert into the table {self.table.name!r}, which has a rule on "
                    "INSERT or UPDATE; make that rule a trigger, or use mode='replace'"
                ) from None
            if not (error.sqlstate or "").startswith(_ROW_FAULTS):
                raise
            return error.with_traceback(None)
        return None

    def insert_selected(self, selection: Selection) -> bool:
        cells = {column.name: self.sql.as_cell(name, column) for name, column in selection.columns.items()}
        if not self._has_types_of(list(selection.columns.values())):
            return False  # an assignment could round what COPY would refuse
        listed = ", ".join(cells.values())
        rows, line = selection.rows, selection.line
        # Workers wrote the rows nearly in order. Sorting many costs as much as inserting them.
        shows_order = self.table.rewrites_rows or any(
            column.numbered and column.name not in cells for column in self.table.columns
        )
        order = ""
        if shows_order or selection.count <= _MOST_ROWS_SORTED:
            order = f" ORDER BY {line}"

        def insert(rows: str, count: int, cursor: Any) -> int:
            head = self.sql.insert_head(list(selection.columns.values()))
            cursor.execute(f"{head} SELECT {listed} FROM {rows}{order}{self.on_conflict()}", prepare=False)
            return count

        error = self._refusal(functools.partial(insert, rows, selection.count))
        if error is not None and error.sqlstate == _KEY_TWICE and self.plan.key:
            keys = {name: c for name, c in selection.columns.items() if c.name in self.plan.key}
            key = ", ".join(self.sql.as_key(name, column) for name, column in keys.items())
            last = f"(SELECT DISTINCT ON ({key}) * FROM {rows} ORDER BY {key}, {line} DESC) last"
            error = self._refusal(functools.partial(insert, last, self.count(last)))
        return error is None

    @contextlib.contextmanager
    def _savepoint(self) -> Iterator[Any]:
        from psycopg import RawCursor  # an optional extra; this cursor leaves a % alone

        before = ""
        reads_types = bool(self.table.columns) and self._types is None
        if reads_types:  # here, it saves a trip
            before += self._types_query()
        if not self._savepoints:
            before += "SET CONSTRAINTS ALL IMMEDIATE;"
        # Releasing one hands its rows' waiters to the whole transaction, which a rollback then cannot
        # free. So the first few stay open; each holds a lock, which is why not all do.
        if self._savepoints >= _MOST_OPEN_SAVEPOINTS:
            before += "RELEASE bridge_rows;"
        self._savepoints += 1
        with RawCursor(self.driver) as cursor:
            cursor.execute(f"{before} SAVEPOINT bridge_rows", prepare=False)
            if reads_types:
                self._types = dict(cursor.fetchall())
            try:
                yield cursor
            except self.driver.Error:
                if not self.driver.closed:
                    cursor.execute("ROLLBACK TO bridge_rows", prepare=False)
                raise

    def _send_and_count(self, cursor: Any, send: Callable[[Any], int]) -> None:
        """A statement's own count tells no insert from an update, and lacks rows that a trigger routed."""
        if not (self.plan.key or self.table.rewrites_rows):
            self.tally(send(cursor), cursor.rowcount, 0)
            return
        before = self._counts()
        sent = send(cursor)
        after = self._counts()
        inserted = min(int(after.inserted - before.inserted), sent)
        self.deleted += int(after.deleted - before.deleted)
        if self.plan.key:
            self.tally(sent, inserted, max(cursor.rowcount - inserted, 0))
        else:
            self.tally(sent, max(inserted, cursor.rowcount), 0)

    def _counts(self) -> Any:
        """So far in this transaction, in the table or, as by a trigger, in one that inherits from it."""
        return self.ask(_COUNTS, self.target)[0]

    def _send(self, cursor: Any, batch: Batch) -> int:
        names = self.quote_all(column.name for column in batch.columns)
        if not batch.columns:
            cursor.execute(f"INSERT INTO {self.target} SELECT FROM generate_series(1, {len(batch)})")
        elif self.plan.key or not self.table.takes_copy:
            rows, arrays = probes.as_relation(
                self, batch, {column.name: column.cast for column in batch.columns}
            )
            insert = f"{self.sql.insert_head(batch.columns)} SELECT {names} FROM ({rows}) r"
            cursor.execute(insert + self.on_conflict(), arrays, prepare=False)
        else:
            statement = f"COPY {self.target} ({names}) FROM STDIN"
            binary = None
            if self._has_types_of(batch.columns):
                binary = copy_binary(batch)
            if binary:
                statement += " (FORMAT binary)"
            with cursor.copy(statement) as copy:
                for piece in binary or [copy_text(batch.data).to_pybytes()]:
                    copy.write(piece)
        return len(batch)

    def _has_types_of(self, columns: list[Column]) -> bool:
        """Someone may have altered the table since it was planned for. The guard keeps them off by now."""
        if not self.table.columns:
            return True
        if self._types is None:
            self._types = dict(self.driver.execute(self._types_query()).fetchall())
        return all(self._types.get(column.name) == column.sql for column in columns)

    def _types_query(self) -> str:
        from psycopg.sql import quote

        return _TYPES % quote(self.target, self.driver)

    @functools.cached_property
    def _probes(self) -> list[probes.Probe]:
        if self.table.rewrites_rows or not self.table.columns:
            return []
        unique = []
        if not self.plan.key:
            unique = probes.unique_probes(self, self.target)
        return probes.constraint_probes(self, self.target) + unique

    def _probe(self, batch: Batch) -> tuple[dict[int, str], set[int]]:
        """The rows that are sure to be refused, and those that repeat an earlier row's key."""
        types = {}
        for column in batch.columns:
            types[column.name] = column.cast if holds_money(column) else column.sql
        refused: dict[int, str] = {}
        waiting = set()
        for probe in self._probes:
            if not probe.columns or not all(name in types for name in probe.columns):
                continue
            rows, arrays = probes.as_relation(self, batch, {name: types[name] for name in probe.columns})
            try:
                with self._savepoint() as cursor:
                    query = f"WITH bridge_rows AS MATERIALIZED ({rows}) {probe.query}"
                    found = cursor.execute(query, arrays, prepare=False).fetchall()
            except (self.driver.DataError, self.driver.IntegrityError, self.driver.ProgrammingError):
                continue  # a probe only saves time; sifting finds the same rows
            for number, is_sure in found:
                position = batch.positions[number - 1].as_py()
                if is_sure:
                    refused.setdefault(
                        position, f"{_cells(batch, number - 1, probe.columns)} {probe.complaint}"
                    )
                else:
                    waiting.add(position)
        return refused, waiting - set(refused)


def _cells(batch: Batch, index: int, names: list[str]) -> str:
    values = []
    for name in names:
        cell = batch.data.column(name)[index].as_py()
        if cell is None:
            values.append("NULL")
        else:
            values.append(shown(cell))
    noun = "columns" if len(names) > 1 else "column"
    return f"{noun} {', '.join(map(repr, names))}: {', '.join(values)}"
