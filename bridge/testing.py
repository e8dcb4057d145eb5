"""Test a handler with no server: the same reading, chunks and calls, in this process."""

import contextlib
import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bridge.commits.base import Attempt
from bridge.core import chunk_format, places, values
from bridge.core.errors import UsageError
from bridge.core.handler_errors import RetryLater
from bridge.core.limits import Limits
from bridge.core.options import refuse_unknown, require_count, take
from bridge.core.outcome import Outcome, Progress
from bridge.core.report import Reject, RowResult
from bridge.core.rows import Rows
from bridge.database.engine import Database
from bridge.database.transaction import ChunkTransaction
from bridge.destinations.chunk import Chunk
from bridge.destinations.each_row import RowRun, RowsPostponed
from bridge.destinations.handler import call_handler
from bridge.ledger.job import Job
from bridge.sources.chunking import cut
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions

__all__ = ["Handled", "run_handler"]

_MOST_DELAYS = 100  # of one chunk


@dataclass
class Handled:
    results: list[Any] = field(default_factory=list)  # one for each chunk, or a `RowResult` for each row
    rejects: list[Reject] = field(default_factory=list)
    rows_done: int = 0
    permits: int = 0  # calls of `chunk.throttle`, which does not wait here
    delays: list[float] = field(default_factory=list)  # the seconds of each `RetryLater`


def run_handler(
    handler: Callable[..., Any],
    source: object,
    chunk_size: int = 3000,
    *,
    each_row: bool = False,
    params: Mapping[str, Any] | None = None,
    database_url: str | None = None,
    **options: Any,
) -> Handled:
    """`database_url` is what `chunk.connection` writes to.

    The handler's exceptions pass through, but after `RetryLater` its chunk runs again at once. With
    `each_row`, a row that raises is retried at once and then rejected, by `retries` and `row_concurrency`.
    """
    require_count("chunk_size", chunk_size)
    reading = ReadOptions(**take(ReadOptions, options))
    limits = Limits(**take(Limits, options))
    refuse_unknown(options, ReadOptions, Limits)
    opened = open_source(source, reading)
    run = _Run(handler, Database(database_url) if database_url else None)
    index = 0
    for item in cut(opened.read(), chunk_size, reading):
        if isinstance(item, Reject):
            run.handled.rejects.append(item)
            continue
        rows = chunk_format.decode(chunk_format.encode(item))
        job = Job(params=dict(params or {}), files=opened.files, max_result_bytes=reading.max_chunk_bytes)
        if each_row:
            run.call_with_each_row(job, index, rows, limits)
        else:
            run.call_with_chunk(job, index, rows)
        index += 1
    for at, reject in enumerate(run.handled.rejects):
        file, line = places.part_and_line(opened.files, reject.line)
        run.handled.rejects[at] = dataclasses.replace(reject, file=file, line=line)
    return run.handled


class _Run:
    def __init__(self, handler: Callable[..., Any], database: Database | None) -> None:
        self._handler = handler
        self._database = database
        self.handled = Handled()

    def call_with_chunk(self, job: Job, index: int, rows: Rows) -> None:
        def attempt_once() -> None:
            with self._attempt(index) as attempt:
                chunk = Chunk(attempt, copy.deepcopy(job.params), rows, job.files)
                result = call_handler(self._handler, chunk)
            rejects = chunk._rejects()
            self.handled.results.append(result)
            self.handled.rejects.extend(rejects)
            self.handled.rows_done += len(rows) - len(rejects)

        self._with_no_delay(attempt_once, _MOST_DELAYS)

    def call_with_each_row(self, job: Job, index: int, rows: Rows, limits: Limits) -> None:
        saves: list[Outcome] = []

        def attempt_once() -> None:
            progress = [save.progress for save in saves if save.progress] or [Progress()]
            saved = progress[-1]._replace(positions=[at for each in progress for at in each.positions])
            run = RowRun(self._handler, job, rows, limits, saved, lambda: False, lambda error, chunk: None)
            with contextlib.closing(run):
                while not saves or saves[-1].leaves_rows:
                    run.raise_if_over()
                    with self._attempt(index) as attempt:
                        saves.append(run.work(attempt))

        self._with_no_delay(attempt_once, _MOST_DELAYS * len(rows))
        for place, data in sorted(pair for save in saves for pair in values.unpack(save.result or b"")):
            file, line = places.part_and_line(job.files, place)
            self.handled.results.append(RowResult(line, values.unpack(data), file))
            self.handled.rows_done += 1
        rejects = [reject for save in saves for reject in save.rejects]
        self.handled.rejects.extend(sorted(rejects, key=lambda reject: reject.line))

    def _with_no_delay(self, attempt_once: Callable[[], None], most_delays: int) -> None:
        for _ in range(most_delays):
            try:
                attempt_once()
                return
            except RowsPostponed:
                continue
            except RetryLater as delay:
                self.handled.delays.append(delay.seconds)
        attempt_once()

    @contextlib.contextmanager
    def _attempt(self, index: int) -> Iterator[Attempt]:
        if self._database is None:
            yield Attempt("test", index, 1, _no_database, lambda: False, self._book_permit)
            return
        with ChunkTransaction(self._database, "test") as transaction:
            yield Attempt("test", index, 1, transaction.connection, lambda: False, self._book_permit)
            transaction.commit()

    def _book_permit(self, name: str, interval: float) -> float:
        self.handled.permits += 1
        return 0


def _no_database() -> Any:
    raise UsageError(
        "this handler uses chunk.connection: give run_handler a database_url, such as a SQLite file"
    )
