"""A target like any other, except that each chunk's transaction is Django's."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Iterator
from typing import Any, NoReturn

import sqlalchemy as sa

from bridge.commits.base import Attempt, CommitPlan, Step
from bridge.commits.target import TargetCommit
from bridge.core.errors import UsageError
from bridge.core.outcome import Outcome
from bridge.database import django_databases
from bridge.database.engine import Database

log = logging.getLogger("bridge")

# What `Dialect.working_as` does for our own connections, so that `evict` finds the transaction.
# SQLite cannot evict; it takes the write lock up front, since a reader that turns writer does not wait.
_BEGINNINGS = {
    "postgresql": "SELECT set_config('application_name', 'fanout {token}', true),"
    " set_config('idle_in_transaction_session_timeout', '0', true)",
    "mysql": "DO GET_LOCK('fanout {token}', 0)",
    "sqlite": "UPDATE bridge_target SET format = format",
}


class DjangoCommit(TargetCommit):
    def __init__(self, alias: str, known_id: str | None = None) -> None:
        super().__init__(django_databases.PREFIX + alias, known_id)
        self._alias = alias

    @property
    def plan(self) -> CommitPlan:
        return CommitPlan(self._target.name, self._target.id, django=self._alias)

    def refuse_waiting_for_itself(self, ledger: Database) -> None:
        """SQLite has one write lock, which the ledger or the caller's own transaction would hold."""
        connection, database = django_databases.connection_of(self._alias), self._target.database
        if database.is_sqlite and database.is_same(ledger):
            raise UsageError("the ledger needs a SQLite file of its own, apart from Django's")
        if database.is_sqlite and connection.in_atomic_block:
            raise UsageError("on SQLite, start the import after Django's transaction, with on_commit")

    def _commit(self, step: Step, attempt: Attempt, rows: int) -> Outcome:
        connection = django_databases.connection_of(self._alias)
        committed: list[bool] = []
        try:
            with _transaction(connection, attempt.token):
                connection.on_commit(lambda: committed.append(True))  # ahead of the handler's hooks
                outcome = step(dataclasses.replace(attempt, connect=_no_connection))
                attempt.approve(outcome)
                self.receipts.write_with(functools.partial(_execute, connection), attempt, outcome, rows)
        except Exception as error:
            if not committed:
                raise
            log.exception("import %s, chunk %d: an on_commit hook failed", attempt.import_id, attempt.number)
            outcome.warnings.append(
                f"an on_commit hook raised {type(error).__name__} after its chunk had landed; see the log"
            )
        return outcome


@contextlib.contextmanager
def _transaction(connection: Any, token: str) -> Iterator[None]:
    from django.db import Error, transaction

    connection.ensure_connection()
    if connection.vendor == "sqlite":
        _run(connection, "PRAGMA busy_timeout = 600000")
    try:
        with _autocommit(connection), transaction.atomic(connection.alias, durable=True):
            _run(connection, _BEGINNINGS[connection.vendor].format(token=token))
            yield
    finally:
        if connection.vendor == "mysql":
            with contextlib.suppress(Error):
                _run(connection, f"DO RELEASE_LOCK('fanout {token}')")


@contextlib.contextmanager
def _autocommit(connection: Any) -> Iterator[None]:
    """Without it, as with `AUTOCOMMIT: False`, `atomic` makes a savepoint and never commits."""
    if connection.get_autocommit() or connection.in_atomic_block:
        yield
        return
    connection.rollback()  # what other code left uncommitted is no part of this chunk
    connection.set_autocommit(True)
    try:
        yield
    finally:
        connection.close()  # the next one opens with the project's setting


def _execute(connection: Any, statement: sa.UpdateBase, values: dict[str, Any]) -> int:
    from django.db import IntegrityError

    compiled = statement.compile(dialect=sa.engine.default.DefaultDialect(paramstyle="format"))
    try:
        return _run(connection, str(compiled), [values[name] for name in compiled.positiontup or ()])
    except IntegrityError as error:
        raise sa.exc.IntegrityError(None, None, error) from error


def _run(connection: Any, statement: str, values: list[Any] | None = None) -> int:
    with connection.cursor() as cursor:
        cursor.execute(statement, values)
        return int(cursor.rowcount)


def _no_connection() -> NoReturn:
    raise UsageError(
        "an atomic_handler has no chunk.connection: write through the ORM or django.db.connection"
    )
