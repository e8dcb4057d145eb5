"""Rates, delays and places, through `bridge.testing`."""

import asyncio
import email.utils
import time
from datetime import timedelta
from pathlib import Path

import pytest

import bridge
from bridge import AbortImport, PermanentError, RetryLater, UsageError
from bridge.core.rates import interval_of
from bridge.testing import run_handler


@pytest.mark.parametrize(
    ("rate", "interval"),
    [("10/s", 0.1), ("0.5/sec", 2), ("600/m", 0.1), ("40/15 minutes", 22.5), ("2/h", 1800), ("1/day", 86400)],
)
def test_a_rate_gives_its_interval(rate, interval):
    assert interval_of(rate) == interval


@pytest.mark.parametrize("rate", ["10", 10, "0/s", "1/0s", "-1/s", "10/ms", "1/2d", "nan/s", None])
def test_a_bad_rate_is_refused(rate):
    with pytest.raises(UsageError, match="such as '10/s'"):
        run_handler(lambda rows, chunk: chunk.throttle(rate), [1])


def test_a_delay_is_a_number_or_a_header():
    assert [RetryLater(delay).seconds for delay in (30, "30", timedelta(minutes=1), -1)] == [30, 30, 60, 0]
    assert 500 < RetryLater(email.utils.formatdate(time.time() + 600, usegmt=True)).seconds <= 600
    for delay in ("soon", None, float("nan"), float("inf"), time.time()):
        with pytest.raises(UsageError, match="RetryLater takes"):
            RetryLater(delay)


def test_nothing_waits_and_a_postponed_chunk_runs_again():
    answers = [200, 429, 200, 200]

    def send(rows, chunk):
        for row in rows:
            chunk.throttle("1/h")
            if answers.pop(0) == 429:
                chunk.reject(row, "forgotten with its attempt")
                raise RetryLater(30)
        return chunk.import_id

    handled = run_handler(send, ["a", "b"])
    assert (handled.permits, handled.delays, handled.results) == (4, [30], ["test"])
    assert (handled.rows_done, handled.rejects) == (2, [])


@pytest.mark.parametrize(
    ("errors", "meant"),
    [
        ([RetryLater(1), RetryLater(2)], RetryLater),
        ([RetryLater(1), ValueError()], ExceptionGroup),
        ([RetryLater(1), PermanentError()], PermanentError),
        ([PermanentError(), ValueError(), AbortImport()], AbortImport),
    ],
)
def test_a_task_group_raises_its_gravest_error(errors, meant):
    async def fail(error):
        raise error.with_traceback(None)

    async def send(rows):
        async with asyncio.TaskGroup() as group:
            for error in errors:
                group.create_task(fail(error))

    with pytest.raises(meant):
        run_handler(send, [1])


def test_each_row_has_a_place_of_its_own():
    def places(rows, chunk):
        return [chunk.place(row) for row in rows]

    Path("a.csv").write_text('n,note\n1,"two\nlines"\n1,x\n1,x\n')
    [found] = run_handler(places, "a.csv").results
    assert [(Path(file).name, line) for file, line in found] == [("a.csv", 2), ("a.csv", 4), ("a.csv", 5)]
    assert [place.line for place in run_handler(places, [7, 7, 8, 7]).results[0]] == [1, 2, 3, 4]
    with pytest.raises(UsageError, match="one of the rows"):
        run_handler(lambda rows, chunk: chunk.place("another"), [1])


def test_a_reject_of_several_files_names_its_own():
    for name in "ab":
        Path(f"{name}.csv").write_text(f"k,n\n{name},1\n")
    handled = run_handler(lambda rows, chunk: chunk.reject(rows[-1], "no"), bridge.files("a.csv", "b.csv"))
    assert [(Path(reject.file).name, reject.line) for reject in handled.rejects] == [("b.csv", 2)]
