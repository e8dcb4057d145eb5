import itertools

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bridge.core.errors import SourceError, UsageError
from bridge.core.report import Reject
from bridge.core.rows import Kind
from bridge.sources.batches import make_rows, single_column
from bridge.sources.chunking import Cutter, cut
from bridge.sources.options import ReadOptions


def batches(sizes):
    for start, stop in itertools.pairwise(itertools.accumulate(sizes, initial=1)):
        yield single_column(Kind.LINES, [f"{n:06}" for n in range(start, stop)], range(start, stop))


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(0, 20)), st.integers(1, 50))
def test_chunks_are_exact_and_in_order(sizes, chunk_size):
    chunks = list(cut(batches(sizes), chunk_size, ReadOptions()))
    whole, rest = divmod(sum(sizes), chunk_size)
    assert list(map(len, chunks)) == [chunk_size] * whole + [rest] * (rest > 0)
    numbers = list(range(1, sum(sizes) + 1))
    assert [int(row) for chunk in chunks for row in chunk.to_list()] == numbers
    assert [place for chunk in chunks for place in chunk.places.to_pylist()] == numbers


def test_a_million_rows_make_334_chunks():
    rows = make_rows(Kind.TYPED, pa.table({"a": pa.nulls(10**6)}), range(10**6))
    assert list(map(len, cut([rows], 3000, ReadOptions()))) == [3000] * 333 + [1000]


@pytest.mark.parametrize(
    ("widths", "options", "size"),
    [
        ([80] * 120_000, {}, 50_000),
        ([1000] * 30_000, {}, 4100),
        ([5 * 2**20] * 2, {}, 1),
        ([3 * 2**20, *[10] * 60_000], {}, 50_000),  # one long cell does not decide
        ([80] * 20_000, {"max_chunk_bytes": 2**20}, 2100),
        ([], {}, 50_000),
    ],
)
def test_the_chosen_size_goes_by_the_width_of_the_rows(widths, options, size):
    rows = single_column(Kind.LINES, ["x" * width for width in widths], range(len(widths)))
    cutter = Cutter(None, ReadOptions(**options))
    chunks = list(cutter.cut(rows.slice(start, 7000) for start in range(0, len(rows), 7000)))
    whole, rest = divmod(len(rows), size)
    assert (cutter.size, list(map(len, chunks))) == (size, [size] * whole + [rest] * (rest > 0))


def test_rejects_pass_and_fill_no_chunk():
    reject = Reject(2, "x", "bad")
    first, second = batches([1, 1])
    passed, chunk = cut([first, reject, second], 2, ReadOptions())
    assert (passed, len(chunk)) == (reject, 2)


def test_the_limit_on_chunks():
    assert len(list(cut(batches([4, 2]), 2, ReadOptions(max_chunks=3)))) == 3
    with pytest.raises(SourceError, match="--max-chunks"):
        list(cut(batches(itertools.repeat(5)), 2, ReadOptions(max_chunks=3)))


def test_the_limit_on_bytes_measures_the_chunk_not_its_batch():
    options = ReadOptions(max_chunk_bytes=100)  # a row takes ten
    assert len(list(cut(batches([1000]), 10, options))) == 100
    with pytest.raises(SourceError, match=r"row 1 .*--max-chunk-bytes.*--chunk-size"):
        list(cut(batches(itertools.repeat(3)), 10**7, options))


@pytest.mark.parametrize("size", [0, -1, 1.5, "3", True])
def test_a_bad_chunk_size(size):
    with pytest.raises(UsageError, match="chunk_size"):
        list(cut([], size, ReadOptions()))
