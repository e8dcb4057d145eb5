"""What the rules are asked about: a source to run, or an import to resume or undo."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from bridge.core.effects import Effect
from bridge.core.identity import Identity
from bridge.imports.entries import Entry


@dataclass(frozen=True)
class Overlap:
    """What a source, or one of its files, has in common with an import or one of its files."""

    import_id: str
    file: str | None = None  # None for all the rows that the source would load
    rows: int = 0
    their_rows: int = 0
    their_rows_landed: int | None = None  # None if too few were sampled to tell
    shared: int = 0  # without those that the import rejected
    shared_landed: int = 0
    is_exact: bool = False  # or else the counts come from samples
    is_copy: bool = False  # the same bytes, or all the same rows

    def is_half(self, count: int) -> bool:
        """Of the smaller of the two."""
        return count > 0 and 2 * count >= min(self.rows, self.their_rows)


@dataclass(frozen=True)
class CopiedFile:
    """One of a source's files that shares half its rows with an earlier one."""

    name: str
    original: str
    end: int  # how many rows the source has up to the end of this file


@dataclass(frozen=True)
class Replaced:
    """Rows of a source that an import loaded, in slices that later imports replaced."""

    by: Sequence[str]
    rows: int | None  # None if the source does not tell which slice a row is in
    is_all: bool = False


@dataclass(frozen=True)
class Arrival:
    """A source that has been read to its end."""

    id: str
    source: str
    identity: Identity
    effect: Effect
    is_table: bool
    slice: Mapping[str, str]
    force: bool = False
    if_changed: str | None = None  # "refuse" or "load" other content than was loaded under its key
    last_version: str | None = None  # the import that loaded it last, if the caller knows
    rows: int = 0
    files: Sequence[str] = ()
    # What its rows have in common with other imports'. An upsert's and a replace's are not compared.
    same_rows: frozenset[str] = frozenset()  # the imports that loaded them all, in the same way
    prefixes: Mapping[str, int] = field(default_factory=dict)  # it begins with so many rows: all of theirs
    malformed: Mapping[str, int] = field(default_factory=dict)  # and with so many of their malformed lines
    overlaps: Sequence[Overlap] = ()
    replaced: Mapping[str, Replaced] = field(default_factory=dict)
    copied_files: Sequence[CopiedFile] = ()
    has_unique_key: bool = False  # the table would reject any row that it already has
    # What a look at an import that would go on has shown.
    outdated: frozenset[str] = frozenset()  # they have landed nothing, and would not load it as is now asked
    edited_transform: str | None = None

    @property
    def is_anonymous(self) -> bool:
        """Rows from Python with no key, which are new each time."""
        return self.identity.fingerprint is None

    @property
    def is_forced(self) -> bool:
        return self.force or self.if_changed == "load"

    def overlaps_with(self, entry: Entry) -> list[Overlap]:
        return [overlap for overlap in self.overlaps if overlap.import_id == entry.id]

    def was_all_replaced(self, entry: Entry) -> bool:
        return entry.id in self.replaced and self.replaced[entry.id].is_all


@dataclass(frozen=True)
class ResumeRequest:
    entry: Entry
    force: bool = False
    edited_transform: str | None = None  # its name, if its code has changed since the import began


@dataclass(frozen=True)
class UndoFindings:
    """What a look at the table and at the later imports shows. Each collection holds their ids."""

    lacks_rows: bool = False  # some of the import's own rows are no longer in the table
    displacing: Collection[str] = ()  # they displaced rows of it
    key_holders: Collection[str | None] = ()  # they hold keys of rows that it displaced; None is no import
    repeating: Collection[str] = ()  # they may have loaded again what it replaced
    mending: Collection[str] = ()  # they may hold its mended rejects


@dataclass(frozen=True)
class UndoRequest:
    entry: Entry
    findings: UndoFindings = UndoFindings()
