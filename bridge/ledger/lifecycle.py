"""What a person does to an import: reopening, cancelling, giving up. Each takes the import locked."""

import sqlalchemy as sa

from bridge.backends.base import Backend
from bridge.database.clock import NOW
from bridge.ledger import completion, tickets
from bridge.ledger.entry import Entry, Step
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import chunks, imports, rejects
from bridge.report import State


def reopen(connection: sa.Connection, entry: Entry, backend: Backend) -> None:
    """Let all that is unfinished run, on `backend`, with a fresh set of retries."""
    if entry.stalled or (entry.backend, entry.route) != (backend.name, backend.route):
        tickets.take_back_all(connection, entry)
    if backend.settings.lease_seconds:
        entry.update(connection, lease_seconds=backend.settings.lease_seconds)
    own = chunks.update().where(entry.own_chunks)
    # Tickets still out are not doubled, but the backend is asked at once whether it has them.
    connection.execute(own.where(chunks.c.state == "queued").values(due_at=0))
    unpublished = _forget_failed_steps(connection, entry)
    stopped = own.where(chunks.c.state.in_(("failed", "waiting")), chunks.c.attempts > 0)
    connection.execute(stopped.values(state="waiting", attempts=0, due_at=0))
    entry.update(
        connection,
        revision=entry.revision + 1,
        state="running",
        error=None,
        finished_at=None,
        chunks_failed=0,
        rows_done=entry.rows_done + unpublished,
        rows_rejected=entry.rows_rejected - unpublished,
        backend=backend.name,
        route=backend.route,
        caller_due_at=entry.now + entry.lease_seconds if backend.needs_caller else None,
    )
    completion.advance(connection, entry)


def _forget_failed_steps(connection: sa.Connection, entry: Entry) -> int:
    """Returns how many rejects went with them: publishing will find those again."""
    failed = (chunks.c.number < 0) & (chunks.c.state == "failed")
    # Kept as "cleared" rather than deleted, so that their next tickets get new delivery numbers.
    connection.execute(
        chunks.update()
        .where(entry.own_chunks, failed | (chunks.c.number == int(Step.ON_FAILURE)))
        .values(state="cleared", attempts=0, rows_rejected=0, error=None)
    )
    if entry.landed_at is not None:
        return 0
    of_publishing = rejects.delete().where(
        rejects.c.import_id == entry.id, rejects.c.chunk == int(Step.PUBLISH)
    )
    return connection.execute(of_publishing).rowcount


def cancel(connection: sa.Connection, entry: Entry) -> None:
    if entry.state in ("staging", "running"):
        completion.stop(connection, entry, "cancelled", None)
        completion.advance(connection, entry)


def retire(connection: sa.Connection, entry: Entry, reason: str) -> None:
    """It no longer stands for its content."""
    entry.update(connection, forgotten=True)
    if entry.state != "succeeded":
        _end_now(connection, entry, reason)


def give_up(connection: sa.Connection, entry: Entry) -> None:
    """It is still remembered, so that its source does not load on top of the rows that landed."""
    entry.update(connection, pruned=True)
    _end_now(connection, entry, "it was given up")


def _end_now(connection: sa.Connection, entry: Entry, reason: str) -> None:
    """Not even a chunk in hand will commit."""
    in_hand = chunks.update().where(entry.own_chunks, chunks.c.state == "running")
    connection.execute(in_hand.values(state="waiting"))
    earlier = connection.scalar(sa.select(imports.c.error).where(imports.c.id == entry.id))
    state: State = "failed" if entry.state == "failed" else "cancelled"
    completion.stop(connection, entry, state, f"{earlier}; then {reason}" if earlier else reason)
    entry.update(connection, finished_at=entry.finished_at or entry.now)


def keep_caller_alive(ledger: Ledger, import_id: str, lease_seconds: float) -> None:
    attended = imports.update().where(imports.c.id == import_id, imports.c.caller_due_at.is_not(None))
    with ledger.database.transaction() as connection:
        ledger.limit_idling(connection, lease_seconds)
        connection.execute(attended.values(caller_due_at=NOW + lease_seconds))


def end_callers_lease(ledger: Ledger, import_id: str, revision_seen: int | None) -> None:
    """An import that was resumed since `revision_seen` keeps its lease, which is now another caller's."""
    with ledger.locked(import_id) as (connection, entry):
        if entry.caller_due_at is not None and revision_seen in (None, entry.revision):
            entry.update(connection, caller_due_at=entry.now)
