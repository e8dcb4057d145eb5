"""The way in to the ledger: its database, its stores, and imports read or locked."""

import contextlib
from collections.abc import Iterator

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.core.limits import Limits
from bridge.core.settings import DEFAULT_LEASE_SECONDS, Settings
from bridge.database.engine import Database
from bridge.ledger import migrations
from bridge.ledger.job import Job
from bridge.ledger.record import SELECT_RECORDS, ImportRecord
from bridge.ledger.schema import Row, imports
from bridge.ledger.store import DatabaseStore, FileStore, Store, open_store

_READ = SELECT_RECORDS.where(imports.c.id == sa.bindparam("import_id"))
_LOCK = _READ.with_for_update()
_SHORTEST_IDLE_SECONDS = 2.0


class UnknownImport(UsageError):
    """The ledger has no import with this id."""


class Ledger:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database_url)
        self.lease_seconds = settings.lease_seconds or DEFAULT_LEASE_SECONDS
        self.database.ledger_schema = migrations.upgrade(self.database, settings)

    def new_store(self) -> Store:
        if self.settings.store_url:
            return FileStore(self.settings.store_url)
        return DatabaseStore(self.database)

    def store(self, name: str | None) -> Store:
        return open_store(name, self.database, self.settings)

    def read(self, import_id: str) -> ImportRecord:
        with self.database.transaction(reading=True) as connection:
            return self.look(connection, import_id)

    def look(self, connection: sa.Connection, import_id: str) -> ImportRecord:
        return self._one(connection, _READ, import_id)

    def lock(self, connection: sa.Connection, import_id: str) -> ImportRecord:
        self.limit_idling(connection, self.lease_seconds)
        return self._one(connection, _LOCK, import_id)

    @contextlib.contextmanager
    def locked(self, import_id: str) -> Iterator[tuple[sa.Connection, ImportRecord]]:
        with self.database.transaction() as connection:
            yield connection, self.lock(connection, import_id)

    def limit_idling(self, connection: sa.Connection, lease_seconds: float) -> None:
        """A process that freezes while it holds a lock must not hold up the rest for ever."""
        self.database.dialect.limit_idling(connection, idle_limit(lease_seconds))

    def job(self, import_id: str) -> Job:
        with self.database.transaction(reading=True) as connection:
            return job_of(connection, import_id)

    def unknown(self, import_id: str) -> UnknownImport:
        return UnknownImport(f"there is no import {import_id!r} in {self.database.name}")

    def _one(self, connection: sa.Connection, query: sa.Executable, import_id: str) -> ImportRecord:
        row = connection.execute(query, {"import_id": import_id}).first()
        if row is None:
            raise self.unknown(import_id)
        return self._record(row)

    def _record(self, row: Row) -> ImportRecord:
        fields = row._asdict()
        fields["limits"] = Limits(**row.limits)
        fields["lease_seconds"] = row.lease_seconds or self.lease_seconds
        return ImportRecord(**fields)


def idle_limit(lease_seconds: float) -> float:
    return max(lease_seconds, _SHORTEST_IDLE_SECONDS)


def job_of(connection: sa.Connection, import_id: str) -> Job:
    return connection.scalar(sa.select(imports.c.job).where(imports.c.id == import_id)) or Job()
