"""Rows in a SQL database that is not the ledger's. They commit with a receipt, and the done mark follows."""

import contextlib
import dataclasses
from collections.abc import Iterator
from contextlib import AbstractContextManager

import sqlalchemy as sa

from bridge.commits.base import Attempt, Commit, CommitPlan, Step
from bridge.commits.target_database import Target
from bridge.commits.target_receipts import SqlReceipts
from bridge.core.interruptions import Blocked, Fenced
from bridge.core.outcome import Outcome
from bridge.database import own_tables
from bridge.database.engine import Database
from bridge.database.transaction import ChunkTransaction


class TargetCommit(Commit):
    receipts: SqlReceipts

    def __init__(self, name: str, known_id: str | None = None) -> None:
        self._target = Target(name, known_id)
        self.receipts = SqlReceipts(self._target)

    @property
    def plan(self) -> CommitPlan:
        return CommitPlan(self._target.name, self._target.id)

    def prepare(self) -> None:
        self._target.prepare()

    @contextlib.contextmanager
    def previewing(self) -> Iterator[None]:
        with self._target.database.or_stand_in() as self._target.database:
            yield

    def identify(self) -> str:
        self._target.identify()
        return self._target.id or "not loaded yet"

    def may_have_other_ledger(self, ledger: sa.Connection) -> bool:
        with self.reading(ledger) as there:
            return sa.inspect(there).has_table(own_tables.VERSION_TABLE)

    def reading(self, ledger: sa.Connection) -> AbstractContextManager[sa.Connection]:
        return self._target.transaction(reading=True)

    def writing(self, ledger: sa.Connection, key: str) -> AbstractContextManager[sa.Connection]:
        return self._target.exclusive(key)

    def transaction(self, ledger: Database, import_id: str) -> AbstractContextManager[sa.Connection]:
        return self._target.exclusive(import_id)

    def begin(self, there: sa.Connection, import_id: str, key: str) -> None:
        self.receipts.open(there, import_id, key)

    def run(self, step: Step, attempt: Attempt, rows: int) -> Outcome:
        database = self._target.database
        try:
            return self._commit(step, attempt, rows)
        except (Blocked, Fenced):
            raise
        except BaseException:
            # If the target is away or was restored, that is the cause, and is raised in place of its effect.
            with self._target.transaction(reading=True) as there:
                database.dialect.evict(there, attempt.token)  # an interrupted statement may be running
                self.receipts.require_open(there, attempt.import_id)
            raise

    def _commit(self, step: Step, attempt: Attempt, rows: int) -> Outcome:
        with ChunkTransaction(self._target.database, attempt.token) as transaction:

            def has_landed() -> bool:  # the ledger may not have heard yet
                return self.receipts.any_rows_done(transaction.connection(), attempt.import_id)

            there = dataclasses.replace(attempt, connect=transaction.connection, has_landed=has_landed)
            outcome = step(there)
            attempt.approve(outcome)
            self.receipts.write(transaction.connection(), attempt, outcome, rows)
            transaction.commit()
        return outcome
