"""Whether a source loads, is already loaded, resumes an import, or is refused."""

from collections.abc import Sequence

from bridge.core.wording import counted
from bridge.imports import advice, repeats
from bridge.imports.entries import GONE, Entry
from bridge.imports.ordering import find_newer, lacks_skipped_rows, slices_overlap
from bridge.imports.questions import Arrival, ResumeRequest
from bridge.imports.repeats import has_same_bytes, has_same_name, is_same_source
from bridge.imports.resuming import decide_resume_with_source
from bridge.imports.verdicts import AlreadyLoaded, Load, Refuse, Resume, RunVerdict


def decide_run(history: Sequence[Entry], new: Arrival) -> RunVerdict:
    current = [entry for entry in history if not entry.superseded and entry.id not in new.outdated]
    known = [entry for entry in current if slices_overlap(entry, new)]
    if new.force:
        return _load(known, new)
    verdict = _decide_same_source(known, new)
    if verdict:
        return verdict
    for entry in reversed(known):
        if new.was_all_replaced(entry):
            continue
        reason = _find_changed_source(known, entry, new)
        if not (reason or new.effect.overwrites):
            reason = repeats.find_doubling(known, entry, new)
        if reason:
            return Refuse(reason)
    load = _load(known, new)
    copies = [each for each in new.copied_files if each.end > load.rows_to_skip]
    if copies and not (new.has_unique_key or new.is_forced):
        return Refuse(
            f"{copies[0].name} is a copy of {copies[0].original}, or shares half its rows, and those "
            f"would be doubled; leave one out, or {advice.how_to_force(new)} to load both"
        )
    return load


def _decide_same_source(known: Sequence[Entry], new: Arrival) -> AlreadyLoaded | Resume | Refuse | None:
    latest = _latest_under_key(known, new)
    if latest and is_same_source(latest, new):
        return AlreadyLoaded(latest)
    alike = [entry for entry in known if is_same_source(entry, new) and _still_counts(known, entry, new)]
    if not alike:
        return None
    same = alike[-1]
    if same.complete and same.effect.overwrites and find_newer(known, same):
        return None  # to run an upsert or a replace again is to ask for its rows back
    if same.succeeded:
        if same.id in new.replaced:
            return Refuse(_partly_replaced(same, new))
        if same.rows_done or same.rows_skipped or not same.is_table:
            return AlreadyLoaded(same)
        return None  # with no rows to double it is done again, as it may have a table to make or empty
    verdict = decide_resume_with_source(known, ResumeRequest(same, edited_transform=new.edited_transform))
    if isinstance(verdict, Resume):
        return verdict
    if same.landed or same.active:
        return Refuse(f"{verdict.reason}; or {advice.how_to_force(new)} to load all of {new.source}")
    if same.effect.overwrites and new.if_changed != "load":
        return Refuse(_overtaken(known, same, new))
    return None


def _still_counts(known: Sequence[Entry], entry: Entry, new: Arrival) -> bool:
    """Whether all of its source is in the destination, or could yet be."""
    if entry.removed_by or entry.is_given_up or lacks_skipped_rows(known, entry):
        return False
    return not (entry.succeeded and new.was_all_replaced(entry))


def _partly_replaced(same: Entry, new: Arrival) -> str:
    replaced = new.replaced[same.id]
    what = "may since have replaced some of those rows"
    if replaced.rows is not None:
        what = f"has since replaced {replaced.rows:,} of those rows, and the others would be doubled"
    return (
        f"{new.source} was loaded by import {same.id}, and import {replaced.by[-1]} {what}; to have a slice "
        f"back, load its rows with --mode replace and --where; or {advice.how_to_load_twice(new)} to load "
        "all of it on top"
    )


def _latest_under_key(known: Sequence[Entry], new: Arrival) -> Entry | None:
    """What a key's upsert or replace loaded last. Monday's rerun must not undo Tuesday's unasked."""
    loaded = [
        e for e in known if e.succeeded and e.rows_done and e.effect.overwrites and has_same_name(e, new)
    ]
    if not loaded or loaded[-1].removed_by in GONE:
        return None
    if new.if_changed == "refuse" or loaded[-1].id == new.last_version:
        return loaded[-1]
    return None


