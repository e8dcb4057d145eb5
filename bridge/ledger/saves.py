"""A chunk's saved progress, and its results. Each function that writes takes the import locked.

An `each_row` chunk has the saves 1, 2, and so on. Save 0 holds a handler's result that is too large for
the chunk's own row.
"""

import sqlalchemy as sa

from bridge.core.outcome import Outcome, Progress
from bridge.database.blobs import numbered_parts
from bridge.ledger.record import ImportRecord
from bridge.ledger.schema import chunks, rejects, saves


def of_chunk(import_id: str, number: int) -> sa.ColumnElement[bool]:
    return (saves.c.import_id == import_id) & (saves.c.number == number)


def write(connection: sa.Connection, import_id: str, number: int, outcome: Outcome) -> None:
    progress = outcome.progress or Progress()
    own = {"import_id": import_id, "number": number, "save": progress.number}
    head = {"positions": progress.positions, "failures": progress.failures}
    for part, piece in numbered_parts(outcome.result or b""):
        connection.execute(saves.insert(), {**own, **head, "part": part, "result": piece})
        head = {}


def count(connection: sa.Connection, import_id: str, number: int) -> int:
    return connection.scalar(sa.select(sa.func.max(saves.c.save)).where(of_chunk(import_id, number))) or 0


def read(connection: sa.Connection, import_id: str, number: int) -> Progress:
    """All of a chunk's saves as one."""
    firsts = sa.select(saves.c.save, saves.c.positions).where(of_chunk(import_id, number), saves.c.part == 0)
    found = connection.execute(firsts).all()
    latest = max((row.save for row in found), default=0)
    failures = connection.scalar(firsts.with_only_columns(saves.c.failures).where(saves.c.save == latest))
    return Progress(latest, [position for row in found for position in row.positions], failures or [])


def forget(connection: sa.Connection, record: ImportRecord, number: int) -> None:
    """For a chunk that a restore of its target has set back."""
    finished = len(read(connection, record.id, number).positions)
    own_rejects = rejects.delete().where(rejects.c.import_id == record.id, rejects.c.chunk == number)
    rejected = connection.execute(own_rejects).rowcount
    connection.execute(saves.delete().where(of_chunk(record.id, number)))
    connection.execute(
        chunks.update().where(record.own_chunks, chunks.c.number == number).values(rows_rejected=0)
    )
    record.update(
        connection,
        rows_done=record.rows_done - (finished - rejected),
        rows_rejected=record.rows_rejected - rejected,
    )


def forget_unfinished(connection: sa.Connection, record: ImportRecord) -> None:
    """The next attempt at each such chunk takes what its target still has."""
    unfinished = sa.select(chunks.c.number).where(record.own_chunks, chunks.c.state != "done")
    begun = sa.select(saves.c.number).where(saves.c.import_id == record.id, saves.c.number.in_(unfinished))
    for number in connection.scalars(begun.distinct()).all():
        forget(connection, record, number)
