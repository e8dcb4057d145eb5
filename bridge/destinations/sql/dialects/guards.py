"""What others do to a table meanwhile: they lock, empty, truncate, swap or drop it."""

import abc
import contextlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from bridge.database.driver import driver_of
from bridge.destinations.base import Blocked
from bridge.destinations.sql.dialects.sql import Sql

# The table and its partitions or children.
POSTGRESQL_TREE = """
WITH RECURSIVE tree(oid) AS (
  SELECT to_regclass(%s)::oid UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = tree.oid)
"""
_FILES = f"""{POSTGRESQL_TREE}SELECT oid, relfilenode, reltuples FROM pg_class
WHERE oid = ANY (ARRAY(SELECT oid FROM tree)) ORDER BY oid <> to_regclass(%s)"""
_OWN_FILE = "SELECT oid, relfilenode, reltuples FROM pg_class WHERE oid = to_regclass(%s)"  # plans far sooner


class Guard(Sql, abc.ABC):
    sees_truncation = False  # its `storage` changes with TRUNCATE, and not with an ordinary ALTER TABLE

    def __init__(self, connection: sa.Connection, schema: str, name: str) -> None:
        super().__init__(connection)
        self._schema, self._name = schema, name
        self._table = self.quote(schema, name)

    @abc.abstractmethod
    def hold(self) -> bool:
        """Keep the table from DDL until the transaction ends, or raise `Blocked`. False if it is missing."""

    @abc.abstractmethod
    def storage(self) -> Any:
        """Plain JSON that tells this table from another of its name."""

    def hold_unchanged(self, storage: Any) -> str | None:
        """`hold`, and tell what has become of the table since it had this `storage`, if anything."""
        if not self.hold():
            return "dropped"
        return self._change_since(storage) if storage else None

    def _change_since(self, storage: Any) -> str | None:
        return None if self.storage() == storage else "swapped or altered"

    def alter(self, change: str) -> None:
        """Raises `Blocked` if others keep using the table."""
        self.run(f"ALTER TABLE {self._table} {change}")

    def is_empty(self, rows: sa.Select[Any] | None = None) -> bool:
        """Whether it has no rows, or none of these. A table whose rows we may not see is never empty."""
        if not self.hold():
            return True
        if not self._sees_all_rows():
            return False
        if rows is None:
            return self.run(f"SELECT 1 FROM {self._table} LIMIT 1").first() is None
        return self.connection.execute(rows.limit(1)).first() is None

    def has_row_policy(self) -> bool:
        """Whether row-level security applies to this role."""
        return False

    def _sees_all_rows(self) -> bool:
        return True

    def _blocked(self) -> Blocked:
        return Blocked(f"a lock that another session has on the table {self._name!r}")


class PostgreSQLGuard(Guard):
    sees_truncation = True
    _file_when_held: list[Any] | None = None

    def hold(self) -> bool:
        from psycopg.sql import quote  # an optional extra

        self._file_when_held = None
        try:
            with driver_of(self.connection) as driver:
                # This takes a writer's lock. LOCK TABLE would need more than a grant on some columns.
                cursor = driver.execute(
                    f"SAVEPOINT bridge_hold; SET LOCAL lock_timeout = '250ms';"
                    f" EXPLAIN INSERT INTO {self._table} DEFAULT VALUES;"
                    " SET LOCAL lock_timeout TO DEFAULT; RELEASE bridge_hold;"
                    + _OWN_FILE
                    % quote(self._table, driver),
                    prepare=False,
                )
                while cursor.nextset():
                    pass
                self._file_when_held = cursor.fetchall()  # which spares a chunk a round trip
        except sa.exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None)
            if state == "55P03":
                raise self._blocked() from None
            if error.connection_invalidated:
                raise
            self.run("ROLLBACK TO bridge_hold; RELEASE bridge_hold")
            return state not in ("42P01", "3F000")  # no such table or schema; writing will tell of the rest
        return True

    def alter(self, change: str) -> None:
        self.run("SET LOCAL lock_timeout = '1s'")
        try:
            super().alter(change)
        except sa.exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) in ("55P03", "40P01"):
                raise self._blocked() from None
            raise
        self.run("SET LOCAL lock_timeout TO DEFAULT")

    def storage(self) -> Any:
        return [[oid, file] for oid, file, _ in self._files()]

    def _change_since(self, storage: Any) -> str | None:
        before = dict(storage)
        files = self._file_when_held if self._file_when_held and len(before) == 1 else self._files()
        if files[0][0] != storage[0][0]:
            return "swapped for another"
        # VACUUM FULL also makes new files, but leaves a count of their rows.
        counts = [count for oid, file, count in files if before.get(oid, file) != file]
        return "truncated" if counts and (min(counts) < 0 or not any(counts)) else None

    def _files(self) -> list[Any]:
        return self.ask(_FILES, self._table, self._table)

    def has_row_policy(self) -> bool:
        return bool(self.ask("SELECT row_security_active(to_regclass(%s))", self._table)[0][0])

    def _sees_all_rows(self) -> bool:
        query = """SELECT has_any_column_privilege(t, 'SELECT') AND NOT row_security_active(t)
            FROM to_regclass(%s) t"""
        return bool(self.ask(query, self._table)[0][0])


class MariaDBGuard(Guard):
    _LOCKED, _MISSING, _DENIED = 1205, 1146, 1142
    _is_denied = False

    def hold(self) -> bool:
        found = self._try(f"SELECT 1 FROM {self._table} LIMIT 0 FOR UPDATE")
        # MySQL refuses a writer's lock to a role that may only read and insert. A reader's stops DDL too.
        return self._try(f"SELECT 1 FROM {self._table} LIMIT 0") if self._is_denied else found

    def alter(self, change: str) -> None:
        try:
            with self._impatient():
                super().alter(change)
        except sa.exc.DBAPIError as error:
            if error.orig and error.orig.args[0] == self._LOCKED:
                raise self._blocked() from None
            raise

    def _try(self, query: str) -> bool:
        self._is_denied = False
        try:
            with self._impatient():
                self.run(query)
        except sa.exc.DBAPIError as error:
            code = error.orig.args[0] if error.orig else None
            if code == self._LOCKED:
                raise self._blocked() from None
            if code not in (self._MISSING, self._DENIED):
                raise
            self._is_denied = code == self._DENIED
            return bool(code != self._MISSING)
        return True

    @contextlib.contextmanager
    def _impatient(self) -> Iterator[None]:
        self.run("SET SESSION lock_wait_timeout = 1")
        try:
            yield
        finally:
            if not self.connection.invalidated:
                self.run("SET SESSION lock_wait_timeout = DEFAULT")

    def storage(self) -> Any:
        query = """SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables
            WHERE table_schema = %s AND table_name = %s"""
        return [str(created) for (created,) in self.ask(query, self._schema, self._name)]

    def _sees_all_rows(self) -> bool:
        return not self._is_denied


class SQLiteGuard(Guard):
    def hold(self) -> bool:
        return bool(self.storage())  # its one lock is the whole database's

    def storage(self) -> Any:
        query = "SELECT rootpage FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
        return [page for (page,) in self.ask(query, self._name)]
