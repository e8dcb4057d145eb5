"""Each case is a history, a question and the verdict. Imports are named by the file that they loaded."""

from dataclasses import replace

import pytest

from bridge.core.effects import Effect
from bridge.core.identity import Identity
from bridge.imports.changes import Change, apply_changes
from bridge.imports.entries import EMPTIED, LOST, UNDONE, Entry
from bridge.imports.ordering import find_imports_to_wait_for
from bridge.imports.questions import Arrival, Overlap, Replaced, ResumeRequest, UndoFindings, UndoRequest
from bridge.imports.rules import decide
from bridge.imports.verdicts import Load, Refuse

UPSERT = {"effect": Effect(overwrites=True)}
REPLACE = {"effect": Effect(overwrites=True, clears=True)}
MONDAY, TUESDAY = {"slice": {"day": "1"}}, {"slice": {"day": "2"}}
HALF_DONE = {"state": "failed", "complete": False, "rows_done": 5}
NOT_BEGUN = HALF_DONE | {"landed": False, "rows_done": 0}
RUNNING = HALF_DONE | {"state": "running", "active": True, "ended": False}


def identity(name):
    return Identity(f"{name} as read", f"bytes of {name}", name)


def loaded(name, **changes):
    fields = {"position": 0, "id": name, "identity": identity(name), "effect": Effect(), "is_table": True}
    fields |= {"slice": {}, "landed": True, "removed_by": None, "superseded": False, "lineage": True}
    fields |= {"doubt": None, "state": "succeeded", "active": False, "ended": True, "complete": True}
    fields |= {"pruned": False, "needs_source": False, "chunks_done": 1}
    fields |= {"rows": 10, "rows_done": 10, "rows_rejected": 0, "rows_skipped": 0}
    return Entry(**fields | changes)


def source(name, **changes):
    fields = {"id": "new", "source": name, "identity": identity(name), "effect": Effect(), "is_table": True}
    return Arrival(**fields | {"slice": {}, "rows": 10} | changes)


def sharing(rows, landed=None):
    """With the import "a", where each has ten rows."""
    return Overlap("a", None, 10, 10, 10, rows, rows if landed is None else landed, is_exact=True)


def in_order(entries):
    return [replace(entry, position=position) for position, entry in enumerate(entries)]


def told(verdict):
    if isinstance(verdict, Refuse):
        return f"Refuse: {verdict.reason}"
    if isinstance(verdict, Load):
        return f"Load in place of {list(verdict.supersedes)}, warning {verdict.warnings}"
    return f"{type(verdict).__name__} {verdict.entry.id}"


