"""The work behind a claim: a chunk through its handler or into its table, or a closing step."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa

from bridge import handlers, values
from bridge.chunk import Chunk
from bridge.ledger import chunk_format, queries
from bridge.ledger.attempts import Claim, Outcome
from bridge.ledger.entry import Entry, Step
from bridge.ledger.ledger import Ledger
from bridge.report import Reject
from bridge.rows import Rows
from bridge.tables.target import Target

_MOST_RESULT_BYTES = 64 * 1024

Connect = Callable[[], sa.Connection]


class TooManyRejects(Exception):
    """Publishing met more bad rows than are allowed, so none of the rows may land."""

    def __init__(self, found: Sequence[Reject]) -> None:
        super().__init__(f"{len(found)} rows were rejected while publishing")
        self.found = found


class Work:
    """One import's work, as a process keeps it between chunks."""

    def __init__(self, ledger: Ledger, entry: Entry) -> None:
        self._ledger = ledger
        self.entry = entry  # its limits and route hold for as long as its revision does
        self._job = ledger.job(entry.id)
        self._target = Target(self._job["table"]) if "table" in self._job else None
        self.store = ledger.store(entry.store)

    def do(self, entry: Entry, held: Claim, connect: Connect) -> Outcome:
        if held.number in (Step.ON_SUCCESS, Step.ON_FAILURE):
            return self._call_back(entry, held, connect)
        if self._target is None:
            function = handlers.load(self._job["handler"])
            chunk = Chunk(
                entry.id, held.number, copy.deepcopy(self._job["params"]), self._rows(held), connect
            )
            return _outcome(handle(function, chunk, held.attempt), chunk)
        if held.number >= 0:
            rows = self._rows(held)
            return Outcome(self._target.load(connect(), rows))
        found = self._target.publish(connect())
        if entry.rows_rejected + len(found) > entry.limits.allowed_rejects(entry.rows):
            raise TooManyRejects(found)
        return Outcome(found)

    def _rows(self, held: Claim) -> Rows:
        return chunk_format.decode(self.store.get(held.import_id, held.number))

    def _call_back(self, entry: Entry, held: Claim, connect: Connect) -> Outcome:
        report = queries.report(self._ledger, entry.id)
        name = entry.on_failure
        if held.number == Step.ON_SUCCESS:
            # The ledger says so only with this callback's commit.
            name, report = entry.on_success, dataclasses.replace(report, state="succeeded")
        if name is not None:
            handlers.call(handlers.load(name, "callback"), report, connect, entry.id, held.attempt)
        return Outcome()


def handle(function: Callable[..., Any], chunk: Chunk, attempt: int) -> Any:
    # A list of its own, which the handler may sort or empty without confusing `chunk.reject`.
    return handlers.call(function, list(chunk._rows), lambda: chunk, chunk.key, attempt)


def _outcome(result: Any, chunk: Chunk) -> Outcome:
    outcome = Outcome(chunk._rejects())
    if result is not None:
        try:
            outcome.result = values.pack(result)
        except (TypeError, ValueError) as error:
            outcome.warnings.append(f"a value that the handler returned was not kept: {error}")
        if len(outcome.result or b"") > _MOST_RESULT_BYTES:
            outcome.result = None
            outcome.warnings.append("a value that the handler returned was not kept: it is over 64 KiB")
    return outcome
