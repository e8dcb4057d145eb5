"""The one runner behind every backend: claim a chunk, do its work, mark it done in the same commit."""

import contextlib
import logging
import multiprocessing
import signal
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence

import sqlalchemy as sa

from bridge.coordination.backend import Backend
from bridge.coordination.dispatching import Dispatcher
from bridge.coordination.pruning import drop_staged
from bridge.coordination.unused_tables import drop_unused_table
from bridge.core import django_project, logs, telemetry, watch
from bridge.core.errors import BridgeError, ServiceError
from bridge.core.handler_errors import AbortImport, PermanentError, RetryLater
from bridge.core.interruptions import Blocked, CheckFailed, Disturbed, Fenced, Unavailable
from bridge.core.redact import describe, redact, summarize
from bridge.core.report import Reject
from bridge.core.settings import Settings
from bridge.core.tickets import Ticket
from bridge.database.transaction import ChunkTransaction
from bridge.destinations.each_row import RowsPostponed
from bridge.ledger import attempts, completion, lifecycle, queries, tickets
from bridge.ledger.attempts import Claim
from bridge.ledger.ledger import Ledger, UnknownImport
from bridge.ledger.record import POSTPONED, ROWS_LEFT, ImportRecord, label
from bridge.worker import forks
from bridge.worker.outages import is_outage
from bridge.worker.work import TooManyRejects, Work

log = logging.getLogger("bridge")

_IMPORTS_KEPT = 16
_LONGEST_BACKOFF_AWAITED = 10.0
_MOST_ERROR_CHARACTERS = 20_000


