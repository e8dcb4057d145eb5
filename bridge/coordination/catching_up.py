"""Before anything is decided about a destination with receipts, the ledger learns what it really holds."""

import contextlib
import sys

import sqlalchemy as sa

from bridge.commits.base import Receipts
from bridge.core import chunk_format
from bridge.core.errors import ServiceError, SourceError, UsageError
from bridge.core.rows import Rows
from bridge.destinations.kinds import destination_of
from bridge.ledger import queries, restoring, settling
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord
from bridge.sources.chunking import cut
from bridge.sources.options import ReadOptions

_LONGEST_UPLOAD_SECONDS = 900  # of one chunk to a bucket


def catch_up(ledger: Ledger, connection: sa.Connection, key: str, receipts: Receipts) -> str | None:
    """Returns what a restore is now found to have taken. The destination's history is locked."""
    _collect(ledger, connection, settling.find_unfinished(connection, key), receipts)
    differences = restoring.find_differences(connection, key, receipts)
    losses = restoring.account_of_losses(connection, differences)
    records = {each.import_id: ledger.lock(connection, each.import_id) for each in differences}
    for each in reversed(differences):
        settling.settle(connection, records[each.import_id], receipts)
        if each.found:
            restoring.mark_gone(connection, records[each.import_id], each.found)
    for each in (each for each in differences if not each.found):
        record = records[each.import_id]
        if each.recorded:
            restoring.mark_back(connection, record, each.recorded)
        if each.totals and each.is_short:
            restoring.rewind(connection, record, each.totals, receipts.rows_by_chunk(record.id))
            _trust_the_table(connection, record)
    return losses


def collect_others(ledger: Ledger, key: str, receipts: Receipts, own_id: str) -> None:
    """Mark done what the destination's other imports have committed, with its history locked."""
    with ledger.database.transaction(reading=True) as connection:
        others = [each for each in settling.find_unfinished(connection, key) if each != own_id]
    if others:
        with ledger.database.exclusive(key) as connection:
            _collect(ledger, connection, others, receipts)


def _collect(ledger: Ledger, connection: sa.Connection, import_ids: list[str], receipts: Receipts) -> None:
    """Mark done what has committed. An import that no process attends is fenced too, and stays locked."""
    for import_id in import_ids:
        record = ledger.look(connection, import_id)
        if not record.active and not (record := ledger.lock(connection, import_id)).active:
            settling.settle(connection, record, receipts)
        for claim in settling.in_doubt(connection, record):
            if outcome := receipts.find(import_id, claim.number):
                settling.replay(connection, ledger.lock(connection, import_id), claim, outcome)


def has_lost_chunks(ledger: Ledger, import_id: str) -> bool:
    """Whether the store lacks a chunk that the import may still read, or has a damaged one."""
    record = ledger.read(import_id)
    store = ledger.store(record.store)
    numbers = queries.chunks_still_needed(ledger, record)
    try:
        for number in numbers:
            chunk_format.decode(store.get(import_id, number))
    except ServiceError:
        return True
    return False


def stage_again(ledger: Ledger, import_id: str, twin_id: str) -> None:
    """Give an import the chunks that it lacks, out of a new reading of its source."""
    with ledger.database.transaction(reading=True) as connection:
        record, twin = ledger.look(connection, import_id), ledger.look(connection, twin_id)
        if record.pruned or not restoring.needs_source(connection, import_id):
            return
        own = restoring.chunks_of_rows(connection, record)
        twins = restoring.chunks_of_rows(connection, twin)
    if sum(chunk.rows for chunk in own) != sum(chunk.rows for chunk in twins):
        raise SourceError(
            f"import {import_id} lacks chunks that it has yet to write, and this reading of its source gives "
            "another number of rows; run it with the options of that import"
        )
    store, twins_store = ledger.store(record.store), ledger.store(twin.store)
    staged = (chunk_format.decode(twins_store.get(twin_id, number)) for number in range(twin.chunks))
    size = own[0].rows if own else 1  # the twin's may be another
    unlimited = ReadOptions(max_chunk_bytes=sys.maxsize, max_chunks=sys.maxsize)
    for number, rows in enumerate(cut(staged, size, unlimited)):
        if own[number].state == "done" and not record.needs_publish:
            continue
        assert isinstance(rows, Rows)
        data = chunk_format.encode(rows)
        with ledger.locked(import_id) as (connection, _):
            if not restoring.needs_source(connection, import_id):
                return  # another caller was quicker, and workers may be reading its chunks
            ledger.limit_idling(connection, _LONGEST_UPLOAD_SECONDS)
            store.replace(connection, import_id, number, data)
    with ledger.locked(import_id) as (connection, record):
        restoring.set_needs_source(connection, record, False)


def _trust_the_table(connection: sa.Connection, record: ImportRecord) -> None:
    """A restore makes every table anew, and the receipts came back together with the rows."""
    job = job_of(connection, record.id)
    with contextlib.suppress(UsageError):  # a resume will tell of it
        job = destination_of(job).refreshed(connection, job, trusted=True)
        record.update(connection, job=job, revision=record.revision + 1)
