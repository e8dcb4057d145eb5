"""One attempt at a chunk: claimed, kept alive, then done or failed. Only the newest token may commit."""

import os
import socket
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from bridge.backends.base import Ticket
from bridge.database.clock import NOW
from bridge.ledger import completion, tickets
from bridge.ledger.entry import Entry, Step
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import chunks, imports, rejects
from bridge.report import Reject

_LONGEST_BACKOFF_SECONDS = 60
_ONE = (chunks.c.import_id == sa.bindparam("id")) & (chunks.c.number == sa.bindparam("chunk"))
_READ = sa.select(
    chunks.c.state, chunks.c.rows, chunks.c.attempts, chunks.c.delivery, chunks.c.sent_at
).where(_ONE)
_IF_HELD = chunks.update().where(_ONE, chunks.c.state == "running", chunks.c.token == sa.bindparam("held"))
_RENEW = _IF_HELD.values(due_at=NOW + sa.bindparam("lease", type_=sa.Double))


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
    def held(self) -> dict[str, object]:
        return {"id": self.import_id, "chunk": self.number, "held": self.token}


@dataclass
class Outcome:
    rejects: Sequence[Reject] = ()
    result: bytes | None = None
    warnings: list[str] = field(default_factory=list)


def worker_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


def claim(connection: sa.Connection, entry: Entry, ticket: Ticket, number: int) -> Claim | None:
    """None if the chunk is not waiting for a worker, as when a ticket comes twice."""
    key = {"id": entry.id, "chunk": number}
    row = connection.execute(_READ, key).first()
    if row is None or row.state != "queued":
        return None
    if entry.limits.max_in_flight is not None:
        running = sa.select(sa.func.count()).where(entry.own_chunks, chunks.c.state == "running")
        if connection.execute(running).scalar_one() >= entry.limits.max_in_flight:
            connection.execute(tickets.UPDATE_CHUNK, {**key, "state": "waiting", "due_at": 0})
            return None
    sent_at = row.sent_at if row.delivery == ticket.delivery else 0
    held = Claim(entry.id, number, uuid.uuid4().hex, row.attempts + 1, row.rows, sent_at)
    connection.execute(
        tickets.UPDATE_CHUNK,
        {
            **key,
            "state": "running",
            "token": held.token,
            "attempts": held.attempt,
            "worker": worker_name(),
            "sent_at": sent_at,
            "started_at": entry.now,
            "due_at": entry.now + entry.lease_seconds,
        },
    )
    return held


def renew(ledger: Ledger, held: Claim, lease_seconds: float) -> None:
    with ledger.database.transaction() as connection:
        ledger.limit_idling(connection, lease_seconds)
        connection.execute(_RENEW, {**held.held, "lease": lease_seconds})


def excuse_waiting(connection: sa.Connection, seconds: float) -> None:
    """SQLite has one writer, so nobody could renew a lease while this process held the lock."""
    running = chunks.update().where(chunks.c.state == "running")
    connection.execute(running.values(due_at=chunks.c.due_at + seconds))
    unfinished = imports.update().where(imports.c.finished_at.is_(None))
    connection.execute(unfinished.values(caller_due_at=imports.c.caller_due_at + seconds))


def finish(connection: sa.Connection, entry: Entry, held: Claim, outcome: Outcome) -> None:
    """Mark the chunk done, in the transaction that holds its writes."""
    if held.number in (Step.PUBLISH, Step.ON_SUCCESS) and entry.state != "running":
        raise Superseded(f"the import is {entry.state}")
    rejected = len(outcome.rejects)
    done = {"state": "done", "finished_at": entry.now, "error": None, "result": outcome.result}
    if not connection.execute(_IF_HELD, {**held.held, **done, "rows_rejected": rejected}).rowcount:
        raise Superseded("its lease ran out")
    record_rejects(connection, entry.id, held.number, outcome.rejects)
    landed = held.number == Step.PUBLISH if entry.deferred else held.rows > rejected
    entry.update(
        connection,
        rows_done=entry.rows_done + held.rows - rejected,
        rows_rejected=entry.rows_rejected + rejected,
        chunks_done=entry.chunks_done + (held.number >= 0),
        landed_at=entry.now if landed else entry.landed_at,
        reached=max(entry.reached, held.sent_at),
    )
    for warning in outcome.warnings:
        completion.warn(connection, entry, warning)
    completion.advance(connection, entry)


def fail(
    connection: sa.Connection, entry: Entry, held: Claim, error: str, found: Sequence[Reject] = ()
) -> None:
    """Have the chunk retried, or failed for good. `found` are rejects that kept rows from being published.

    The first line of `error` is its summary.
    """
    final = bool(found) or held.attempt > entry.limits.retries
    changes = {
        "state": "failed" if final else "waiting",
        "due_at": entry.now + min(2 ** min(held.attempt - 1, 10), _LONGEST_BACKOFF_SECONDS),
        "error": error,
        "rows_rejected": len(found),
    }
    if not connection.execute(_IF_HELD, {**held.held, **changes}).rowcount:
        return
    record_rejects(connection, entry.id, held.number, found)
    entry.update(
        connection,
        rows_done=entry.rows_done - len(found),
        rows_rejected=entry.rows_rejected + len(found),
        chunks_failed=entry.chunks_failed + (final and held.number >= 0),
        reached=max(entry.reached, held.sent_at),
    )
    completion.advance(connection, entry)


def record_rejects(
    connection: sa.Connection, import_id: str, chunk: int | None, found: Sequence[Reject]
) -> None:
    if found:
        connection.execute(
            rejects.insert(), [{"import_id": import_id, "chunk": chunk, **vars(r)} for r in found]
        )