class Runner:
    def __init__(self, settings: Settings, backend: Backend, *, disposable: bool = False) -> None:
        """`disposable`: this process may be ended to stop a chunk that hangs, as a pool's child may."""
        self._ledger = Ledger(settings)
        self._dispatcher = Dispatcher(self._ledger, backend)
        self._disposable = disposable
        self._works: dict[str, Work] = {}

    def run(self, ticket: Ticket) -> None:
        """A chunk's failure goes to the ledger. Only the ledger's own failure is raised."""
        with watch.termination_deferred() as stopping:
            for number in ticket.chunks:
                if not stopping:
                    self._run_chunk(ticket, number)

    def heal(self) -> None:
        """Send again whatever died or was lost. Call it now and then, from any number of processes."""
        self._dispatcher.heal_all()

    def record_death(self, ticket: Ticket, pid: int, cause: str) -> None:
        self._dispatcher.record_death(ticket.import_id, pid, cause)

    def run_isolated(self, ticket: Ticket) -> list[str]:
        """`run`, for a backend with no pool or sweeper beside it. Returns why chunks failed."""
        with self._explained(ticket):
            self._ledger.read(ticket.import_id)
        with watch.termination_deferred() as stopping:
            left = ticket
            while left.chunks and not stopping:
                left = self._run_in_child(left, stopping)
            failures, backoff = queries.failures(self._ledger, ticket)
            if backoff is not None and backoff <= _LONGEST_BACKOFF_AWAITED and not stopping:
                time.sleep(max(backoff, 0))
            if failures or backoff is not None:
                with _logged_only("the next tickets were not sent"):
                    self._dispatcher.dispatch(ticket.import_id)
        return failures

    def _run_in_child(self, ticket: Ticket, stopping: Sequence[int]) -> Ticket:
        """Returns what is left of the ticket after a chunk has killed the child."""

        def work() -> None:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            watch.exit_with_parent()
            self._disposable = True
            self.run(ticket)
            telemetry.flush()

        child = multiprocessing.get_context("fork").Process(target=work)
        self._dispatcher.backend.close()  # its connections must not be shared
        child.start()
        while child.exitcode is None:
            child.join(0.2)
            if stopping:
                child.terminate()
        left: tuple[int, ...] = ()
        if child.exitcode and child.pid:
            cause = watch.cause_of_death(child.exitcode)
            ended = self._dispatcher.record_death(ticket.import_id, child.pid, cause)
            if not ended:
                raise ServiceError(f"the process for import {ticket.import_id} {cause} between chunks")
            left = queries.still_queued(self._ledger, ticket)
        return Ticket(ticket.import_id, ticket.chunk, ticket.delivery, left)

    def _run_chunk(self, ticket: Ticket, number: int) -> None:
        record, claim, following = self._claim(ticket, number)
        if claim is None:
            return
        with (
            logs.about(record.id, claim.number, claim.attempt),
            watch.renewing(self._renewer(record, claim), record.lease_seconds),
        ):
            self._send(following)
            transaction = ChunkTransaction(self._ledger.database, claim.token)
            try:
                following = self._attempt(record, claim, transaction)
                log.info("import %s, %s, attempt %d: done", record.id, label(claim.number), claim.attempt)
            except BaseException as error:  # a handler may call sys.exit()
                in_doubt = transaction.in_doubt and not isinstance(error, Blocked)
                is_failure = not in_doubt or self._dispatcher.settle(record, claim)
                record_end = self._record_failure if is_failure else self._leave_to_receipt
                following = record_end(record, claim, error)
        if not (record.has_landed or following):
            drop_unused_table(self._ledger, record.id)
        # Closing steps run here and now. Should this process die first, their tickets count as lost.
        self._send([ticket for ticket in following if ticket.chunk >= 0])
        for step in following:
            if step.chunk < 0:
                self._run_chunk(step, step.chunk)

    def _claim(self, ticket: Ticket, number: int) -> tuple[ImportRecord, Claim | None, list[Ticket]]:
        """Also the tickets that this claim lets go."""
        with self._explained(ticket), self._ledger.locked(ticket.import_id) as (connection, record):
            if not self._dispatcher.serves(record):
                log.warning("import %s now runs on %s %s", record.id, record.backend, record.route)
                return record, None, []
            claim = attempts.claim(connection, record, ticket, number)
            return record, claim, self._dispatcher.issue(connection, record) if claim else []

    def _attempt(self, record: ImportRecord, claim: Claim, transaction: ChunkTransaction) -> list[Ticket]:
        work = self._work(record)
        with contextlib.ExitStack() as tracing, transaction:
            with (
                django_project.old_connections_closed(),
                watch.time_limit(record.time_limit(claim.number), may_exit=self._disposable),
            ):
                work.import_handler()  # its module may be what sets tracing up
                tracing.enter_context(telemetry.span("bridge.attempt", _about(claim), work.job.trace))
                outcome = work.do(record, claim, transaction)
            connection = transaction.connection()
            record = self._lock_after(outcome.rejects, connection, claim, transaction.seconds_open)
            attempts.finish(connection, record, claim, outcome)
            following = self._issue_after(connection, record)
            transaction.commit()
        if record.state == "succeeded":
            with _logged_only("staged data was left for `fanout prune`"):
                drop_staged(self._ledger, record)
        return following

    def _leave_to_receipt(self, record: ImportRecord, claim: Claim, error: BaseException) -> list[Ticket]:
        """The chunk is done after all, or stays in hand until its target can tell."""
        where = f"import {record.id}, {label(claim.number)}, attempt {claim.attempt}"
        log.warning("%s: its receipt decides, as it broke off at its commit: %s", where, describe(error))
        with self._ledger.locked(record.id) as (connection, record):
            return self._issue_after(connection, record)

    def _record_failure(self, record: ImportRecord, claim: Claim, error: BaseException) -> list[Ticket]:
        text = _account_of(error)
        _report(claim, error, text)
        rejects = error.rejects if isinstance(error, TooManyRejects) else ()
        with contextlib.suppress(attempts.Superseded), self._ledger.database.transaction() as connection:
            # A statement that was interrupted may still be running in the server.
            self._ledger.database.dialect.evict(connection, claim.token)
            record = self._lock_after(rejects, connection, claim, 0)
            claim = attempts.recounted(connection, claim)
            if isinstance(error, Blocked):
                attempts.give_back(connection, claim)
                lifecycle.wait_for(connection, record, str(error))
                completion.advance(connection, record)
            elif isinstance(error, RetryLater):
                why = ROWS_LEFT if isinstance(error, RowsPostponed) else POSTPONED
                attempts.postpone(connection, record, claim, error.seconds, why)
            else:
                if isinstance(error, Disturbed):
                    lifecycle.stop_disturbed(connection, record, str(error))
                elif isinstance(error, Unavailable):
                    lifecycle.wait_for(connection, record, error.awaited)
                elif isinstance(error, AbortImport) and record.state == "running":
                    cause = f"{label(claim.number)} aborted the import: {text.splitlines()[0]}"
                    completion.stop(connection, record, "failed", cause)
                final = isinstance(error, PermanentError | AbortImport | CheckFailed)
                is_away = not (final or rejects) and is_outage(error)
                attempts.fail(connection, record, claim, text, len(rejects), final=final, is_outage=is_away)
            return self._issue_after(connection, record)
        return []

    def _lock_after(
        self, rejects: Iterable[Reject], connection: sa.Connection, claim: Claim, seconds_open: float
    ) -> ImportRecord:
        """The rejects go first: they may be many, and no lease is renewed under the import's lock."""
        began = time.monotonic() - seconds_open
        attempts.record_rejects(connection, claim.import_id, claim.number, rejects)
        record = self._ledger.lock(connection, claim.import_id)
        if (
            self._ledger.database.is_sqlite
            and (seconds := time.monotonic() - began) > record.lease_seconds / 4
        ):
            attempts.extend_all_leases(connection, seconds)
            return self._ledger.lock(connection, claim.import_id)
        return record

    def _issue_after(self, connection: sa.Connection, record: ImportRecord) -> list[Ticket]:
        if record.state != "running" or record.chunks_done == record.chunks:
            return tickets.issue(connection, record, ahead=1) if self._dispatcher.serves(record) else []
        # Claims keep the window full, unless a cap holds tickets back until a chunk's end.
        return self._dispatcher.issue(connection, record) if record.limits.max_in_flight else []

    def _renewer(self, record: ImportRecord, claim: Claim) -> Callable[[], None]:
        deadline = time.monotonic() + (record.time_limit(claim.number) or float("inf"))

        def renew() -> None:
            # In a pool of threads a hang cannot be interrupted; it loses its lease instead.
            if time.monotonic() < deadline:
                attempts.renew(self._ledger, claim, record.lease_seconds)

        return renew

    def _send(self, following: Sequence[Ticket]) -> None:
        with _logged_only("the next tickets will be sent later"):
            self._dispatcher.send(following)

    def _work(self, record: ImportRecord) -> Work:
        work = self._works.get(record.id)
        if work is None or work.record.revision != record.revision:
            if len(self._works) >= _IMPORTS_KEPT:
                self._works.clear()
            work = self._works[record.id] = Work(self._ledger, record)
        return work

    @contextlib.contextmanager
    def _explained(self, ticket: Ticket) -> Iterator[None]:
        try:
            yield
        except UnknownImport as error:
            message = f"{error}: give this worker the same BRIDGE_DATABASE_URL as the caller"
            log.error("cannot run %s: %s", label(max(ticket.chunk, 0)), message)
            raise UnknownImport(message) from None


