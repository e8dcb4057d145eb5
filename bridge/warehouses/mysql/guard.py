"""Locks a MySQL or MariaDB table, and knows it by when it was made."""

import contextlib
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from bridge.imports.presence import Continuity
from bridge.warehouses.sql.guard import OUR_TABLES, Guard


class MySQLGuard(Guard):
    _LOCKED, _MISSING, _DENIED = 1205, 1146, 1142
    _is_denied = False

    def hold(self) -> bool:
        found = self._try(f"SELECT 1 FROM {self._table} LIMIT 0 FOR UPDATE")
        # MySQL refuses a writer's lock to a role that may only read and insert. A reader's stops DDL too.
        return self._try(f"SELECT 1 FROM {self._table} LIMIT 0") if self._is_denied else found

    def _run_impatiently(self, statement: str) -> None:
        try:
            with self._impatient():
                self.run(statement)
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

    def surroundings(self) -> list[Any]:
        query = f"""SELECT UNIX_TIMESTAMP(create_time) FROM information_schema.tables
            WHERE table_schema = DATABASE() AND table_name IN {OUR_TABLES}"""
        return [str(created) for (created,) in self.ask(query)]

    def continuity(self, storage: Any, surroundings: Any) -> Continuity:
        """A table's time proves nothing: it is to the second, and ALTER TABLE changes it."""
        return Continuity.RESTORED if self._was_restored(surroundings) else Continuity.UNKNOWN

    def _sees_all_rows(self) -> bool:
        return not self._is_denied
