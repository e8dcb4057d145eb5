"""Keeps an import with too many bad values from landing any row.

Values are tried while the source is read. The staged chunks are read again only to report the bad ones, or
if they were tried against another plan. Whoever starts or resumes the import does that, with it locked.
"""

import sqlalchemy as sa
from msgspec import structs

from bridge.core import chunk_format
from bridge.core.spool import RejectSpool
from bridge.ledger import attempts
from bridge.ledger.completion import MOST_REJECTS_PAST_LIMIT
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord
from bridge.tables.conversion import Conversion

_CHECK = -4  # stored with its rejects, in place of a chunk's number


def require_if_in_doubt(connection: sa.Connection, record: ImportRecord, bad_rows: int | None) -> None:
    """`bad_rows` is what the reader counted, or None if it could not tell."""
    if (
        bad_rows is None
        or bad_rows > max(_rejects_left(record), 0)
        or _would_fail_untried(connection, record)
    ):
        _set_needed(connection, record, True)


def _would_fail_untried(connection: sa.Connection, record: ImportRecord) -> bool:
    """Malformed rows stop it at once, so no chunk would find what its new table's types refuse."""
    if _rejects_left(record) >= 0 or record.needs_publish:
        return False
    plan = job_of(connection, record.id).table
    return bool(plan and plan.created and not plan.transform)


def check_if_required(ledger: Ledger, connection: sa.Connection, record: ImportRecord) -> None:
    """If it passes it keeps no reject, as each chunk will find its own again."""
    if not job_of(connection, record.id).needs_check:
        return
    # The limit may have been raised since they were found, or the table mended.
    forgotten = attempts.forget_rejects(connection, record.id, _CHECK)
    record.update(connection, rows_rejected=record.rows_rejected - forgotten)
    rejects = _find_rejects(ledger, connection, record)
    if len(rejects) > _rejects_left(record):
        attempts.record_rejects(connection, record.id, _CHECK, rejects)
        record.update(connection, rows_rejected=record.rows_rejected + len(rejects))
    else:
        _set_needed(connection, record, False)


def _find_rejects(ledger: Ledger, connection: sa.Connection, record: ImportRecord) -> RejectSpool:
    """The rows that a chunk would reject for their values alone."""
    plan = job_of(connection, record.id).table
    if plan is None:
        return RejectSpool()
    conversion, store = Conversion(plan), ledger.store(record.store)
    rejects, began = RejectSpool(), record.now
    for number in range(record.chunks):
        rows = chunk_format.decode(store.get(record.id, number, connection))
        _, reasons = conversion.convert(rows)
        rejects.extend(rows.rejects(reasons))
        record.now = ledger.look(connection, record.id).now  # a server ends a transaction that idles
        if len(rejects) > _rejects_left(record) + MOST_REJECTS_PAST_LIMIT:
            break
    if ledger.database.is_sqlite:
        attempts.extend_all_leases(connection, record.now - began)
    return rejects


def _rejects_left(record: ImportRecord) -> int:
    return record.limits.allowed_rejects(record.rows) - record.rows_rejected


def _set_needed(connection: sa.Connection, record: ImportRecord, is_needed: bool) -> None:
    record.update(connection, job=structs.replace(job_of(connection, record.id), needs_check=is_needed))
