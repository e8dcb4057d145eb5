"""A worker that halts once at a point on the way to a target's commit and the ledger's.

Run it in place of `fanout`. A table named `STEP_POINT_...` says where, and a link of that name tells who.
"""

import os
import runpy
import time
from pathlib import Path

from bridge.commits.target import TargetCommit
from bridge.commits.target_receipts import SqlReceipts
from bridge.database.transaction import ChunkTransaction
from bridge.ledger.record import Step
from bridge.worker.runner import Runner
from bridge.worker.work import Work

STEPS = {"chunk": 1, "publish": Step.PUBLISH}
POINTS = (
    "claimed",  # the target has not heard of the attempt
    "written",  # its rows are there, uncommitted
    "receipted",  # and so is its receipt
    "committed",  # only the target has committed
    "marked",  # the ledger's done mark is there, uncommitted
)
in_hand = {}


def halt(point):
    table = in_hand.get("table", "")
    step, _, rest = table.partition("_")
    if STEPS.get(step) == in_hand.get("number") and rest.startswith(point) and not Path(table).is_symlink():
        Path(table).symlink_to(str(os.getpid()))
        in_hand["halted"] = table
        while not Path(f"{table}.go").exists():
            time.sleep(0.1)


def around(owner, name, before, after=lambda: None):
    method = getattr(owner, name)

    def wrapped(*arguments):
        before(*arguments)
        result = method(*arguments)
        after()
        return result

    setattr(owner, name, wrapped)


def take(work, record, claim, transaction):
    in_hand.update(table=work.job.table.table.name if work.job.table else "", number=claim.number)


def begin(commit, step, attempt, rows):
    while Path("no-new-attempts").exists():
        time.sleep(0.1)
    halt("claimed")


def end():
    if table := in_hand.pop("halted", None):
        Path(f"{table}.ended").touch()


if __name__ == "__main__":
    around(Work, "do", take)
    around(TargetCommit, "run", begin, lambda: halt("committed"))
    around(SqlReceipts, "write", lambda *_: halt("written"), lambda: halt("receipted"))
    around(ChunkTransaction, "commit", lambda transaction: transaction.in_doubt and halt("marked"))
    around(Runner, "run", lambda *_: in_hand.clear(), end)
    runpy.run_module("bridge.cli", run_name="__main__")
