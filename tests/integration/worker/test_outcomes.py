"""Rejects, callbacks, results and the guard on a chunk's transaction."""

import signal
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests import handlers
from tests.sites import failure_of, numbers_file


@pytest.fixture
def site(local_on_each_database):
    return local_on_each_database


def stage_tables(site):
    return [name for name in sa.inspect(site.database.engine).get_table_names() if "stage" in name]


@pytest.mark.parametrize(
    ("fault", "cause"), [("commit", "do not commit"), ("roll_back", "ended early"), ("exit", "SystemExit")]
)
def test_a_handler_cannot_end_its_transaction(site, fault, cause):
    job = site.recording(fault=fault, at=[0])
    assert cause in failure_of(job.start(range(5), retries=0)).error
    assert job.numbers() == []


def test_a_handlers_threads_cannot_begin_its_transaction(site):
    table = site.new_table()

    def start(**params):
        return site.schedule(
            range(5), handler=handlers.write_in_threads, params={"table": table, **params}, retries=0
        )

    assert "own thread" in failure_of(start(taken_first=False)).error
    start(taken_first=True).wait()
    assert site.numbers(table) == list(range(5))


def test_a_handler_can_end_its_own_processes(local):
    run = local.schedule([1], handler=handlers.end_own_child)
    run.wait()
    assert list(run.results()) == [-signal.SIGTERM]


def test_a_store_may_be_given_as_a_path(local, tmp_path):
    assert local.schedule([1], handler=handlers.echo, store_url=tmp_path / "store").wait().rows_done == 1


def test_a_handlers_rejects_keep_their_line_text_and_reason(site):
    Path("in.csv").write_text('n,note\n2,"two\nlines"\n3,nul \0 é\n4,\n')
    run = site.schedule("in.csv", 2, handler=handlers.reject_odd, max_rejects="34%")
    report = run.wait()
    assert (report.rows, report.rows_done, report.rows_rejected) == (3, 2, 1)
    [reject] = run.rejects()
    assert (reject.line, reject.reason, reject.cells) == (4, "it is odd", {"n": "3", "note": "nul \0 é"})


def test_passing_max_rejects_stops_the_import_until_it_is_raised(local):
    run = local.schedule(
        numbers_file(3000), 100, handler=handlers.reject_odd, max_rejects=60, max_in_flight=1
    )
    report = failure_of(run)
    assert (report.chunks_done, report.rows_rejected) == (2, 100)
    assert report.error == "100 rows were rejected, more than max_rejects (60); line 3: it is odd"
    assert failure_of(run.resume()).chunks_done == 2
    report = run.resume(max_rejects="50%").wait()
    assert report.rows_done == report.rows_rejected == 1500
    assert [reject.line for reject in run.rejects()] == list(range(3, 3002, 2))


def test_a_row_found_bad_while_reading_stops_everything_by_default(site):
    Path("in.csv").write_text("k,n\na,1\nb,2,3\nc,4\n")
    table = site.new_table("k text, n bigint")
    report = failure_of(site.schedule("in.csv", table=table))
    assert (report.rows, report.rows_done, report.rows_rejected) == (3, 0, 1)
    assert site.numbers(table) == []
    assert site.schedule("in.csv", table=table, max_rejects=1).wait().id == report.id
    assert site.numbers(table) == [1, 4]


def test_an_atomic_import_lands_whole_or_not_at_all(site):
    table = site.new_table("n bigint PRIMARY KEY")
    site.sql(f"INSERT INTO {table} VALUES (17)")
    run = site.schedule(numbers_file(30), 10, table=table, atomic=True)
    report = failure_of(run)
    assert (report.rows_done, report.rows_rejected, [r.line for r in run.rejects()]) == (0, 1, [19])
    assert site.numbers(table) == [17]
    site.sql(f"UPDATE {table} SET n = 99")
    report = run.resume().wait()
    assert (report.rows_done, report.rows_rejected, list(run.rejects())) == (30, 0, [])
    assert site.numbers(table) == [*range(30), 99]
    assert stage_tables(site) == []


def test_on_failure_runs_once_for_each_failure(site):
    log = site.new_table()
    Path("callback_table").write_text(log)
    job = site.recording(fault="raise", at=[1, 2])
    run = job.start(numbers_file(30), retries=0, on_failure=handlers.call_back, on_success=handlers.call_back)
    assert failure_of(run).error == "chunk 1, chunk 2 failed; chunk 1: ValueError: no luck with chunk 1"
    failure_of(run.resume())
    job.mend()
    run.resume().wait()
    run.resume().wait()
    assert Path("calls").read_text().split() == ["failed", "failed", "succeeded"]
    assert site.numbers(log) == [10, 10, 30]


def test_a_broken_on_success_fails_the_import_and_alone_runs_on_resume(local):
    log = local.new_table()
    Path("callback_table").write_text(log)
    Path("raise").touch()
    job = local.recording()
    run = job.start(numbers_file(5), retries=0, on_success=handlers.call_back)
    assert failure_of(run).error == "on_success failed: RuntimeError: the callback is broken"
    Path("raise").unlink()
    run.resume().wait()
    assert (local.numbers(log), len(job.attempts())) == ([5], 1)


def test_a_long_write_on_sqlite_costs_no_other_chunk_its_lease(local):
    job = local.recording(fault="block", at=[0], seconds=0.5)
    run = job.start(range(40), retries=0, lease_seconds=3)
    job.wait_until_blocked(0)
    with pytest.raises(TimeoutError):
        run.wait(timeout=6)
    job.mend()
    run.wait()
    assert len(job.attempts()) == 4


def test_a_long_write_on_sqlite_extends_the_leases_that_it_kept_from_renewal(local):
    waiting = local.recording(fault="block", at=[0], fault_first=True)
    run = waiting.start(range(5))  # its lease is so long that nothing renews it meanwhile
    waiting.wait_until_blocked(0)
    leases = (
        "SELECT due_at, caller_due_at FROM bridge_chunks JOIN bridge_imports ON id = import_id "
        f"WHERE id = '{run.id}'"
    )
    [before] = local.sql(leases)
    writing = local.recording(fault="block", at=[0])
    writer = writing.start(range(5), lease_seconds=4)
    writing.wait_until_blocked(0)
    time.sleep(1.5)
    writing.mend()
    writer.wait()
    [after] = local.sql(leases)
    assert min(late - early for early, late in zip(before, after, strict=True)) >= 1.5
    waiting.mend()
    run.wait()
