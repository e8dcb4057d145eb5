"""A state machine that plays a user with one table, and follows our messages' advice to the letter."""

import contextlib
import dataclasses
import functools
import io
import pkgutil
import re
import shlex
import shutil
import tempfile
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import sqlalchemy as sa
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import bridge
from bridge.cli.output import Output
from bridge.cli.parser import build_parser
from bridge.client.previewing import Sample, foresee
from bridge.client.request import make_request
from bridge.coordination import backend
from bridge.database.engine import Database
from bridge.destinations.table import SqlTable
from bridge.runner import Runner, Settings
from bridge.sources.opening import open_source
from tests import transforms
from tests.machine.backend import QUEUES, ByHand
from tests.machine.model import Command, Model

UNLUCKY = 13  # the table refuses it, which only loading finds out
MIDDLE_CELLS = {"clean": 1, "corrected": 2, "missing": None, "unlucky": UNLUCKY}


def days_rows(day, version):
    if version == "header only":
        return ()
    return tuple((day, day * 10 + n, v) for n, v in enumerate((1, MIDDLE_CELLS[version], 1)))


def edited(rows, edit):
    """What becomes of the last file of a source that comes again."""
    *others, last = Command("", rows).parts
    if not last:
        return rows
    day, highest, _ = max(last, key=lambda row: row[1])
    changed = {
        "sorted": last[::-1],
        "grown": (*last, (day, highest + 1, 1)) if highest % 10 < 9 else last,
        "cut": last[:-1] or last,
        "corrected": (*last[:-1], (*last[-1][:2], 3)),
    }
    return sum(others, ()) + changed.get(edit, last)


NAMES = st.sampled_from(["a.csv", "b.csv", "c.csv"])
ONE_FILE = st.builds(days_rows, st.integers(1, 2), st.sampled_from([*MIDDLE_CELLS, "header only"]))
FILES = st.one_of(ONE_FILE, ONE_FILE, ONE_FILE.map(lambda rows: rows + days_rows(3, "clean")))
CHOICES = {
    "name": NAMES,
    "rows": FILES,
    "mode": st.sampled_from(["append", "append", "replace", "upsert"]),
    "atomic": st.sampled_from([False, False, False, True]),
    "nulls": st.booleans(),
    "max_rejects": st.sampled_from([0, 0, "100%"]),
    "chunk_size": st.sampled_from([1, 2, 2, 3]),
    "day": st.sampled_from([None, 1, 2]),
    "lineage": st.sampled_from([False, True, True]),
    "force": st.sampled_from([False] * 7 + [True]),
    "resaved": st.booleans(),
    "renames": st.sampled_from([False, False, False, True]),
    "adds_columns": st.sampled_from([False, False, False, True]),
}
CHANGES = st.one_of(st.just({}), *(st.fixed_dictionaries({name: ways}) for name, ways in CHOICES.items()))
EDITS = st.sampled_from(["resaved", "sorted", "grown", "grown", "cut", "corrected"])
FATES = st.sampled_from(["finishes", "finishes", "finishes", "fails", "is cancelled", "begins", "waits"])
PICKS = st.integers(0, 5)  # counts back from the latest
SEEN = Counter()  # what the sequences have met, to show that they reach it
parser = functools.cache(build_parser)


