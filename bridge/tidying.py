"""Removes what imports no longer need."""

from dataclasses import dataclass

from bridge.database.clock import NOW
from bridge.errors import UsageError
from bridge.ledger import lifecycle
from bridge.ledger.entry import Entry
from bridge.ledger.ledger import Ledger, UnknownImport
from bridge.ledger.schema import chunks, imports, rejects, workers
from bridge.tables.stage import Stage, stage_name


@dataclass
class Pruned:
    imports: int = 0
    half_staged: int = 0


def prune(ledger: Ledger, older_than_seconds: float) -> Pruned:
    """Unfinished imports stay whole, and the rest keep the row that says what was loaded."""
    over = ((imports.c.state == "succeeded") | imports.c.forgotten) & ~imports.c.pruned
    with ledger.database.transaction() as connection:
        old = ledger.find(connection, over, imports.c.finished_at <= NOW - older_than_seconds)
        unsealed = ledger.find(connection, imports.c.sealed_at.is_(None), imports.c.caller_due_at < NOW)
        connection.execute(workers.delete().where(workers.c.due_at < NOW))
    for entry in old:
        _drop_details(ledger, entry)
    return Pruned(len(old), sum(discard_unsealed(ledger, entry.id) for entry in unsealed))


def give_up(ledger: Ledger, import_id: str) -> Pruned:
    """Prune one import now, though it is unfinished."""
    with ledger.locked(import_id) as (connection, entry):
        if entry.active:
            raise UsageError(f"import {entry.id} is still running; `fanout cancel {entry.id}` stops it")
        if entry.state != "succeeded" and not (entry.forgotten or entry.given_up):
            lifecycle.give_up(connection, entry)
    if entry.sealed_at is None:
        return Pruned(half_staged=discard_unsealed(ledger, import_id))
    _drop_details(ledger, entry)
    return Pruned(imports=1)


def discard_unsealed(ledger: Ledger, import_id: str) -> bool:
    """Remove every trace of an import that did not get past staging."""
    try:
        with ledger.locked(import_id) as (connection, entry):
            if entry.sealed_at is not None:
                return False
            # Should its caller still be alive, this stops it from sealing what is about to go.
            entry.update(connection, state="cancelled", caller_due_at=0)
    except UnknownImport:
        return False
    _drop_details(ledger, entry)
    with ledger.database.transaction() as connection:
        connection.execute(imports.delete().where(imports.c.id == import_id))
    return True


def drop_staged(ledger: Ledger, entry: Entry) -> None:
    """For an import that will never run again."""
    ledger.store(entry.store).drop_all(entry.id)
    if entry.deferred or entry.sealed_at is None:
        with ledger.database.transaction() as connection:
            Stage(stage_name(entry.id)).drop(connection)


def _drop_details(ledger: Ledger, entry: Entry) -> None:
    drop_staged(ledger, entry)
    with ledger.database.transaction() as connection:
        connection.execute(rejects.delete().where(rejects.c.import_id == entry.id))
        connection.execute(chunks.delete().where(entry.own_chunks))
        entry.update(connection, pruned=True)
