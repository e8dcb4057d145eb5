"""The usual claim, issue of tickets and done mark, each as one PostgreSQL statement.

Round trips are most of what a chunk costs. Each shortcut takes the import's lock first, and does nothing
unless the case is the plain one; `attempts` has the rest.
"""

import uuid
from typing import Any

import sqlalchemy as sa

from bridge.core.tickets import Ticket
from bridge.database.driver import driver_of
from bridge.database.engine import LEDGER, Database
from bridge.destinations.base import Outcome
from bridge.ledger.attempts import Claim, Superseded, worker_name
from bridge.ledger.ledger import idle_limit
from bridge.ledger.record import ImportRecord
from bridge.ledger.tickets import room_in_window

# A claim need not reach the disk at once: without it, its attempt cannot commit. In a target it can.
_CLAIM = f"""
WITH locked AS (
    SELECT date_part('epoch', clock_timestamp()) AS now,
        chunks_done, chunks - chunks_done - chunks_failed AS chunks_left,
        CASE WHEN NOT has_receipts THEN set_config('synchronous_commit', 'off', true) END
    FROM {LEDGER}.bridge_imports WHERE id = %(id)s AND revision = %(revision)s FOR NO KEY UPDATE
)
UPDATE {LEDGER}.bridge_chunks
SET state = 'running', token = %(claim)s, attempts = attempts + 1, worker = %(worker)s, started_at = now,
    due_at = now + %(lease)s, sent_at = CASE WHEN delivery = %(delivery)s THEN sent_at ELSE 0 END
FROM locked
WHERE import_id = %(id)s AND number = %(chunk)s AND state = 'queued'
RETURNING attempts, rows, sent_at, chunks_done, chunks_left,
    (SELECT count(DISTINCT ticket_chunk) FROM {LEDGER}.bridge_chunks
        WHERE import_id = %(id)s AND state = 'queued'),
    (SELECT count(*) FROM {LEDGER}.bridge_chunks WHERE import_id = %(id)s AND state = 'running')
"""
# Of two that pick the same chunks, the second finds them queued once it has the lock. Each test of
# `state` is spelled so that only one index fits it, and neither walks past every other chunk.
_ISSUE = f"""
WITH locked AS (
    SELECT date_part('epoch', clock_timestamp()) AS now FROM {LEDGER}.bridge_imports
    WHERE id = %(id)s AND revision = %(revision)s AND state = 'running' AND waiting_for IS NULL
    FOR NO KEY UPDATE
)
UPDATE {LEDGER}.bridge_chunks
SET state = 'queued', ticket_chunk = number, delivery = delivery + 1, sent_at = now, due_at = now + %(lease)s
FROM locked
WHERE import_id = %(id)s AND state || '' = 'waiting' AND due_at <= now AND number = ANY (ARRAY(
    SELECT number FROM {LEDGER}.bridge_chunks
    WHERE import_id = %(id)s AND state BETWEEN 'waiting' AND 'waiting' AND due_at <= (SELECT now FROM locked)
    ORDER BY state, number LIMIT %(room)s))
RETURNING number, delivery
"""
_MARK = f"""
WITH counted AS (
    UPDATE {LEDGER}.bridge_imports
    SET rows_done = rows_done + %(rows)s, chunks_done = chunks_done + 1,
        last_arrived_sent_at = greatest(last_arrived_sent_at, %(sent_at)s)
    WHERE id = %(id)s AND revision = %(revision)s AND state = 'running'
        AND chunks_done + chunks_failed + 1 < chunks AND (has_landed OR NOT %(landed)s)
    RETURNING set_config('idle_in_transaction_session_timeout', %(idle)s, true),
        CASE WHEN %(async_commit)s THEN set_config('synchronous_commit', 'off', true) END
), marked AS (
    UPDATE {LEDGER}.bridge_chunks
    SET state = 'done', finished_at = date_part('epoch', clock_timestamp()), error = NULL,
        result = %(result)s, rows_rejected = 0
    WHERE import_id = %(id)s AND number = %(chunk)s AND state = 'running' AND token = %(claim)s
        AND EXISTS (SELECT FROM counted)
    RETURNING 1
)
"""
_FINISH = f"{_MARK} SELECT EXISTS (SELECT FROM marked) FROM counted"
# No round trip passes under the import's lock, so a distant database does not make workers queue for it.
# Only an error can hold back the COMMIT. The server logs it, so this is for a chunk that expects none.
_FINISH_AND_COMMIT = f"""
SAVEPOINT bridge_done;
{_MARK} SELECT CAST(CASE WHEN EXISTS (SELECT FROM marked) THEN '1'
    ELSE 'harmless: fanout takes a closer look before it commits this chunk' END AS integer);
COMMIT
"""
_NO_INTEGER = "22P02"
_LAST_ROUNDS = 3  # of all workers. A chunk that is begun earlier is seldom the last to end.