def _find_changed_source(known: Sequence[Entry], entry: Entry, new: Arrival) -> str | None:
    """Why `new` may not follow this import, where their name and not their rows tells that they are one."""
    if not has_same_name(entry, new):
        return None
    goes_by_name = new.if_changed or new.effect.overwrites or entry.effect.overwrites or not entry.has_sketch
    if entry.active and goes_by_name and not is_same_source(entry, new):
        return advice.still_running(entry, new)
    if new.if_changed != "refuse" or (has_same_bytes(entry, new) and not new.effect.overwrites):
        return None
    counts = entry.is_in_destination or entry == _latest_under_key(known, new)
    if entry.succeeded and entry.rows_done and counts:
        reason = (
            f"{new.source} differs from what import {entry.id} loaded, so nothing was loaded; "
            f"{advice.how_to_force(new)} to load it"
        )
        if entry.effect.overwrites or entry.id in new.prefixes:
            return reason
        return f"{reason} on top of those {entry.rows_done:,} rows"
    if entry.is_stopped and new.effect.overwrites and find_newer(known, entry):
        return _overtaken(known, entry, new)
    return None


def _overtaken(known: Sequence[Entry], entry: Entry, new: Arrival) -> str:
    return (
        f"{new.source} first came as import {entry.id}, and would now land over the newer import "
        f"{find_newer(known, entry)[-1].id}; {advice.how_to_force(new)} to load it all the same"
    )


def _load(known: Sequence[Entry], new: Arrival) -> Load:
    """With what that means for the other imports."""
    supersedes = dict.fromkeys(new.outdated, "its table, transform or staged chunks had changed")
    doubts, warnings = {}, []
    for entry in known:
        if not entry.is_stopped:
            continue
        if _takes_place_of(entry, new):
            supersedes[entry.id] = f"import {new.id} took its place"
            continue
        if repeats.repeats_source_of(entry, new):
            doubts[entry.id] = f"import {new.id} has rows of it, which would be doubled"
        if entry.is_table and not (entry.effect.overwrites or new.effect.clears or entry.is_given_up):
            warnings.append(
                f"import {entry.id} of this table is unfinished, with {entry.rows_done:,} of {entry.rows:,} "
                f"rows loaded: see `fanout status {entry.id}`, or give it up with `fanout prune {entry.id}`"
            )
    warnings += _warn_of_going_back(known, new)
    reloads = _find_replacers(known, new)
    continued = repeats.find_continued(known, new)
    if continued is None:
        return Load(supersedes, doubts, warnings, reloads)
    rows, malformed = new.prefixes[continued.id], new.malformed.get(continued.id, 0)
    skipped = counted(rows + malformed, "row")
    warnings.append(f"skipped its first {skipped}, which import {continued.id} already had")
    return Load(supersedes, doubts, warnings, reloads, continued.id, rows, malformed)


def _takes_place_of(stopped: Entry, new: Arrival) -> bool:
    repeated, is_named = repeats.repeats_source_of(stopped, new), has_same_name(stopped, new)
    if not stopped.is_in_destination:
        return repeated or is_named
    if not (new.is_forced or stopped.effect.overwrites):
        return False
    # A feed may use one name for every day's file, and the landed rows of another day must stay known.
    is_other_file = stopped.has_sketch and not (repeated or new.effect.overwrites)
    return has_same_bytes(stopped, new) or (is_named and not is_other_file)


def _find_replacers(known: Sequence[Entry], new: Arrival) -> list[str]:
    """The imports that took away rows which `new` brings again."""
    found = set()
    for entry in known:
        if not repeats.repeats_source_of(entry, new):
            continue
        if entry.removed_by and entry.removed_by not in GONE:
            found.add(entry.removed_by)
        if entry.id in new.replaced:
            found.update(new.replaced[entry.id].by)
    return sorted(found)


def _warn_of_going_back(known: Sequence[Entry], new: Arrival) -> list[str]:
    before = [
        e for e in known if e.succeeded and e.landed and is_same_source(e, new) and e.removed_by not in GONE
    ]
    if new.is_forced or not before:
        return []
    loaded = f"it was loaded before, as import {before[-1].id}"
    if new.was_all_replaced(before[-1]):
        return [
            f"{loaded}, and now lands beside import {new.replaced[before[-1].id].by[-1]}, which replaced it"
        ]
    newer = find_newer(known, before[-1])
    if new.effect.overwrites and newer:
        return [f"{loaded}, and now lands over the newer import {newer[-1].id}"]
    return []
