"""Removes what imports no longer need."""

import contextlib
import logging
from dataclasses import dataclass

from bridge.commits.kinds import commit_of
from bridge.core.errors import BridgeError, UsageError
from bridge.ledger import (
    history,
    lifecycle,
    presence,
    queries,
    redacting,
    results,
    settling,
    sketches,
    staging,
    throttles,
)
from bridge.ledger.ledger import Ledger, UnknownImport
from bridge.ledger.record import ImportRecord
from bridge.warehouses.sql import displaced, pending

log = logging.getLogger("bridge")


@dataclass
class Pruned:
    imports: int = 0
    half_staged: int = 0


def prune(ledger: Ledger, older_than_seconds: float) -> Pruned:
    """Imports that could still run stay whole, and the rest keep their report and their history."""
    with ledger.database.transaction(reading=True) as connection:
        old = [entry.id for entry in history.ended_before(connection, older_than_seconds) if entry.is_final]
    presence.forget_dead(ledger)
    throttles.forget_idle(ledger)
    pruned, troubled = Pruned(), set()
    for record in map(ledger.read, old):
        target = ledger.job(record.id).commit.target
        if target in troubled:
            continue
        trouble = _tidy_destination(ledger, record)
        if trouble:
            troubled.add(target)
            advice = "`fanout prune ID` goes ahead without it"
            log.warning(
                "import %s and others of its target stay whole, as %s; %s", record.id, trouble, advice
            )
        else:
            _drop_details(ledger, record)
            pruned.imports += 1
    with ledger.database.transaction(reading=True) as connection:
        unredacted = redacting.find_unredacted(connection, older_than_seconds)
    for import_id in unredacted:
        with ledger.database.transaction() as connection:
            redacting.redact(connection, import_id)
    pruned.half_staged = sum(discard_unsealed(ledger, found) for found in queries.half_staged(ledger))
    return pruned


def give_up(ledger: Ledger, import_id: str) -> Pruned:
    """Prune one import now, though it is unfinished."""
    with ledger.locked(import_id) as (connection, record):
        if record.stalled or record.state in ("cancelled", "failed"):
            settling.abandon(connection, record)
        if record.active:
            raise UsageError(f"import {record.id} is still running; `fanout cancel {record.id}` stops it")
        is_sealed = record.sealed_at is not None
        could_run = is_sealed and not (
            record.pruned or history.entries_for_import(connection, import_id)[1].is_final
        )
        if could_run:
            lifecycle.give_up(connection, record)
        elif record.pruned:
            return Pruned(imports=1)
    if not is_sealed:
        return Pruned(half_staged=discard_unsealed(ledger, import_id))
    if trouble := _tidy_destination(ledger, record):
        log.warning("import %s leaves its receipts and any pending rows behind, as %s", record.id, trouble)
    _drop_details(ledger, record)
    return Pruned(imports=1)


def discard_unsealed(ledger: Ledger, import_id: str, refusal: str | None = None) -> bool:
    """Remove every trace of an import that did not get past staging; with a `refusal`, all but its report."""
    try:
        with ledger.locked(import_id) as (connection, record):
            if record.sealed_at is not None:
                return False
            # Should its caller still be alive, this stops it from sealing what is about to go.
            record.update(connection, state="cancelled", caller_due_at=0)
    except UnknownImport:
        return False
    _drop_unplanned(ledger, record)
    _drop_details(ledger, record)
    with ledger.database.transaction() as connection:
        if refusal is None:
            lifecycle.delete(connection, import_id)
        else:
            staging.mark_refused(connection, record, refusal)
    return True


def drop_staged(ledger: Ledger, record: ImportRecord) -> None:
    """For an import that will never run again."""
    ledger.store(record.store).drop_all(record.id)
    _close(ledger, record)


def _close(ledger: Ledger, record: ImportRecord) -> None:
    """It may be called after the rows were published, and twice."""
    job = ledger.job(record.id)
    commit = commit_of(job.commit)
    commit.receipts.close(record.id)
    if job.table and job.table.stage:
        with commit.transaction(ledger.database, record.id) as there:
            pending.drop(there, job.table.stage)


def drop_displaced(ledger: Ledger, record: ImportRecord) -> None:
    """The import can then no longer be undone."""
    job = ledger.job(record.id)
    if job.table and job.table.stage and job.has_lineage:
        with commit_of(job.commit).transaction(ledger.database, record.id) as there:
            displaced.drop(there, record.id)


def _drop_unplanned(ledger: Ledger, record: ImportRecord) -> None:
    """For an import that left no plan. A target or MariaDB keeps a table, whatever the ledger does."""
    plan, table = ledger.job(record.id).commit, pending.pending_table(record.id)
    with ledger.database.transaction() as connection:
        pending.drop(connection, table)
    if plan.target is None:
        return
    # What may be left is an empty table, which is no reason to keep the import.
    with contextlib.suppress(BridgeError):
        commit = commit_of(plan)
        with commit.transaction(ledger.database, record.id) as there:
            pending.drop(there, table)
        commit.receipts.close(record.id)  # or its claim on the source would look like another ledger's


def _tidy_destination(ledger: Ledger, record: ImportRecord) -> BridgeError | None:
    """Drop its pending rows, displaced rows and receipts. A target's error is returned, and not raised."""
    plan = ledger.job(record.id).commit
    try:
        _close(ledger, record)
        drop_displaced(ledger, record)
        commit_of(plan).receipts.prune(record.id)
    except BridgeError as error:
        if plan.target is None:
            raise
        return error
    return None


def _drop_details(ledger: Ledger, record: ImportRecord) -> None:
    ledger.store(record.store).drop_all(record.id)
    ledger.store(record.store).drop_all(results.folder_of(record.id))
    with ledger.database.transaction() as connection:
        if record.has_landed:
            sketches.keep_outcomes(connection, record.id)
        lifecycle.delete_details(connection, record)
        redacting.redact(connection, record.id)
