"""Whether an import may be taken back."""

from collections.abc import Sequence

from bridge.imports.entries import GONE, UNDONE, Entry
from bridge.imports.ordering import find_landed_after, find_rivals
from bridge.imports.questions import UndoFindings, UndoRequest
from bridge.imports.verdicts import Refuse, Undo


def decide_undo(history: Sequence[Entry], request: UndoRequest) -> Undo | Refuse:
    entry = request.entry
    if entry.removed_by == UNDONE:
        return Refuse(f"import {entry.id} has already been undone")
    cause = _own_obstacle(entry) or _other_obstacle(history, entry, request.findings)
    if cause:
        return Refuse(f"import {entry.id} cannot be undone, as {cause}")
    return Undo(entry)


def _own_obstacle(entry: Entry) -> str | None:
    if entry.removed_by in GONE:
        return entry.why_removed
    lack = _why_no_lineage(entry)
    if lack:
        return f"it {lack}"
    if entry.active:
        return f"it is still running; stop it first with `fanout cancel {entry.id}`"
    if not entry.landed:
        return "it has changed nothing"
    return None


def _other_obstacle(history: Sequence[Entry], entry: Entry, findings: UndoFindings) -> str | None:
    running = [other for other in find_rivals(history, entry) if other.active]
    if running:
        return (
            f"import {running[-1].id} of the same table is running; wait for it, "
            f"or stop it with `fanout cancel {running[-1].id}`"
        )
    later = find_landed_after(history, entry)
    in_the_way = _find_replacing(later, entry) or _find_touching(later, findings)
    if in_the_way:
        return _blocked_by(_first_to_undo(later, in_the_way), "touched the same rows")
    if entry.removed_by:
        return entry.why_removed
    mending = [other for other in later if other.id in findings.mending]
    if mending:
        return _blocked_by(mending[-1], "may hold its mended rejects")
    continuing = [other for other in later if other.continues == entry.id]
    if continuing:
        return _blocked_by(_first_to_undo(later, continuing), "skipped the rows that it loaded")
    reloading = [other for other in later if entry.id in other.reloads]
    if reloading:
        return _blocked_by(_first_to_undo(later, reloading), "loaded again what it had replaced")
    if findings.key_holders:
        return (
            "rows that no import wrote have since taken keys of those that it displaced; "
            "delete those rows first"
        )
    return None


def _find_replacing(later: Sequence[Entry], entry: Entry) -> list[Entry]:
    """Those that took its rows away, or would have taken the rows that it displaced."""
    if not (entry.effect.clears or entry.removed_by):
        return []
    return [other for other in later if other.effect.clears]


def _find_touching(later: Sequence[Entry], findings: UndoFindings) -> list[Entry]:
    """Those that displaced rows of the import, or have rows in the place of those that it displaced."""
    proven = {*findings.displacing, *findings.key_holders, *findings.repeating}
    known = [other for other in later if other.id in proven]
    if known:
        return known
    untraced = [other for other in later if _why_no_lineage(other)]
    if None in findings.key_holders:
        return untraced
    return [other for other in untraced if findings.lacks_rows and other.effect.overwrites]


def _first_to_undo(later: Sequence[Entry], in_the_way: Sequence[Entry]) -> Entry:
    by_id = {other.id: other for other in later}
    first = in_the_way[-1]
    while first.removed_by in by_id:
        first = by_id[first.removed_by]
    return first


def _blocked_by(other: Entry, how: str) -> str:
    lack = _why_no_lineage(other)
    if lack:
        return f"the later import {other.id} {how}, and that one {lack}"
    return f"the later import {other.id} {how}; undo that one first with `fanout undo {other.id}`"


def _why_no_lineage(entry: Entry) -> str | None:
    if entry.pruned:
        return "was pruned"
    if not entry.lineage:
        return "ran without lineage (--lineage)"
    return None
