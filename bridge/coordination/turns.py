"""An import waits, with no ticket out, for older imports that it could undo and for others' locks."""

from collections.abc import Callable, Mapping

import sqlalchemy as sa

from bridge.commits.base import Receipts
from bridge.coordination import catching_up
from bridge.core.errors import UsageError
from bridge.core.interruptions import Blocked, Unavailable
from bridge.destinations.base import Destination, Planner
from bridge.destinations.kinds import destination_of, table_of
from bridge.imports.changes import Change
from bridge.imports.entries import EMPTIED, GONE
from bridge.imports.ordering import find_imports_to_wait_for
from bridge.ledger import completion, history, lifecycle, restoring, settling
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord


def take_turn(ledger: Ledger, connection: sa.Connection, record: ImportRecord) -> None:
    """Note what the import has to wait for, if anything. The destination's history is locked."""
    waiting_for = None
    for older in find_imports_to_wait_for(*history.entries_for_import(connection, record.id)):
        if older.active or not end_stalled(ledger, connection, older.id, f"import {record.id} went ahead"):
            waiting_for = f"the older import {older.id} of the same table"
    if waiting_for != record.waiting_for:
        lifecycle.wait_for(connection, record, waiting_for)


def end_stalled(ledger: Ledger, connection: sa.Connection, import_id: str, because: str) -> bool:
    """Its process may only be frozen, and must not wake up to write. False if it is at work again."""
    record = ledger.lock(connection, import_id)
    if is_stalled := record.stalled:
        lifecycle.end_now(connection, record, f"it had stalled, and {because}")
    return is_stalled


def end_waiting(ledger: Ledger, import_id: str) -> None:
    """Let the import go on if its way is clear."""
    with ledger.database.transaction(reading=True) as connection:
        entries, own = history.entries_for_import(connection, import_id)
        if any(older.active for older in find_imports_to_wait_for(entries, own)):
            return
        key = history.destination_key(connection, import_id) or ""
    try:
        with ledger.database.exclusive(key) as connection:
            destination = destination_of(job_of(connection, import_id))
            notice_changes(ledger, connection, key, destination)
            record = ledger.lock(connection, import_id)
            if record.waiting_for is None:
                return
            take_turn(ledger, connection, record)
            # Taking the table as it now is would hide a swap. Receipts vouch for a restored one.
            if record.has_landed and record.rows_done and not destination.commit.receipts.show_restores:
                return
            try:
                refresh_plan(connection, record)
            except UsageError as error:
                completion.stop(connection, record, "failed", str(error))
                completion.advance(connection, record)
    except (Blocked, Unavailable) as obstacle:
        with ledger.locked(import_id) as (connection, record):
            if record.waiting_for not in (None, obstacle.awaited):
                lifecycle.wait_for(connection, record, obstacle.awaited)


def refresh_plan(
    connection: sa.Connection, record: ImportRecord, *, force: bool = False, runs_on: bool = False
) -> None:
    """The destination may have been mended meanwhile. `runs_on`: a refusal leaves the import running."""
    job = job_of(connection, record.id)
    if job.table and job.table.created and not record.has_landed:
        key = history.destination_key(connection, record.id) or ""
        job = table_of(job).create_if_dropped(connection, job, key)
    try:
        job = destination_of(job).refreshed(connection, job, trusted=force or not record.has_landed)
    except UsageError as error:
        stop = f"`fanout cancel {record.id}` and then " * runs_on
        raise UsageError(f"{error}, or give the import up with {stop}`fanout prune {record.id}`") from None
    record.update(connection, job=job, revision=record.revision + 1)


def find_changes(connection: sa.Connection, planner: Planner) -> list[Change]:
    """What `notice_changes` and `notice_emptied_slice` would write into the history."""
    changes = _find_restored(connection, planner.key, planner.commit.receipts)
    if planner.is_empty(connection):
        emptied = history.with_rows(connection, planner.key)
        back = [change.import_id for change in changes if not change.removed_by]
    elif planner.slice and planner.is_slice_empty(connection):
        emptied, back = history.with_rows(connection, planner.key, planner.slice), []
    else:
        return changes
    return changes + [Change(each, EMPTIED) for each in [row.import_id for row in emptied] + back]


def _find_restored(connection: sa.Connection, key: str, receipts: Receipts) -> list[Change]:
    gone, present = [], []
    for each in restoring.find_differences(connection, key, receipts):
        if each.found:
            gone.append(Change(each.import_id, each.found))
        elif each.totals and each.is_short:
            present.append(Change(each.import_id, None, each.totals.rows_done))
        else:
            present.append(Change(each.import_id, None))
    return [*reversed(gone), *present]


def notice_changes(
    ledger: Ledger, connection: sa.Connection, key: str, destination: Planner | Destination
) -> None:
    """Write it into the history if someone has emptied, dropped or restored the destination."""
    receipts = destination.commit.receipts
    catching_up.catch_up(ledger, connection, key, receipts)
    _notice_emptying(ledger, connection, key, {}, destination.is_empty, receipts)


def notice_emptied_slice(ledger: Ledger, connection: sa.Connection, planner: Planner) -> None:
    # The history first, as looking for a slice may scan the table.
    if planner.slice and history.with_rows(connection, planner.key, planner.slice):
        _notice_emptying(
            ledger, connection, planner.key, planner.slice, planner.is_slice_empty, planner.commit.receipts
        )


def _notice_emptying(
    ledger: Ledger,
    connection: sa.Connection,
    key: str,
    where: Mapping[str, str],
    is_empty: Callable[[sa.Connection], bool],
    receipts: Receipts,
) -> None:
    if not is_empty(connection) or not (loaded := history.with_rows(connection, key, where)):
        return
    # Rows may have landed since the first look. None of these imports adds any once locked and settled.
    unfinished = [ledger.lock(connection, row.import_id) for row in loaded if row.open]
    for record in unfinished:
        settling.settle(connection, record, receipts)
    if is_empty(connection):
        emptied = [row.import_id for row in loaded]
        receipts.mark_removed(emptied, EMPTIED)
        history.mark_emptied(connection, emptied)
        for record in unfinished:
            if record.finished_at is None:
                lifecycle.end_now(connection, record, GONE[EMPTIED], "failed")
