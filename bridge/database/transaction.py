"""The one transaction that holds a chunk's writes and its done mark."""

import contextlib
import threading
import time
from collections.abc import Iterator
from typing import NoReturn

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.database.engine import Database


class ChunkTransaction(contextlib.ExitStack):
    """Begins when first asked for, so a handler that does not write holds no lock. Rolls back on exit."""

    def __init__(self, database: Database, token: str) -> None:
        super().__init__()
        self._database = database
        self._token = token
        self._begun: sa.RootTransaction | None = None
        self._begun_at = 0.0
        self._thread = threading.get_ident()
        self._strayed = False
        self.in_doubt = False  # the chunk's writes may have been committed in another database
        self._turn = threading.RLock()  # among the handler's threads

    @property
    def seconds_open(self) -> float:
        return time.monotonic() - self._begun_at if self._begun else 0.0

    def connection(self) -> sa.Connection:
        # Two threads could each begin one, and only one would commit. The refusal stands, as a
        # thread's error is easily dropped.
        if self._begun is None and threading.get_ident() != self._thread:
            self._strayed = True
        if self._strayed:
            raise UsageError("take chunk.connection in the handler's own thread before another uses it")
        if self._begun is None:
            with self._turn:
                connection = self.enter_context(self._database.connect())
                self._begun, self._begun_at = connection.begin(), time.monotonic()
            self.enter_context(self._database.dialect.working_as(connection, self._token))
            sa.event.listen(connection, "commit", self._refuse_commit)
        elif not self._begun.is_active:
            raise UsageError("the chunk's transaction was ended early; to undo a part, use begin_nested()")
        else:  # a handler may have set a `schema_translate_map` of its own
            self._database.point_at_ledger(self._begun.connection)
        return self._begun.connection

    @contextlib.contextmanager
    def aside(self) -> Iterator[sa.Connection]:
        """A short transaction beside this one, for any thread. On SQLite, this one if it has the lock."""
        with self._turn:
            if self._begun and self._database.is_sqlite:
                yield self.connection()
            else:
                with self._database.transaction() as connection:
                    yield connection

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """This one, whose locks an eviction frees. On SQLite, a short one that takes no write lock."""
        if self._database.is_sqlite and not self._begun:
            with self._database.transaction(reading=True) as connection:
                yield connection
        else:
            yield self.connection()

    def commit(self) -> None:
        connection = self.connection()
        sa.event.remove(connection, "commit", self._refuse_commit)
        connection.commit()

    def start_over(self) -> None:
        """After a commit, for an attempt that saves its progress and goes on."""
        self.close()
        self._begun, self.in_doubt = None, False

    @staticmethod
    def _refuse_commit(connection: sa.Connection) -> NoReturn:
        connection.invalidate()  # SQLAlchemy would not roll back after a commit that raised
        raise UsageError("do not commit chunk.connection: its writes commit with the chunk's done mark")
