"""One attempt at a chunk: claimed, kept alive, then done or failed. Only the newest token may commit."""

import itertools
import os
import socket
import uuid
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from bridge.core.report import Reject
from bridge.core.tickets import Ticket
from bridge.database.clock import NOW
from bridge.destinations.base import Outcome
from bridge.ledger import completion, history, tickets
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import POSTPONED, ImportRecord, Step
from bridge.ledger.schema import chunks, imports, rejects

_LONGEST_BACKOFF_SECONDS = 60
_REJECTS_AT_ONCE = 5000
_ONE = (chunks.c.import_id == sa.bindparam("id")) & (chunks.c.number == sa.bindparam("chunk"))
_READ = sa.select(
    chunks.c.state, chunks.c.rows, chunks.c.attempts, chunks.c.delivery, chunks.c.sent_at
).where(_ONE)
_CLAIMED = _ONE & (chunks.c.state == "running") & (chunks.c.token == sa.bindparam("claim"))
_IF_CLAIMED = chunks.update().where(_CLAIMED)
_RENEW = _IF_CLAIMED.values(due_at=NOW + sa.bindparam("lease", type_=sa.Double))


class Superseded(Exception):
    """The attempt may not commit: its lease went to another, or its import was stopped."""


@dataclass(frozen=True)
class Claim:
    import_id: str
    number: int
    token: str
    attempt: int  # from 1
    rows: int = 0
    sent_at: float = 0  # of the ticket that brought it, where that is known
    is_midway: bool = False  # unlikely to be the first or the last of its import to end

    @property
    def key(self) -> dict[str, object]:
        return {"id": self.import_id, "chunk": self.number, "claim": self.token}


def worker_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def claim(connection: sa.Connection, record: ImportRecord, ticket: Ticket, number: int) -> Claim | None:
    """None if the chunk is not waiting for a worker, as when a ticket comes twice."""
    key = {"id": record.id, "chunk": number}
    row = connection.execute(_READ, key).first()
    if row is None or row.state != "queued":
        return None
    if record.limits.max_in_flight is not None:
        running = sa.select(sa.func.count()).where(record.own_chunks, chunks.c.state == "running")
        if connection.execute(running).scalar_one() >= record.limits.max_in_flight:
            connection.execute(tickets.UPDATE_CHUNK, {**key, "state": "waiting", "due_at": 0})
            return None
    sent_at = row.sent_at if row.delivery == ticket.delivery else 0
    claim = Claim(record.id, number, uuid.uuid4().hex, row.attempts + 1, row.rows, sent_at)
    connection.execute(
        tickets.UPDATE_CHUNK,
        {
            **key,
            "state": "running",
            "token": claim.token,
            "attempts": claim.attempt,
            "worker": worker_name(),
            "sent_at": sent_at,
            "started_at": record.now,
            "due_at": record.now + record.lease_seconds,
        },
    )
    return claim


def renew(ledger: Ledger, claim: Claim, lease_seconds: float) -> None:
    with ledger.database.transaction() as connection:
        ledger.limit_idling(connection, lease_seconds)
        connection.execute(_RENEW, {**claim.key, "lease": lease_seconds})


def excuse_waiting(connection: sa.Connection, seconds: float) -> None:
    """SQLite has one writer, so nobody could renew a lease while this process held the lock."""
    running = chunks.update().where(chunks.c.state == "running")
    connection.execute(running.values(due_at=chunks.c.due_at + seconds))
    unfinished = imports.update().where(imports.c.finished_at.is_(None))
    connection.execute(unfinished.values(caller_due_at=imports.c.caller_due_at + seconds))


def finish(connection: sa.Connection, record: ImportRecord, claim: Claim, outcome: Outcome) -> None:
    """Mark the chunk done, in the transaction that holds its writes and its rejects."""
    has_committed = record.has_receipts and claim.number == Step.PUBLISH
    if claim.number in (Step.PUBLISH, Step.ON_SUCCESS) and record.state != "running" and not has_committed:
        raise Superseded(f"the import is {record.state}")
    rejected = len(outcome.rejects)
    done = {"state": "done", "finished_at": record.now, "error": None, "result": outcome.result}
    _end(connection, claim, **done, rows_rejected=rejected)
    if outcome.landed and not record.has_landed:
        history.mark_landed(connection, record.id)
    record.update(
        connection,
        rows_done=record.rows_done + claim.rows - rejected - outcome.skipped,
        rows_rejected=record.rows_rejected + rejected,
        rows_skipped=record.rows_skipped + outcome.skipped,
        chunks_done=record.chunks_done + (claim.number >= 0),
        has_landed=record.has_landed or outcome.landed,
        published=record.published or claim.number == Step.PUBLISH,
        last_arrived_sent_at=max(record.last_arrived_sent_at, claim.sent_at),
    )
    for warning in outcome.warnings:
        completion.warn(connection, record, warning)
    completion.advance(connection, record)


def fail(
    connection: sa.Connection,
    record: ImportRecord,
    claim: Claim,
    error: str,
    rejected: int = 0,
    *,
    final: bool = False,
) -> None:
    """Have the chunk retried, or failed for good. `rejected` rows kept the others from landing.

    The first line of `error` is its summary.
    """
    final = final or bool(rejected) or claim.attempt > record.limits.retries
    due_at = record.now + min(2 ** min(claim.attempt - 1, 10), _LONGEST_BACKOFF_SECONDS)
    state = "failed" if final else "waiting"
    _end(connection, claim, state=state, due_at=due_at, error=error, rows_rejected=rejected)
    record.update(
        connection,
        rows_done=record.rows_done - rejected * (claim.number == Step.PUBLISH),
        rows_rejected=record.rows_rejected + rejected,
        chunks_failed=record.chunks_failed + (final and claim.number >= 0),
        last_arrived_sent_at=max(record.last_arrived_sent_at, claim.sent_at),
    )
    completion.advance(connection, record)


def give_back(connection: sa.Connection, claim: Claim) -> None:
    """As if the attempt had not begun."""
    _end(connection, claim, state="waiting", due_at=0, attempts=claim.attempt - 1)


def postpone(connection: sa.Connection, record: ImportRecord, claim: Claim, seconds: float) -> None:
    """The same, and the chunk waits."""
    waiting = {"state": "waiting", "due_at": record.now + seconds, "attempts": claim.attempt - 1}
    _end(connection, claim, **waiting, error=f"{POSTPONED} {seconds:g} s")
    record.update(connection, last_arrived_sent_at=max(record.last_arrived_sent_at, claim.sent_at))
    completion.advance(connection, record)


def _end(connection: sa.Connection, claim: Claim, **changes: object) -> None:
    if not connection.execute(_IF_CLAIMED, {**claim.key, **changes}).rowcount:
        raise Superseded("its lease ran out")


def lease_of(connection: sa.Connection, claim: Claim) -> float | None:
    """When it runs out; None if the attempt has ended."""
    due_at: float | None = connection.scalar(sa.select(chunks.c.due_at).where(_CLAIMED), claim.key)
    return due_at


def record_rejects(
    connection: sa.Connection, import_id: str, chunk: int | None, found: Iterable[Reject]
) -> None:
    own: dict[str, object] = {"import_id": import_id, "chunk": chunk}
    rows = (own | {"line": r.line, "text": r.text, "reason": r.reason, "cells": r.cells} for r in found)
    while batch := list(itertools.islice(rows, _REJECTS_AT_ONCE)):
        connection.execute(rejects.insert(), batch)
