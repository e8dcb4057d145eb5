"""Issuing tickets. An import keeps only a few out at a time, and each claim lets the next ones go."""

import itertools
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from bridge.core.tickets import Ticket
from bridge.ledger.record import ImportRecord, Step
from bridge.ledger.schema import Row, chunks, imports

_OWN = chunks.c.import_id == sa.bindparam("id")
_OUT = (
    sa.select(chunks.c.state, chunks.c.ticket_chunk, chunks.c.delivery)
    .where(_OWN, (chunks.c.state == "queued") | (chunks.c.state == "running"))
    .distinct()
)
_DUE = (
    sa.select(chunks.c.number, chunks.c.delivery)
    # A range, so that only the index on state has this order. The key would lead past every done chunk.
    .where(_OWN, chunks.c.state.between("waiting", "waiting"), chunks.c.due_at <= sa.bindparam("now"))
    .order_by(chunks.c.state, chunks.c.number)
    .limit(sa.bindparam("most"))
)
UPDATE_CHUNK = chunks.update().where(_OWN, chunks.c.number == sa.bindparam("chunk"))


def issue(connection: sa.Connection, record: ImportRecord, ahead: int) -> list[Ticket]:
    """Mark as queued, and return, what may be sent now. `record` is locked."""
    if not ahead or record.finished_at is not None or record.sealed_at is None or record.waiting_for:
        return []
    room = _room(connection, record, ahead)
    if room <= 0:
        return []
    size = record.limits.chunks_per_run
    due = connection.execute(_DUE, {"id": record.id, "now": record.now, "most": room * size}).all()
    if record.state != "running":
        due = [row for row in due if row.number == Step.ON_FAILURE]
    packs = [due[at : at + size] for at in range(0, len(due), size)]
    tickets = [
        Ticket(record.id, pack[0].number, max(r.delivery for r in pack) + 1, tuple(r.number for r in pack))
        for pack in packs
    ]
    if tickets:
        queued = {
            "id": record.id,
            "state": "queued",
            "sent_at": record.now,
            "due_at": record.now + record.lease_seconds,
        }
        connection.execute(
            UPDATE_CHUNK,
            [
                {**queued, "chunk": number, "ticket_chunk": ticket.chunk, "delivery": ticket.delivery}
                for ticket in tickets
                for number in ticket.chunks
            ],
        )
    return tickets


def _room(connection: sa.Connection, record: ImportRecord, ahead: int) -> int:
    out = connection.execute(_OUT, {"id": record.id}).all()
    total = len({(row.ticket_chunk, row.delivery) for row in out})
    running = sum(row.state == "running" for row in out)
    room = room_in_window(ahead, total - running, running)
    cap = record.limits.max_in_flight
    if cap is None:
        return room
    return min(room, cap - total)


def room_in_window(ahead: int, queued: int, running: int) -> int:
    """The window grows with the workers, and is filled in batches once half of it is gone."""
    window = ahead + running
    if not ahead or queued > window // 2:
        return 0
    return window - queued


def take_back(connection: sa.Connection, tickets: Iterable[Ticket], due_at: float) -> None:
    """Have the chunks of tickets that were lost or never sent wait for new ones."""
    for ticket in tickets:
        connection.execute(
            chunks.update()
            .where(
                chunks.c.import_id == ticket.import_id,
                chunks.c.number.in_(ticket.chunks),
                chunks.c.delivery == ticket.delivery,
                chunks.c.state == "queued",
            )
            .values(state="waiting", due_at=due_at)
        )


def take_back_all(connection: sa.Connection, record: ImportRecord) -> None:
    queued = chunks.update().where(record.own_chunks, chunks.c.state == "queued")
    connection.execute(queued.values(state="waiting", due_at=0))


def ask_again_later(connection: sa.Connection, record: ImportRecord) -> None:
    """For overdue tickets that are merely waiting their turn."""
    overdue = chunks.update().where(
        record.own_chunks, chunks.c.state == "queued", chunks.c.due_at < record.now
    )
    connection.execute(overdue.values(due_at=record.now + record.lease_seconds / 2))


def last_arrived_sent_at(connection: sa.Connection, record: ImportRecord, since: float) -> float:
    """Of the tickets of all imports on this one's route, if one was sent after `since`."""
    on_route = (imports.c.backend == record.backend) & (imports.c.route == record.route)
    unfinished = imports.c.finished_at.is_(None)
    ended = sa.select(sa.func.max(imports.c.last_arrived_sent_at)).where(
        on_route, unfinished | (imports.c.finished_at > since)
    )
    running = sa.select(sa.func.max(chunks.c.sent_at)).where(
        chunks.c.import_id.in_(sa.select(imports.c.id).where(on_route, unfinished)),
        chunks.c.state == "running",
    )
    return max(connection.scalar(ended) or 0, connection.scalar(running) or 0)


def as_sent(import_id: str, queued: Sequence[Row]) -> dict[Ticket, float]:
    """The tickets that these queued chunks are on, and when each was sent."""

    def ticket_of(row: Row) -> tuple[int, int, float]:
        return row.ticket_chunk, row.delivery, row.sent_at

    return {
        Ticket(import_id, first, delivery, tuple(sorted(row.number for row in pack))): sent_at
        for (first, delivery, sent_at), pack in itertools.groupby(sorted(queued, key=ticket_of), ticket_of)
    }
