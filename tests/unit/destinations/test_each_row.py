"""What becomes of single rows, through `bridge.testing`."""

import asyncio
import threading
from collections import Counter

import pytest

from bridge import AbortImport, PermanentError, RetryLater
from bridge.core import event_loop
from bridge.destinations.row_calls import RowCalls
from bridge.testing import run_handler


def test_a_row_is_retried_alone_with_the_same_key_and_a_fresh_copy():
    calls, keys = Counter(), set()

    def send(row, chunk):
        n = row.pop("n")
        calls[n] += 1
        keys.add(chunk.key)
        if n == 1 or (n == 2 and calls[n] < 3):
            raise OSError("no answer")
        if n == 3:
            raise PermanentError("no such list")
        if n == 4:
            chunk.reject(row, "no address")
        if n == 5 and calls[n] < 5:
            raise RetryLater(30)
        return n

    handled = run_handler(send, [{"n": n} for n in range(7)], 4, each_row=True)
    assert ([calls[n] for n in range(7)], len(keys), handled.delays) == ([1, 3, 3, 1, 1, 5, 1], 7, [30] * 4)
    assert [(each.line, each.result) for each in handled.results] == [(1, 0), (3, 2), (6, 5), (7, 6)]
    assert [(each.value["n"], each.reason) for each in handled.rejects] == [
        (1, "OSError: no answer"),
        (3, "no such list"),
        (4, "no address"),
    ]


def test_each_row_of_a_long_chunk_has_its_own_place_and_cells():
    failed = set()

    async def send(row, chunk):
        n = row.pop("n")
        if n % 199 == 0 and n not in failed:
            failed.add(n)
            raise OSError("no answer")
        return n, chunk.place(row).line, chunk.arrow.to_pylist(), chunk.key

    handled = run_handler(send, [{"n": n} for n in range(450)], each_row=True, row_concurrency=20)
    expected = [(n + 1, (n, n + 1, [{"n": n}], f"test-0-{n}")) for n in range(450)]
    assert [(each.line, each.result) for each in handled.results] == expected


@pytest.mark.parametrize("retries", [0, 2])
@pytest.mark.parametrize("row_concurrency", [1, 30])
@pytest.mark.parametrize(
    ("rows", "bad", "is_outage"),
    [
        (200, range(0, 200, 2), False),
        (200, range(50, 69), False),
        (200, range(181, 200), False),
        (1, [0], False),
        (200, range(50, 70), True),
        (200, range(200), True),
        (5, range(5), True),
    ],
)
def test_only_a_run_of_failures_fails_the_chunk(rows, bad, is_outage, row_concurrency, retries):
    def send(n):
        if n in bad:
            raise OSError("no answer")

    def run():
        return run_handler(send, range(rows), each_row=True, row_concurrency=row_concurrency, retries=retries)

    if is_outage:
        with pytest.raises(PermanentError, match=r"one after another.*OSError: no answer"):
            run()
    else:
        assert [each.value for each in run().rejects] == list(bad)


def test_so_many_rows_run_at_once_in_threads_or_as_tasks():
    threads, tasks = threading.Barrier(5), asyncio.Barrier(5)
    running, seen = set(), []

    def in_thread(n):
        threads.wait(60)

    async def as_task(n):
        running.add(n)
        seen.append(len(running))
        await asyncio.wait_for(tasks.wait(), 60)
        running.remove(n)

    for function in (in_thread, as_task):
        assert run_handler(function, range(20), each_row=True, row_concurrency=5, retries=0).rows_done == 20
    assert max(seen) == 5


def test_no_waiting_row_takes_the_place_of_one_that_aborts():
    called, aborted_after = [], []

    async def send(n):
        called.append(n)
        await asyncio.sleep(0.005)
        if n == 20:
            aborted_after.append(len(called))
            raise AbortImport("the token has expired")

    with pytest.raises(AbortImport):
        run_handler(send, range(100), each_row=True, row_concurrency=5)
    assert aborted_after == [len(called)]


def test_no_row_waits_in_hand_behind_slow_calls(monkeypatch):
    monkeypatch.setattr("bridge.destinations.row_calls._QUICK_SECONDS", 0)
    in_hand, start = [], RowCalls.start
    monkeypatch.setattr(
        RowCalls, "start", lambda calls, *row: in_hand.append(len(calls)) or start(calls, *row)
    )
    assert run_handler(lambda n: n, range(50), each_row=True, row_concurrency=5).rows_done == 50
    assert max(in_hand) < 5


def test_all_chunks_and_threads_share_one_event_loop():
    async def loop_of(rows):
        return asyncio.get_running_loop()

    loops = run_handler(loop_of, range(2), 1).results
    thread = threading.Thread(target=lambda: loops.extend(run_handler(loop_of, [1]).results))
    thread.start()
    thread.join()
    assert loops == [loops[0]] * 3


def test_a_wait_in_any_task_lets_the_others_run():
    order = []

    async def wait():
        event_loop.sleep(0.05)
        order.append("waited")

    async def other():
        order.append("ran")

    async def handle(rows, chunk):
        await asyncio.gather(wait(), other(), chunk.throttle("1/s"))
        await asyncio.to_thread(chunk.throttle, "1/s")
        chunk.throttle("1/s")

    assert (run_handler(handle, [1]).permits, order) == (3, ["ran", "waited"])


def test_the_loop_outlives_a_handler_that_exits():
    async def leave(rows):
        raise SystemExit(3)

    for _ in range(2):
        with pytest.raises(SystemExit):
            run_handler(leave, [1])
