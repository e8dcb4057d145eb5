"""What a receipt replays, what a fence stops, and what `prune` takes."""

import os
from pathlib import Path
from unittest import mock

import pytest

from bridge import SourceError, UsageError
from bridge.commits.target import TargetCommit
from bridge.ledger import undoing
from bridge.worker.runner import Runner
from tests import handlers
from tests.sites import numbers_file


def insert_and_count(rows, chunk):
    handlers.insert(rows, chunk)
    return len(rows)


def dying_between_the_commits(warehouse):
    """A worker runs one ticket, and the ledger never hears how it ended."""
    with mock.patch.object(Runner, "_attempt", lambda self, *a: self._work(a[0]).do(*a) and []):
        warehouse.work()


def test_a_receipt_replays_a_handlers_result_and_megabytes_of_rejects(warehouse):
    bad = [os.urandom(50_000).hex() for _ in range(30)]
    Path("in.csv").write_text("\n".join(["n", "1", *bad, "2"]))
    params = {"table": warehouse.table}
    run = warehouse.start("in.csv", 32, handler=insert_and_count, params=params, max_rejects=30, retries=0)
    dying_between_the_commits(warehouse)
    assert (warehouse.found(), run.status().rows_done) == ([1, 2], 0)
    warehouse.worker()._dispatcher.record_death(run.id, os.getpid(), "was killed")
    assert warehouse.finish(run).state == "succeeded"
    assert (warehouse.found(), list(run.results())) == ([1, 2], [32])
    assert [reject.text for reject in run.rejects()] == bad


def test_a_worker_that_wakes_after_the_fences_were_pruned_writes_nothing(warehouse):
    run, write = warehouse.start(numbers_file(2)), TargetCommit.run

    def late(*arguments):
        run.cancel()
        warehouse.prune(run.id)
        assert warehouse.sql("SELECT count(*) FROM bridge_receipts") == [(0,)]
        return write(*arguments)

    with mock.patch.object(TargetCommit, "run", late):
        warehouse.work()
    assert (run.status().state, warehouse.found()) == ("cancelled", [])


def test_a_worker_that_wakes_after_an_undo_writes_nothing(warehouse):
    run, write = warehouse.start(numbers_file(4), lineage=True), TargetCommit.run
    warehouse.work()

    def late(*arguments):
        warehouse.stall(run)
        assert run.undo().rows_removed == 2
        return write(*arguments)

    with mock.patch.object(TargetCommit, "run", late):
        warehouse.work()
    assert (run.status().rows_done, warehouse.found()) == (2, [])


def test_an_undo_that_dies_between_the_commits_is_whole(warehouse):
    first, second = numbers_file(2), numbers_file(2, "second.csv", start=2)
    warehouse.load(first, lineage=True)
    run = warehouse.start(second, mode="replace", lineage=True)
    warehouse.finish(run)
    with mock.patch.object(undoing, "record_undone", side_effect=SystemExit), pytest.raises(SystemExit):
        run.undo()
    with pytest.raises(UsageError, match="already been undone"):
        run.undo()
    assert warehouse.load(first, lineage=True).already_loaded
    assert warehouse.found() == [0, 1]


def test_prune_takes_the_receipts_of_what_is_over_and_forgets_nothing(warehouse):
    first, second = numbers_file(4), numbers_file(4, "second.csv", start=4)
    warehouse.load(first)
    stopped = warehouse.start(second, atomic=True)
    warehouse.work()
    stopped.cancel()
    assert warehouse.prune() == 1
    assert warehouse.sql("SELECT import_id FROM bridge_receipts") == [(stopped.id,)]
    warehouse.prune(stopped.id)
    assert warehouse.own_tables() == [
        "bridge_receipts",
        "bridge_target",
        "bridge_target_imports",
        "bridge_target_sources",
        warehouse.table,
    ]
    assert [warehouse.load(source).already_loaded for source in (first, second)] == [True, False]
    assert warehouse.found() == list(range(8))


def test_prune_passes_over_a_target_that_is_away(sqlite_warehouse, monkeypatch, caplog):
    sqlite_warehouse.load(numbers_file(2))
    sqlite_warehouse.load(numbers_file(2), target=None)
    with monkeypatch.context() as away:
        away.delenv("BRIDGE_TARGET_WAREHOUSE")
        assert sqlite_warehouse.prune() == 1
    assert "stay whole, as this process does not know the target" in caplog.text
    assert sqlite_warehouse.prune() == 1


def test_an_import_can_be_given_up_without_its_target_and_is_then_not_doubled(sqlite_warehouse, monkeypatch):
    run = sqlite_warehouse.start(numbers_file(4))
    dying_between_the_commits(sqlite_warehouse)
    with monkeypatch.context() as away:
        away.setenv("BRIDGE_TARGET_WAREHOUSE", "sqlite:///no/folder.sqlite")
        assert "could still land" in run.cancel().warnings[0]
        assert sqlite_warehouse.prune(run.id) == 1
    assert run.status().finished_at
    with pytest.raises(SourceError, match="would be doubled"):
        sqlite_warehouse.start(numbers_file(4))
