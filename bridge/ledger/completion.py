"""Moves an import towards its end. Called with the import locked, after each change to its chunks."""

import sqlalchemy as sa

from bridge.ledger import tickets
from bridge.ledger.entry import Entry, Step, label
from bridge.ledger.schema import chunks, imports, rejects
from bridge.report import State

_FAILURES_NAMED = 5
NEW_CHUNK = {"state": "waiting", "rows_rejected": 0, "attempts": 0, "delivery": 0, "due_at": 0}


def advance(connection: sa.Connection, entry: Entry) -> None:
    if entry.state == "running":
        if entry.rows_rejected > entry.limits.allowed_rejects(entry.rows):
            stop(connection, entry, "failed", _too_many_rejects(connection, entry))
        elif entry.chunks_done == entry.chunks:
            _close(connection, entry)
        elif entry.chunks_done + entry.chunks_failed == entry.chunks:
            stop(connection, entry, "failed", _failures(connection, entry))
    if entry.state in ("failed", "cancelled") and entry.finished_at is None:
        _wind_down(connection, entry)


def stop(connection: sa.Connection, entry: Entry, state: State, error: str | None) -> None:
    """Nothing more begins; what is running may finish."""
    entry.update(connection, state=state, error=error)
    tickets.take_back_all(connection, entry)


def warn(connection: sa.Connection, entry: Entry, warning: str) -> None:
    warnings = connection.scalar(sa.select(imports.c.warnings).where(imports.c.id == entry.id)) or []
    if warning not in warnings:
        entry.update(connection, warnings=[*warnings, warning])


def _close(connection: sa.Connection, entry: Entry) -> None:
    for step, wanted in ((Step.PUBLISH, entry.deferred), (Step.ON_SUCCESS, entry.on_success)):
        state = _begin_step(connection, entry, step) if wanted else "done"
        if state == "failed":
            stop(connection, entry, "failed", _failures(connection, entry))
        if state != "done":
            return
    entry.update(connection, state="succeeded", finished_at=entry.now)


def _wind_down(connection: sa.Connection, entry: Entry) -> None:
    if connection.scalar(sa.select(sa.func.count()).where(entry.own_chunks, chunks.c.state == "running")):
        return
    if entry.state == "failed" and entry.on_failure:
        state = _begin_step(connection, entry, Step.ON_FAILURE)
        if state == "failed":
            warn(connection, entry, f"on_failure failed too; see `fanout status {entry.id}`")
        elif state != "done":
            return
    entry.update(connection, finished_at=entry.now)


def _begin_step(connection: sa.Connection, entry: Entry, step: Step) -> str:
    number = int(step)
    state = connection.scalar(sa.select(chunks.c.state).where(entry.own_chunks, chunks.c.number == number))
    if state is None:
        connection.execute(chunks.insert(), {**NEW_CHUNK, "import_id": entry.id, "number": number, "rows": 0})
    elif state == "cleared":
        connection.execute(
            tickets.UPDATE_CHUNK, {"id": entry.id, "chunk": number, "state": "waiting", "due_at": 0}
        )
    return state or "waiting"


def _failures(connection: sa.Connection, entry: Entry) -> str:
    failed = connection.execute(
        sa.select(chunks.c.number, chunks.c.error)
        .where(entry.own_chunks, chunks.c.state == "failed")
        .order_by(chunks.c.number)
        .limit(_FAILURES_NAMED)
    ).all()
    names = ", ".join(label(row.number) for row in failed)
    if entry.chunks_failed > len(failed):
        names += f" and {entry.chunks_failed - len(failed)} more"
    first = f"; {label(failed[0].number)}" if len(failed) > 1 else ""
    return f"{names} failed{first}: {failed[0].error.splitlines()[0]}"


def _too_many_rejects(connection: sa.Connection, entry: Entry) -> str:
    first = connection.execute(
        sa.select(rejects.c.line, rejects.c.reason)
        .where(rejects.c.import_id == entry.id)
        .order_by(rejects.c.line)
        .limit(1)
    ).one()
    count = "1 row was" if entry.rows_rejected == 1 else f"{entry.rows_rejected:,} rows were"
    return (
        f"{count} rejected, more than max_rejects ({entry.limits.max_rejects}); "
        f"line {first.line}: {' '.join(first.reason.split())[:300]}"
    )
