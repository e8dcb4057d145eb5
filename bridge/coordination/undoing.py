"""Takes an import back, in one commit. A target commits first, and the ledger can learn it from there."""

import contextlib
from dataclasses import dataclass

import sqlalchemy as sa

from bridge.coordination import pruning, turns
from bridge.core.errors import ServiceError, UsageError
from bridge.core.interruptions import Blocked, CheckFailed
from bridge.core.wording import counted
from bridge.destinations.kinds import destination_of
from bridge.destinations.undo import Undo
from bridge.imports.entries import UNDONE, Entry
from bridge.imports.ordering import find_landed_after, find_rivals
from bridge.imports.questions import UndoFindings, UndoRequest
from bridge.imports.rules import decide
from bridge.imports.verdicts import Refuse
from bridge.ledger import history, undoing
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord

_TARGET_SECONDS = 3600  # for which the ledger's locks may stand idle while a target takes rows back


@dataclass(frozen=True)
class Undone:
    rows_removed: int  # the import's own
    rows_restored: int  # those that it had displaced

    def __str__(self) -> str:
        return f"{counted(self.rows_removed, 'row')} removed, and {self.rows_restored:,} restored"


def undo(ledger: Ledger, import_id: str, *, dry_run: bool = False, force: bool = False) -> Undone:
    """`force` accepts values that the table's triggers change, and never a lost row."""
    ledger.read(import_id)
    with ledger.database.transaction(reading=True) as connection:
        key = history.destination_key(connection, import_id)
    if key is None:
        raise UsageError(f"import {import_id} cannot be undone, as it has loaded nothing")
    try:
        with ledger.database.exclusive(key) as connection:
            job = job_of(connection, import_id)
            destination = destination_of(job)
            turns.notice_changes(ledger, connection, key, destination)
            record = ledger.lock(connection, import_id)
            if not dry_run:
                _end_stalled_rivals(ledger, connection, import_id)
            if job.commit.target:
                ledger.database.dialect.limit_idling(connection, _TARGET_SECONDS)
            with destination.commit.writing(connection, key) as there:
                table = _require_undoable(connection, there, record)
                undone = Undone(table.rows_own, table.rows_displaced)
                if dry_run:
                    return undone
                table.take_back(force=force)
                destination.commit.receipts.mark_removed([import_id], UNDONE, there)
            undoing.record_undone(connection, record, str(undone))
    except CheckFailed as failure:
        raise UsageError(f"import {import_id} cannot be undone, and nothing was changed: {failure}") from None
    except Blocked as blocked:
        raise ServiceError(f"import {import_id} was not undone, for {blocked}; try again") from None
    with contextlib.suppress(ServiceError):  # left for `fanout prune`
        pruning.drop_staged(ledger, record)
        pruning.drop_displaced(ledger, record)
    return undone


def _end_stalled_rivals(ledger: Ledger, connection: sa.Connection, import_id: str) -> None:
    for rival in find_rivals(*history.entries_for_undo(connection, import_id)):
        turns.end_stalled(ledger, connection, rival.id, f"import {import_id} was undone")


def _require_undoable(connection: sa.Connection, there: sa.Connection, record: ImportRecord) -> Undo:
    """The rules are asked twice: with what the ledger tells, and then with what the table shows too."""
    entries, own = history.entries_for_undo(connection, record.id)
    _raise_if_refused(entries, UndoRequest(own))
    plan = job_of(connection, record.id).table
    assert plan  # the rules refuse a handler's import
    table = Undo(there, plan)
    findings = _examine(connection, there, record, own, table, find_landed_after(entries, own))
    _raise_if_refused(entries, UndoRequest(own, findings))
    table.check(
        written=_count_written(record, own), inserted=record.rows_inserted, deleted=record.rows_deleted
    )
    return table


def _raise_if_refused(entries: list[Entry], request: UndoRequest) -> None:
    verdict = decide(entries, request)
    if isinstance(verdict, Refuse):
        raise UsageError(verdict.reason)


def _count_written(record: ImportRecord, own: Entry) -> int:
    # A row that is done may have deleted its key, or have found its row as it should be.
    if record.rows_deleted or own.effect.clears:
        return record.rows_inserted + record.rows_updated
    return own.rows_done


def _examine(
    connection: sa.Connection,
    there: sa.Connection,
    record: ImportRecord,
    own: Entry,
    table: Undo,
    later: list[Entry],
) -> UndoFindings:
    lacks_rows = bool(later) and table.rows_own < _count_written(record, own)
    displacing = []
    for entry in later:
        if lacks_rows and entry.effect.overwrites and not entry.pruned:
            theirs = job_of(connection, entry.id)
            if theirs.table and theirs.has_lineage and Undo(there, theirs.table).has_displaced(own.id):
                displacing.append(entry.id)
    return UndoFindings(
        lacks_rows=lacks_rows,
        displacing=displacing,
        key_holders=table.find_key_holders(),
        repeating=undoing.find_repeating(connection, own, later),
        mending=undoing.find_mending(connection, own, later),
    )
