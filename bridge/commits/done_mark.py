"""Rows in the ledger's own database. They commit with their chunk's done mark, which is all the proof."""

import sqlalchemy as sa

from bridge.commits import target_schema
from bridge.commits.base import Attempt, Commit, CommitPlan, Step
from bridge.core.outcome import Outcome


class DoneMarkCommit(Commit):
    @property
    def plan(self) -> CommitPlan:
        return CommitPlan()

    def may_have_other_ledger(self, ledger: sa.Connection) -> bool:
        return sa.inspect(ledger).has_table(target_schema.identity.name)

    def run(self, step: Step, attempt: Attempt, rows: int) -> Outcome:
        return step(attempt)  # the runner adds the done mark, and commits
