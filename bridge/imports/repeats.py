"""Whether an append's rows would double those of another import."""

from collections.abc import Sequence

from bridge.imports import advice
from bridge.imports.entries import Entry
from bridge.imports.ordering import lacks_skipped_rows
from bridge.imports.questions import Arrival, Overlap

_MOST_NAMED = 10


def is_same_source(entry: Entry, new: Arrival) -> bool:
    """The same bytes or the same rows, loaded in the same way."""
    if new.is_anonymous:
        return False
    if entry.identity.fingerprint == new.identity.fingerprint:
        return True
    # An unfinished import goes on with its own chunks, so another spelling could not mend its rejects.
    can_go_on = entry.active or (entry.landed and not (entry.rows_rejected or entry.needs_source))
    return entry.id in new.same_rows and (entry.succeeded or can_go_on)


def has_same_bytes(entry: Entry, new: Arrival) -> bool:
    return (entry.identity.content or entry.identity.fingerprint) in new.identity.digests


def has_same_name(entry: Entry, new: Arrival) -> bool:
    if entry.id == new.last_version:
        return True
    return not new.is_anonymous and entry.identity.name == new.identity.name


def is_related(entry: Entry, new: Arrival) -> bool:
    if has_same_bytes(entry, new) or entry.id in new.same_rows or entry.id in new.prefixes:
        return True
    return bool(new.overlaps_with(entry))


def repeats_source_of(entry: Entry, new: Arrival) -> bool:
    """Whether the two share half their rows, whatever became of them."""
    if has_same_bytes(entry, new) or entry.id in new.prefixes:
        return True
    return any(each.is_copy or each.is_half(each.shared) for each in new.overlaps_with(entry))


def find_continued(history: Sequence[Entry], new: Arrival) -> Entry | None:
    """The import that loaded most of the first rows of a source that has grown."""
    if new.force or new.is_anonymous:
        return None
    earlier = [entry for entry in history if _is_continued(history, entry, new)]
    return max(earlier, key=lambda entry: new.prefixes[entry.id], default=None)


def _is_continued(history: Sequence[Entry], entry: Entry, new: Arrival) -> bool:
    if entry.id not in new.prefixes or lacks_skipped_rows(history, entry):
        return False
    return entry.succeeded and entry.is_in_destination and not new.was_all_replaced(entry)


def find_doubling(history: Sequence[Entry], entry: Entry, new: Arrival) -> str | None:
    """Why `new` is refused for the rows that it shares with this import."""
    if not (entry.active or entry.is_in_destination) or _is_continued(history, entry, new):
        return None
    if new.is_anonymous and not (entry.is_stopped and entry.is_table):
        return None
    if has_same_bytes(entry, new) and not is_same_source(entry, new) and not entry.active:
        ways = advice.ways_out(history, entry, advice.how_to_load_twice(new))
        return (
            f"import {entry.id} loaded {entry.rows_done:,} of the {entry.rows:,} rows of {new.source} with "
            f"other options, and they would be doubled; {ways}"
        )
    doubling = [each for each in new.overlaps_with(entry) if _would_double(entry, each)]
    if new.has_unique_key or (new.if_changed == "load" and not any(each.is_copy for each in doubling)):
        return None
    # With no sketch, only its name can tell that an unfinished import's file has come back changed.
    may_be_mended = (
        entry.is_stopped and has_same_name(entry, new) and (new.if_changed or not entry.has_sketch)
    )
    if not (doubling or may_be_mended or entry.id in new.prefixes or has_same_bytes(entry, new)):
        return None
    if entry.active:
        return advice.still_running(entry, new)
    return _describe(history, entry, new, doubling)


def _would_double(entry: Entry, overlap: Overlap) -> bool:
    if overlap.is_copy:
        return True
    if entry.active:
        return overlap.is_half(overlap.shared)
    if overlap.is_half(overlap.shared_landed):
        return True
    landed = overlap.their_rows_landed
    if landed is not None and 2 * overlap.shared_landed > landed:  # as when most of its rows were rejected
        return True
    # Another form of an unfinished import's source loads only if it is seen to have none of the landed rows.
    may_have_landed = overlap.shared_landed > 0 or landed is None
    return not entry.succeeded and overlap.is_half(overlap.shared) and may_have_landed


def _describe(history: Sequence[Entry], entry: Entry, new: Arrival, doubling: Sequence[Overlap]) -> str:
    what = "loaded"
    if entry.is_given_up:
        what = "was given up with"
    elif not entry.succeeded:
        what = "is unfinished, and loaded"
    files = list(dict.fromkeys(each.file for each in doubling if each.file))
    subject = new.source
    if len(files) == 1:
        subject = files[0]
    elif files:
        subject += f", in {len(files):,} files,"
    ways = advice.ways_out(history, entry, advice.how_to_force(new))
    if any(each.is_copy for each in doubling):
        ways = advice.ways_out(history, entry, advice.how_to_load_twice(new))
    rest = _find_new_files(history, entry, new)
    if rest:
        ways = f"import only the rest ({_listed(rest)}); or {ways}"
    return (
        f"{subject} repeats import {entry.id}, which {what} {entry.rows_done:,} of its {entry.rows:,} rows; "
        f"{_count_doubled(entry, doubling)} would be doubled; {ways}"
    )


def _count_doubled(entry: Entry, doubling: Sequence[Overlap]) -> str:
    by_file: dict[str | None, int] = {}
    for each in doubling:
        by_file[each.file] = max(by_file.get(each.file, 0), each.shared_landed)
    count = max(by_file.pop(None, 0), sum(by_file.values()))
    if not count:
        return "those"
    if all(each.is_exact for each in doubling):
        return f"{count:,}"
    return f"about {round(count, 2 - len(str(count))):,}"


def _find_new_files(history: Sequence[Entry], entry: Entry, new: Arrival) -> list[str]:
    """Those that repeat nothing. None if the import had further files, of which they may be corrections."""
    copies = {each.file: each.rows for each in new.overlaps_with(entry) if each.file and each.is_copy}
    if not entry.succeeded or not copies or sum(copies.values()) < entry.rows_done:
        return []
    present = [other for other in history if other.active or other.is_in_destination]
    taken = {
        each.file for other in present for each in new.overlaps_with(other) if _would_double(other, each)
    }
    return [name for name in new.files if name not in taken]


def _listed(names: Sequence[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED:,} more"
    return listed
