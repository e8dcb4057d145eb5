"""The same user with the table in a target, where workers die and freeze, and backups are restored."""

import dataclasses
import itertools
import os
from pathlib import Path
from unittest import mock

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from bridge.commits.target import TargetCommit
from bridge.coordination import catching_up
from bridge.core.tickets import Ticket
from bridge.destinations.kinds import destination_of
from bridge.ledger import history
from bridge.ledger.ledger import Ledger
from bridge.runner import Runner, Settings
from tests.machine.backups import Backup
from tests.machine.model import Command
from tests.machine.user import CHOICES, PICKS, SEEN, User, _picked, play

COMMANDS = st.builds(Command, **CHOICES)


class TargetUser(User):
    def __init__(self, database, url):
        """The ledger is at `url`, and `database` is the target."""
        super().__init__(database, url)
        self.backup = None

    @rule(command=COMMANDS, after=st.integers(0, 2), is_cancelled=st.booleans())
    def die_between_the_commits(self, command, after, is_cancelled):
        def die(attempt, runner, record, claim, transaction):
            with mock.patch.object(transaction, "commit"), mock.patch("bridge.worker.runner.drop_staged"):
                attempt(runner, record, claim, transaction)
            SEEN["died between the commits"] += 1
            if is_cancelled:
                self.handles[record.id].cancel()
            runner.record_death(Ticket(record.id, claim.number, 0, ()), os.getpid(), "was killed")
            return []

        with _once(Runner, "_attempt", after, die):
            self.run(command, "finishes")

    @rule(command=COMMANDS, after=st.integers(0, 2), newer=COMMANDS, undoes=st.booleans())
    def freeze_while_the_user_moves_on(self, command, after, newer, undoes):
        def freeze(commit, destination, step, attempt, rows):
            self.handles[attempt.import_id].cancel()
            self._look()
            if undoes:
                self.undo(0)
            self.run(newer, "finishes")
            SEEN["a frozen worker woke"] += 1
            return commit(destination, step, attempt, rows)

        with _once(TargetCommit, "_commit", after, freeze):
            self.run(command, "finishes")

    @precondition(lambda self: self.handles)
    @rule()
    def back_up(self):
        runs = {run.id: dataclasses.replace(run, landed=[*run.landed]) for run in self.model.runs.values()}
        self.backup = Backup(self.database), [*self.model.table], runs

    @precondition(lambda self: self.handles)
    @rule(command=COMMANDS, pick=PICKS)
    def restore_and_run_again(self, command, pick):
        if not self.backup:
            self.back_up()
            self.run(command, "finishes")
        self._finish_all()
        backup, table, runs = self.backup
        backup.restore()
        self._notice_restore()
        self.model.table = [*table]
        for run in self.model.runs.values():
            then, report = runs.get(run.id), self.handles[run.id].status()
            if then and (then.landed or not run.landed):
                run.landed, run.displaced, run.erased = [*then.landed], then.displaced, then.erased
            else:
                run.erased = True
            run.state = report.state
        SEEN["restored"] += 1
        self.table_is_as_reported()
        self.run(dataclasses.replace(_picked(self.commands, pick), force=False), "finishes")

    def _notice_restore(self):
        """As the next command would. Until then the reports, which the model goes by, are out of date."""
        ledger, import_id = Ledger(Settings.load(**self.settings)), next(iter(self.handles))
        commit = destination_of(ledger.job(import_id)).commit
        with ledger.database.transaction() as connection:
            catching_up.catch_up(
                ledger, connection, history.destination_key(connection, import_id), commit.receipts
            )

    def _options(self, command):
        return super()._options(command) | {"target": self.database.name}


def _once(owner, name, after, instead):
    """In place of one call of a method, `instead` gets that method and its arguments."""
    method, calls = getattr(owner, name), itertools.count()

    def replaced(*arguments):
        return instead(method, *arguments) if next(calls) == after else method(*arguments)

    return mock.patch.object(owner, name, replaced)


def play_in_target(url, sequences, seeded):
    """The target is at `url`, and the ledger in the working folder."""
    ledger = f"sqlite:///{Path.cwd()}/bookkeeping.sqlite"
    return play(url, sequences, seeded=seeded, make_user=lambda database, _: TargetUser(database, ledger))
