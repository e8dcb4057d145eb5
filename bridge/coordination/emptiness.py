"""Looks at a table for the pages and the metrics. Only a run writes what it sees into the history."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from bridge.core.errors import BridgeError
from bridge.core.interruptions import Blocked
from bridge.destinations.kinds import destination_of
from bridge.destinations.slice_counts import Slices, count_in_slices
from bridge.ledger import history, queries
from bridge.ledger.job import Job
from bridge.ledger.ledger import Ledger

_SECONDS_TO_LEAVE_ALONE = 60

# By target. One that is away takes seconds to fail, and may have many tables.
_failed_at: dict[str, float] = {}


def was_emptied(ledger: Ledger, import_id: str) -> bool:
    """Whether this import's table is seen to have lost all the rows that the history gives it."""
    job = ledger.job(import_id)
    if not _may_look(job):
        return False
    with _unless_unreachable(job), ledger.database.transaction(reading=True) as connection:
        key = history.destination_key(connection, import_id)
        if key is None or not queries.has_rows_done(connection, import_id):
            return False
        return destination_of(job).is_empty(connection) and bool(history.with_rows(connection, key))
    return False


def count_rows(ledger: Ledger, import_id: str, groups: Sequence[Slices]) -> dict[int, int]:
    """As `count_in_slices` does, in this import's table."""
    job = ledger.job(import_id)
    if not (job.table and _may_look(job)):
        return {}
    with (
        _unless_unreachable(job),
        ledger.database.transaction(reading=True) as connection,
        destination_of(job).commit.reading(connection) as there,
    ):
        return count_in_slices(there, job.table.table, groups)
    return {}


def _may_look(job: Job) -> bool:
    # DuckDB's file would be locked against its writers for as long as it is looked at.
    if job.table is None or job.commit.library_table:
        return False
    target = job.commit.target
    return target not in _failed_at or time.monotonic() >= _failed_at[target] + _SECONDS_TO_LEAVE_ALONE


@contextlib.contextmanager
def _unless_unreachable(job: Job) -> Iterator[None]:
    try:
        yield
    except Blocked:
        pass
    except BridgeError:
        if job.commit.target:
            _failed_at[job.commit.target] = time.monotonic()
