"""What the table must hold, going by the reports alone; and what no report may call a success.

It knows nothing of the history's rules. A row is `(day, k, v)`, and a file's `NA` is `None`.
"""

import itertools
from collections import Counter
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Command:
    name: str
    rows: tuple
    mode: str = "append"
    atomic: bool = False
    nulls: bool = False
    max_rejects: int | str = 0
    chunk_size: int = 1
    force: bool = False
    renames: bool = False
    adds_columns: bool = False
    day: int | None = None  # the slice of a replace
    lineage: bool = False
    resaved: bool = False  # as by a spreadsheet, with other quotes, line ends and order of columns

    def covers(self, row):
        return self.day in (None, row[0])

    @property
    def lands_at_once(self):
        return self.atomic or self.mode != "append"

    @property
    def parts(self):
        """The rows of each of its files, which is one for each day."""
        days = itertools.groupby(self.rows, lambda row: self.name == "rejects.csv" or row[0])
        return [tuple(rows) for _, rows in days] or [()]


@dataclass(eq=False)
class Run:
    id: str
    command: Command
    order: int
    insisted: bool
    state: str = "running"
    landed: list = field(default_factory=list)
    has_written: bool = False  # since it got its `order`
    skipped: int = 0  # its first rows, which an earlier run had
    displaced: list = field(default_factory=list)
    erased: bool = False  # by hand, or by an undo


class Model:
    def __init__(self):
        self.runs = {}
        self.table = []  # each row, with the run that put it there
        self._clock = itertools.count()

    def rows(self):
        return Counter(row for row, _ in self.table)

    def admit(self, import_id, command, skipped):
        if import_id in self.runs:
            assert Counter(self.runs[import_id].command.rows) == Counter(command.rows), (
                "it took up another file's import"
            )
            return
        stopped = [run for run in self.runs.values() if run.state in ("failed", "cancelled")]
        for run in stopped if command.force else ():  # the user has said that this is its mended form
            run.insisted |= run.command.name == command.name or run.command.rows == command.rows
        self.runs[import_id] = Run(import_id, command, next(self._clock), command.force, skipped=skipped)
        if skipped:
            self._require_loaded(command.rows[:skipped])

    def insist(self, run):
        """The rest of its rows go last. Those that it has landed stay older than any run that began since."""
        run.insisted, run.order, run.has_written = True, next(self._clock), False

    def empty(self):
        self.table.clear()
        for run in self.runs.values():
            run.erased |= bool(run.landed)

    def undo(self, run, removed, restored):
        assert run.command.lineage
        own = [held for held in self.table if held[1] is run]
        assert len(own) == len(run.landed), f"{run.id} was undone, though a later import has rows of it"
        assert (removed, restored) == (len(own), len(run.displaced))
        self.table = [held for held in self.table if held[1] is not run]
        for row, earlier in run.displaced:
            for owner in (owner for found, owner in self.table if found == row):
                assert _may_both_load(earlier, owner), f"undoing {run.id} doubled a row of {owner.id}"
        self.table += run.displaced
        run.erased = True

    def check_already_loaded(self, import_id, command):
        run = self.runs[import_id]
        assert Counter(run.command.rows) == Counter(command.rows)
        assert (run.command.mode, run.state) == (command.mode, "succeeded")
        self._require_present(run, corrected_by_slices=False)
        if run.skipped:
            self._require_loaded(run.command.rows[: run.skipped])
        if command.mode == "replace" and run.landed:
            assert {owner for row, owner in self.table if command.covers(row)} == {run}

    def follow(self, run, report, rejected_lines, found):
        """`found` is the real table, after a worker had one ticket of this run."""
        own = list(enumerate(run.command.rows, 2))[run.skipped :]
        good = [row for line, row in own if line not in rejected_lines]
        succeeds = report.state == "succeeded" and run.state != "succeeded"
        if not run.command.lands_at_once:
            self._land(run, list((found - self.rows()).elements()))
            assert len(run.landed) == report.rows_done
            assert not Counter(run.landed) - Counter(good)
        elif succeeds:
            self._land(run, good)
        if succeeds:
            assert Counter(run.landed) == Counter(good)
            assert (report.rows_done, report.rows_rejected) == (len(good), len(rejected_lines))
            assert report.rows_skipped == run.skipped
            self._require_present(run)

    def _land(self, run, rows):
        if not rows:
            return
        mode = run.command.mode
        for other in self.runs.values():
            is_apart = {run.command.day, other.command.day} == {1, 2}
            if other.order > run.order and other.has_written and not (other.erased or is_apart):
                assert mode == other.command.mode == "append", f"{run.id} landed over the newer {other.id}"
        doubled = ()
        if mode == "append":
            doubled = {owner for row, owner in self.table if row in rows}
        else:
            keys = {row[1] for row in rows}
            goes = run.command.covers if mode == "replace" else lambda row: row[1] in keys
            run.displaced = [held for held in self.table if goes(held[0])]
            self.table = [held for held in self.table if not goes(held[0])]
        self.table += [(row, run) for row in rows]
        run.landed += rows
        run.has_written = True
        for owner in doubled:
            assert _may_both_load(run, owner), f"{run.id} doubled rows of {owner.id}"

    def _require_loaded(self, rows):
        """Some run of just these rows has succeeded, and has not been taken back."""
        alike = [run for run in self.runs.values() if Counter(run.command.rows) == Counter(rows)]
        assert any(run.state == "succeeded" and not run.erased for run in alike), f"{rows} were skipped"

    def _require_present(self, run, corrected_by_slices=True):
        """An append's row may since have been corrected, by an upsert or with its slice."""
        correcting = [
            each
            for each in self.runs.values()
            if each.command.mode == "upsert" or (each.command.day and corrected_by_slices)
        ]
        corrected = [held for each in correcting if not each.erased for held in each.displaced]
        for row in run.landed:
            is_corrected = run.command.mode == "append" and (row, run) in corrected
            assert (row, run) in self.table or is_corrected, f"{run.id} lost {row}"


def _may_both_load(one, other):
    if one.insisted or other.insisted:
        return True
    parts = itertools.product(one.command.parts, other.command.parts)
    return not any(_share_half(a, b, one, other) for a, b in parts)


def _share_half(ours, theirs, one, other):
    """Rows that either run skipped or rejected do not count."""
    shared = {*ours} & {*theirs} & {*one.landed} & {*other.landed}
    return shared and 2 * len(shared) >= min(len(ours), len(theirs))
