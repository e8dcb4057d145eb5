"""What befalls a whole import: it is sealed, reopened, cancelled or given up. Each takes it locked."""

from typing import Any

import sqlalchemy as sa

from bridge.core.errors import BridgeError
from bridge.core.report import State
from bridge.database.clock import NOW
from bridge.ledger import attempts, completion, history, settling, tickets
from bridge.ledger.job import Job
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import ImportRecord, Step
from bridge.ledger.schema import chunks, imports, rejects, saves


def seal(
    connection: sa.Connection, record: ImportRecord, job: Job, warnings: list[str], decisions: dict[str, Any]
) -> None:
    """Its source is staged to the end, and `job` is its plan."""
    record.update(
        connection,
        job=job,
        warnings=warnings,
        decisions=decisions,
        needs_publish=job.table is not None and job.table.stage is not None,
        has_receipts=job.commit.target is not None,
        sealed_at=record.now,
    )


def reopen(
    connection: sa.Connection,
    record: ImportRecord,
    backend: str,
    route: str,
    *,
    needs_caller: bool,
    lease_seconds: float | None,
) -> None:
    """Let all that is unfinished run, on `backend`, with a fresh set of retries."""
    if record.stalled or (record.backend, record.route) != (backend, route):
        tickets.take_back_all(connection, record)
    if lease_seconds:
        record.update(connection, lease_seconds=lease_seconds)
    own = chunks.update().where(record.own_chunks)
    # Tickets still out are not doubled, but the backend is asked at once whether it has them.
    connection.execute(own.where(chunks.c.state == "queued").values(due_at=0))
    unpublished = _forget_failed_steps(connection, record)
    was_tried = (chunks.c.attempts > 0) | chunks.c.error.is_not(None)  # a postponed one has no attempt
    stopped = own.where(chunks.c.state.in_(("failed", "waiting")), was_tried)
    connection.execute(stopped.values(state="waiting", attempts=0, due_at=0))
    caller_due_at = None
    if needs_caller:
        caller_due_at = record.now + record.lease_seconds
    record.update(
        connection,
        revision=record.revision + 1,
        state="running",
        error=None,
        finished_at=None,
        chunks_failed=0,
        rows_done=record.rows_done + unpublished,
        rows_rejected=record.rows_rejected - unpublished,
        backend=backend,
        route=route,
        caller_due_at=caller_due_at,
    )
    completion.advance(connection, record)


def _forget_failed_steps(connection: sa.Connection, record: ImportRecord) -> int:
    """Returns how many rejects went with them: publishing will find those again."""
    failed = (chunks.c.number < 0) & (chunks.c.state == "failed")
    # Kept as "cleared" rather than deleted, so that their next tickets get new delivery numbers.
    connection.execute(
        chunks.update()
        .where(record.own_chunks, failed | (chunks.c.number == int(Step.ON_FAILURE)))
        .values(state="cleared", attempts=0, rows_rejected=0, error=None)
    )
    if record.published:
        return 0
    return attempts.forget_rejects(connection, record.id, int(Step.PUBLISH))


def cancel(connection: sa.Connection, record: ImportRecord) -> None:
    try:
        settling.settle(connection, record)
    except BridgeError as error:  # healing will try again
        completion.warn(connection, record, f"the chunks in hand at the cancel could still land, as {error}")
    if record.state in ("staging", "running"):
        completion.stop(connection, record, "cancelled", None)
        completion.advance(connection, record)


def wait_for(connection: sa.Connection, record: ImportRecord, what: str | None) -> None:
    """No chunk begins until this is called with None."""
    if record.state == "running":
        record.update(connection, waiting_for=what)
        if what:
            tickets.take_back_all(connection, record)


def stop_disturbed(connection: sa.Connection, record: ImportRecord, cause: str) -> None:
    history.update(connection, record.id, doubt=cause)
    if record.state == "running":
        advice = (
            f"so the {record.rows_done:,} rows that had landed may be gone or changed; run the source again"
        )
        completion.stop(connection, record, "failed", f"{cause}, {advice}")


def supersede(connection: sa.Connection, record: ImportRecord, reason: str) -> None:
    """It no longer stands for its source."""
    history.update(connection, record.id, superseded=True, open=False)
    end_now(connection, record, reason)


def give_up(connection: sa.Connection, record: ImportRecord) -> None:
    """It is still remembered, so that its source does not load on top of the rows that landed."""
    record.update(connection, pruned=True)
    end_now(connection, record, "it was given up")


def end_now(connection: sa.Connection, record: ImportRecord, reason: str, state: State = "cancelled") -> None:
    """Not even a chunk in hand will commit."""
    settling.settle(connection, record)
    if record.state == "succeeded":
        return
    in_hand = chunks.update().where(record.own_chunks, chunks.c.state == "running")
    connection.execute(in_hand.values(state="waiting"))
    earlier = connection.scalar(sa.select(imports.c.error).where(imports.c.id == record.id))
    if earlier:
        reason = f"{earlier}; then {reason}"
    if record.state not in ("staging", "running"):
        state = record.state
    completion.stop(connection, record, state, reason)
    record.update(connection, finished_at=record.finished_at or record.now)


def delete_details(connection: sa.Connection, record: ImportRecord) -> None:
    connection.execute(rejects.delete().where(rejects.c.import_id == record.id))
    connection.execute(saves.delete().where(saves.c.import_id == record.id))
    connection.execute(chunks.delete().where(record.own_chunks))
    record.update(connection, pruned=True)


def delete(connection: sa.Connection, import_id: str) -> None:
    connection.execute(imports.delete().where(imports.c.id == import_id))


def keep_caller_alive(ledger: Ledger, import_id: str, lease_seconds: float) -> None:
    attended = imports.update().where(imports.c.id == import_id, imports.c.caller_due_at.is_not(None))
    with ledger.database.transaction() as connection:
        ledger.limit_idling(connection, lease_seconds)
        connection.execute(attended.values(caller_due_at=NOW + lease_seconds))


def end_callers_lease(ledger: Ledger, import_id: str, revision_seen: int | None) -> None:
    """An import that was resumed since `revision_seen` keeps its lease, which is now another caller's."""
    with ledger.locked(import_id) as (connection, record):
        if record.caller_due_at is not None and revision_seen in (None, record.revision):
            record.update(connection, caller_due_at=record.now)
