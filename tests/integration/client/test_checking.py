"""An append into an existing table finds its bad values before any row lands."""

import json
from datetime import date
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from msgspec import structs

from bridge import ServiceError
from bridge.coordination import checking
from bridge.ledger.completion import NEW_CHUNK
from bridge.ledger.ledger import job_of
from bridge.ledger.migrations.versions import r0005_no_check_step
from bridge.ledger.schema import chunks
from tests.sites import Site, failure_of
from tests.unit.sources.reading import buffers


@pytest.fixture(autouse=True)
def many_batches():
    with buffers(200, 50, head=100):
        yield


def write(cells, name="day.csv"):
    rows = [{"n": n, "v": cell} for n, cell in enumerate(cells)]
    lines = map(json.dumps, rows) if "json" in name else ["n,v", *(f"{r['n']},{r['v']}" for r in rows)]
    Path(name).write_text("\n".join(lines))
    return name


def test_a_bad_value_at_the_end_lands_nothing_until_it_is_allowed(database_url, tmp_path):
    with Site("local", tmp_path, database_url=database_url) as site:
        table = site.new_table("n bigint, v integer")
        run = site.schedule(write([*range(298), "lots", 2**70]), 100, table=table)
        for limit in (0, 1):
            report = failure_of(run)
            assert (report.rows_done, report.rows_rejected, site.numbers(table)) == (0, 2, [])
            assert f"2 rows were rejected, more than max_rejects ({limit}); line 300" in report.error
            assert [reject.line for reject in run.rejects()] == [300, 301]
            run.resume(max_rejects=limit + 1)
        assert (run.wait().rows_done, site.numbers(table)) == (298, list(range(298)))
        assert [reject.line for reject in run.rejects()] == [300, 301]


@pytest.mark.parametrize("name", ["day.csv", "day.jsonl"])
def test_the_same_command_loads_all_once_the_table_is_mended(local, name):
    local.sql("CREATE TABLE t (n bigint, v varchar(2))")
    run = local.schedule(write(range(101), name), 50, table="t")
    assert (failure_of(run).rows_rejected, local.numbers("t")) == (1, [])
    local.sql("DROP TABLE t")
    local.sql("CREATE TABLE t (n bigint, v varchar(3))")
    report = local.schedule(name, 50, table="t").wait()
    assert (report.id, report.rows_rejected, local.numbers("t")) == (run.id, 0, list(range(101)))


def test_values_are_judged_as_the_whole_file_reads_them(local):
    """The first rows alone would put the month first."""
    table = local.new_table("n bigint, v date")
    cells = ["01/13/2026", *["2026-01-01"] * 200, "13/01/2026", "14/01/2026"]
    run = local.schedule(write(cells), 100, table=table)
    assert (failure_of(run).rows_rejected, local.numbers(table)) == (1, [])
    assert [reject.line for reject in run.rejects()] == [2]
    assert run.resume(max_rejects=1).wait().rows_done == 202
    assert local.sql(f"SELECT max(v) FROM {table}") == [(str(date(2026, 1, 14)),)]


@pytest.mark.parametrize("last", [5, "lots"])
def test_a_file_within_its_limit_is_not_read_a_second_time(local, last, monkeypatch):
    monkeypatch.setattr(checking, "_find_rejects", None)
    table = local.new_table("n bigint, v integer")
    report = local.schedule(write([*range(99), last]), 50, table=table, max_rejects=1).wait()
    assert report.rows_done == 99 + (last == 5)


def test_an_import_whose_check_cannot_be_made_is_not_resumed(local):
    table = local.new_table("n bigint, v integer")
    run = local.schedule(write([1, "lots"]), 1, table=table)
    failure_of(run)
    local.sql("DELETE FROM bridge_payloads WHERE number = 1")
    with pytest.raises(ServiceError, match="the staged chunk is missing"):
        run.resume(max_rejects=1)
    assert (run.status().rows_rejected, local.numbers(table)) == (1, [])


@pytest.mark.parametrize(("state", "step"), [("failed", "failed"), ("running", "queued")])
def test_a_check_that_was_a_step_is_made_by_a_resume(local_on_each_database, state, step):
    site = local_on_each_database
    table = site.new_table("n bigint, v integer")
    run = site.schedule(write([1, "lots", "more"]), 1, table=table)
    failure_of(run)
    with run._ledger.locked(run.id) as (connection, record):
        job = structs.replace(job_of(connection, run.id), needs_check=False)
        record.update(connection, job=job, state=state)
        row = NEW_CHUNK | {"import_id": run.id, "number": -4, "rows": 0, "state": step}
        connection.execute(chunks.insert(), row)
        with Operations.context(MigrationContext.configure(connection)):
            r0005_no_check_step.upgrade()
    assert run.status().state == "failed"
    assert (failure_of(run.resume(max_rejects=1)).rows_rejected, site.numbers(table)) == (2, [])
    assert (run.resume(max_rejects=2).wait().rows_rejected, site.numbers(table)) == (2, [0])


def test_one_odd_cell_at_the_end_has_its_column_read_by_the_workers(local):
    table = local.new_table("n bigint, v bigint")
    local.schedule(write([*range(200), "(7)"]), 100, table=table).wait()
    assert local.sql(f"SELECT v FROM {table} WHERE n = 200") == [(-7,)]


def test_cells_that_were_clean_are_judged_again_by_a_column_that_was_narrowed(local):
    local.sql("CREATE TABLE t (n bigint, v varchar(3))")
    run = local.schedule(write(["abc", "de", "f,g"]), table="t")
    failure_of(run)
    local.sql("DROP TABLE t")
    local.sql("CREATE TABLE t (n bigint, v varchar(2))")
    assert (run.resume(max_rejects=2).wait().rows_rejected, local.numbers("t")) == (2, [1])