class User(RuleBasedStateMachine):
    def __init__(self, database, url):
        super().__init__()
        self.database = database
        self.table = f"t_{uuid.uuid4().hex[:12]}"
        self.folder = Path(tempfile.mkdtemp(dir=Path.cwd()))
        self.settings = {"database_url": url, "queue": self.table, "lease_seconds": 600}
        known = Settings.load(**self.settings)
        self.worker = Runner(known, ByHand(known))
        self.tickets = QUEUES[self.table]
        self.model = Model()
        self.commands = []
        self.handles = {}
        self.refused = None  # the last command, if it was refused, and the message
        self.keyed = self.transforms = False

    @initialize(
        keyed=st.booleans(), transforms=st.booleans(), command=st.builds(Command, **CHOICES), fate=FATES
    )
    def make_table_and_run(self, keyed, transforms, command, fate):
        self.keyed, self.transforms = keyed, transforms
        self._create()
        self.run(command, fate)

    @rule(command=st.builds(Command, **CHOICES), fate=FATES)
    def run(self, command, fate):
        if started := self._start(command):
            self._meet(started, fate)

    @rule(pick=PICKS, change=CHANGES, more=CHANGES, fate=FATES)
    def run_again(self, pick, change, more, fate):
        self.run(dataclasses.replace(_picked(self.commands, pick), **{"force": False} | change | more), fate)

    @rule(pick=PICKS, edit=EDITS, name=NAMES, fate=FATES)
    def run_edited(self, pick, edit, name, fate):
        command = _picked(self.commands, pick)
        changes = {"rows": edited(command.rows, edit), "resaved": command.resaved != (edit == "resaved")}
        self.run(dataclasses.replace(command, name=name, mode="append", force=False, **changes), fate)

    @rule(command=st.builds(Command, **CHOICES | {"force": st.just(False)}), fate=FATES)
    def run_twice_at_once(self, command, fate):
        command = self._written(command)
        with ThreadPoolExecutor(2) as callers:
            answers = [
                answer for answer in callers.map(self._call, [command] * 2) if not isinstance(answer, str)
            ]
        # A resume with nothing left to write succeeds at once, and the model must hear of that first.
        answers.sort(key=lambda started: started.status().already_loaded)
        for started in answers:
            self._admitted(started, command)
        if answers:
            self._meet(answers[0], fate)

    @rule(pick=PICKS, check=st.sampled_from(["expect_rows", "min_rows"]))
    def run_cut_short(self, pick, check):
        command = self._written(dataclasses.replace(_picked(self.commands, pick), force=True))
        assert check in self._call(command, **{check: len(command.rows) + 1})
        self._look()

    @rule(pick=PICKS, change=CHANGES, fate=FATES)
    def preview_and_run(self, pick, change, fate):
        command = self._written(
            dataclasses.replace(_picked(self.commands, pick), **{"force": False} | change)
        )
        request = make_request(**self._options(command))
        foreseen = foresee(request, Sample(open_source(self._source(command), request.reading), 1))
        self.table_is_as_reported()
        started = self._start(command)
        outcome = "refuse" if self.refused else "run" if started else "already_loaded"
        assert outcome == (foreseen.outcome if foreseen.outcome in ("refuse", "already_loaded") else "run")
        if started:
            self._meet(started, fate)

    @precondition(lambda self: self.tickets)
    @rule(pick=PICKS, fails=st.booleans())
    def work(self, pick, fails):
        self._work(_picked(self.tickets, pick), fails)

    @precondition(lambda self: self._unfinished())
    @rule(pick=PICKS, max_rejects=CHOICES["max_rejects"], force=CHOICES["force"], fate=FATES)
    def resume(self, pick, max_rejects, force, fate):
        run = _picked(self._unfinished(), pick)
        command = f"fanout resume {run.id} --max-rejects {max_rejects}" + " --force" * force
        try:
            self._fanout(command)
        except bridge.UsageError as error:
            SEEN["a resume was refused"] += 1
            self.refused = dataclasses.replace(run.command, force=False), str(error)
        else:
            self._meet(self.handles[run.id], fate)

    @precondition(lambda self: self._unfinished())
    @rule(pick=PICKS, give_up=st.booleans())
    def cancel(self, pick, give_up):
        run = _picked(self._unfinished(), pick)
        self.handles[run.id].cancel()
        self._look()
        if give_up:
            self._fanout(f"fanout prune {run.id}")

    @precondition(lambda self: self.handles)
    @rule(pick=PICKS)
    def undo(self, pick):
        self._undo(_picked(list(self.handles), pick))

    def _undo(self, import_id):
        waiting = [import_id]
        while waiting:
            try:
                undone = self.handles[waiting[-1]].undo()
            except bridge.UsageError as error:
                in_the_way = re.search(r"`fanout undo (\w+)`", str(error))
                SEEN[f"an undo was refused{', for a later import' * bool(in_the_way)}"] += 1
                if not in_the_way:
                    break
                assert in_the_way[1] not in waiting, "the advice goes in a circle"
                waiting.append(in_the_way[1])
            else:
                SEEN["undone"] += 1
                self.model.undo(self.model.runs[waiting.pop()], undone.rows_removed, undone.rows_restored)
        self.refused = None
        self._look()

    @rule()
    def prune(self):
        self._fanout("fanout prune --older-than 0")

    @rule(how=st.sampled_from(["empty", "drop", "swap"]))
    def clear_by_hand(self, how):
        if self.exists:
            is_running = any(run.state == "running" for run in self.model.runs.values())
            # Only a change that the database can tell is noticed between two chunks.
            truncate = "TRUNCATE" if self.database.is_postgresql and is_running else "DELETE FROM"
            self._sql(f"{truncate if how == 'empty' else 'DROP TABLE'} {self.table}")
        if not self.exists and (how == "swap" or self.keyed):
            self._create()
        self.model.empty()
        self.refused = None

    @precondition(lambda self: self.refused)
    @rule(pick=PICKS)
    def follow_advice(self, pick):
        (command, message), self.refused = self.refused, None
        advice = message.partition("; ")[2]
        ways = [way for way in re.split(r"; or |, or |, and (?=`)|; ", advice) if _ADVICE.search(way)]
        assert ways, f"no way out: {message}"
        way = _picked(ways, pick)
        SEEN[f"advice: {_ADVICE.search(way)[0]}"] += 1
        if taken_back := re.search(r"`fanout undo (\w+)`", way):
            self._finish_all()
            self._undo(taken_back[1])
            self._start(dataclasses.replace(command, force=False))
            return
        for given in re.findall("`(.*?)`", way):
            try:
                self._fanout(given.replace("rejects.csv", str(self.folder / "rejects.csv")))
            except bridge.UsageError as error:
                # Only a look at the table shows that, and then there is other advice.
                if "no longer has the column" not in str(error):
                    raise
                self.refused = command, str(error)
                return
            self._finish_all()
            if given.startswith("fanout rejects"):
                self._run_rejects(self.model.runs[given.split()[2]], command)
        if "`" not in way:
            if "empty the table" in way:
                self._finish_all()
                self.clear_by_hand("empty")
            started = self._start(dataclasses.replace(command, force="--force" in way))
            assert started or "again" in way.replace("table and run again", ""), self.refused[1]

    @invariant()
    def table_is_as_reported(self):
        assert self._found() == self.model.rows()

    def teardown(self):
        try:
            self._finish_all()
            self.table_is_as_reported()
            assert not [run.id for run in self.model.runs.values() if run.state == "running"]
        finally:
            self._sql(f"DROP TABLE IF EXISTS {self.table}")
            shutil.rmtree(self.folder)
            del QUEUES[self.table]

    def _written(self, command):
        if command.mode == "upsert" and not self.keyed:
            command = dataclasses.replace(command, mode="append")
        if command.mode != "replace":
            command = dataclasses.replace(command, day=None)
        if command.name != "rejects.csv":
            for path, rows in zip(self._paths(command), command.parts, strict=True):
                path.write_text(_text_of(rows, command.resaved))
            self.commands.append(command)
        self.refused = None
        return command

    def _paths(self, command):
        return [self.folder / name for name in (command.name, "second.csv")[: len(command.parts)]]

    def _source(self, command):
        paths = self._paths(command)
        return bridge.files(*paths) if len(paths) > 1 else paths[0]

    def _options(self, command):
        return self.settings | {
            "chunk_size": command.chunk_size,
            "table": self.table,
            "backend": ByHand.name,
            "mode": command.mode,
            "where": {"day": command.day} if command.day else None,
            "lineage": command.lineage,
            "atomic": command.atomic,
            "nulls": ["NA"] if command.nulls else None,
            "types": dict.fromkeys(("day", "k", "v"), "bigint"),
            "rename": {"v": "V"} if command.renames and self.exists else None,
            "new_columns": "add" if command.adds_columns else None,
            "transform": transforms.same if self.transforms else None,
            "max_rejects": command.max_rejects,
            "force": command.force,
            "retries": 0,
        }

    def _call(self, command, **more):
        """The import, or why it was refused."""
        try:
            return bridge.schedule_tasks(self._source(command), **self._options(command), **more)
        except bridge.SourceError as error:
            return str(error)

    def _start(self, command):
        command = self._written(command)
        answer = self._call(command)
        if not isinstance(answer, str):
            return self._admitted(answer, command)
        SEEN["a run was refused"] += 1
        self._look()
        cause_id = re.search("[0-9a-f]{32}", answer)[0]
        if cause_id not in self.model.runs:  # an earlier sequence loaded the same file into its table
            SEEN["a run was refused, for rows that another table's import has too"] += 1
            assert "and this table may have them" in answer
            assert set(command.rows) & set(self._found())
            return None
        cause = self.model.runs[cause_id].command
        in_common = (
            cause.name == command.name or cause.rows == command.rows or {*cause.rows} & {*command.rows}
        )
        assert in_common, f"an unrelated file was refused: {answer}"
        self.refused = (command, answer) if command.name != "rejects.csv" else None
        return None

    def _admitted(self, started, command):
        report = started.status()
        if report.already_loaded:
            SEEN["already loaded"] += 1
            self.model.check_already_loaded(started.id, command)
            return None
        SEEN["only its new rows loaded"] += bool(report.rows_skipped)
        self.model.admit(started.id, command, report.rows_skipped)
        self.handles[started.id] = started
        self._follow(started.id)
        self._look()
        return started

    def _run_rejects(self, run, command):
        rows = tuple(
            run.command.rows[_line(reject, run.command) - 2] for reject in self.handles[run.id].rejects()
        )
        mending = dataclasses.replace(command, name="rejects.csv", rows=rows, force=False)
        if mending.mode == "append":
            self.run(mending, "finishes")

    def _meet(self, started, fate):
        def own():
            return next((ticket for ticket in self.tickets if ticket.import_id == started.id), None)

        if fate != "waits" and (ticket := own()):
            self._work(ticket)
        if fate == "is cancelled":
            started.cancel()
            self._look()
        elif fate in ("fails", "finishes"):
            fails = fate == "fails"
            while ticket := own():
                self._work(ticket, fails)
                fails = False

    def _work(self, ticket, fails=False):
        self.tickets.remove(ticket)
        with _failing_after_the_write() if fails else contextlib.nullcontext():
            self.worker.run(ticket)
        self._follow(ticket.import_id)
        if not self.tickets or self.handles[ticket.import_id].status().state != "running":
            self._heal()

    def _heal(self):
        if any(run.state == "running" for run in self.model.runs.values()):
            self.worker.heal()
            self._look()

    def _finish_all(self):
        for _ in range(200):
            if not self.tickets:
                self._heal()
            if not self.tickets:
                return
            self._work(self.tickets[0])
        raise AssertionError("the imports never end")

    def _follow(self, import_id):
        handle, run = self.handles[import_id], self.model.runs[import_id]
        report = handle.status()
        if run.state != "succeeded" and not self._is_pruned(handle, report):
            lines = (
                {_line(reject, run.command) for reject in handle.rejects()} if report.rows_rejected else set()
            )
            self.model.follow(run, report, lines, self._found())
        run.state = report.state

    @staticmethod
    def _is_pruned(handle, report):
        try:
            return report.rows_rejected and not next(handle.rejects())
        except bridge.UsageError:
            return True

    def _look(self):
        for run in self._unfinished():
            if self.handles[run.id].status().state != run.state:
                self._follow(run.id)

    def _unfinished(self):
        return [run for run in self.model.runs.values() if run.state != "succeeded"]

    def _fanout(self, line):
        """In this process, and with no waiting, as the tickets are the test's to run."""
        _, *words = shlex.split(line)
        words += ["--database-url", self.settings["database_url"]]
        if words[0] == "resume":
            words += ["--no-wait", "--queue", self.table]
        options = vars(parser().parse_args(words))
        del options["json"], options["log_format"]
        for of_feeds in ("config", "feed"):
            options.pop(of_feeds, None)
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            try:
                pkgutil.resolve_name(options.pop("command"))(Output(as_json=False), **options)
            finally:
                self._look()
        if options.get("force"):
            self.model.insist(self.model.runs[words[1]])
        self.refused = None

    def _create(self):
        key = " PRIMARY KEY" * self.keyed
        self._sql(f"CREATE TABLE {self.table} (day bigint, k bigint{key}, v bigint CHECK (v <> {UNLUCKY}))")

    @property
    def exists(self):
        return sa.inspect(self.database.engine).has_table(self.table)

    def _found(self):
        return Counter(self._sql(f"SELECT day, k, v FROM {self.table}") if self.exists else ())

    def _sql(self, statement):
        with self.database.transaction(reading=statement.startswith("SELECT")) as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None


