"""An attempt at an `each_row` chunk: many commits, of which only the last marks the chunk done."""

import logging

from bridge.commits.base import Attempt, Commit
from bridge.core import functions, telemetry, watch
from bridge.core.outcome import Outcome
from bridge.core.redact import summarize
from bridge.core.rows import Rows
from bridge.database.transaction import ChunkTransaction
from bridge.destinations.chunk import Chunk
from bridge.destinations.each_row import RowRun
from bridge.ledger import attempts, results, saves
from bridge.ledger.attempts import Claim
from bridge.ledger.job import Job
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import ImportRecord

log = logging.getLogger("bridge")


class Saver:
    def __init__(
        self,
        ledger: Ledger,
        commit: Commit,
        record: ImportRecord,
        claim: Claim,
        transaction: ChunkTransaction,
    ) -> None:
        self._ledger = ledger
        self._commit = commit
        self._record = record
        self._claim = claim
        self._transaction = transaction

    def run_rows(self, job: Job, rows: Rows, attempt: Attempt) -> Outcome:
        """Returns the last save, for the runner to commit with the done mark."""
        assert job.handler
        record, store = self._record, self._ledger.store(self._record.store)
        with self._ledger.database.transaction(reading=True) as connection:
            saved = saves.read(connection, record.id, self._claim.number)

        def should_stop() -> bool:
            return self._record.state != "running" or watch.is_worker_stopping()

        def work(attempt: Attempt) -> Outcome:
            return results.with_result_stored(run.work(attempt), store, record.id)

        function = functions.load(job.handler)
        is_last = self._claim.number == record.chunks - 1
        run = RowRun(function, job, rows, record.limits, saved, should_stop, _report_row, is_last=is_last)
        try:
            while True:
                outcome = self._commit.run(work, attempt, len(rows))
                if not outcome.leaves_rows:
                    return outcome
                self._save(outcome)
                run.raise_if_over()
        finally:
            run.close()

    def _save(self, outcome: Outcome) -> None:
        connection = self._transaction.connection()
        if self._ledger.database.is_sqlite:
            attempts.extend_all_leases(connection, self._transaction.seconds_open)
        self._record = self._ledger.lock(connection, self._record.id)
        attempts.save(connection, self._record, self._claim, outcome)
        self._transaction.commit()
        self._transaction.start_over()


def _report_row(error: BaseException, chunk: Chunk) -> None:
    place = chunk.place(chunk._rows[0])
    about: telemetry.About = {"import_id": chunk.import_id, "chunk": chunk.index, "line": place.line}
    with telemetry.reporting_failure(error, about):
        where = f"import {chunk.import_id}, chunk {chunk.index}, {place}"
        log.warning("%s is out of retries: %s", where, summarize(error))
