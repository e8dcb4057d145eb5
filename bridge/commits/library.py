"""Rows in DuckDB or Delta Lake, whose library writes the receipt in its one commit.

Until then, each chunk commits beside the ledger with its done mark.
"""

import sqlalchemy as sa

from bridge.commits import outcomes
from bridge.commits.base import Attempt, Commit, CommitPlan, Receipts, Step
from bridge.core.outcome import Outcome
from bridge.warehouses.library.base import Receipt
from bridge.warehouses.library.client import LibraryTable


def outcome_of(receipt: Receipt) -> Outcome:
    outcome = Outcome()
    if receipt.outcome:
        outcome = outcomes.unpack(receipt.outcome)
    outcome.landed = receipt.landed
    vars(outcome).update(receipt.counts)
    return outcome


class LibraryReceipts(Receipts):
    def __init__(self, table: LibraryTable) -> None:
        self._table = table
        self.landings: dict[str, int] = {}  # for the plan

    def find(self, import_id: str, number: int) -> Outcome | None:
        if number >= 0:
            return None
        receipt = self._table.ask(Receipt | None, "find", import_id)
        if receipt is None:
            return None
        return outcome_of(receipt)

    def settle(self, import_id: str, number: int, token: str) -> Outcome | None:
        if number < 0:
            self._table.call("fence", import_id, token)
        return self.find(import_id, number)

    def find_imports(self, key: str) -> list[str]:
        return list(self._table.call("find_imports"))

    def exclude_rivals(self, source: str) -> None:
        self.landings = {source: self._table.call("count_landings", source)}

    def prune(self, import_id: str) -> None:
        if self._table.warehouse.prunes_receipts:
            self._table.call("prune", import_id)


class LibraryCommit(Commit):
    receipts: LibraryReceipts

    def __init__(self, target: str, schema: str, name: str) -> None:
        self._plan = CommitPlan(target, library_table=(schema, name))
        self.table = LibraryTable(target, schema or None, name)
        self.receipts = LibraryReceipts(self.table)

    @property
    def plan(self) -> CommitPlan:
        return self._plan

    def warm_up(self) -> None:
        self.table.warm_up()

    def prepare(self) -> None:
        self.table.call("hold")

    def may_have_other_ledger(self, ledger: sa.Connection) -> bool:
        return True  # its receipts do not last

    def run(self, step: Step, attempt: Attempt, rows: int) -> Outcome:
        return step(attempt)