_ADVICE = re.compile(r"fanout \w+|--force|empty the table|source again")


def _text_of(rows, is_resaved):
    lines = [("day", "k", "v"), *(["NA" if cell is None else str(cell) for cell in row] for row in rows)]
    if is_resaved:
        return "".join(f'"{k}";"{v}";"{day}"\r\n' for day, k, v in lines)
    return "".join(f"{day},{k},{v}\n" for day, k, v in lines)


def _line(reject, command):
    """As if the import's files were one."""
    return reject.line + len(command.parts[0]) * (reject.file or "").endswith("second.csv")


def _picked(among, pick):
    return among[-1 - pick % len(among)]


def _failing_after_the_write():
    write = SqlTable.write

    def failing(*arguments):
        write(*arguments)
        raise RuntimeError("no luck")

    return mock.patch.object(SqlTable, "write", failing)


def by_hand():
    return mock.patch.dict(backend._OURS, {ByHand.name: "tests.machine.backend:ByHand"})


def play(url, sequences, steps=10, seeded=0, make_user=User):
    """Returns how many sequences were played."""
    database, played = Database(url), []

    @seed(seeded)
    def user():
        played.append(None)
        return make_user(database, url)

    limits = settings(
        max_examples=sequences,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # shrinking takes minutes, and a sequence is short
        suppress_health_check=list(HealthCheck),
    )
    with by_hand():
        run_state_machine_as_test(user, settings=limits)
    return len(played)
