"""The target goes back to a backup, and the ledger does not."""

import pytest

from bridge import SourceError, UsageError
from bridge.coordination import catching_up
from bridge.core.settings import Settings
from bridge.ledger.store import DatabaseStore, FileStore
from bridge.worker.runner import Runner
from tests.machine.backend import ByHand
from tests.sites import numbers_file


@pytest.fixture
def days():
    return [numbers_file(6, f"{day}.csv", start=day * 10) for day in range(3)]


def of(*days):
    return [day * 10 + n for day in days for n in range(6)]


def test_what_the_backup_lacks_is_named_and_loads_again(warehouse, days):
    warehouse.load(days[0])
    backup = warehouse.back_up()
    lost = warehouse.start(days[1])
    warehouse.finish(lost)
    assert warehouse.prune() == 2
    backup.restore()

    check = warehouse.doctor()["target warehouse"]
    assert not check["ok"]
    assert f"lacks rows of {days[1]} ({lost.id});" in check["detail"]
    assert warehouse.load(days[2]).warnings == [check["detail"]]
    assert "restored from a backup that lacks it" in lost.status().warnings[0]
    assert [warehouse.load(day).already_loaded for day in days] == [True, False, True]
    assert warehouse.found() == of(0, 1, 2)
    assert warehouse.doctor()["target warehouse"]["ok"]


def test_of_an_import_that_the_backup_caught_half_way_only_the_rest_loads(warehouse, days):
    run = warehouse.start(days[0])
    warehouse.work()
    backup = warehouse.back_up()
    warehouse.finish(run)
    backup.restore()

    warehouse.load(days[1])  # which notices the restore
    with pytest.raises(UsageError, match="run its source again, which loads only those"):
        run.resume()
    report = warehouse.load(days[0], chunk_size=5)
    assert (report.id, report.state, report.rows_done, report.chunk_size) == (run.id, "succeeded", 6, 2)
    assert warehouse.found() == of(0, 1)


@pytest.mark.parametrize("chunks_run", [0, 1, 2])
def test_two_callers_stage_the_lost_chunks_at_once(sqlite_warehouse, days, monkeypatch, chunks_run):
    warehouse, get, stage_again = sqlite_warehouse, DatabaseStore.get, catching_up.stage_again
    run = warehouse.start(days[0])
    warehouse.work()
    backup = warehouse.back_up()
    warehouse.finish(run)
    backup.restore()

    def let_another_overtake(*given):
        monkeypatch.setattr(DatabaseStore, "get", get)
        warehouse.start(days[0])
        for _ in range(chunks_run):
            warehouse.work()
        return get(*given)

    def stage_slowly(*given):
        monkeypatch.setattr(catching_up, "stage_again", stage_again)
        monkeypatch.setattr(DatabaseStore, "get", let_another_overtake)
        stage_again(*given)

    monkeypatch.setattr(catching_up, "stage_again", stage_slowly)
    report = warehouse.load(days[0])
    assert (catching_up.stage_again, DatabaseStore.get) == (stage_again, get)
    with warehouse.ledger.database.transaction() as connection:
        assert not connection.exec_driver_sql("SELECT number FROM bridge_payloads").all()
    assert (report.id, report.state, report.rows_done) == (run.id, "succeeded", 6)
    assert warehouse.found() == of(0)


def test_a_lost_chunk_may_take_longer_than_a_lease_to_upload(
    sqlite_warehouse, postgres_url, days, monkeypatch
):
    warehouse, put, limits = sqlite_warehouse, FileStore.put, []
    warehouse.of_ledger.update(database_url=postgres_url, store_url="store")
    known = Settings.load(**warehouse.of_ledger)
    warehouse.worker = lambda: Runner(known, ByHand(known))
    run = warehouse.start(days[0])
    warehouse.work()
    backup = warehouse.back_up()
    warehouse.finish(run)
    backup.restore()

    def note_limit(store, connection, import_id, chunks):
        if import_id == run.id:
            limits.append(connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar())
        put(store, connection, import_id, chunks)

    monkeypatch.setattr(FileStore, "put", note_limit)
    assert warehouse.load(days[0]).state == "succeeded"
    assert (limits, warehouse.found()) == (["15min"] * 2, of(0))


