"""What others do to a table meanwhile: they lock, empty, truncate, swap or drop it."""

import abc
from typing import Any

import sqlalchemy as sa

from bridge.core.interruptions import Blocked
from bridge.imports.presence import Continuity
from bridge.warehouses.sql.text import Sql

OUR_TABLES = "('bridge_alembic_version', 'bridge_target')"  # a ledger's and a target's, which nothing alters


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

    @abc.abstractmethod
    def surroundings(self) -> list[Any]:
        """Plain JSON that changes when the whole database is made anew."""

    @abc.abstractmethod
    def continuity(self, storage: Any, surroundings: Any) -> Continuity:
        """Whether it is the table that had these. `surroundings` is empty if it was not noted."""

    def _was_restored(self, surroundings: Any) -> bool:
        return bool(surroundings) and not set(surroundings) & set(self.surroundings())

    def hold_unchanged(self, storage: Any) -> str | None:
        """`hold`, and tell what has become of the table since it had this `storage`, if anything."""
        if not self.hold():
            return "dropped"
        return self._change_since(storage) if storage else None

    def _change_since(self, storage: Any) -> str | None:
        return None if self.storage() == storage else "swapped or altered"

    def alter(self, change: str) -> None:
        """Raises `Blocked` if others keep using the table."""
        self._run_impatiently(f"ALTER TABLE {self._table} {change}")

    def drop_if_empty(self) -> None:
        """Raises `Blocked` if others keep using the table."""
        if self.is_empty():
            self._run_impatiently(f"DROP TABLE {self._table}")

    def _run_impatiently(self, statement: str) -> None:
        self.run(statement)

    def is_empty(self, condition: str = "1 = 1") -> bool:
        """Whether no row meets `condition`. A table whose rows we may not see is never empty."""
        if not self.hold():
            return True
        if not self._sees_all_rows():
            return False
        return self.run(f"SELECT 1 FROM {self._table} WHERE {condition} LIMIT 1").first() is None

    def has_row_policy(self) -> bool:
        """Whether row-level security applies to this role."""
        return False

    def has_policy_to_read(self) -> bool:
        """Whether row-level security shows this role any rows."""
        return True

    def has_tenants(self) -> bool:
        """Whether row-level security applies to any role."""
        return False

    def relatives(self) -> list[Any]:
        """The schema and name of each table that shows some of the same rows: its parents and partitions."""
        return []

    def _sees_all_rows(self) -> bool:
        return True

    def _blocked(self) -> Blocked:
        return Blocked(f"a lock that another session has on the table {self._name!r}")
