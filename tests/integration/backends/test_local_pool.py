"""The local pool keeps its import's lease true: never stalled while it works, or after it was resumed."""

import gc
import signal
import sys
from pathlib import Path

import pytest

from bridge import ImportFailed, get_import
from bridge.backends.local import pool
from bridge.coordination import resuming
from bridge.ledger import lifecycle, queries
from tests import handlers
from tests.sites import eventually, failure_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only there is the pool forked")


def failed_import(site):
    job = site.recording(fault="raise", at=[0])
    run = job.start(range(5), retries=0)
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


def test_the_pool_does_not_collect_the_callers_heap(local, request):
    gc.unfreeze()  # as in a user's program
    request.addfinalizer(gc.freeze)
    run = local.schedule([1], handler=handlers.collects_inherited_objects)
    run.wait()
    assert list(run.results()) == [False]
    assert handlers.collects_inherited_objects([])


def test_waiting_goes_on_if_another_caller_resumes_at_the_last_moment(local, monkeypatch):
    run = failed_import(local)
    failure_of(run)
    other = get_import(run.id, **local.settings)
    resume_before_the_next_report(monkeypatch, other.resume)
    assert run.wait().rows_done == other.wait().rows_done == 5


def test_waiting_trusts_a_pool_that_its_own_handle_started_since(local, monkeypatch):
    run = failed_import(local)
    failure_of(run)
    # The new pool's lease runs out and is not renewed, as when the machine holds it up.
    monkeypatch.setattr(lifecycle, "keep_caller_alive", lambda *_: None)

    def resume():
        run.resume()
        local.sql("UPDATE bridge_imports SET caller_due_at = 0")

    resume_before_the_next_report(monkeypatch, resume)
    assert run.wait().rows_done == 5


def test_a_leaving_pool_does_not_stall_what_another_caller_resumed(local_on_each_database, monkeypatch):
    def leave_late(pool, caller):
        Path("leaving").touch()
        eventually(Path("resumed").exists)
        leave(pool, caller)

    leave = pool._Pool.leave
    monkeypatch.setattr(pool._Pool, "leave", leave_late)
    run = failed_import(local_on_each_database)
    eventually(Path("leaving").exists)
    resuming.resume(run._ledger, run.id, run._backend, {})  # its pool is yet to start
    Path("resumed").touch()
    run._pool.join()
    report = run.status()
    assert (report.state, report.stalled) == ("running", False)


def test_waiting_does_not_join_a_pool_begun_after_the_end_that_it_saw(local, monkeypatch):
    def resume_after(*given, **options):
        monkeypatch.setattr(queries, "report", report)
        seen = report(*given, **options)
        run.resume(chunk_timeout=60)
        return seen

    job = local.recording(fault="block", at=[0], fault_first=True)
    run = job.start(range(5), retries=0, chunk_timeout=0.5)
    failure_of(run)
    report = queries.report
    monkeypatch.setattr(queries, "report", resume_after)
    failure_of(run)
    job.mend()
    assert run.wait().rows_done == 5


def test_a_pool_stopped_before_it_began_shows_as_stalled_at_once(local, monkeypatch):
    def stop_first(*given):
        signal.raise_signal(signal.SIGTERM)
        return real(*given)

    real = pool._Pool
    monkeypatch.setattr(pool, "_Pool", stop_first)
    with pytest.raises(ImportFailed, match="is stalled with 0 of 5"):
        local.recording().start(range(5)).wait(timeout=60)


def test_a_pool_that_worked_on_after_a_resume_shows_as_stalled_at_once(local):
    job = local.recording(seconds=0.1)
    run = job.start(range(1000), 1, workers=1)
    eventually(job.attempts)
    resuming.resume(run._ledger, run.id, run._backend, {})
    begun = len(job.attempts())
    eventually(lambda: len(job.attempts()) > begun + 8)  # by when it has looked at the ledger again
    run._pool.terminate()
    with pytest.raises(ImportFailed, match="is stalled"):
        run.wait(timeout=60)
