"""The ways out that a refused source is offered."""

import shlex
from collections.abc import Mapping, Sequence

from bridge.imports.entries import Entry
from bridge.imports.ordering import find_newer
from bridge.imports.questions import Arrival, ResumeRequest
from bridge.imports.resuming import decide_resume_with_source, resume_command
from bridge.imports.verdicts import Refuse


def how_to_force(new: Arrival) -> str:
    if not new.if_changed:
        return "use --force"
    if new.slice:
        return "set if_changed to 'replace'"
    return "set if_changed to 'load'"


def how_to_load_twice(new: Arrival) -> str:
    """`if_changed` lets other content load, but not the same again."""
    if new.if_changed:
        return "give it a new idempotency_key"
    return "use --force"


def still_running(entry: Entry, new: Arrival) -> str:
    cause = f"{new.source} has rows of import {entry.id}, which"
    if entry.identity.name == new.identity.name:
        cause = f"{new.source} has changed, or is read another way, while import {entry.id} of it"
    reason = f"{cause} is still running; wait for it, stop it with `fanout cancel {entry.id}`"
    if new.if_changed:
        return reason
    return f"{reason}, or use --force to load both"


def why_not_load_rejects(history: Sequence[Entry], entry: Entry, constants: Mapping[str, str]) -> str | None:
    """Where a correction has taken the import's place, its rejects have come with that or do not belong."""
    if entry.removed_by:
        return entry.why_removed
    if entry.superseded:
        return "another import took its place"
    values = {**constants, **entry.slice}
    for other in reversed(find_newer(history, entry)):
        if other.effect.clears and other.slice.items() <= values.items():
            return f"import {other.id} replaces its rows"
    return None


def ways_out(history: Sequence[Entry], entry: Entry, forcing: str) -> str:
    """For a source that would double rows of `entry`."""
    steps = _how_to_finish(history, entry)
    if entry.rows_rejected and not entry.pruned and (steps or entry.succeeded):
        steps.append(
            f"write its rejects with `fanout rejects {entry.id} --output rejects.csv`, and run that file, "
            "mended or with these options, in place of this one"
        )
    ways = []
    if steps:
        ways.append(", then ".join(steps))
    ways += _how_to_take_out(history, entry)
    ways += _how_to_correct(entry)
    ways.append(f"{forcing} to load this one on top")
    return "; or ".join(ways)


def _how_to_take_out(history: Sequence[Entry], entry: Entry) -> list[str]:
    """A way to be rid of this import's rows that costs no others."""
    if entry.lineage and not (entry.effect.overwrites or entry.pruned or entry.active):
        return [f"take that import back with `fanout undo {entry.id}`, and run this one again"]
    if entry.is_table and not any(other.is_in_destination for other in history if other.id != entry.id):
        return ["empty the table and run again, if it holds no other rows"]
    return []


def _how_to_correct(entry: Entry) -> list[str]:
    if not entry.is_table:
        return []
    if entry.slice:
        flags = [word for name, value in entry.slice.items() for word in ("--where", f"{name}={value}")]
        return [f"replace that slice with --mode replace {shlex.join(flags)}"]
    return [
        "load it as a correction: of rows, with a unique index and --mode upsert --key COLUMN, "
        "or of one slice, with --mode replace --where COLUMN=VALUE"
    ]


def _how_to_finish(history: Sequence[Entry], entry: Entry) -> list[str]:
    if entry.succeeded:
        return []
    verdict = decide_resume_with_source(history, ResumeRequest(entry, force=True))
    if isinstance(verdict, Refuse):
        return []
    if entry.needs_source:
        return ["finish that import by running its source again"]
    command = resume_command(entry)
    if verdict.is_forced:
        command += " --force"
    return [f"finish that import with `{command}`"]
