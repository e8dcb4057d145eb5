"""Reading the ledger, for reports and for healing."""

import dataclasses
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from bridge.core import places
from bridge.core.errors import UsageError
from bridge.core.outcome import Outcome
from bridge.core.report import Reject, Report
from bridge.core.tickets import Ticket
from bridge.database.clock import NOW
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import POSTPONED, ROWS_LEFT, ImportRecord, label
from bridge.ledger.schema import ROWS_LANDED, Row, chunks, history, imports, rejects

_PAGE = 1000
REPORTED = sa.select(
    *(column for column in imports.c if column.name != "job"),
    ROWS_LANDED.label("rows_landed"),
    NOW.label("now"),
)


def report(ledger: Ledger, import_id: str, *, already_loaded: bool = False) -> Report:
    with ledger.database.transaction(reading=True) as connection:
        row = connection.execute(REPORTED.where(imports.c.id == import_id)).first()
    if row is None:
        raise ledger.unknown(import_id)
    return report_of(row, already_loaded)


def report_after_publishing(connection: sa.Connection, import_id: str, outcome: Outcome) -> Report:
    """As it will be once this outcome has committed."""
    report = report_of(connection.execute(REPORTED.where(imports.c.id == import_id)).one())
    return dataclasses.replace(
        report,
        rows_done=report.rows_done - len(outcome.rejects) - outcome.skipped,
        rows_rejected=report.rows_rejected + len(outcome.rejects),
        rows_skipped=report.rows_skipped + outcome.skipped,
        rows_inserted=outcome.inserted,
        rows_updated=outcome.updated,
        rows_deleted=outcome.deleted,
    )


def report_of(row: Row, already_loaded: bool = False) -> Report:
    """While an import runs, its pending rows count as done."""
    rows_done, finished_at = row.rows_done, None
    if row.state in ("failed", "cancelled"):
        rows_done = row.rows_landed
    if row.finished_at is not None:
        finished_at = datetime.fromtimestamp(row.finished_at, UTC)
    return Report(
        id=row.id,
        state=row.state,
        rows=row.rows,
        rows_done=rows_done,
        rows_rejected=row.rows_rejected,
        chunks=row.chunks,
        chunks_done=row.chunks_done,
        chunks_failed=row.chunks_failed,
        warnings=row.warnings,
        already_loaded=already_loaded,
        stalled=row.finished_at is None and row.caller_due_at is not None and row.caller_due_at < row.now,
        error=row.error,
        source=row.source,
        destination=row.destination,
        backend=row.backend,
        decisions=row.decisions,
        rows_skipped=row.rows_skipped,
        waiting_for=row.waiting_for,
        created_at=datetime.fromtimestamp(row.created_at, UTC),
        finished_at=finished_at,
        params=row.params or {},
        rows_inserted=row.rows_inserted,
        rows_updated=row.rows_updated,
        rows_deleted=row.rows_deleted,
        chunk_size=row.decisions.get("chunk_size"),
    )


def unfinished_chunks(ledger: Ledger, import_id: str, most: int) -> list[dict[str, Any]]:
    """The first few chunks in each state but done."""
    shown = ("number", "state", "rows", "first_line", "attempts", "worker", "error")
    query = sa.select(*(chunks.c[name] for name in shown)).order_by(chunks.c.number).limit(most)
    with ledger.database.transaction(reading=True) as connection:
        files = job_of(connection, import_id).files
        return [
            row._asdict() | _beginning(files, row.first_line)
            for state in ("failed", "running", "queued", "waiting")
            for row in connection.execute(
                query.where(chunks.c.import_id == import_id, chunks.c.state == state)
            )
        ]


def _beginning(files: list[str], place: int | None) -> dict[str, Any]:
    file, line = places.part_and_line(files, place or 0)
    if not file:
        return {}
    return {"first_line": line, "file": file}


def unfinished_on(ledger: Ledger, backend: str, route: str) -> Sequence[str]:
    return _ids(
        ledger,
        imports.c.finished_at.is_(None),
        imports.c.sealed_at.is_not(None),
        imports.c.backend == backend,
        imports.c.route == route,
    )


def half_staged(ledger: Ledger) -> Sequence[str]:
    return _ids(ledger, imports.c.sealed_at.is_(None), imports.c.caller_due_at < NOW)


