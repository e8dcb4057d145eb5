"""The work behind a claim: a chunk into its destination, or a step."""

import dataclasses
import functools
from collections.abc import Iterator

from bridge.commits.base import Attempt
from bridge.coordination import catching_up
from bridge.core import chunk_format, functions
from bridge.core.interruptions import Blocked
from bridge.core.outcome import Outcome
from bridge.core.report import Report
from bridge.core.rows import Rows
from bridge.core.threads import in_order
from bridge.core.wording import rows_were
from bridge.database.transaction import ChunkTransaction
from bridge.destinations.kinds import destination_of
from bridge.ledger import history, queries, results, settling, throttles
from bridge.ledger.attempts import Claim
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import ImportRecord, Step
from bridge.worker.saving import Saver


class TooManyRejects(Exception):
    """Publishing met more bad rows than are allowed, so none of the rows may land."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"{rows_were(len(outcome.rejects))} rejected while publishing")
        self.rejects = outcome.rejects


class Work:
    """One import's work, as a process keeps it between chunks."""

    def __init__(self, ledger: Ledger, record: ImportRecord) -> None:
        self._ledger = ledger
        self.record = record  # its limits and route hold for as long as its revision does
        self.job = ledger.job(record.id)
        self._destination = destination_of(self.job)
        self._commit = self._destination.commit
        self._store = ledger.store(record.store)
        self._has_landed = self._has_seen_target = False

    def import_handler(self) -> None:
        if self.job.handler:
            functions.load(self.job.handler)

    def do(self, record: ImportRecord, claim: Claim, transaction: ChunkTransaction) -> Outcome:
        attempt = self._attempt(record, claim, transaction)
        if claim.number < Step.PUBLISH:
            return self._call_back(record, attempt)
        if self.job.each_row and claim.number >= 0:
            settling.catch_up_saves(self._ledger, record, claim, self._commit.receipts)
        if outcome := self._receipt(claim):
            transaction.in_doubt = True
            return outcome
        if claim.number == Step.PUBLISH:
            return self._publish(record, claim, attempt)
        if self.job.table and self.job.table.skips_pending:  # publishing reads the chunk
            return self._commit.run(lambda _: Outcome(), attempt, claim.rows)
        if not record.needs_publish:  # its rows land now
            self._require_history_true()
        rows = chunk_format.decode(self._store.get(record.id, claim.number))
        if self.job.each_row:
            saver = Saver(self._ledger, self._commit, record, claim, transaction)
            return saver.run_rows(self.job, rows, attempt)
        return self._commit.run(functools.partial(self._write, rows), attempt, len(rows))

    def _publish(self, record: ImportRecord, claim: Claim, attempt: Attempt) -> Outcome:
        self._commit.receipts.require_all(record.id, record.chunks)
        if not record.needs_publish:  # its rows landed with their chunks
            return Outcome()
        self._require_history_true()
        outcome = self._commit.run(self._destination.publish, attempt, 0)
        _require_few_rejects(record, claim, outcome)
        return outcome

    def _attempt(self, record: ImportRecord, claim: Claim, transaction: ChunkTransaction) -> Attempt:
        def has_landed() -> bool:
            return queries.has_rows_done(transaction.connection(), record.id)

        def fetch(number: int) -> bytes:
            with transaction.reading() as connection:
                return self._store.get(record.id, number, connection)

        def staged() -> Iterator[Rows]:
            return in_order(chunk_format.decode, map(fetch, range(record.chunks)))

        def approve(outcome: Outcome) -> None:
            _require_few_rejects(record, claim, outcome)
            transaction.in_doubt = True

        def report_after(outcome: Outcome) -> Report:
            _require_few_rejects(record, claim, outcome)
            with transaction.reading() as connection:
                return queries.report_after_publishing(connection, record.id, outcome)

        return Attempt(
            record.id,
            claim.number,
            claim.attempt,
            transaction.connection,
            has_landed,
            book_permit=functools.partial(throttles.book_permit, self._ledger, transaction),
            staged=staged,
            token=claim.token,
            approve=approve,
            look_at_ledger=transaction.reading,
            rows_pending=record.rows_done,
            rows_rejected=record.rows_rejected,
            report_after=report_after,
        )

    def _write(self, rows: Rows, attempt: Attempt) -> Outcome:
        outcome = self._destination.write(rows, attempt)
        return results.with_result_stored(outcome, self._store, self.record.id)

    def _receipt(self, claim: Claim) -> Outcome | None:
        """A chunk that is claimed has one only if the ledger lost some of its own past.

        So a process spares itself the look once it has seen the target; two receipts cannot both commit.
        """
        if self._has_seen_target and claim.attempt == 1:
            return None
        outcome = self._commit.receipts.find(claim.import_id, claim.number)
        self._has_seen_target = outcome is None
        return outcome

    def _require_history_true(self) -> None:
        """This import's first rows would hide that someone has emptied the destination."""
        if self._has_landed:
            return
        with self._ledger.database.transaction(reading=True) as connection:
            self._has_landed = queries.has_landed(connection, self.record.id)
            if self._has_landed or not self._destination.is_empty(connection):
                return
        catching_up.collect_others(self._ledger, self._key, self._commit.receipts, self.record.id)
        with self._ledger.database.transaction(reading=True) as connection:
            # Looked at again, as another of its chunks may have landed meanwhile.
            if history.with_rows(connection, self._key) and self._destination.is_empty(connection):
                raise Blocked("a new look at its table, which was emptied")

    @functools.cached_property
    def _key(self) -> str:
        with self._ledger.database.transaction(reading=True) as connection:
            return history.destination_key(connection, self.record.id) or ""

    def _call_back(self, record: ImportRecord, attempt: Attempt) -> Outcome:
        report = queries.report(self._ledger, record.id)
        name = record.on_failure
        if attempt.number == Step.ON_SUCCESS:
            # The ledger says so only with this callback's commit.
            name, report = record.on_success, dataclasses.replace(report, state="succeeded")
        if name is not None:
            functions.call(
                functions.load(name, "callback"), report, attempt.connect, record.id, attempt.count
            )
        return Outcome()


def _require_few_rejects(record: ImportRecord, claim: Claim, outcome: Outcome) -> None:
    rejected = record.rows_rejected + len(outcome.rejects)
    if claim.number == Step.PUBLISH and rejected > record.limits.allowed_rejects(record.rows):
        raise TooManyRejects(outcome)
