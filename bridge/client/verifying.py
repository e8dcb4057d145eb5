"""Holds a verdict against the table itself, wherever its history may not be the whole truth.

That is when the table was recreated, renamed or restored, or when another ledger loads it too.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from bridge.core.identity import Identity
from bridge.core.rows import Rows
from bridge.database.dialects import DIALECTS
from bridge.destinations.base import Planner
from bridge.imports import advice, presence
from bridge.imports.entries import GONE, Entry
from bridge.imports.ordering import find_newer
from bridge.imports.presence import Continuity, Presence, Search
from bridge.imports.questions import Arrival
from bridge.imports.repeats import has_same_bytes, repeats_source_of
from bridge.imports.verdicts import AlreadyLoaded, Load, Refuse, RunVerdict
from bridge.ledger import elsewhere, history
from bridge.ledger.ledger import job_of
from bridge.sources.base import Source

_SAMPLED = 32
_LONGEST_SEARCH_SECONDS = 3600  # while the ledger's transaction waits for a target


@dataclass(frozen=True)
class Missing:
    """The verdict counted on an import whose rows the table has lost, so it must be asked for again."""

    import_id: str


class Verification:
    """It writes nothing. `identity_in` gives the source's identity for the table with another key."""

    def __init__(
        self,
        connection: sa.Connection,
        planner: Planner,
        source: Source,
        chunks: Callable[[], Iterable[Rows]],
        identity_in: Callable[[str], Identity],
    ) -> None:
        self._connection = connection
        self._planner = planner
        self._source = source
        self._chunks = chunks
        self._identity_in = identity_in

    def verify(self, entries: Sequence[Entry], new: Arrival, verdict: RunVerdict) -> RunVerdict | Missing:
        missing = self._find_missing(entries, new, verdict)
        return missing or self._find_present(entries, new, verdict) or verdict

    def _find_missing(
        self, entries: Sequence[Entry], new: Arrival, verdict: RunVerdict
    ) -> Missing | Refuse | None:
        if not new.is_table:
            return None
        for entry, rows in _find_counted_on(entries, new, verdict):
            continuity = self._continuity(entry)
            if continuity is Continuity.SAME and self._find_foreign():
                continuity = Continuity.UNKNOWN
            if continuity is Continuity.SAME or not entry.rows_done:
                continue
            if continuity is not Continuity.OTHER and find_newer(entries, entry):
                continue  # those explain what is missing
            search = self._search(rows)
            found = presence.judge(entry, continuity, search)
            can_repeat = new.effect.overwrites and not new.if_changed
            if found is Presence.GONE or (found is Presence.UNCLEAR and can_repeat):
                return Missing(entry.id)
            if found is Presence.UNCLEAR and not isinstance(verdict, Refuse):
                return Refuse(
                    f"import {entry.id} loaded rows of {new.source}, but "
                    f"{presence.why_in_doubt(continuity)}: {presence.describe(search)}; delete any that are "
                    f"left, and {advice.how_to_load_twice(new)} to load all of it"
                )
        return None

    def _find_present(
        self, entries: Sequence[Entry], new: Arrival, verdict: RunVerdict
    ) -> AlreadyLoaded | Refuse | None:
        """What to do in place of a load, if the rows came by a way that the history does not show."""
        if not isinstance(verdict, Load) or not new.identity.content:
            return None
        claims = self._planner.commit.receipts.find_claims(new.identity.content)
        if new.force or new.effect.overwrites or verdict.rows_to_skip:
            return None
        if not new.is_forced:
            self._planner.commit.receipts.exclude_rivals(new.identity.content)
        unknown = elsewhere.find_unknown(self._connection, [claim.import_id for claim in claims])
        for claim in claims:
            if claim.import_id in unknown and not (claim.is_finished and self._has_no_trace(new)):
                verb = "loaded" if claim.is_finished else "has begun to load"
                return _other_ledger(f"import {claim.import_id} {verb} {new.source} into this target", new)
        if not new.is_table:
            return None
        return self._find_under_other_name(entries, new) or self._find_from_other_ledger(new)

    def _find_under_other_name(self, entries: Sequence[Entry], new: Arrival) -> AlreadyLoaded | Refuse | None:
        entry = self._find_spared_import(entries, new) or self._find_earlier_import()
        if entry is None or self._has_rows_by_own_import(entries, new):
            return None
        rows = new.prefixes.get(entry.id, new.rows)
        search = self._search(rows)
        if search is None:
            return None
        is_whole = entry.succeeded and rows == new.rows and entry.rows == new.rows
        # The table's own imports may have brought the rows that it has, and the others may be good here.
        if search.equal < search.sampled and entry not in entries and self._has_own_past():
            is_whole = False
        if is_whole and search.has_half and search.is_complete(search.equal, entry):
            return AlreadyLoaded(entry)
        if not search.has_half or self._planner.unique_keys(self._source):
            return None
        return Refuse(
            f"import {entry.id} loaded rows of {new.source}, and this table may have them: "
            f"{presence.describe(search)}, which would be doubled; {advice.how_to_load_twice(new)} to load it"
        )

    def _has_rows_by_own_import(self, entries: Sequence[Entry], new: Arrival) -> bool:
        """Then the rules have judged them, and to find them is no sign of another table's import."""
        repeated = [entry for entry in entries if entry.is_in_destination and repeats_source_of(entry, new)]
        return any(self._continuity(entry) is not Continuity.OTHER for entry in repeated)

    def _has_own_past(self) -> bool:
        previous = history.previous(self._connection, self._planner.key)
        return previous is not None and self._continuity(self._entry(previous.id)) is not Continuity.OTHER

    def _find_spared_import(self, entries: Sequence[Entry], new: Arrival) -> Entry | None:
        """One that counts as replaced, though a replace by another tenant leaves its rows."""
        for entry in reversed(entries):
            is_replaced = entry.removed_by not in GONE and (entry.removed_by or new.was_all_replaced(entry))
            if is_replaced and repeats_source_of(entry, new) and self._continuity(entry) is Continuity.SHARED:
                return entry
        return None

    def _find_earlier_import(self) -> Entry | None:
        """One of the same source, whose table may have been renamed, moved or restored to be this one."""
        connection, key = self._connection, self._planner.key
        digests = {
            each
            for table in elsewhere.find_destinations(connection)
            for each in self._identity_in(table).digests
        }
        for row in elsewhere.find_landed(connection, digests):
            entry = self._entry(row.import_id)
            if row.destination == key:
                # A backup of the table alone may have brought back what was removed.
                remover = entry if entry.removed_by in GONE else self._entry(entry.removed_by or entry.id)
                if entry.removed_by and self._continuity(remover) is Continuity.OTHER:
                    return entry
                continue
            before = elsewhere.find_last_before(connection, key, row.position)
            if before is None or self._continuity(self._entry(before)) is not Continuity.SAME:
                return entry
        return None

    def _find_from_other_ledger(self, new: Arrival) -> Refuse | None:
        planner = self._planner
        if new.is_forced or planner.unique_keys(self._source):
            return None
        is_first = history.previous(self._connection, planner.key) is None
        is_foreign = bool(self._find_foreign())
        if not (is_foreign or (is_first and planner.commit.may_have_other_ledger(self._connection))):
            return None
        search = self._search(new.rows)
        if search and search.has_all_columns and (search.has_half or (is_foreign and search.has_start)):
            return _other_ledger(f"the table has rows of {new.source}: {presence.describe(search)}", new)
        return None

    def _has_no_trace(self, new: Arrival) -> bool:
        if self._planner.is_empty(self._connection):
            return True
        search = self._search(new.rows)
        return (
            search is not None and search.has_no_trace and not (search.has_triggers or search.may_hide_rows)
        )

    def _find_foreign(self) -> set[str]:
        return elsewhere.find_unknown(
            self._connection, self._planner.commit.receipts.find_imports(self._planner.key)
        )

    def _entry(self, import_id: str) -> Entry:
        entry = history.entry_of(self._connection, import_id)
        assert entry
        return entry

    def _continuity(self, entry: Entry) -> Continuity:
        return self._planner.continuity(self._connection, job_of(self._connection, entry.id), entry)

    def _search(self, rows: int) -> Search | None:
        """Among so many of the source's first rows."""
        DIALECTS[self._connection.dialect.name].limit_idling(self._connection, _LONGEST_SEARCH_SECONDS)
        return self._planner.search(self._connection, self._source, _spread(self._chunks(), rows))


