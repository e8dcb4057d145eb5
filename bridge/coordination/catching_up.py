"""Before anything is decided about a destination with receipts, the ledger learns what it really holds."""

import contextlib

import sqlalchemy as sa

from bridge.core.errors import SourceError, UsageError
from bridge.destinations.base import Receipts
from bridge.destinations.kinds import destination_of
from bridge.ledger import history, restoring, settling
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord

_LONGEST_UPLOAD_SECONDS = 900  # of one chunk to a bucket


def catch_up(ledger: Ledger, connection: sa.Connection, key: str, receipts: Receipts) -> str | None:
    """Returns what a restore is now found to have taken. The destination's history is locked."""
    collect(ledger, connection, key, receipts)
    recorded = restoring.recorded(connection, key)
    if (holdings := receipts.holdings(key)) is None:
        return None
    differences = restoring.differences(recorded, holdings)
    losses = restoring.account_of_losses(connection, differences) if differences else None
    records = {each.import_id: ledger.lock(connection, each.import_id) for each in differences}
    for each in reversed(differences):
        settling.settle(connection, records[each.import_id], receipts)
        if each.found:
            restoring.mark_gone(connection, records[each.import_id], each.found)
    for each in (each for each in differences if not each.found):
        record = records[each.import_id]
        if each.recorded:
            restoring.mark_back(connection, record, each.recorded)
        if each.holding and each.is_short:
            restoring.rewind(connection, record, each.holding, receipts.rows_by_chunk(record.id))
            _trust_the_table(connection, record)
    return losses


def collect(ledger: Ledger, connection: sa.Connection, key: str, receipts: Receipts, but: str = "") -> None:
    """Mark done what has committed. An import that no process attends is fenced too, and stays locked."""
    for import_id in (each for each in history.unfinished(connection, key) if each != but):
        record = ledger.look(connection, import_id)
        if not record.active and not (record := ledger.lock(connection, import_id)).active:
            settling.settle(connection, record, receipts)
        for claim in settling.in_doubt(connection, record):
            if outcome := receipts.find(import_id, claim.number):
                settling.replay(connection, ledger.lock(connection, import_id), claim, outcome)


def stage_again(ledger: Ledger, import_id: str, twin_id: str) -> None:
    """Give an import the chunks that a restore took from it, out of a new reading of its source."""
    with ledger.database.transaction(reading=True) as connection:
        record, twin = ledger.look(connection, import_id), ledger.look(connection, twin_id)
        if record.pruned or not restoring.needs_source(connection, import_id):
            return
        numbers = restoring.chunks_to_stage(connection, record, twin_id)
        if numbers is None:
            raise SourceError(
                f"a restore of the target took part of import {import_id}; to load the rest, "
                f"run this again with --chunk-size {restoring.chunk_size(connection, record)}"
            )
    store, twins_store = ledger.store(record.store), ledger.store(twin.store)
    for number in numbers:
        data = twins_store.get(twin_id, number)
        with ledger.locked(import_id) as (connection, _):
            if not restoring.needs_source(connection, import_id):
                return  # another caller was quicker, and workers may be reading its chunks
            ledger.limit_idling(connection, _LONGEST_UPLOAD_SECONDS)
            store.replace(connection, import_id, number, data)
    with ledger.locked(import_id) as (connection, record):
        restoring.mark_staged(connection, record)


def _trust_the_table(connection: sa.Connection, record: ImportRecord) -> None:
    """A restore makes every table anew, and the receipts came back together with the rows."""
    job = job_of(connection, record.id)
    with contextlib.suppress(UsageError):  # a resume will tell of it
        changes = destination_of(job).refreshed(connection, trusted=True)
        record.update(connection, job=job | changes, revision=record.revision + 1)
