"""Looks at a table for the pages and the metrics. Only a run writes what it sees into the history."""

import time

from bridge.core.errors import BridgeError
from bridge.core.interruptions import Blocked
from bridge.destinations.kinds import destination_of
from bridge.ledger import history, queries
from bridge.ledger.ledger import Ledger

_SECONDS_TO_LEAVE_ALONE = 60

# By target. One that is away takes seconds to fail, and may have many tables.
_failed_at: dict[str, float] = {}


def was_emptied(ledger: Ledger, import_id: str) -> bool:
    """Whether this import's table is seen to have lost all the rows that the history gives it."""
    job = ledger.job(import_id)
    target = job.commit.target
    # DuckDB's file would be locked against its writers for as long as it is looked at.
    if job.table is None or job.commit.library_table:
        return False
    if target in _failed_at and time.monotonic() < _failed_at[target] + _SECONDS_TO_LEAVE_ALONE:
        return False
    try:
        with ledger.database.transaction(reading=True) as connection:
            key = history.destination_key(connection, import_id)
            if key is None or not queries.has_rows_done(connection, import_id):
                return False
            if not destination_of(job).is_empty(connection):
                return False
            return bool(history.with_rows(connection, key))
    except Blocked:
        return False
    except BridgeError:
        if target:
            _failed_at[target] = time.monotonic()
        return False