LOADS = "Load in place of [], warning []"
A_CORRECTED = Identity("other", "other bytes", "a")
RUNS = {
    "the first": ([], source("a"), LOADS),
    "another file": ([loaded("a")], source("b"), LOADS),
    "the same file": ([loaded("a"), loaded("b")], source("a"), "AlreadyLoaded a"),
    "forced": ([loaded("a")], source("a", force=True), LOADS),
    "emptied since": ([loaded("a", removed_by=EMPTIED)], source("a"), LOADS),
    "undone since": ([loaded("a", removed_by=UNDONE)], source("a"), LOADS),
    "replaced since": ([loaded("a", removed_by="b"), loaded("b", **REPLACE)], source("a"), LOADS),
    "no rows": ([loaded("a", rows=0, rows_done=0, landed=False)], source("a", rows=0), LOADS),
    "unfinished": ([loaded("a", **HALF_DONE)], source("a"), "Resume a"),
    "running": ([loaded("a", **RUNNING)], source("a"), "Resume a"),
    "its plan is outdated": ([loaded("a", **NOT_BEGUN)], source("a", outdated={"a"}), "in place of ['a']"),
    "given up": ([loaded("a", **HALF_DONE, pruned=True)], source("a"), "was given up with 5 of its 10"),
    "beside an unfinished one": ([loaded("a", **HALF_DONE)], source("b"), "a of this table is unfinished"),
    "mended, and nothing had landed": (
        [loaded("a", **NOT_BEGUN)],
        source("a", identity=A_CORRECTED),
        "Load in place of ['a']",
    ),
    "changed while it runs": (
        [loaded("a", **RUNNING)],
        source("a", identity=A_CORRECTED, overlaps=[sharing(9, landed=0)]),
        "still running",
    ),
    "the same rows": ([loaded("a")], source("b", same_rows={"a"}), "AlreadyLoaded a"),
    "the same rows, unfinished": ([loaded("a", **HALF_DONE)], source("b", same_rows={"a"}), "Resume a"),
    "grown": ([loaded("a")], source("b", prefixes={"a": 10}), "skipped its first 10 rows"),
    "grown twice": (
        [loaded("a"), loaded("b", continues="a")],
        source("c", prefixes={"a": 10, "b": 20}),
        "first 20 rows, which import b",
    ),
    "grown and forced": ([loaded("a")], source("b", prefixes={"a": 10}, force=True), LOADS),
    "grown from an undone one": ([loaded("a", removed_by=UNDONE)], source("b", prefixes={"a": 10}), LOADS),
    "grown from an unfinished one": (
        [loaded("a", **HALF_DONE)],
        source("b", prefixes={"a": 10}),
        "finish that import with `fanout resume a`",
    ),
    "grown, and its start is gone": (
        [loaded("a", removed_by=EMPTIED), loaded("b", **NOT_BEGUN, continues="a")],
        source("b", prefixes={"a": 10}),
        "Load in place of ['b'], warning []",
    ),
    "half": ([loaded("a")], source("b", overlaps=[sharing(5)]), "5 would be doubled; take that import back"),
    "less than half": ([loaded("a")], source("b", overlaps=[sharing(4)]), LOADS),
    "half, under a unique key": (
        [loaded("a")],
        source("b", overlaps=[sharing(5)], has_unique_key=True),
        LOADS,
    ),
    "half of a slice": (
        [loaded("a", **REPLACE, **MONDAY)],
        source("b", overlaps=[sharing(5)]),
        "replace that slice with --mode replace --where day=1",
    ),
    "the rest of an unfinished one": (
        [loaded("a", **HALF_DONE)],
        source("b", overlaps=[sharing(5, landed=0)]),
        "Load in place of []",
    ),
    "an unfinished one with too few landed rows to tell": (
        [loaded("a", **HALF_DONE)],
        source("b", overlaps=[replace(sharing(5, landed=0), their_rows_landed=None)]),
        "Refuse: b repeats import a",
    ),
    "changed, beside an unfinished one with no sketch": (
        [loaded("a", **HALF_DONE, has_sketch=False)],
        source("a", identity=A_CORRECTED),
        "Refuse: a repeats import a",
    ),
    "all in replaced slices": (
        [loaded("a")],
        source("a", replaced={"a": Replaced(["b"], 10, is_all=True)}),
        "lands beside import b",
    ),
    "partly in replaced slices": (
        [loaded("a")],
        source("a", replaced={"a": Replaced(["b"], 3)}),
        "Refuse: a was loaded by import a, and import b has since replaced 3",
    ),
    "changed under its key": (
        [loaded("a")],
        source("a", identity=A_CORRECTED, if_changed="refuse"),
        "set if_changed to 'load' to load it on top of those 10 rows",
    ),
    "the latest upsert": ([loaded("a", **UPSERT)], source("a", **UPSERT), "AlreadyLoaded a"),
    "an earlier upsert": (
        [loaded("a", **UPSERT), loaded("b", **UPSERT)],
        source("a", **UPSERT),
        "now lands over the newer import b",
    ),
    "an earlier upsert under its key": (
        [loaded("a", **UPSERT), loaded("b", **UPSERT)],
        source("a", **UPSERT, if_changed="refuse"),
        "AlreadyLoaded a",
    ),
    "a slice after another": (
        [loaded("a", **REPLACE, **MONDAY), loaded("b", **REPLACE, **TUESDAY)],
        source("a", **REPLACE, **MONDAY),
        "AlreadyLoaded a",
    ),
    "a failed replace that was overtaken": (
        [loaded("a", **REPLACE, **NOT_BEGUN), loaded("b", **REPLACE)],
        source("a", **REPLACE),
        "Refuse: a first came as import a, and would now land over the newer import b",
    ),
}


@pytest.mark.parametrize(("history", "new", "expected"), RUNS.values(), ids=RUNS)
def test_a_run(history, new, expected):
    assert expected in told(decide(in_order(history), new))


RESUMES = {
    "alone": ([loaded("a", **HALF_DONE)], "Resume a", "Resume a"),
    "after an append": ([loaded("a", **HALF_DONE), loaded("b")], "Resume a", "Resume a"),
    "after an upsert": ([loaded("a", **HALF_DONE), loaded("b", **UPSERT)], "newer import b", "Resume a"),
    "after an undone upsert": (
        [loaded("a", **HALF_DONE), loaded("b", **UPSERT, removed_by=UNDONE)],
        "Resume a",
        "Resume a",
    ),
    "in doubt": ([loaded("a", **HALF_DONE, doubt="who knows")], "as who knows; `fanout resume", "Resume a"),
    "being replaced": ([loaded("a", **HALF_DONE), loaded("b", **REPLACE, **RUNNING)], *["is replacing"] * 2),
    "emptied": ([loaded("a", **HALF_DONE, removed_by=EMPTIED)], *["dropped or emptied"] * 2),
    "superseded": ([loaded("a", **NOT_BEGUN, superseded=True)], *["took its place"] * 2),
    "given up": ([loaded("a", **HALF_DONE, pruned=True)], *["--force, on top of the 5 rows"] * 2),
    "lacking chunks": ([loaded("a", **HALF_DONE, needs_source=True)], *["which loads only those"] * 2),
}


