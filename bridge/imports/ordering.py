"""Imports that could undo each other land in the order of the history."""

from collections.abc import Sequence

from bridge.imports.entries import GONE, Entry
from bridge.imports.questions import Arrival


def slices_overlap(one: Entry | Arrival, other: Entry | Arrival) -> bool:
    return all(other.slice.get(column, value) == value for column, value in one.slice.items())


def order_matters(one: Entry, other: Entry) -> bool:
    return slices_overlap(one, other) and (one.effect.overwrites or other.effect.overwrites)


def clears_all_of(one: Entry, other: Entry) -> bool:
    return one.effect.clears and (not one.slice or one.slice == other.slice)


def find_imports_to_wait_for(history: Sequence[Entry], entry: Entry) -> list[Entry]:
    """The older imports that must end before this one may write."""
    if entry.complete:
        return []
    return [other for other in find_rivals(history, entry) if other.position < entry.position]


def find_rivals(history: Sequence[Entry], entry: Entry) -> list[Entry]:
    """The imports that could write to the same rows meanwhile."""
    others = [other for other in history if other.id != entry.id]
    return [other for other in others if other.is_writing and order_matters(other, entry)]


def find_newer(history: Sequence[Entry], entry: Entry) -> list[Entry]:
    """The later imports that this one would land over."""
    later = [other for other in history if other.position > entry.position and order_matters(other, entry)]
    return [other for other in later if other.is_writing or _left_a_mark(other)]


def find_landed_after(history: Sequence[Entry], entry: Entry) -> list[Entry]:
    """The later imports that may have touched its rows."""
    later = [other for other in history if other.position > entry.position and slices_overlap(other, entry)]
    return [other for other in later if _left_a_mark(other)]


def lacks_skipped_rows(history: Sequence[Entry], entry: Entry) -> bool:
    """Whether it left its first rows to an import whose rows are now gone."""
    return any(other.id == entry.continues and other.removed_by for other in history)


def _left_a_mark(entry: Entry) -> bool:
    return entry.landed and entry.removed_by not in GONE
