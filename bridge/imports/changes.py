"""The history as it will be once the ledger has learnt what the destination shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bridge.imports.entries import LOST, UNDONE, Entry
from bridge.imports.ordering import clears_all_of


@dataclass(frozen=True)
class Change:
    """The destination was emptied or restored, and holds other rows of this import than the history says."""

    import_id: str
    removed_by: str | None  # one of `GONE`, or None if rows of it are there
    rows_left: int | None = None  # if only some of its chunks are


def apply_changes(history: Sequence[Entry], changes: Sequence[Change]) -> list[Entry]:
    entries = {entry.id: entry for entry in history}
    for change in changes:
        if change.import_id not in entries:
            continue
        if change.removed_by:
            _remove(entries, change.import_id, change.removed_by)
            continue
        if entries[change.import_id].removed_by:
            _bring_back(entries, change.import_id)
        if change.rows_left is not None:
            entries[change.import_id] = _rewound(entries[change.import_id], change.rows_left)
    return list(entries.values())


def _remove(entries: dict[str, Entry], import_id: str, cause: str) -> None:
    entries[import_id] = replace(entries[import_id], removed_by=cause, active=False, ended=True)
    if cause not in (LOST, UNDONE):
        return
    for other in entries.values():
        if other.removed_by == import_id:
            entries[other.id] = replace(other, removed_by=None)


def _bring_back(entries: dict[str, Entry], import_id: str) -> None:
    entry = entries[import_id]
    lacks_chunks = entry.removed_by == UNDONE and not entry.succeeded
    entries[import_id] = replace(entry, removed_by=None, needs_source=entry.needs_source or lacks_chunks)
    if not entry.landed:
        return
    for other in entries.values():
        if other.position < entry.position and other.is_in_destination and clears_all_of(entry, other):
            entries[other.id] = replace(other, removed_by=import_id)


def _rewound(entry: Entry, rows_left: int) -> Entry:
    entry = replace(entry, rows_done=rows_left, complete=False)
    if not entry.ended:
        return entry
    return replace(entry, state="failed", doubt=None, needs_source=entry.needs_source or entry.succeeded)
