"""The local pool keeps its import's lease true: never stalled while it works, or after it was resumed."""

import sys
from pathlib import Path

import pytest

from bridge import ImportFailed, get_import, resuming
from bridge.backends import local_pool
from bridge.ledger import lifecycle, queries
from tests import handlers
from tests.sites import eventually

LONG_LEASE = 600  # which no pause of a busy machine outlasts


def failed_import(site, **options):
    job = site.recording(fault="raise", at=[0])
    run = job.start(range(5), retries=0, **options)
    eventually(lambda: run.status().state == "failed")
    job.mend()
    return run


def resume_before_the_next_report(monkeypatch, resume):
    def resume_first(*given, **options):
        monkeypatch.setattr(queries, "report", report)
        resume()
        return report(*given, **options)

    report = queries.report
    monkeypatch.setattr(queries, "report", resume_first)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the pool forked")
def test_the_pool_does_not_collect_the_callers_heap(local):
    run = local.schedule([1], handler=handlers.collects_inherited_objects)
    run.wait()
    assert list(run.results()) == [False]
    assert handlers.collects_inherited_objects([])


def test_waiting_goes_on_if_another_caller_resumes_at_the_last_moment(local, monkeypatch):
    run = failed_import(local)
    with pytest.raises(ImportFailed):
        run.wait()
    other = get_import(run.id, **local.settings)
    resume_before_the_next_report(monkeypatch, lambda: other.resume(lease_seconds=LONG_LEASE))
    assert run.wait().rows_done == other.wait().rows_done == 5


def test_waiting_trusts_a_pool_that_its_own_handle_started_since(local, monkeypatch):
    run = failed_import(local)
    with pytest.raises(ImportFailed):
        run.wait()
    # Each lease has run out as soon as it is given, as for a pool that the machine holds up.
    monkeypatch.setattr(lifecycle, "keep_caller_alive", lambda *_: None)

    def resume():
        run.resume()
        local.sql("UPDATE bridge_imports SET caller_due_at = 0")

    resume_before_the_next_report(monkeypatch, resume)
    assert run.wait().rows_done == 5


@pytest.mark.skipif(sys.platform != "linux", reason="only there does the pool inherit the patch")
def test_a_leaving_pool_does_not_stall_what_another_caller_resumed(local_on_each_database, monkeypatch):
    def leave_late(pool, caller):
        Path("leaving").touch()
        eventually(Path("resumed").exists)
        leave(pool, caller)

    leave = local_pool._Pool.leave
    monkeypatch.setattr(local_pool._Pool, "leave", leave_late)
    run = failed_import(local_on_each_database, lease_seconds=LONG_LEASE)
    eventually(Path("leaving").exists)
    resuming.resume(run._ledger, run.id, run._backend, {})  # its pool is yet to start
    Path("resumed").touch()
    run._pool.join()
    report = run.status()
    assert (report.state, report.stalled) == ("running", False)
