"""Hands each row to the user's function, and gives up what is finished about once a second, to be saved."""

import asyncio
import copy
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from bridge.commits.base import Attempt
from bridge.core import values
from bridge.core.errands import Abandoned
from bridge.core.handler_errors import AbortImport, PermanentError, RetryLater, gravest_of
from bridge.core.limits import Limits
from bridge.core.outcome import Outcome, Progress
from bridge.core.redact import summarize
from bridge.core.rows import Rows
from bridge.destinations.chunk import Chunk
from bridge.destinations.handler import pack_result
from bridge.destinations.row_calls import RowCalls
from bridge.destinations.row_failures import RowFailures
from bridge.ledger.job import Job
from bridge.sources.batches import integers

SAVE_SECONDS = 1.0
_LOOK_SECONDS = 0.02  # between looks at the backoffs, and for a request to stop
_SHORT_BACKOFF_SECONDS = 2
_ROWS_MADE_AT_ONCE = 200
_RESULT_BYTES_WORTH_SAVING = 16 * 2**20


class RowsPostponed(RetryLater):
    """The chunk frees its worker with rows left. It is no failure, and the function did not ask for it."""


class RowRun:
    """One attempt at a chunk. A row is known by its position there."""

    def __init__(
        self,
        function: Callable[..., Any],
        job: Job,
        rows: Rows,
        limits: Limits,
        saved: Progress,
        should_stop: Callable[[], bool],
        on_given_up: Callable[[BaseException, Chunk], None],
        *,
        is_last: bool = False,
    ) -> None:
        """`on_given_up` is called with the last error of each row that is out of retries."""
        # The last chunk holds up no other. Under a time limit, waiting could cost it the attempt.
        self._waits_for_retries = is_last and limits.chunk_timeout is None
        self._job = job
        self._params = copy.deepcopy(job.params)
        self._rows = rows
        self._should_stop = should_stop
        self._on_given_up = on_given_up
        self._calls = RowCalls(function, limits.row_concurrency)
        self._failures = RowFailures(len(rows), limits.retries, saved.failures)
        self._unfinished = set(range(len(rows))).difference(saved.positions)
        self._untried = deque(sorted(each for each in self._unfinished if each not in self._failures))
        self._made: dict[int, Any] = {}  # the next rows, which no call has had yet
        self._chunks: dict[int, Chunk] = {}  # of the rows that are running
        self._saves = saved.number
        self._last_error: BaseException | None = None
        # Since the last save:
        self._results: dict[int, bytes] = {}
        self._result_bytes = 0
        self._reasons: dict[int, str] = {}
        self._has_news = False
        self._ending: BaseException | None = None
        self._is_over = False

    def work(self, attempt: Attempt) -> Outcome:
        """Go on until the next save. Rows may still be running afterwards, but none has unsaved writes."""
        self._calls.attempt = attempt
        save_at = time.monotonic() + SAVE_SECONDS
        while True:
            for position, result, error in self._calls.take_ended():
                self._note_end(position, result, error)
            if self._should_stop():
                self._end_with(RowsPostponed(0))
            is_due = time.monotonic() >= save_at or self._result_bytes > _RESULT_BYTES_WORTH_SAVING
            if is_due and self._has_news and not self._calls.is_lent:
                return self._outcome()
            self._start_rows(attempt)
            if not self._calls and not self._is_retry_worth_waiting_for():
                self._is_over = True
                return self._outcome()
            self._calls.serve(_LOOK_SECONDS)

    def raise_if_over(self) -> None:
        """After a save that left rows: raises what keeps this attempt from going on, if anything."""
        if self._is_over:
            assert self._ending is not None
            raise self._ending

    def close(self) -> None:
        self._calls.close()

    def _is_retry_worth_waiting_for(self) -> bool:
        if not self._waits_for_retries or self._ending is not None:
            return False
        backoff = self._failures.seconds_until_all_are_due()
        return backoff is not None and backoff <= _SHORT_BACKOFF_SECONDS

    def _start_rows(self, attempt: Attempt) -> None:
        while self._calls.has_room and self._ending is None:
            position = self._failures.take_due()
            if position is None:
                if self._failures.is_api_down or not self._untried:
                    return
                position = self._untried.popleft()
            own = self._calls.attempt_for(position, self._failures.tries(position) + 1)
            chunk = Chunk(
                own, self._params, self._rows, self._job.files, (position, self._fresh_row(position))
            )
            self._chunks[position] = chunk
            self._calls.start(position, chunk)

    def _fresh_row(self, position: int) -> Any:
        """An earlier call may have changed the row that it got. Rows are far quicker to make many at once."""
        if position not in self._made:
            if position in self._failures:
                return self._rows.slice(position, 1).to_list()[0]
            self._made = dict(enumerate(self._rows.slice(position, _ROWS_MADE_AT_ONCE).to_list(), position))
        return self._made.pop(position)

    def _note_end(self, position: int, result: Any, error: BaseException | None) -> None:
        chunk = self._chunks.pop(position)
        if isinstance(error, BaseExceptionGroup):
            error = gravest_of(error)
        self._has_news = True
        if error is None and chunk._reasons:
            self._finish(position)
            self._reasons[position] = chunk._reasons[0]
        elif error is None:
            self._keep_result(position, result, chunk)
        elif isinstance(error, PermanentError):
            self._finish(position)
            self._reasons[position] = summarize(error)
        elif isinstance(error, RetryLater | AbortImport):
            self._end_with(error)
        elif isinstance(error, Exception | asyncio.CancelledError):
            self._last_error = error
            self._failures.note_failure(position, summarize(error))
            if self._failures.is_out_of_retries(position):
                self._on_given_up(error, chunk)
        elif not isinstance(error, Abandoned):  # such as sys.exit()
            self._end_with(error)

    def _keep_result(self, position: int, result: Any, chunk: Chunk) -> None:
        try:
            packed = pack_result(result, self._job.max_result_bytes)
        except PermanentError as error:  # the other rows are saved first
            self._end_with(PermanentError(f"{chunk.place(chunk._rows[0])}: {error}"))
            return
        self._finish(position)
        self._results[position] = packed
        self._result_bytes += len(packed)

    def _finish(self, position: int) -> None:
        self._unfinished.remove(position)
        self._failures.note_answer(position)

    def _end_with(self, error: BaseException) -> None:
        """No row starts any more. Those that are running may finish."""
        if self._ending is None or _gravity(error) > _gravity(self._ending):
            self._ending = error
        self._calls.stop_waits()

    def _outcome(self) -> Outcome:
        given_up = self._failures.take_rejects(self._unfinished)
        self._unfinished.difference_update(given_up)
        reasons = self._reasons | given_up
        failures = self._failures.to_save()
        if self._is_over and self._unfinished and self._ending is None:
            backoff = self._failures.seconds_until_all_are_due()
            if backoff is None:
                self._ending = self._outage(last_reason=failures[-1][2])
                failures = []  # so that a resume gives these rows new retries
            else:
                self._ending = RowsPostponed(round(backoff, 2))
        self._saves += 1
        outcome = Outcome(
            self._rows.rejects(reasons) if reasons else (),
            landed=bool(self._results),
            result=self._packed_results(),
            progress=Progress(self._saves, [*self._results, *reasons], failures, bool(self._unfinished)),
        )
        self._results, self._result_bytes, self._reasons, self._has_news = {}, 0, {}, False
        return outcome

    def _packed_results(self) -> bytes:
        places = self._rows.places.take(integers(self._results)).to_pylist()
        return values.pack(
            [[place, data] for place, data in zip(places, self._results.values(), strict=True)]
        )

    def _outage(self, last_reason: str) -> PermanentError:
        error = PermanentError(
            f"{len(self._failures):,} rows failed one after another, so they were not rejected: resume once "
            f"the cause is gone, or raise PermanentError for a bad row; the last error was {last_reason}"
        )
        error.__cause__ = self._last_error
        return error


def _gravity(error: BaseException) -> float:
    if isinstance(error, RetryLater):
        return error.seconds
    return float("inf")