def _apply(database: Database, record: ImportRecord, number: int) -> bool:
    return database.is_postgresql and number >= 0 and record.limits.max_in_flight is None


def claim(
    database: Database, record: ImportRecord, ticket: Ticket, number: int, ahead: int
) -> tuple[Claim, int] | None:
    """The claim, and how many more tickets are due. `record` may have been read long ago."""
    if not _apply(database, record, number):
        return None
    token = uuid.uuid4().hex
    values = {
        "id": record.id,
        "revision": record.revision,
        "chunk": number,
        "delivery": ticket.delivery,
        "claim": token,
        "worker": worker_name(),
        "lease": record.lease_seconds,
    }
    for attempt, rows, sent_at, done, left, queued, running in database.execute_alone(_CLAIM, values):
        room = room_in_window(ahead, queued - 1, running + 1)  # the counts are from before this claim
        is_midway = done > 0 and left > _LAST_ROUNDS * (running + 1)
        return Claim(record.id, number, token, attempt, rows, sent_at, is_midway), room
    return None


def issue(database: Database, record: ImportRecord, room: int) -> list[Ticket] | None:
    """As `tickets.issue`, after a `claim`."""
    if record.limits.chunks_per_run > 1:
        return None
    values = {"id": record.id, "revision": record.revision, "lease": record.lease_seconds, "room": room}
    issued = sorted(database.execute_alone(_ISSUE, values))
    return [Ticket(record.id, number, delivery, (number,)) for number, delivery in issued]


def finish(
    database: Database,
    connection: sa.Connection,
    record: ImportRecord,
    claim: Claim,
    outcome: Outcome,
    *,
    async_commit: bool,
) -> bool:
    """Whether the chunk is now marked done, or even committed. The first to land and the last never are."""
    if not _apply(database, record, claim.number) or outcome.rejects or outcome.skipped or outcome.warnings:
        return False
    values = {
        **claim.key,
        "revision": record.revision,
        "rows": claim.rows,
        "sent_at": claim.sent_at,
        "result": outcome.result,
        "idle": str(int(idle_limit(record.lease_seconds) * 1000)),
        "landed": outcome.landed,
        # The import's last chunk commits with `synchronous_commit` on, which flushes the others.
        "async_commit": async_commit,
    }
    with driver_of(connection) as driver:
        if claim.is_midway and outcome.result is None:  # a result must not get into the server's log
            return _finish_and_commit(driver, database.spell(_FINISH_AND_COMMIT), values)
        (marked,) = driver.execute(database.spell(_FINISH), values).fetchone() or (None,)
    if marked is False:
        raise Superseded("its lease ran out")
    return bool(marked)


def _finish_and_commit(driver: Any, statements: str, values: dict[str, object]) -> bool:
    import psycopg  # an optional extra

    try:
        psycopg.ClientCursor(driver).execute(statements, values)  # the server binds no values to several
    except psycopg.Error as error:
        # A deferred trigger may raise the same at the commit, which ends the transaction.
        if error.sqlstate != _NO_INTEGER or driver.info.transaction_status.name != "INERROR":
            raise
        driver.execute("ROLLBACK TO bridge_done")
        return False
    return True
