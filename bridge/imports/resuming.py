"""Whether a stopped import may go on."""

from collections.abc import Sequence

from bridge.imports.entries import Entry
from bridge.imports.ordering import clears_all_of, find_newer, lacks_skipped_rows
from bridge.imports.questions import ResumeRequest
from bridge.imports.verdicts import Refuse, Resume


def decide_resume(history: Sequence[Entry], request: ResumeRequest) -> Resume | Refuse:
    entry = request.entry
    if entry.needs_source and not (entry.is_final or entry.pruned):
        return _refusal(
            entry,
            "it has chunks to write that are no longer staged; run its source again, which loads only those",
        )
    return decide_resume_with_source(history, request)


def decide_resume_with_source(history: Sequence[Entry], request: ResumeRequest) -> Resume | Refuse:
    """With its source at hand, the chunks that it lacks can be staged again."""
    entry = request.entry
    if entry.removed_by:
        return _refusal(entry, f"{entry.why_removed}; run its source again")
    if entry.superseded:
        return _refusal(
            entry, "another import took its place; to load its source as well, run its source again"
        )
    if entry.is_given_up:
        advice = "run its source again"
        if entry.landed:
            advice += f" with --force, on top of the {entry.rows_done:,} rows that it loaded"
        return _refusal(entry, f"it was given up; {advice}")
    if lacks_skipped_rows(history, entry):
        return _refusal(
            entry, f"the rows that it left to import {entry.continues} are gone; run its source again"
        )
    edited = request.edited_transform
    if edited and entry.chunks_done and not (request.force or entry.complete):
        return _refusal(entry, _edited(entry, edited))
    if entry.complete or (entry.active and entry.state == "running"):
        return Resume(entry)

    newer = find_newer(history, entry)
    replacing = [other for other in newer if clears_all_of(other, entry)]
    if entry.landed and replacing:
        return _refusal(
            entry, f"import {replacing[-1].id} is replacing its rows; run its source again afterwards"
        )
    if not (entry.doubt or newer):
        return Resume(entry)
    if request.force:
        return Resume(entry, is_forced=True)
    forced = f"`{resume_command(entry)} --force`"
    if entry.doubt:
        return _refusal(entry, f"{entry.doubt}; {forced} loads the rest all the same")
    return _refusal(
        entry,
        f"it would land over the newer import {newer[-1].id}; {forced} does so all the same, "
        f"and `fanout prune {entry.id}` gives it up",
    )


def _edited(entry: Entry, transform: str) -> str:
    cause = f"its transform {transform} was edited after some of its rows went through it"
    ways = [f"`{resume_command(entry)} --force` runs the rest through the new version"]
    if entry.active:
        ways = [f"stop it with `fanout cancel {entry.id}`, and run its source again"]
    elif not entry.landed:
        ways.insert(0, "run its source again, which starts over")
    elif entry.lineage:
        ways.insert(0, f"take it back with `fanout undo {entry.id}`, and run its source again")
    return f"{cause}; {'; or '.join([*ways, 'put the earlier version back'])}"


def resume_command(entry: Entry) -> str:
    if entry.rows_rejected:
        return f"fanout resume {entry.id} --max-rejects 100%"
    return f"fanout resume {entry.id}"


def _refusal(entry: Entry, cause: str) -> Refuse:
    return Refuse(f"import {entry.id} cannot be resumed, as {cause}")
