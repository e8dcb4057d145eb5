"""Permits, and the errors by which a handler steers its import."""

from pathlib import Path

import pytest

import bridge
from bridge.coordination.pruning import prune
from tests import api_handlers
from tests.api_handlers import calls
from tests.sites import eventually, failure_of, numbers_file


def throttled(site, source, chunk_size, **params):
    params["calls"] = str(Path("calls").resolve())
    return site.schedule(source, chunk_size, handler=api_handlers.throttled, params=params, retries=0)


def raising(site, error, argument, times, **options):
    table = site.new_table()
    params = {"calls": "calls", "table": table, "error": error, "argument": argument, "times": times}
    return site.schedule(range(6), 2, handler=api_handlers.raising, params=params, **options), table


def chunks_called():
    return [int(index) for index, _ in calls("calls")]


@pytest.mark.parametrize("writing", [False, True])
def test_imports_of_one_name_share_evenly_spaced_permits(local_on_each_database, writing):
    params = {"rate": "20/s", "name": "crm", "threads": 2, "writing": writing}
    for run in [throttled(local_on_each_database, range(10), 5, **params) for _ in range(2)]:
        run.wait()
    began = min(float(asked_at) for asked_at, _, _ in calls("calls"))
    times = sorted(float(at) - began for _, at, _ in calls("calls"))
    assert len(times) == 20
    assert [number for number, at in enumerate(times) if at < number / 20 - 0.002] == []


def test_an_import_has_its_own_throttle_until_it_is_pruned(local):
    for _ in range(2):
        run = throttled(local, [1], 1, rate="1/d")
        run.wait(timeout=60)
    local.sql("UPDATE bridge_throttles SET permitted_at = permitted_at - 86401 WHERE rowid = 1")
    prune(run._ledger, 0)
    assert local.sql("SELECT rowid FROM bridge_throttles") == [(2,)]


def test_a_place_names_each_rows_file_and_line(local):
    a, b = numbers_file(2, "a.csv"), numbers_file(1, "b.csv", start=2)
    run = throttled(local, bridge.files(a, b), 2, rate="1000/s")
    run.wait()
    assert sorted(key for *_, key in calls("calls")) == [
        f"{run.id}:{at}" for at in (f"{a}:2", f"{a}:3", f"{b}:2")
    ]


def test_retry_later_frees_the_worker_and_uses_no_retry(local_on_each_database):
    site = local_on_each_database
    run, table = raising(site, "RetryLater", 0.7, times=2, retries=0, workers=1)
    run.wait()
    assert chunks_called() == [0, 1, 2, 0, 0]
    first, second, third = (float(at) for index, at in calls("calls") if index == "0")
    assert min(second - first, third - second) >= 0.69
    assert site.numbers(table) == list(range(6))


def test_a_postponed_chunk_shows_why_and_a_resume_ends_its_wait(local):
    run, table = raising(local, "RetryLater", 3600, times=1)
    eventually(lambda: local.numbers(table) == [2, 3, 4, 5])
    eventually(lambda: "its handler asked to retry in 3600 s" in local.fanout("status", run.id).stdout)
    run.cancel()
    assert failure_of(run).state == "cancelled"
    assert run.resume().wait(timeout=60).rows_done == 6


def test_a_permanent_error_fails_its_chunk_alone_with_no_retry(local):
    run, table = raising(local, "PermanentError", "no such list", times=1, workers=1)
    assert failure_of(run).error == "chunk 0 failed: no such list"
    assert (chunks_called(), local.numbers(table)) == ([0, 1, 2], [2, 3, 4, 5])


def test_an_aborted_import_stops_and_can_be_resumed(local_on_each_database):
    site = local_on_each_database
    run, table = raising(site, "AbortImport", "the key was revoked", times=1, workers=1)
    report = failure_of(run)
    assert (report.state, report.error) == ("failed", "chunk 0 aborted the import: the key was revoked")
    assert (chunks_called(), site.numbers(table)) == ([0], [])
    run.resume().wait()
    assert site.numbers(table) == list(range(6))
