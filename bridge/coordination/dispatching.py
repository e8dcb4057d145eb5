"""Sends an import's tickets through a backend, and sends again what a crash has lost."""

import contextlib
import logging
import math
from collections.abc import Sequence

import sqlalchemy as sa

from bridge.coordination import pruning, turns
from bridge.coordination.backend import Backend
from bridge.core.errors import BridgeError
from bridge.core.interruptions import Unavailable
from bridge.core.tickets import Ticket
from bridge.ledger import attempts, lifecycle, queries, settling, tickets
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import ImportRecord, Step, label
from bridge.ledger.schema import Row

log = logging.getLogger("bridge")

_LONG_CHUNK_ROWS = 12_000
HEAL_INTERVAL_SECONDS = 0.5
OUTAGE_SECONDS = 120  # how long the database may be away before waiting is given up
_RESEND_AFTER_SECONDS = 1.0
_LEASES_BEFORE_PROBE = 20


class Dispatcher:
    def __init__(self, ledger: Ledger, backend: Backend) -> None:
        self.ledger = ledger
        self.backend = backend

    def serves(self, record: ImportRecord) -> bool:
        """False once the import has been resumed elsewhere."""
        return (record.backend, record.route) == (self.backend.name, self.backend.route)

    def issue(self, connection: sa.Connection, record: ImportRecord) -> list[Ticket]:
        if not self.serves(record):
            return []
        ahead = self.backend.tickets_ahead
        if record.rows > record.chunks * _LONG_CHUNK_ROWS:
            ahead = math.ceil(ahead / 4)  # a later import waits behind each of them
        return tickets.issue(connection, record, ahead)

    def dispatch(self, import_id: str) -> None:
        with self.ledger.locked(import_id) as (connection, record):
            issued = self.issue(connection, record)
        self.send(issued)

    def send(self, issued: Sequence[Ticket]) -> None:
        """Send tickets after the commit that issued them. Dying in between loses them, which heals."""
        if not issued:
            return
        try:
            self.backend.send(issued)
        except BridgeError:
            with self.ledger.locked(issued[0].import_id) as (connection, record):
                tickets.take_back(connection, issued, record.now + _RESEND_AFTER_SECONDS)
            raise

    def heal_all(self) -> None:
        """One import's trouble does not keep the others from healing; the first error is raised last."""
        errors = []
        for import_id in queries.unfinished_on(self.ledger, self.backend.name, self.backend.route):
            try:
                self.heal(import_id)
            except BridgeError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def heal(self, import_id: str) -> None:
        record, out = self._out(import_id)
        for row in out:
            if row.state == "running" and row.due_at < record.now:
                self._end_attempt(record, row, f"its worker {row.worker} died or froze", only_expired=True)
        overdue = [row for row in out if row.state == "queued" and row.due_at < record.now]
        if overdue and self.serves(record):
            self._resend_lost(record, tickets.as_sent(import_id, overdue))
        if record.waiting_for and record.sealed_at is not None:
            turns.end_waiting(self.ledger, import_id)
        self.dispatch(import_id)

    def record_death(self, import_id: str, pid: int, cause: str) -> bool:
        """A process of this host died, so its chunk, if it had one, need not wait for its lease."""
        record, out = self._out(import_id)
        held = [row for row in out if row.state == "running" and row.worker == attempts.worker_name(pid)]
        for row in held:
            self._end_attempt(record, row, f"its process {row.worker} {cause}", only_expired=False)
        return bool(held)

    def settle(self, record: ImportRecord, claim: attempts.Claim) -> bool:
        """Ask the target about an attempt that has ended. True if it did not finish, and so has failed."""
        with self.ledger.database.transaction(reading=True) as connection:
            receipts = settling.receipts_of(connection, record)
        try:
            outcome = receipts.settle(record.id, claim.number, claim.token)
        except Unavailable as error:  # the chunk stays in hand, and healing asks again
            with self.ledger.locked(record.id) as (connection, record):
                lifecycle.wait_for(connection, record, error.awaited)
            return False
        if outcome is None:
            return True
        with self.ledger.database.transaction() as connection:
            self.ledger.database.dialect.evict(connection, claim.token)
            record = self.ledger.lock(connection, record.id)
            settling.replay(connection, record, claim, outcome)
        if outcome.leaves_rows:
            return True
        log.info("import %s, %s: done, by its receipt", record.id, label(claim.number))
        if record.state == "succeeded":
            with contextlib.suppress(BridgeError):  # left for `fanout prune`
                pruning.drop_staged(self.ledger, record)
        return False

    def _out(self, import_id: str) -> tuple[ImportRecord, Sequence[Row]]:
        return self.ledger.read(import_id), queries.chunks_out(self.ledger, import_id)

    def _end_attempt(self, record: ImportRecord, row: Row, error: str, *, only_expired: bool) -> None:
        timeout = record.time_limit(row.number)
        if timeout is not None and min(record.now, row.due_at) - row.started_at >= timeout:
            error = f"it passed its time limit of {timeout:g} s, and {error}"
        claim = attempts.Claim(record.id, row.number, row.token, row.attempts, row.rows)
        if row.number >= Step.PUBLISH and not self.settle(record, claim):
            return
        with self.ledger.database.transaction() as connection:
            # First, since a frozen worker may hold the very lock that is taken next.
            self.ledger.database.dialect.evict(connection, row.token)
            record = self.ledger.lock(connection, record.id)
            due_at = attempts.lease_of(connection, claim)
            if due_at is None or (only_expired and due_at >= record.now):
                return
            log.warning("import %s, %s: %s", record.id, label(row.number), error)
            attempts.fail(connection, record, claim, error)

    def _resend_lost(self, record: ImportRecord, overdue: dict[Ticket, float]) -> None:
        with self.ledger.database.transaction(reading=True) as connection:
            latest = tickets.last_arrived_sent_at(connection, record, min(overdue.values()))
        overtaken = {ticket for ticket, sent_at in overdue.items() if sent_at < latest}
        # A queue that others keep full gives no sign of a loss. One ticket, sent ever more rarely, gives
        # that sign by overtaking the rest.
        probe = min(overdue, key=lambda ticket: ticket.chunk)
        patience = record.lease_seconds * _LEASES_BEFORE_PROBE * 2 ** min(probe.delivery, 10)
        if record.now - overdue[probe] > patience:
            overtaken.add(probe)
        lost = self.backend.find_lost(list(overdue), overtaken)
        with self.ledger.locked(record.id) as (connection, record):
            tickets.take_back(connection, lost, due_at=0)
            tickets.ask_again_later(connection, record)
        if lost:
            log.warning("import %s: %d tickets were lost, and are sent again", record.id, len(lost))
