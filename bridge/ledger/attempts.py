"""One attempt at a chunk: claimed, kept alive, then done or failed. Only the newest token may commit."""

import dataclasses
import itertools
import os
import socket
import uuid
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from bridge.core.limits import backoff_seconds
from bridge.core.outcome import LARGE_RESULT_BYTES, Outcome
from bridge.core.report import Reject
from bridge.core.tickets import Ticket
from bridge.database.clock import NOW
from bridge.ledger import completion, history, saves, tickets
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import ImportRecord, Step
from bridge.ledger.schema import chunks, imports, rejects

_REJECTS_AT_ONCE = 5000
_ONE = (chunks.c.import_id == sa.bindparam("id")) & (chunks.c.number == sa.bindparam("chunk"))
_READ = sa.select(
    chunks.c.state, chunks.c.rows, chunks.c.attempts, chunks.c.delivery, chunks.c.sent_at
).where(_ONE)
_CLAIMED = _ONE & (chunks.c.state == "running") & (chunks.c.token == sa.bindparam("claim"))
_IF_CLAIMED = chunks.update().where(_CLAIMED)
_CHANGE = _IF_CLAIMED.values(rows_rejected=chunks.c.rows_rejected + sa.bindparam("rejected"))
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
    sent_at = 0
    if row.delivery == ticket.delivery:
        sent_at = row.sent_at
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


def extend_all_leases(connection: sa.Connection, seconds: float) -> None:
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
    done: dict[str, object] = {"state": "done", "finished_at": record.now, "error": None}
    needs_save = outcome.progress is not None or len(outcome.result or b"") > LARGE_RESULT_BYTES
    if not needs_save:
        done["result"] = outcome.result
    _change(connection, claim, **done, rejected=len(outcome.rejects))
    if needs_save:
        saves.write(connection, record.id, claim.number, outcome)
    _count(connection, record, claim, outcome)


def save(connection: sa.Connection, record: ImportRecord, claim: Claim, outcome: Outcome) -> None:
    """The same for a part of the chunk, rejects included, while the attempt goes on. Twice does no harm."""
    assert outcome.progress
    if saves.count(connection, record.id, claim.number) >= outcome.progress.number:
        return
    fresh_retries = {}
    # A chunk that gets further each time will end, so only failures with no progress between them add up.
    if outcome.progress.positions:
        fresh_retries["attempts"] = 1
    _change(connection, claim, **fresh_retries, rejected=len(outcome.rejects))
    record_rejects(connection, record.id, claim.number, outcome.rejects)
    saves.write(connection, record.id, claim.number, outcome)
    _count(connection, record, claim, outcome)


def recounted(connection: sa.Connection, claim: Claim) -> Claim:
    """With its number among the attempts as it is now, since a save starts the count again."""
    attempt = connection.scalar(sa.select(chunks.c.attempts).where(_CLAIMED), claim.key)
    return dataclasses.replace(claim, attempt=attempt or claim.attempt)


def _count(connection: sa.Connection, record: ImportRecord, claim: Claim, outcome: Outcome) -> None:
    if outcome.landed and not record.has_landed:
        history.mark_landed(connection, record.id)
    record.update(
        connection,
        rows_done=record.rows_done + outcome.rows_done(claim.rows),
        rows_rejected=record.rows_rejected + len(outcome.rejects),
        rows_skipped=record.rows_skipped + outcome.skipped,
        rows_inserted=record.rows_inserted + outcome.inserted,
        rows_updated=record.rows_updated + outcome.updated,
        rows_deleted=record.rows_deleted + outcome.deleted,
        chunks_done=record.chunks_done + (claim.number >= 0 and not outcome.leaves_rows),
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
    is_outage: bool = False,
) -> None:
    """Have the chunk retried, or failed for good. `rejected` rows kept the others from landing.

    The first line of `error` is its summary.
    """
    final = final or bool(rejected) or claim.attempt > record.limits.retries
    due_at = record.now + backoff_seconds(claim.attempt)
    state = "failed" if final else "waiting"
    _change(
        connection, claim, state=state, due_at=due_at, error=error, met_outage=is_outage, rejected=rejected
    )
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
    _change(connection, claim, state="waiting", due_at=0, attempts=claim.attempt - 1)


def postpone(connection: sa.Connection, record: ImportRecord, claim: Claim, seconds: float, why: str) -> None:
    """The same, and the chunk waits."""
    waiting = {"state": "waiting", "due_at": record.now + seconds, "attempts": claim.attempt - 1}
    _change(connection, claim, **waiting, error=f"{why} {seconds:g} s")
    record.update(connection, last_arrived_sent_at=max(record.last_arrived_sent_at, claim.sent_at))
    completion.advance(connection, record)


def _change(connection: sa.Connection, claim: Claim, rejected: object = 0, **changes: object) -> None:
    if not connection.execute(_CHANGE, {**claim.key, **changes, "rejected": rejected}).rowcount:
        raise Superseded("its lease ran out")


def lease_of(connection: sa.Connection, claim: Claim) -> float | None:
    """When it runs out; None if the attempt has ended."""
    due_at: float | None = connection.scalar(sa.select(chunks.c.due_at).where(_CLAIMED), claim.key)
    return due_at


def record_rejects(
    connection: sa.Connection, import_id: str, chunk: int | None, found: Iterable[Reject]
) -> None:
    own: dict[str, object] = {"import_id": import_id, "chunk": chunk}
    kept = ("line", "text", "reason", "cells", "literal")
    rows = (own | {name: getattr(reject, name) for name in kept} for reject in found)
    while batch := list(itertools.islice(rows, _REJECTS_AT_ONCE)):
        connection.execute(rejects.insert(), batch)


def forget_rejects(connection: sa.Connection, import_id: str, chunk: int) -> int:
    """Returns how many there were."""
    own = rejects.delete().where(rejects.c.import_id == import_id, rejects.c.chunk == chunk)
    return connection.execute(own).rowcount