@contextlib.contextmanager
def _logged_only(consequence: str) -> Iterator[None]:
    try:
        yield
    except BridgeError as error:
        log.warning("%s: %s", consequence, error)


def _about(claim: Claim) -> telemetry.About:
    return {"import_id": claim.import_id, "chunk": claim.number, "attempt": claim.attempt}


def _report(claim: Claim, error: BaseException, account: str) -> None:
    line = "import %s, %s, attempt %d: %s", claim.import_id, label(claim.number), claim.attempt, account
    if isinstance(error, RowsPostponed):
        log.info(*line)
    elif isinstance(error, Blocked | RetryLater):
        log.warning(*line)
    else:
        with telemetry.reporting_failure(error, _about(claim)):
            log.error(*line)


def _account_of(error: BaseException) -> str:
    """A line of summary, then the traceback."""
    if isinstance(error, Blocked):
        return f"waiting for {error}"
    if isinstance(error, RetryLater):
        return str(error)
    if isinstance(error, TooManyRejects):
        return f"nothing landed, as {error}"
    if isinstance(error, CheckFailed):
        return f"its writes were rolled back, as {describe(error)}"
    if isinstance(error, attempts.Superseded | Fenced | Disturbed):
        return f"its writes were rolled back, as {error}"
    summary = describe(error) if isinstance(error, watch.ChunkTimeout) else summarize(error)
    summary += forks.advice_on(error)
    trace = redact("".join(traceback.format_exception(error)))
    if len(trace) > _MOST_ERROR_CHARACTERS:
        trace = f"{trace[: _MOST_ERROR_CHARACTERS // 2]}\n[...]\n{trace[-_MOST_ERROR_CHARACTERS // 2 :]}"
    return f"{summary[:500]}\n{trace}"
