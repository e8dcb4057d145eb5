"""Saved progress, on real databases and processes. The rules for single rows are in the unit tests."""

import json
import os
import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa

from bridge import UsageError
from bridge.database.engine import Database
from bridge.testing import run_handler
from tests import row_functions
from tests.row_functions import calls, send, send_async
from tests.sites import Site, eventually, failure_of


def start(site, rows, function=send, options=None, **params):
    return site.schedule(range(rows), each_row=function, params=params, **(options or {}))


def numbers_returned(run):
    return [(each.line, each.result["n"]) for each in run.results()]


@pytest.fixture
def a_save_after_each_row(monkeypatch):
    """The pool's processes are forked with it."""
    monkeypatch.setattr("bridge.destinations.each_row.SAVE_SECONDS", 0)


@pytest.fixture
def place(request, local, tmp_path, monkeypatch):
    """The ledger's site, the site that has the table, and the options that lead there."""
    server, _, where = request.param.partition(" ")
    url = request.getfixturevalue(f"{server}_url").replace("test.sqlite", "other.sqlite")
    with Site("local", tmp_path, database_url=url, lease_seconds=600, workers=2) as site:
        if where == "target":
            monkeypatch.setenv("BRIDGE_TARGET_SHOP", url)
            yield local, site, {"target": "shop"}
        else:
            yield site, site, {}


PLACES = [
    f"{server} {where}" for server in ("sqlite", "postgres", "mariadb") for where in ("ledger", "target")
]


@pytest.mark.parametrize("place", PLACES, indirect=True)
def test_writes_land_once_and_a_crash_repeats_only_the_unsaved_rows(place, a_save_after_each_row):
    ledger, shop, options = place
    table = shop.new_table()
    faults = {1: "bad", 5: "kill", 7: "later"}
    options |= {"retries": 0, "max_rejects": 1}
    run = start(ledger, 9, options=options, table=table, faults=faults)
    assert "SIGKILL" in failure_of(run).error
    assert (run.status().rows_done, run.status().rows_rejected, shop.numbers(table)) == (4, 1, [0, 2, 3, 4])
    report = run.resume().wait()
    good = [0, 2, 3, 4, 5, 6, 7, 8]
    assert (report.rows_done, report.rows_rejected, shop.numbers(table)) == (8, 1, good)
    assert calls() == [0, 1, 2, 3, 4, 5, 5, 6, 7, 7, 8]
    assert numbers_returned(run) == [(n + 1, n) for n in good]
    assert [(each.value, each.reason) for each in run.rejects()] == [(1, "RuntimeError: the API said no")]


@pytest.mark.parametrize(
    ("place", "function"),
    [
        ("sqlite ledger", send_async),
        ("sqlite target", send),
        ("postgres ledger", send),
        ("postgres target", send_async),
    ],
    indirect=["place"],
)
def test_rows_that_run_at_once_undo_only_their_own_writes(place, function, a_save_after_each_row):
    ledger, shop, options = place
    table = shop.new_table()
    options |= {"row_concurrency": 8, "retries": 1, "max_rejects": 1}
    run = start(ledger, 40, function, options, table=table, seconds=0.002, faults={3: "flaky", 9: "bad"})
    assert run.wait().rows_done == 39
    assert shop.numbers(table) == [n for n in range(40) if n != 9]
    assert sorted(calls()) == sorted([*range(40), 3, 9])


def test_an_api_that_is_down_fails_the_chunk_and_rejects_nothing(local):
    run = start(local, 100, options={"retries": 0, "max_rejects": "100%"}, down_from=10)
    report = failure_of(run)
    assert "20 rows failed one after another" in report.error
    assert (report.rows_done, report.rows_rejected, calls()) == (10, 0, list(range(30)))
    Path("mended").touch()
    assert run.resume(row_concurrency=4).wait().rows_done == 100
    assert sorted(calls()[30:]) == list(range(10, 100))


def test_too_many_rejects_and_an_abort_keep_the_finished_rows(local, a_save_after_each_row):
    run = start(local, 6, options={"retries": 0}, faults={1: "bad", 4: "abort"})
    assert "more than max_rejects" in failure_of(run).error
    assert calls() == [0, 1, 2]
    assert "aborted the import: no key" in failure_of(run.resume(max_rejects=1)).error
    assert run.resume().wait().rows_done == 5
    assert calls() == [0, 1, 2, 3, 4, 4, 5]


def test_a_timeout_after_progress_uses_up_no_retries(local, a_save_after_each_row):
    options = {"chunk_timeout": 1.5, "retries": 1}
    run = start(local, 4, options=options, faults={1: "hang", 3: "hang"})
    assert run.wait().rows_done == 4
    assert calls() == [0, 1, 1, 2, 3, 3]


@pytest.mark.parametrize("place", ["postgres target"], indirect=True)
def test_a_cancel_fences_the_next_save_in_a_target(place, a_save_after_each_row):
    ledger, shop, options = place
    table = shop.new_table()
    run = start(ledger, 3000, options=options, table=table, seconds=0.02)
    eventually(lambda: run.status().rows_done)
    at_cancel = run.cancel().rows_done
    assert failure_of(run).rows_done == at_cancel == len(shop.numbers(table))


@pytest.mark.parametrize("option", ["handler", "each_row"])
def test_a_time_limit_cancels_an_async_function(local, option):
    run = local.schedule([1], **{option: row_functions.wait_for_ever}, chunk_timeout=0.5, retries=0)
    assert failure_of(run).error == "chunk 0 failed: it passed its time limit of 0.5 s"
    assert Path("cancelled").exists()


