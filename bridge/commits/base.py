"""How an import's rows commit, and how the ledger learns that they did."""

import abc
import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NoReturn

import sqlalchemy as sa
from msgspec import Struct

from bridge.core.outcome import Outcome
from bridge.core.report import Report
from bridge.core.rows import Rows
from bridge.database.engine import Database


class CommitPlan(Struct, frozen=True, omit_defaults=True):
    """What the ledger keeps of a `Commit`. With nothing set, the rows commit with their done mark."""

    target: str | None = None  # a name, or a URL with no password
    target_id: str | None = None  # of a SQL target
    django: str | None = None  # the alias whose transaction holds a chunk
    library_table: tuple[str, str] | None = None  # the schema and name of a table in DuckDB or Delta Lake


def _no_ledger(*arguments: object) -> NoReturn:
    raise NotImplementedError("this attempt has no ledger")


@dataclass(frozen=True)
class Attempt:
    """What the runner gives a destination for one try at a chunk, or at publishing."""

    import_id: str
    number: int  # of the chunk
    count: int  # from 1
    connect: Callable[[], sa.Connection]  # to the transaction that will hold the proof
    has_landed: Callable[[], bool]  # whether rows of this import are in the destination
    # Given a throttle and its interval, the seconds until this attempt's next permit.
    book_permit: Callable[[str, float], float] = lambda name, interval: 0.0
    staged: Callable[[], Iterable[Rows]] = tuple  # reads all the import's chunks from the store, in order
    token: str = ""  # names this attempt alone
    # To call before a commit that is not the ledger's. It raises if that outcome may not land.
    approve: Callable[[Outcome], None] = lambda outcome: None
    # For reading, in place of `connect`, which on SQLite holds the write lock until the attempt ends.
    look_at_ledger: Callable[[], AbstractContextManager[sa.Connection]] = _no_ledger
    # For publishing: the rows that the chunks counted as done, and those rejected so far.
    rows_pending: int = 0
    rows_rejected: int = 0
    # The report as it will be after this outcome. It raises if that outcome may not land.
    report_after: Callable[[Outcome], Report] = _no_ledger


Step = Callable[[Attempt], Outcome]


@dataclass(frozen=True)
class ReceiptTotals:
    """What a target has of one import."""

    receipts: int
    rows_done: int
    removed_by: str | None


@dataclass(frozen=True)
class SourceClaim:
    """A target's note that an import took on a source, which it keeps for other ledgers to see."""

    import_id: str
    is_finished: bool
    rows_done: int


class Receipts:
    """The proof that commits with the rows, outside the ledger. By itself this class keeps none."""

    show_restores = False  # whether `totals` tells that the database was restored from a backup

    def find(self, import_id: str, number: int) -> Outcome | None:
        """That of the attempt at this chunk, or at publishing, that committed."""
        return None

    def find_save(self, import_id: str, number: int, save: int) -> Outcome | None:
        """One that left rows of its `each_row` chunk. The last is the chunk's receipt."""
        return None

    def settle(self, import_id: str, number: int, token: str) -> Outcome | None:
        """Fence the attempt, so that it commits no more. Then `find`, or else the chunk's latest save."""
        return None

    def totals(self, key: str) -> Mapping[str, ReceiptTotals]:
        """By import, for the destination with this key."""
        return {}

    def require_all(self, import_id: str, chunks: int) -> None:
        """Before an import ends. Raises if a restore has taken the receipt of any of its chunks."""

    def find_imports(self, key: str) -> Collection[str]:
        """Those, of any ledger, that may have rows in the destination with this key."""
        return ()

    def find_claims(self, source: str) -> list[SourceClaim]:
        """Of the imports whose rows may be there, or may yet come. `source` is an `Identity.content`.

        An import that then begins claims the source too, and is refused if another has done so in between.
        """
        return []

    def exclude_rivals(self, source: str) -> None:
        """Where there are no claims: the import that begins next fails if another lands this source first."""

    def rows_by_chunk(self, import_id: str) -> Mapping[int, int]:
        """The rows done by each chunk that has a receipt."""
        return {}

    def mark_removed(self, ids: Collection[str], cause: str, within: sa.Connection | None = None) -> None:
        """So that a restore which brings their rows back is noticed too. `within` is from `writing`."""

    def close(self, import_id: str) -> None:
        """The import will never run again."""

    def prune(self, import_id: str) -> None:
        """The same, and only its totals are still needed."""


class Commit(abc.ABC):
    """Making one opens nothing. A parameter `ledger` is a connection to the ledger's database."""

    receipts = Receipts()

    @property
    @abc.abstractmethod
    def plan(self) -> CommitPlan: ...

    @abc.abstractmethod
    def run(self, step: Step, attempt: Attempt, rows: int) -> Outcome:
        """Take the step, for a chunk of so many rows, in the transaction that will hold its proof."""

    def warm_up(self) -> None:  # noqa: B027
        """Begin what `prepare` would have to wait for."""

    def prepare(self) -> None:  # noqa: B027
        """Make the database ready for its first import. A preview does not call this."""

    def previewing(self) -> AbstractContextManager[object]:
        """Around all that a preview asks, so that nothing is created."""
        return contextlib.nullcontext()

    def identify(self) -> str | None:
        """The id of the rows' database, unless it is the ledger's or has none."""
        return None

    def may_have_other_ledger(self, ledger: sa.Connection) -> bool:
        """Whether another ledger may load the rows' database and leave no receipts that we would see."""
        return False

    def reading(self, ledger: sa.Connection) -> AbstractContextManager[sa.Connection]:
        """A transaction in the SQL database that has the rows, or the pending ones."""
        return contextlib.nullcontext(ledger)

    def writing(self, ledger: sa.Connection, key: str) -> AbstractContextManager[sa.Connection]:
        """The same, while nobody else plans or undoes an import of the destination with this key."""
        return contextlib.nullcontext(ledger)

    def transaction(self, ledger: Database, import_id: str) -> AbstractContextManager[sa.Connection]:
        """For a caller that has no transaction open, to drop the tables that this import kept rows in."""
        return ledger.transaction()

    def begin(self, there: sa.Connection, import_id: str, key: str) -> None:  # noqa: B027
        """Let the import commit from now on. `there` is from `writing`."""