def left_by(ledger: Ledger, origin: dict[str, Any] | None) -> Sequence[str]:
    """The staged imports of this Airflow task, say, that have not succeeded."""
    still_open = imports.c.id.in_(sa.select(history.c.import_id).where(history.c.open))
    return _ids(ledger, still_open, imports.c.origin == origin, ~imports.c.pruned)


def _ids(ledger: Ledger, *conditions: sa.ColumnElement[bool]) -> Sequence[str]:
    """Oldest first. Sorted here, lest the database walk every import in that order."""
    with ledger.database.transaction(reading=True) as connection:
        found = connection.execute(sa.select(imports.c.created_at, imports.c.id).where(*conditions))
        return [row.id for row in sorted(found)]


def has_rows_done(connection: sa.Connection, import_id: str) -> bool:
    return bool(connection.scalar(sa.select(imports.c.rows_done).where(imports.c.id == import_id)))


def has_landed(connection: sa.Connection, import_id: str) -> bool:
    return bool(connection.scalar(sa.select(imports.c.has_landed).where(imports.c.id == import_id)))


def chunks_still_needed(ledger: Ledger, record: ImportRecord) -> Sequence[int]:
    """Those that the import may yet read from the store. Publishing may read any of them again."""
    if record.needs_publish:
        return range(record.chunks)
    query = sa.select(chunks.c.number).where(
        record.own_chunks, chunks.c.number >= 0, chunks.c.state != "done"
    )
    with ledger.database.transaction(reading=True) as connection:
        return list(connection.scalars(query))


def chunks_out(ledger: Ledger, import_id: str) -> Sequence[Row]:
    out = sa.select(chunks).where(chunks.c.import_id == import_id, chunks.c.state.in_(("queued", "running")))
    with ledger.database.transaction(reading=True) as connection:
        return connection.execute(out).all()


def any_running(ledger: Ledger, import_id: str) -> bool:
    running = sa.select(chunks.c.number).where(chunks.c.import_id == import_id, chunks.c.state == "running")
    with ledger.database.transaction(reading=True) as connection:
        return connection.scalar(running.limit(1)) is not None


def failures(ledger: Ledger, ticket: Ticket) -> tuple[list[str], float | None]:
    """Why the ticket's chunks failed, and the seconds until the last of them may be retried."""
    ended = [row for row in _on_ticket(ledger, ticket) if row.error and row.state != "done"]
    backoff = max((row.due_at - row.now for row in ended if row.state == "waiting"), default=None)
    failed = [row for row in ended if not row.error.startswith((POSTPONED, ROWS_LEFT))]
    return [f"{label(row.number)}: {row.error.splitlines()[0]}" for row in failed], backoff


def still_queued(ledger: Ledger, ticket: Ticket) -> tuple[int, ...]:
    rows = _on_ticket(ledger, ticket)
    return tuple(row.number for row in rows if row.state == "queued" and row.delivery == ticket.delivery)


def _on_ticket(ledger: Ledger, ticket: Ticket) -> Sequence[Row]:
    query = sa.select(chunks, NOW.label("now")).where(
        chunks.c.import_id == ticket.import_id, chunks.c.number.in_(ticket.chunks)
    )
    with ledger.database.transaction(reading=True) as connection:
        return connection.execute(query.order_by(chunks.c.number)).all()


def rejected(ledger: Ledger, import_id: str) -> Iterator[Reject]:
    query = sa.select(rejects).where(rejects.c.import_id == import_id)
    files = ledger.job(import_id).files
    for row in paged(ledger, import_id, query, rejects.c.line):
        file, line = places.part_and_line(files, row.line)
        yield Reject(line, row.text, row.reason, row.cells, file, row.literal)


def paged(ledger: Ledger, import_id: str, query: Any, order: sa.Column[int]) -> Iterator[Row]:
    """A transaction to a page, so that a slow reader holds no lock."""
    if ledger.read(import_id).pruned:
        raise UsageError(f"the details of import {import_id} were pruned")
    after = -1
    while True:
        with ledger.database.transaction(reading=True) as connection:
            page = connection.execute(query.where(order > after).order_by(order).limit(_PAGE)).all()
        yield from page
        if len(page) < _PAGE:
            return
        after = page[-1]._mapping[order]
