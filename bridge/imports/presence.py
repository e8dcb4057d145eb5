"""Whether an import's rows are in a table that may not be the one which it loaded."""

import enum
from dataclasses import dataclass

from bridge.imports.entries import Entry


class Continuity(enum.Enum):
    """Whether a table is the one that an import loaded."""

    SAME = enum.auto()
    SHARED = enum.auto()  # the same, but tenants see parts of it, or it was also loaded under another name
    RESTORED = enum.auto()  # it was made anew together with our own tables, as by a dump and restore
    UNKNOWN = enum.auto()  # the database does not tell
    OTHER = enum.auto()


class Presence(enum.Enum):
    PRESENT = enum.auto()
    GONE = enum.auto()
    UNCLEAR = enum.auto()


@dataclass(frozen=True)
class Search:
    """What a table has of a sample of a source's rows. Each count includes those below it."""

    table_rows: int
    sampled: int = 0  # none if only a transform knows the rows
    with_key: int = 0  # the table has a row with its value in a column that tells rows apart
    similar: int = 0  # that row also agrees in half of the columns
    equal: int = 0
    has_start: bool = False  # its first rows are equal, as if the source has grown since
    columns: int = 0  # that were compared
    has_all_columns: bool = False
    has_triggers: bool = False  # which may have changed the values
    may_hide_rows: bool = False  # it showed none of them, and a row policy may be why

    @property
    def has_half(self) -> bool:
        return 0 < self.sampled <= 2 * self.equal

    @property
    def has_no_trace(self) -> bool:
        return self.similar == 0 and self.with_key < self.sampled

    def is_complete(self, found: int, entry: Entry) -> bool:
        """Whether so many are all that this import can have left."""
        return found > 0 and self.sampled - found <= entry.rows_rejected + entry.rows_skipped


def judge(entry: Entry, continuity: Continuity, search: Search | None) -> Presence:
    """`search` is None if the role cannot read the table.

    Users update and delete rows that have landed, so only a table with no trace of them has lost them all.
    """
    if search and search.may_hide_rows and search.has_no_trace and continuity is Continuity.SHARED:
        return Presence.UNCLEAR
    if search is None or search.may_hide_rows:
        return Presence.UNCLEAR if continuity is Continuity.OTHER else Presence.PRESENT
    is_too_small = search.table_rows < entry.rows_done
    if search.has_no_trace and (is_too_small or _would_show(entry, continuity, search)):
        return Presence.GONE
    if continuity is Continuity.RESTORED:
        return Presence.PRESENT
    if continuity is Continuity.OTHER:
        is_copy = search.equal > 0 and search.is_complete(search.similar, entry)
        return Presence.PRESENT if is_copy else Presence.UNCLEAR
    if is_too_small and not (entry.effect.overwrites or search.is_complete(search.with_key, entry)):
        return Presence.UNCLEAR
    if search.has_no_trace and not search.has_triggers:
        return Presence.UNCLEAR
    return Presence.PRESENT


def _would_show(entry: Entry, continuity: Continuity, search: Search) -> bool:
    """Whether the search would have found the import's rows, had they been there."""
    if search.has_triggers or 2 * entry.rows_done < entry.rows:
        return False
    return search.columns > 1 or continuity is Continuity.OTHER  # one update changes all of a lone column


def why_in_doubt(continuity: Continuity) -> str:
    if continuity is Continuity.SHARED:
        return "they may be another tenant's, or have been replaced through a partition or its parent"
    return "the table may since have been recreated or restored"


def describe(search: Search | None) -> str:
    if search is None or not search.sampled:
        return "its rows cannot be looked for there"
    return f"of {search.sampled} rows that were looked for, it has {search.equal} unchanged"
