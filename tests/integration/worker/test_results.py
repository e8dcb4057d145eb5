"""Results are kept whatever their size, and `fanout results` writes them out."""

import csv
import datetime as dt
import json
import random
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import bridge
from bridge.cli.output import Output
from bridge.cli.results import results
from bridge.coordination.pruning import prune
from tests import handlers, row_functions
from tests.sites import failure_of, numbers_file


def unkeepable(rows):
    return object()


def large(rows):
    return "x" * 5000


def test_a_result_larger_than_a_statement_is_kept(local_on_each_database):
    rows = [random.Random(0).randbytes(9 * 2**20), "y"]
    run = local_on_each_database.schedule(rows, 1, handler=handlers.echo)
    assert run.wait().warnings == []
    assert list(run.results()) == [[row] for row in rows]


@pytest.mark.parametrize("function", [{"handler": handlers.echo}, {"each_row": row_functions.echo}])
def test_a_large_result_stays_in_the_store_until_it_is_pruned(local, function):
    run = local.schedule(["x" * 70_000], store_url="store", **function)
    run.wait()
    [result] = run.results()
    assert "x" * 70_000 in result
    assert local.sql("SELECT count(*) FROM bridge_saves WHERE length(result) > 100") == [(0,)]
    prune(run._ledger, 0)
    assert (list(Path("store").iterdir()), local.sql("SELECT count(*) FROM bridge_saves")) == ([], [(0,)])


def test_a_result_that_cannot_be_kept_fails_its_chunk(local):
    assert (
        "what the function returned cannot be kept"
        in failure_of(local.schedule([1], handler=unkeepable)).error
    )
    source = numbers_file(1)
    assert (
        "past the limit of 4,000"
        in failure_of(local.schedule(source, handler=large, max_chunk_bytes=4000)).error
    )
    run = local.schedule(source, handler=large)
    run.wait()
    assert list(run.results()) == ["x" * 5000]


def test_the_three_formats_hold_the_same_results(local):
    day = dt.date(2026, 1, 31)
    rows = [
        {"id": 2**60, "note": "=1+1", "day": day, "mixed": 1, "price": Decimal("-1.10")},
        {"id": 2, "mixed": "a", "tags": [day]},
        None,
    ]
    run = local.schedule(rows, 2, each_row=row_functions.echo)
    run.wait()
    for name in ("out.jsonl", "out.csv", "out.parquet"):
        results(Output(as_json=False), run.id, name, **local.settings)
    lines = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert lines[1:] == [
        {"line": 2, "result": {"id": 2, "mixed": "a", "tags": ["2026-01-31"]}},
        {"line": 3, "result": None},
    ]
    assert local.fanout("results", run.id, "--json") == lines
    columns = {
        "line": [1, 2, 3],
        "result.id": [2**60, 2, None],
        "result.note": ["=1+1", None, None],
        "result.day": [day, None, None],
        "result.mixed": ["1", "a", None],
        "result.price": ["-1.10", None, None],
        "result.tags": [None, '["2026-01-31"]', None],
    }
    assert pq.read_table("out.parquet").to_pydict() == columns
    header, first, *_ = csv.reader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert (header, first) == (list(columns), ["1", str(2**60), "'=1+1", "2026-01-31", "1", "-1.10", ""])
    with pytest.raises(bridge.UsageError, match="gives its format"):
        results(Output(as_json=False), run.id, "out.txt", **local.settings)


def test_a_result_names_its_file_or_its_chunk(local, capsys):
    source = bridge.files(numbers_file(1, "a.csv"), numbers_file(1, "b.csv", start=1))
    for function in ({"each_row": row_functions.echo}, {"handler": handlers.echo}):
        run = local.schedule(source, 1, **function)
        run.wait()
        results(Output(as_json=False), run.id, None, **local.settings)
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()][1::2] == [
        {"file": str(Path("b.csv").resolve()), "line": 2, "result": {"n": "1"}},
        {"chunk": 1, "result": [{"n": "1"}]},
    ]
