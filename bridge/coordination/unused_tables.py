"""A first import that lands nothing leaves no table, whose columns could spoil the corrected command."""

import logging

import sqlalchemy as sa

from bridge.core.errors import BridgeError
from bridge.core.interruptions import Blocked, Unavailable
from bridge.core.redact import describe
from bridge.destinations.kinds import table_of
from bridge.ledger import history
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord

log = logging.getLogger("bridge")


def drop_unused_table(ledger: Ledger, import_id: str) -> None:
    """Whoever sees an import end calls this. It does nothing unless that import made a table in vain."""
    try:
        if not _ended_with_nothing(ledger.read(import_id)):
            return
        with ledger.database.transaction(reading=True) as connection:
            job, key = job_of(connection, import_id), history.destination_key(connection, import_id)
        if not (key and job.table and job.table.created):
            return
        with ledger.database.exclusive(key) as connection:
            is_latest = history.earlier(connection, key)[0].id == import_id
            if is_latest and _ended_with_nothing(ledger.lock(connection, import_id)):
                table_of(job_of(connection, import_id)).drop_if_unused(connection, key)
    except (BridgeError, Blocked, Unavailable, sa.exc.DBAPIError) as error:
        log.warning("import %s: any table that it made stays, as %s", import_id, describe(error))


def _ended_with_nothing(record: ImportRecord) -> bool:
    has_rows = record.has_landed and record.rows_done
    return record.finished_at is not None and not has_rows