def _find_counted_on(entries: Sequence[Entry], new: Arrival, verdict: RunVerdict) -> list[tuple[Entry, int]]:
    """The imports that keep rows of the source from loading, each with how many of its first rows it had."""
    if isinstance(verdict, AlreadyLoaded) and verdict.entry.is_in_destination:
        return [(verdict.entry, new.rows)]
    loaded = [entry for entry in entries if entry.succeeded and entry.is_in_destination]
    if isinstance(verdict, Load):
        return [(entry, verdict.rows_to_skip) for entry in loaded if entry.id == verdict.continues]
    if isinstance(verdict, Refuse):
        return [
            (entry, new.rows) for entry in loaded if has_same_bytes(entry, new) or entry.id in new.same_rows
        ]
    return []


def _spread(chunks: Iterable[Rows], count: int) -> Iterator[Rows]:
    """Single rows at even steps from the first to the last of `count`."""
    wanted = sorted({(count - 1) * step // (_SAMPLED - 1) for step in range(_SAMPLED)} if count else ())
    start = 0
    for rows in chunks:
        while wanted and wanted[0] < start + len(rows):
            yield rows.slice(wanted.pop(0) - start, 1)
        if not wanted:
            return
        start += len(rows)


def _other_ledger(finding: str, new: Arrival) -> Refuse:
    return Refuse(
        f"{finding}, and this ledger has no record of it; set BRIDGE_DATABASE_URL to the ledger that has (by "
        f"default, bridge.sqlite in that run's folder), or {advice.how_to_load_twice(new)} to load it on top"
    )
