"""The interface of a destination.

A `Planner` lives in the caller and sees every row. It leaves a `Job` in the ledger, from which any process
builds the `Destination`. Each `connection` here is to the ledger's database: the destination's `commit`
leads from there to where the rows are.
"""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from bridge.commits.base import Attempt, Commit
from bridge.core.identity import digest
from bridge.core.outcome import Outcome
from bridge.core.previous import Earlier, Previous
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.imports.entries import Entry
from bridge.imports.presence import Continuity, Search
from bridge.ledger.job import Job
from bridge.sources.base import Source


@dataclass(frozen=True)
class Plan:
    job: Job  # the caller adds what it knows of the source
    warnings: list[str]
    decisions: dict[str, Any] = field(default_factory=dict)
    bad_rows: int | None = 0  # how many have a value that their column rejects; None if not yet known


@dataclass(frozen=True)
class Forecast:
    """What an import would do."""

    warnings: list[str] = field(default_factory=list)
    decisions: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)  # matched, added, missing and left_out
    rows_skipped: int = 0
    rows_replaced: int | None = None  # updated or deleted; None if it only adds
    rows_inserted: int = 0
    rows_updated: int = 0
    rows_deleted: int = 0
    # Given the number of rejects, it raises `CheckFailed` if the mode would refuse to publish.
    check_source: Callable[[int], None] = lambda rows_rejected: None


class Destination(abc.ABC):
    """Making one opens nothing. Only a table overrides the methods that have a body."""

    commit: Commit
    functions: Sequence[str] = ()  # the user's, which a worker will import

    @abc.abstractmethod
    def write(self, rows: Rows, attempt: Attempt) -> Outcome:
        """Raises for all that is not a row's fault."""

    @abc.abstractmethod
    def options_for_rejects(self) -> dict[str, Any]:
        """Those with which its rejects, once mended, join the rows that landed."""

    def publish(self, attempt: Attempt) -> Outcome:
        """Land all the pending rows at once. Only an import that keeps its rows pending is asked to."""
        return Outcome()

    def is_empty(self, connection: sa.Connection) -> bool:
        """True only if it is seen to hold nothing. Raises `Blocked` rather than wait for another's lock."""
        return False

    def refreshed(self, connection: sa.Connection, job: Job, *, trusted: bool) -> Job:
        """The job for the destination as it is now. Raises `UsageError` if it no longer fits.

        `trusted`: all that has landed is known to be there.
        """
        return job


class Planner(abc.ABC):
    commit: Commit
    name: str  # for people, such as "table orders"
    key: str  # the same for all imports of this destination; known after `inspect`
    identity: tuple[str | None, str | None]  # its part of an import's fingerprint; likewise
    options: Mapping[str, Any] = {}  # those given that change how the same rows land
    constants: Mapping[str, str | None] = {}  # values for every row: with others, they are other rows
    functions: Sequence[str] = ()
    mode: str | None = None  # None for a handler, as nobody can tell what it does
    slice: Mapping[str, str] = {}  # the part that it writes, empty for all; `plan` may respell it
    previous: Previous | None = None  # set before `plan`

    @abc.abstractmethod
    def inspect(self, connection: sa.Connection) -> None:
        """Refuse what cannot work, before the source is read."""

    @abc.abstractmethod
    def plan(self, connection: sa.Connection, source: Source, import_id: str) -> Plan:
        """Called once the source is read, and may create what the import needs."""

    def remember(self, earlier: Sequence[Earlier]) -> None:  # noqa: B027
        """Called after `inspect`, and again before `plan`."""

    def observe(self, source: Source, rows: Rows) -> None:  # noqa: B027
        """Called with all the rows, in order."""

    def is_empty(self, connection: sa.Connection) -> bool:
        """As for `Destination`."""
        return False

    def is_slice_empty(self, connection: sa.Connection) -> bool:
        return False

    def find_respellings(
        self, connection: sa.Connection, name: str, texts: Iterable[str], known: Iterable[str]
    ) -> dict[str, str]:
        """For each of `texts`, the other spelling among the `known` that the column `name` takes it for.

        `name` is a `loose` one. Neither iterable is read unless the column has such a collation.
        """
        return {}

    def unique_keys(self, source: Source) -> list[set[str]]:
        """Each set of the source's columns, by `loose` name, in which no two rows may agree."""
        return []

    def forecast(
        self,
        connection: sa.Connection,
        source: Source,
        chunks: Iterable[Rows],
        reject: Callable[[Iterable[Reject]], None],
    ) -> Forecast:
        """In place of `plan`, for a preview: it refuses the same, and changes nothing."""
        return Forecast()

    def continuity(self, connection: sa.Connection, earlier: Job, entry: Entry) -> Continuity:
        """Whether the destination is the one which that import loaded."""
        return Continuity.SAME

    def search(self, connection: sa.Connection, source: Source, some: Iterable[Rows]) -> Search | None:
        """Looks for these few rows, which may read the whole table. None if it cannot be read."""
        return None

    def accepts(self, earlier: Job) -> bool:
        """Whether an import of the same source, with nothing landed, may go on in place of this one."""
        return True

    def _identify(self, key: str, *, table: str | None = None, handler: str | None = None) -> None:
        """Sets `key` and `identity`. The same name in another database is another destination."""
        database = self._database = self.commit.identify()
        self.key = self._history_key(key)
        self.identity = (table if database is None else digest(database, table), handler)

    def _history_key(self, key: str) -> str:
        return key if self._database is None else digest(self._database, key)