@pytest.mark.parametrize(("history", "expected", "when_forced"), RESUMES.values(), ids=RESUMES)
def test_a_resume(history, expected, when_forced):
    history = in_order(history)
    assert expected in told(decide(history, ResumeRequest(history[0])))
    assert when_forced in told(decide(history, ResumeRequest(history[0], force=True)))


B_FIRST = "undo that one first with `fanout undo b`"
UNDOS = {
    "alone": ([loaded("a")], {}, "Undo a"),
    "half done": ([loaded("a", **HALF_DONE)], {}, "Undo a"),
    "twice": ([loaded("a", removed_by=UNDONE)], {}, "already been undone"),
    "no lineage": ([loaded("a", lineage=False)], {}, "it ran without lineage"),
    "pruned": ([loaded("a", pruned=True)], {}, "it was pruned"),
    "running": ([loaded("a", **RUNNING)], {}, "`fanout cancel a`"),
    "nothing landed": ([loaded("a", **NOT_BEGUN)], {}, "it has changed nothing"),
    "beside a running append": ([loaded("a"), loaded("b", **RUNNING)], {}, "Undo a"),
    "beside a running upsert": ([loaded("a"), loaded("b", **RUNNING, **UPSERT)], {}, "`fanout cancel b`"),
    "replaced": ([loaded("a", removed_by="b"), loaded("b", **REPLACE)], {}, B_FIRST),
    "another slice": ([loaded("a", **REPLACE, **MONDAY), loaded("b", **REPLACE, **TUESDAY)], {}, "Undo a"),
    "an upsert of other rows": ([loaded("a"), loaded("b", **UPSERT)], {}, "Undo a"),
    "an upsert of its rows": ([loaded("a"), loaded("b", **UPSERT)], {"displacing": ["b"]}, B_FIRST),
    "an untraced upsert": (
        [loaded("a"), loaded("b", **UPSERT, lineage=False)],
        {"lacks_rows": True},
        "and that one ran without lineage",
    ),
    "its mended rejects": ([loaded("a"), loaded("b")], {"mending": ["b"]}, "may hold its mended rejects"),
    "continued": ([loaded("a"), loaded("b", continues="a")], {}, B_FIRST),
    "what it replaced is back": ([loaded("a", **REPLACE), loaded("b", reloads=["a"])], {}, B_FIRST),
    "keys taken by hand": ([loaded("a", **UPSERT)], {"key_holders": [None]}, "delete those rows first"),
}


@pytest.mark.parametrize(("history", "findings", "expected"), UNDOS.values(), ids=UNDOS)
def test_an_undo(history, findings, expected):
    history = in_order(history)
    assert expected in told(decide(history, UndoRequest(history[0], UndoFindings(**findings))))


CHANGES = {
    "lost": ([loaded("a")], Change("a", LOST), LOADS),
    "half lost": ([loaded("a")], Change("a", None, rows_left=5), "Resume a"),
    "back after an undo": ([loaded("a", removed_by=UNDONE)], Change("a", None), "AlreadyLoaded a"),
    "its replace is lost": (
        [loaded("a", removed_by="b"), loaded("b", **REPLACE)],
        Change("b", LOST),
        "AlreadyLoaded a",
    ),
    "its replace is back": (
        [loaded("a"), loaded("b", **REPLACE, removed_by=UNDONE)],
        Change("b", None),
        LOADS,
    ),
}


@pytest.mark.parametrize(("history", "change", "expected"), CHANGES.values(), ids=CHANGES)
def test_a_run_after_a_restore(history, change, expected):
    assert expected in told(decide(apply_changes(in_order(history), [change]), source("a")))


@pytest.mark.parametrize(
    ("older", "newer", "waits"),
    [({}, {}, False), ({}, UPSERT, True), (REPLACE, {}, True), (REPLACE | MONDAY, REPLACE | TUESDAY, False)],
)
def test_an_import_waits_only_where_the_order_matters(older, newer, waits):
    history = in_order([loaded("a", **RUNNING, **older), loaded("b", **RUNNING, **newer)])
    assert find_imports_to_wait_for(history, history[1]) == history[:waits]
    assert find_imports_to_wait_for(history, history[0]) == []