@pytest.mark.parametrize("name", ["0.csv", "corrected.csv"])
def test_another_form_of_a_source_that_the_backup_caught_half_way_is_refused(sqlite_warehouse, days, name):
    warehouse = sqlite_warehouse
    run = warehouse.start(days[0])
    warehouse.work()
    backup = warehouse.back_up()
    warehouse.finish(run)
    backup.restore()

    with pytest.raises(
        SourceError, match=f"repeats import {run.id}.* by running its source again"
    ) as refusal:
        warehouse.start(numbers_file(7, name))
    assert "fanout resume" not in str(refusal.value)
    warehouse.load(days[1])
    assert warehouse.load(numbers_file(6, "0.csv")).id == run.id
    assert warehouse.found() == of(0, 1)


@pytest.mark.parametrize("mode", ["append", "replace"])
def test_an_import_that_runs_through_a_restore_writes_its_lost_chunks_again(warehouse, days, mode):
    run = warehouse.start(days[0], mode=mode)
    warehouse.work()
    backup = warehouse.back_up()
    warehouse.work()
    backup.restore()
    report = warehouse.finish(run)
    if mode == "append" and not warehouse.database.is_sqlite and report.error:  # a dump makes the table anew
        assert report.error.endswith("run the source again")
        report = warehouse.load(days[0])
    assert (report.state, report.rows_done, warehouse.found()) == ("succeeded", 6, of(0))


def test_an_import_that_began_after_the_backup_fails_and_says_why(sqlite_warehouse, days):
    sqlite_warehouse.load(days[0])
    backup = sqlite_warehouse.back_up()
    run = sqlite_warehouse.start(days[1])
    sqlite_warehouse.work()
    backup.restore()
    assert "restored from a backup that lacks it" in sqlite_warehouse.finish(run).error
    sqlite_warehouse.load(days[1])
    assert sqlite_warehouse.found() == of(0, 1)


def test_rows_that_a_lost_replace_had_taken_out_are_known_to_be_back(sqlite_warehouse, days):
    sqlite_warehouse.load(days[0])
    backup = sqlite_warehouse.back_up()
    sqlite_warehouse.load(days[1], mode="replace")
    backup.restore()
    assert sqlite_warehouse.load(days[0]).already_loaded
    assert sqlite_warehouse.found() == of(0)


@pytest.mark.parametrize(
    ("day", "outcome"), [(0, "already_loaded"), (1, "resume"), (2, "load")], ids=["back", "half", "lost"]
)
def test_a_preview_foresees_what_a_run_does_after_a_restore(sqlite_warehouse, days, day, outcome):
    warehouse = sqlite_warehouse
    warehouse.load(days[0])
    half = warehouse.start(days[1])
    warehouse.work()
    backup = warehouse.back_up()
    warehouse.finish(half)
    warehouse.load(numbers_file(2, "all new.csv", start=90), mode="replace")
    warehouse.load(days[2])
    backup.restore()

    assert warehouse.preview(days[day]).outcome == outcome
    report = warehouse.load(days[day])
    assert (report.already_loaded, report.id == half.id) == (outcome == "already_loaded", outcome == "resume")


def test_a_backup_from_before_the_first_import(sqlite_warehouse, days):
    backup = sqlite_warehouse.back_up()
    sqlite_warehouse.load(days[0])
    backup.restore()
    assert "another database than" in sqlite_warehouse.doctor()["target warehouse"]["detail"]
    assert not sqlite_warehouse.load(days[0]).already_loaded
    assert sqlite_warehouse.found() == of(0)


def test_rows_that_an_undo_had_taken_out_are_known_to_be_back(sqlite_warehouse, days):
    run = sqlite_warehouse.start(days[0], lineage=True)
    sqlite_warehouse.finish(run)
    backup = sqlite_warehouse.back_up()
    run.undo()
    backup.restore()
    assert sqlite_warehouse.load(days[0], lineage=True).already_loaded
    assert (run.undo().rows_removed, sqlite_warehouse.found()) == (6, [])
