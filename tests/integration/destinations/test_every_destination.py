"""What every destination promises. A new one adds a line to `DESTINATIONS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pytest

from bridge import UsageError
from tests import handlers
from tests.columnar import DeltaLake, DuckDBFile
from tests.sites import Site, failure_of, numbers_file


@dataclass
class Place:
    """An empty destination with one integer column, `n`."""

    options: dict
    numbers: Callable[[], list[int]]  # what it holds, sorted, by a reader that is not ours


def handler(site, request):
    table = site.new_table()
    return Place({"handler": handlers.insert, "params": {"table": table}}, lambda: site.numbers(table))


def sql_table(site, request, **options):
    table = site.new_table()
    return Place({"table": table, **options}, lambda: site.numbers(table))


def in_target(make, **options):
    def place(site, request):
        url = f"sqlite:///{site.folder}/target.sqlite"
        made = make(site.enter_context(Site("local", site.folder, database_url=url)), request, **options)
        return Place(made.options | {"target": url}, made.numbers)

    return place


def columnar(kind):
    def place(site, request):
        there = kind(site.folder)
        options = {"target": there.target, "table": "t", "types": {"n": "bigint"}}
        # A failed import drops the table that it made.
        return Place(options, lambda: [n for (n,) in there.rows("t")] if there.has("t") else [])

    return place


DESTINATIONS = {
    "handler": handler,
    "table": sql_table,
    "table-atomic": lambda site, request: sql_table(site, request, atomic=True),
    "target-handler": in_target(handler),
    "target-table": in_target(sql_table),
    "target-table-atomic": in_target(sql_table, atomic=True),
    "duckdb": columnar(DuckDBFile),
    "delta": columnar(DeltaLake),
}


@pytest.fixture(params=DESTINATIONS)
def place(request, local):
    return DESTINATIONS[request.param](local, request)


def test_a_file_lands_once_and_another_beside_it(local, place):
    first, second = numbers_file(25), numbers_file(5, "second.csv", start=25)
    reports = [local.schedule(source, 10, **place.options).wait() for source in (first, second, first)]
    assert [report.already_loaded for report in reports] == [False, False, True]
    assert [report.rows_done for report in reports] == [25, 5, 25]
    assert place.numbers() == list(range(30))


def test_a_bad_row_is_reported_and_a_resume_needs_no_source(local, place):
    Path("day.csv").write_text("n\n0\n1\nbad\n2\n3\n")
    run = local.schedule("day.csv", 2, max_in_flight=1, **place.options)
    assert failure_of(run).rows_done == len(place.numbers())
    Path("day.csv").unlink()
    report = run.resume(max_rejects=1).wait()
    assert (report.rows, report.rows_done, report.rows_rejected) == (5, 4, 1)
    assert [(reject.line, reject.text) for reject in run.rejects()] == [(4, "bad")]
    assert place.numbers() == [0, 1, 2, 3]


def test_mended_rejects_join_the_other_rows_by_the_advised_command(local, place):
    Path("day.csv").write_text("n\n0\nbad\n2\n")
    report = local.schedule("day.csv", max_rejects=1, **place.options).wait()
    params = [f"--param={name}={value}" for name, value in place.options.get("params", {}).items()]
    said = local.import_mended(report.id, {'"bad"': '"1"'}, *params)
    assert ("the same params" in said) == bool(params)
    assert place.numbers() == [0, 1, 2]


def test_an_import_that_is_given_up_leaves_only_the_rows_that_it_reported(local, place):
    Path("day.csv").write_text("n\n0\n1\nbad\n2\n3\n")
    run = local.schedule("day.csv", 2, max_in_flight=1, **place.options)
    failure_of(run)
    local.fanout("prune", run.id)
    with pytest.raises(UsageError, match="given up"):
        run.resume(max_rejects=1)
    assert len(place.numbers()) == run.status().rows_done
    assert not local.sql(f"SELECT name FROM sqlite_master WHERE name LIKE '%{run.id}%'")
