"""What an undo reads from a destination's history, and what it writes there."""

from typing import Any

import sqlalchemy as sa

from bridge.imports.entries import UNDONE, Entry
from bridge.ledger import completion, history, lifecycle
from bridge.ledger.record import ImportRecord
from bridge.ledger.schema import history as entries
from bridge.ledger.schema import imports, parts


def find_repeating(connection: sa.Connection, entry: Entry, later: list[Entry]) -> set[str]:
    """The later appends that may have brought again what this import replaced."""
    if not (entry.effect.clears and later):
        return set()
    replaced = _contents(connection, entries.c.removed_by == entry.id)
    appends = [other.id for other in later if not other.effect.overwrites]
    # The mended form of a file that never finished has any content.
    unfinished = sa.select(entries.c.import_id).where(entries.c.removed_by == entry.id, entries.c.open)
    if connection.execute(unfinished.limit(1)).first():
        return set(appends)
    return {each for each in appends if replaced & _contents(connection, entries.c.import_id == each)}


def find_mending(connection: sa.Connection, entry: Entry, later: list[Entry]) -> set[str]:
    """The later appends that may be its mended rejects. Left behind, they would meet their rows again."""
    if entry.effect.overwrites and not entry.effect.clears:
        return set()
    our_constants = _decisions(connection, entry).get("constants", {})
    found = set()
    for other in later:
        if not other.is_in_destination or other.effect.overwrites or other.rows > entry.rows_rejected:
            continue
        theirs = _decisions(connection, other)
        constants = theirs.get("constants", {})
        is_apart = any(our_constants.get(name, text) != text for name, text in constants.items())
        if "rejects_file" in theirs and not is_apart:
            found.add(other.id)
    return found


def _decisions(connection: sa.Connection, entry: Entry) -> dict[str, Any]:
    return dict(
        connection.execute(sa.select(imports.c.decisions).where(imports.c.id == entry.id)).scalar_one()
    )


def record_undone(connection: sa.Connection, record: ImportRecord, counts: str) -> None:
    """The imports that it had replaced stand again."""
    connection.execute(entries.update().where(entries.c.removed_by == record.id).values(removed_by=None))
    history.update(connection, record.id, removed_by=UNDONE)
    if record.finished_at is None:
        lifecycle.end_now(connection, record, "it was undone")
    completion.warn(connection, record, f"it was undone: {counts}")


def _contents(connection: sa.Connection, which: sa.ColumnElement[bool]) -> set[str]:
    query = sa.select(entries.c.fingerprint, entries.c.content, parts.c.content).outerjoin(
        parts, parts.c.import_id == entries.c.import_id
    )
    return {each for row in connection.execute(query.where(which)) for each in row if each}
