"""Moves an import towards its end. Called with the import locked, after each change to its chunks."""

import sqlalchemy as sa

from bridge.core import places
from bridge.core.report import State
from bridge.core.wording import rows_were
from bridge.ledger import history, tickets
from bridge.ledger.ledger import job_of
from bridge.ledger.record import ImportRecord, Step, label
from bridge.ledger.schema import chunks, imports, rejects

MOST_REJECTS_PAST_LIMIT = 10_000
_FAILURES_NAMED = 5
NEW_CHUNK = {"state": "waiting", "rows_rejected": 0, "attempts": 0, "delivery": 0, "due_at": 0}


def advance(connection: sa.Connection, record: ImportRecord) -> None:
    if record.state == "running":
        if _must_stop_for_rejects(record):
            stop(connection, record, "failed", _too_many_rejects(connection, record))
        elif record.chunks_done == record.chunks:
            _close(connection, record)
        elif record.chunks_done + record.chunks_failed == record.chunks:
            stop(connection, record, "failed", _failures(connection, record))
    if record.state in ("failed", "cancelled") and record.finished_at is None:
        _wind_down(connection, record)


def _must_stop_for_rejects(record: ImportRecord) -> bool:
    """Chunks whose rows are only pending go on past the limit, so that the failure counts every reject."""
    excess = record.rows_rejected - record.limits.allowed_rejects(record.rows)
    if record.needs_publish and record.chunks_done + record.chunks_failed < record.chunks:
        return excess > MOST_REJECTS_PAST_LIMIT
    return excess > 0


def stop(connection: sa.Connection, record: ImportRecord, state: State, error: str | None) -> None:
    """Nothing more begins; what is running may finish."""
    record.update(connection, state=state, error=error, waiting_for=None)
    tickets.take_back_all(connection, record)


def warn(connection: sa.Connection, record: ImportRecord, warning: str) -> None:
    warnings = connection.scalar(sa.select(imports.c.warnings).where(imports.c.id == record.id)) or []
    if warning not in warnings:
        record.update(connection, warnings=[*warnings, warning])


def _close(connection: sa.Connection, record: ImportRecord) -> None:
    # With nothing to publish, that step only counts the receipts.
    publishes = record.needs_publish or record.has_receipts
    for step, wanted in ((Step.PUBLISH, publishes), (Step.ON_SUCCESS, record.on_success)):
        if not wanted:
            continue
        state = _begin_step(connection, record, step)
        if state == "failed":
            stop(connection, record, "failed", _failures(connection, record))
        if state != "done":
            return
    record.update(connection, state="succeeded", finished_at=record.now, waiting_for=None)
    history.update(connection, record.id, open=False)


def _wind_down(connection: sa.Connection, record: ImportRecord) -> None:
    if connection.scalar(sa.select(sa.func.count()).where(record.own_chunks, chunks.c.state == "running")):
        return
    if record.state == "failed" and record.on_failure:
        state = _begin_step(connection, record, Step.ON_FAILURE)
        if state == "failed":
            warn(connection, record, f"on_failure failed too; see `fanout status {record.id}`")
        elif state != "done":
            return
    record.update(connection, finished_at=record.now)


def _begin_step(connection: sa.Connection, record: ImportRecord, step: Step) -> str:
    number = int(step)
    state = connection.scalar(sa.select(chunks.c.state).where(record.own_chunks, chunks.c.number == number))
    if state is None:
        connection.execute(
            chunks.insert(), {**NEW_CHUNK, "import_id": record.id, "number": number, "rows": 0}
        )
    elif state == "cleared":
        connection.execute(
            tickets.UPDATE_CHUNK, {"id": record.id, "chunk": number, "state": "waiting", "due_at": 0}
        )
    return state or "waiting"


def _failures(connection: sa.Connection, record: ImportRecord) -> str:
    failed = connection.execute(
        sa.select(chunks.c.number, chunks.c.error)
        .where(record.own_chunks, chunks.c.state == "failed")
        .order_by(chunks.c.number)
        .limit(_FAILURES_NAMED)
    ).all()
    names = ", ".join(label(row.number) for row in failed)
    if record.chunks_failed > len(failed):
        names += f" and {record.chunks_failed - len(failed)} more"
    summary = failed[0].error.splitlines()[0]
    if len(failed) == 1:
        return f"{names} failed: {summary}"
    return f"{names} failed; {label(failed[0].number)}: {summary}"


def _too_many_rejects(connection: sa.Connection, record: ImportRecord) -> str:
    first = connection.execute(
        sa.select(rejects.c.line, rejects.c.reason)
        .where(rejects.c.import_id == record.id)
        .order_by(rejects.c.line)
        .limit(1)
    ).one()
    where = places.spell(*places.part_and_line(job_of(connection, record.id).files, first.line))
    return (
        f"{rows_were(record.rows_rejected)} rejected, more than max_rejects ({record.limits.max_rejects}); "
        f"{where}: {' '.join(first.reason.split())[:300]}"
    )