def test_an_async_handler_writes_in_its_chunks_transaction(local):
    table = local.new_table()
    local.schedule(range(4), 2, handler=row_functions.send_all, params={"table": table}).wait()
    assert local.numbers(table) == [0, 1, 2, 3]


def test_a_stopped_pool_saves_every_finished_row(local):
    run = start(local, 3000, seconds=0.02)
    eventually(calls)
    run._pool.terminate()
    run._pool.join()
    assert 0 < run.status().rows_done == len(calls()) < 3000


def test_a_stopped_celery_worker_saves_every_finished_row(celery):
    worker = celery.start_worker(1)
    run = start(celery, 3000, send_async, {"row_concurrency": 3}, folder=str(Path.cwd()), seconds=0.1)
    eventually(lambda: run.status().rows_done)
    worker.stop()
    assert run.status().rows_done == len(calls()) < 3000


@pytest.mark.parametrize("restored", ["other.sqlite", "test.sqlite"], ids=["target", "ledger"])
@pytest.mark.parametrize("place", ["sqlite target"], indirect=True)
def test_the_targets_saves_decide_after_a_restore(place, restored):
    ledger, shop, options = place
    table = shop.new_table()
    run = start(ledger, 6, options=options, table=table, faults={2: "abort", 4: "abort"})
    failure_of(run)
    shutil.copy(restored, "backup")
    failure_of(run.resume())
    shutil.copy("backup", restored)
    assert run.resume().wait().rows_done == 6
    assert shop.numbers(table) == list(range(6))
    assert numbers_returned(run) == [(n + 1, n) for n in range(6)]


@pytest.mark.parametrize("place", ["sqlite target"], indirect=True)
def test_a_restore_to_the_middle_of_a_chunk_repeats_only_what_it_took(place):
    ledger, shop, options = place
    table = shop.new_table()
    source = Path("numbers.jsonl")
    source.write_text("0\n1\n2\n3\n4\n5\n")
    options |= {"each_row": send, "params": {"table": table, "faults": {2: "abort"}}, "workers": 1}
    run = ledger.schedule(source, 3, **options)
    failure_of(run)
    shutil.copy("other.sqlite", "backup")
    run.resume().wait()
    shutil.copy("backup", "other.sqlite")
    assert ledger.schedule(source, 3, **options).wait().rows_done == 6
    assert (shop.numbers(table), calls().count(0)) == (list(range(6)), 1)
    assert numbers_returned(run) == [(n + 1, n) for n in range(6)]


@pytest.mark.parametrize("place", ["sqlite target"], indirect=True)
def test_a_save_that_only_the_target_has_is_counted(place, monkeypatch):
    ledger, shop, options = place
    table = shop.new_table()
    # The pool's processes are forked with this: they die between the target's commit and the ledger's.
    monkeypatch.setattr("bridge.worker.saving.Saver._save", lambda *_: os._exit(1))
    run = start(ledger, 4, options=options | {"retries": 0}, table=table, faults={2: "later"})
    assert (failure_of(run).rows_done, shop.numbers(table)) == (2, [0, 1])


def test_python_rows_come_back_from_a_file_of_rejects_as_they_were_given(local):
    rows = [3, "=3", {"n": 3, "tags": (None, 1.5)}]
    run = local.schedule(rows, each_row=row_functions.reject, max_rejects=3)
    run.wait()
    assert [each.value for each in run.rejects()] == rows
    assert "--each-row tests.row_functions:reject" in local.fanout("rejects", run.id, "-o", "bad.csv").stdout
    again = local.schedule("bad.csv", each_row=row_functions.echo)
    again.wait()
    assert json.dumps([each.result for each in again.results()]) == json.dumps(rows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"each_row": send, "handler": send}, "handler or each_row, not both"),
        ({"each_row": send, "table": "t"}, "not both"),
        ({"each_row": "os:getcwd"}, r"must take \(row\) or \(row, chunk\)"),
        ({"handler": send, "row_concurrency": 2}, "needs each_row"),
        ({"each_row": send, "row_concurrency": 0}, "at least 1"),
    ],
)
def test_options_that_cannot_work_are_refused(local, options, message):
    with pytest.raises(UsageError, match=message):
        local.schedule([1], **options)


def test_a_caught_error_of_postgresql_costs_only_its_row(postgres_url):
    def write(n, chunk):
        chunk.connection.execute(sa.text("CREATE TABLE IF NOT EXISTS t (n int)"))
        try:
            chunk.connection.execute(sa.text(f"INSERT INTO t VALUES (6 / {n})"))
        except sa.exc.DataError:
            return

    handled = run_handler(write, [1, 0, 2], each_row=True, database_url=postgres_url)
    assert [each.value for each in handled.rejects] == [0]
    with Database(postgres_url).transaction() as connection:
        assert connection.scalars(sa.text("SELECT n FROM t")).all() == [6, 3]


def test_only_the_last_chunk_keeps_its_worker_through_a_short_backoff(local):
    run = start(local, 4, options={"chunk_size": 2}, faults={1: "flaky", 3: "flaky"})
    assert run.wait().rows_done == 4
    assert sorted(calls()) == [0, 1, 1, 2, 3, 3]
    tickets = local.sql("SELECT number, delivery FROM bridge_chunks WHERE number >= 0 ORDER BY number")
    assert tickets == [(0, 2), (1, 1)]


def test_rows_before_a_result_that_cannot_be_kept_stay_finished(local):
    run = start(local, 6, faults={"3": "odd result"})
    failed = failure_of(run)
    assert (failed.rows_done, ":4: what the function returned cannot be kept" in failed.error) == (3, True)
    run.resume().wait()
    assert calls() == [0, 1, 2, 3, 3, 4, 5]
