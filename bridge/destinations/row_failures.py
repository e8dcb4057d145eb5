"""The rows of a chunk that have raised: when to try each again, and whether it or the API is at fault.

An API that is down fails neighbouring rows, while bad rows are scattered. So a row that is out of retries
becomes a reject only if it is not in a long run of failing rows. That needs no memory of earlier attempts.
"""

import time
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from bridge.core.limits import backoff_seconds

_LONG_RUN = 20
_FEWEST_ROWS_OF_A_RUN = 3  # in a chunk that is too small for a long one


@dataclass
class _Failure:
    tries: int
    reason: str
    due_at: float = 0


class RowFailures:
    """A row is known by its position in the chunk."""

    def __init__(self, rows: int, retries: int, saved: Iterable[tuple[int, int, str]]) -> None:
        self._retries = retries
        self._long_run = max(min(rows, _LONG_RUN), _FEWEST_ROWS_OF_A_RUN)
        self._failures = {position: _Failure(tries, reason) for position, tries, reason in saved}
        self._to_retry = {position for position in self._failures if not self.is_out_of_retries(position)}
        self.is_api_down = any(self._is_long(self._run_of(position)) for position in self._failures)

    def __contains__(self, position: int) -> bool:
        return position in self._failures

    def __len__(self) -> int:
        return len(self._failures)

    def to_save(self) -> list[tuple[int, int, str]]:
        return [(position, each.tries, each.reason) for position, each in sorted(self._failures.items())]

    def tries(self, position: int) -> int:
        if position not in self._failures:
            return 0
        return self._failures[position].tries

    def is_out_of_retries(self, position: int) -> bool:
        return self.tries(position) > self._retries

    def note_failure(self, position: int, reason: str) -> None:
        tries = self.tries(position) + 1
        self._failures[position] = _Failure(tries, reason, time.monotonic() + backoff_seconds(tries))
        if not self.is_out_of_retries(position):
            self._to_retry.add(position)
        if tries == 1 and self._is_long(self._run_of(position)):
            self.is_api_down = True

    def note_answer(self, position: int) -> None:
        self._failures.pop(position, None)
        self.is_api_down = False

    def take_due(self) -> int | None:
        """A row whose backoff is over."""
        now = time.monotonic()
        due = min((each for each in self._to_retry if self._failures[each].due_at <= now), default=None)
        if due is not None:
            self._to_retry.remove(due)
        return due

    def seconds_until_all_are_due(self) -> float | None:
        """None if no row has a retry left."""
        if not self._to_retry:
            return None
        latest = max(self._failures[position].due_at for position in self._to_retry)
        return max(latest - time.monotonic(), 0)

    def take_rejects(self, unfinished: Container[int]) -> dict[int, str]:
        """The reasons of the rows that are now known to be at fault themselves."""
        rejects = {}
        for run in list(self._runs()):
            may_grow = run.start - 1 in unfinished or run.stop in unfinished
            if may_grow or self._is_long(run):
                continue
            for position in filter(self.is_out_of_retries, run):
                rejects[position] = self._failures.pop(position).reason
        return rejects

    def _runs(self) -> Iterator[range]:
        for position in self._failures:
            if position - 1 not in self._failures:
                yield self._run_of(position)

    def _run_of(self, position: int) -> range:
        """The failing rows around it, as far as is needed to see whether they are a long run."""
        start, stop = position, position + 1
        while start - 1 in self._failures and position - start < _LONG_RUN:
            start -= 1
        while stop in self._failures and stop - position < _LONG_RUN:
            stop += 1
        return range(start, stop)

    def _is_long(self, run: range) -> bool:
        return len(run) >= self._long_run
