"""Hands each chunk to the user's function."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import sqlalchemy as sa

from bridge.commits.base import Attempt, Commit
from bridge.core import functions, values
from bridge.core.handler_errors import PermanentError, gravest_of
from bridge.core.identity import digest
from bridge.core.outcome import Outcome
from bridge.core.rows import Rows
from bridge.destinations.base import Destination, Plan, Planner
from bridge.destinations.chunk import Chunk
from bridge.ledger.job import Job
from bridge.sources.base import Source


class HandlerPlanner(Planner):
    def __init__(self, handler: str, params: Mapping[str, Any], commit: Commit, *, each_row: bool) -> None:
        self._handler, self._params, self._each_row = handler, params, each_row
        self.commit = commit
        self.functions = [handler]
        self.name = f"handler {handler}"

    def inspect(self, connection: sa.Connection) -> None:
        name = functions.lasting_name(self._handler)
        self._identify(digest((None, name), self._params), handler=name)

    def plan(self, connection: sa.Connection, source: Source, import_id: str) -> Plan:
        with self.commit.writing(connection, self.key) as there:
            self.commit.begin(there, import_id, self.key)
        job = Job(self.commit.plan, handler=self._handler, each_row=self._each_row)
        return Plan(job, functions.ignored_options(self._handler))

    def accepts(self, earlier: Job) -> bool:
        return earlier.each_row == self._each_row


class HandlerDestination(Destination):
    def __init__(self, job: Job, commit: Commit) -> None:
        assert job.handler
        self._handler, self._job = job.handler, job
        self.commit = commit
        self.functions = [job.handler]

    def options_for_rejects(self) -> dict[str, Any]:
        options: dict[str, Any] = {"handler": self._handler}
        if self._job.each_row:
            options = {"each_row": self._handler}
        if not self.commit.plan.django:  # such a handler names its database
            options["target"] = self.commit.plan.target
        return options

    def write(self, rows: Rows, attempt: Attempt) -> Outcome:
        chunk = Chunk(attempt, copy.deepcopy(self._job.params), rows, self._job.files)
        result = call_handler(functions.load(self._handler), chunk)
        rejects = chunk._rejects()
        outcome = Outcome(rejects, landed=len(rejects) < len(rows))
        if result is not None:
            outcome.result = pack_result(result, self._job.max_result_bytes)
        return outcome


def pack_result(result: Any, most_bytes: int) -> bytes:
    """A retry would repeat the function's work to no purpose, so its errors are permanent."""
    try:
        packed = values.pack(result)
    except (TypeError, ValueError) as error:
        raise PermanentError(f"what the function returned cannot be kept: {error}") from None
    if len(packed) > most_bytes:
        raise PermanentError(
            f"what the function returned takes {len(packed):,} bytes, past the limit of {most_bytes:,}: "
            "return less, or run the source again with a higher max_chunk_bytes"
        )
    return packed


def call_handler(function: Callable[..., Any], chunk: Chunk) -> Any:
    try:
        # A list of its own, which the handler may sort or empty without confusing `chunk.reject`.
        return functions.call(function, list(chunk._rows), lambda: chunk, chunk.key, chunk._attempt.count)
    except BaseExceptionGroup as group:
        if (gravest := gravest_of(group)) is group:
            raise
    raise gravest
