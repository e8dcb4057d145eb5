"""What each library is asked. Arguments and results cross a pipe."""

import abc
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

from msgspec import Struct

from bridge.core.actions import Action
from bridge.core.effects import Effect
from bridge.core.errors import UsageError
from bridge.tables.columns import Column, Table
from bridge.warehouses.library import wire

LINE = "bridge_line_7c1e59d04b3a"  # the last column of prepared rows, under a name that no source has
ACTION = "bridge_action_7c1e59d04b3a"  # likewise, in the metadata of a batch that is not to be written
MODES = ("append", "replace", "upsert", "mirror")  # those that a `Publication` describes
SEARCHED = "bridge_searched"  # the table's name in `select_row`
MOST_IMPORTS = 30  # that are looked at; in Delta, each is a file to read


class Receipt(Struct, frozen=True, tag=True):
    landed: bool
    outcome: bytes = b""  # as the worker packed it
    counts: dict[str, int] = {}  # the fields of an `Outcome` that only the library can tell


class Refusal(Struct, frozen=True, tag=True):
    reasons: dict[int, str]  # by line


class IsHeld(Exception):
    """Another process has the lock. The message names it."""


class Place(Struct, frozen=True):
    location: str  # the file, or the folder of tables: the same for all ways to spell it
    schema: str
    name: str
    folded_name: str  # the same for all names that mean this table
    storage_options: dict[str, str] = {}


class Publication(Struct, frozen=True):
    import_id: str
    token: str  # of the attempt
    mark: str
    columns: list[Column]  # those that the import fills, as they were planned
    added: list[str]
    effect: Effect
    key: list[str]
    where: dict[str, str]
    allow_empty: bool
    order_by: str | None = None
    deletes: bool = False  # it has `delete_when`
    widened: dict[str, str] = {}  # the columns that get their planned type, and the one that they had
    landings: dict[str, int] = {}  # its source's digest, and how often that had landed when it began
    left_out: list[int] = []  # lines that the table has refused
    outcome: bytes = b""


def action_of(batch: Any) -> Action:
    return Action(int((batch.schema.metadata or {}).get(ACTION.encode(), Action.WRITE)))


class Chunks:
    """Prepared chunks on disk, each a list of Arrow streams."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._count = 0

    def add(self, streams: list[bytes]) -> None:
        wire.send(self._file, streams)
        self._count += 1

    def batches(
        self, left_out: Collection[int] = (), actions: Collection[Action] = (Action.WRITE,)
    ) -> Iterator[Any]:
        """In the order to write them; none is empty."""
        import pyarrow as pa

        self._file.seek(0)
        lines = pa.array(left_out, pa.int64())
        for _ in range(self._count):
            for stream in wire.receive(self._file):
                batch = pa.ipc.open_stream(stream).read_next_batch()
                if action_of(batch) not in actions:
                    continue
                if left_out:
                    import pyarrow.compute as pc

                    batch = batch.filter(pc.invert(pc.is_in(batch.column(LINE), lines)))
                if len(batch):
                    yield batch


class Library(abc.ABC):
    """One table. Only `begin` creates anything."""

    def __init__(self, chunks: Chunks, place: Place) -> None:
        self._chunks, self.name = chunks, place.name

    def hold(self) -> None:  # noqa: B027
        """Raise `IsHeld` unless it could be written now."""

    def split_name(self) -> tuple[str, str]:
        """The schema and the table that a name such as `raw.orders` means."""
        return "", self.name

    @abc.abstractmethod
    def read(self, effect: Effect, may_add_columns: bool) -> Table | None:
        """None if it is missing. Raises `UsageError` if it cannot be loaded so."""

    @abc.abstractmethod
    def describe(self, types: dict[str, str]) -> list[Column]:
        """The column for each name and type, as the option `types` spells it."""

    @abc.abstractmethod
    def count(self, where: dict[str, str]) -> int: ...

    def is_unfilled(self, column: str) -> bool:
        """Whether it is known to have only NULLs."""
        return False

    def obstacle_to_widening(self, column: str) -> str | None:
        return "its library cannot change a type"

    @abc.abstractmethod
    def select_row(self, query: str) -> list[Any]:
        """The first row of a query on the table, which exists."""

    @abc.abstractmethod
    def home(self) -> str:
        """The location that names its history: where it was at its last import, if it has moved from there.

        A copy, whose original is still in place, is another table.
        """

    @abc.abstractmethod
    def find_imports(self) -> list[str]:
        """The ids of the latest imports that changed the table, or one that shares its receipts."""

    @abc.abstractmethod
    def count_landings(self, source: str) -> int:
        """Of the publications, by any ledger, that had this source among their `landings`."""

    def remembers(self, import_id: str) -> bool:
        """False if the table is from before that import."""
        return self.find(import_id) is not None

    @abc.abstractmethod
    def begin(self, import_id: str, types: dict[str, str], key: list[str]) -> str:
        """Create the table if there are `types`. Returns a mark that tells it from another of its name."""

    @abc.abstractmethod
    def check(self, asked: Publication) -> None:
        """Raise `UsageError` if that could not be published here."""

    @abc.abstractmethod
    def publish(self, asked: Publication) -> Receipt | Refusal | None:
        """The receipt of this commit or of an earlier one, or None if the attempt is fenced.

        If the table refuses rows, nothing is committed.
        """

    @abc.abstractmethod
    def match(self, asked: Publication) -> list[Any]:
        """For a preview: the rows of `changes.matching` for the one batch that comes with the call."""

    @abc.abstractmethod
    def drop_if_empty(self, asked: Publication) -> None:
        """Raises `UsageError` unless it is the table that was planned for."""

    @abc.abstractmethod
    def find(self, import_id: str) -> Receipt | None: ...

    @abc.abstractmethod
    def fence(self, import_id: str, token: str) -> None: ...

    def prune(self, import_id: str) -> None:  # noqa: B027
        pass

    def _require_as_planned(self, publication: Publication, table: Table | None, mark: str | None) -> None:
        if table is None or mark != publication.mark:
            raise UsageError(
                f"the table {self.name!r} that the import began in is not there: give each worker the "
                "caller's target, or, if the table was dropped or restored, run the source again"
            )
        present = {column.name: column for column in table.columns}
        for column in publication.columns:
            found = present.get(column.name)
            if found is None:
                is_as_planned = column.name in publication.added
            else:
                is_as_planned = found == column or found.sql == publication.widened.get(column.name)
            if not is_as_planned:
                raise UsageError(
                    f"column {column.name!r} of the table {self.name!r} was changed; run the source again"
                )


def require_no_rival(asked: Publication, count_landings: Callable[[str], int]) -> None:
    if any(count_landings(source) > count for source, count in asked.landings.items()):
        raise UsageError(
            "an import of another ledger has loaded the same source meanwhile; give this one up with "
            f"`fanout prune {asked.import_id}`, or run the source with --force to load it on top"
        )


def quoted(name: str, mark: str = '"') -> str:
    return f"{mark}{name.replace(mark, mark * 2)}{mark}"


def condition(where: dict[str, str], alias: str = "") -> str:
    """Each library reads a quoted value by the type of its column."""
    return (
        " AND ".join(f"{alias}{quoted(name)} = " + quoted(text, "'") for name, text in where.items())
        or "true"
    )
