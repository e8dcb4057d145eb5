"""Knows a SQLite table by its first page."""

from typing import Any

from bridge.imports.presence import Continuity
from bridge.warehouses.sql.guard import Guard


class SQLiteGuard(Guard):
    def hold(self) -> bool:
        return bool(self.storage())  # its one lock is the whole database's

    def storage(self) -> Any:
        query = "SELECT rootpage FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
        return [page for (page,) in self.ask(query, self._name)]

    def surroundings(self) -> list[Any]:
        return [self.run("PRAGMA schema_version").scalar()]

    def continuity(self, storage: Any, surroundings: Any) -> Continuity:
        """A new table often gets the page of one that was dropped, so any DDL leaves it open."""
        is_same = (storage, surroundings) == (self.storage(), self.surroundings())
        return Continuity.SAME if is_same else Continuity.UNKNOWN
