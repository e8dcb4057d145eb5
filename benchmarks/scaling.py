"""Chunks that wait, as on an API, over more and more worker processes."""

import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.bench import Bench, Figure, require
from benchmarks.handlers import WAIT_SECONDS, wait
from bridge import schedule_tasks
from devstack.command import FANOUT

CHUNK_SIZE = 100


def workers(bench: Bench) -> Iterator[Figure]:
    count = bench.scaled(1600)
    path = bench.orders(count * CHUNK_SIZE)

    def seconds_on(processes: int) -> float:
        queue = uuid.uuid4().hex
        settings = {"database_url": bench.url, "broker_url": bench.redis.url(), "queue": queue}
        options = {"handler": wait, "backend": "celery", "idempotency_key": queue, **settings}
        with bench.start_worker(FANOUT, "worker", "--concurrency", processes, env={"BRIDGE_QUEUE": queue}):
            schedule_tasks(range(5 * processes), 1, **options).wait()  # each process connects
            run = schedule_tasks(path, CHUNK_SIZE, **options)
            run.wait()
        require("the rows handled", sum(run.results()), count * CHUNK_SIZE)
        span = f"SELECT max(finished_at) - min(started_at) FROM bridge_chunks WHERE import_id = '{run.id}'"
        return bench.sql(span)[0]

    # The slow ones run side by side, each on its own queue, which can only make them look worse.
    with ThreadPoolExecutor(3) as pool:
        seconds = dict(zip((1, 2, 4), pool.map(seconds_on, (1, 2, 4)), strict=True))
    seconds[8], seconds[16] = bench.medians(
        {"8 processes": lambda: seconds_on(8), "16 processes": lambda: seconds_on(16)}
    )
    for processes, taken in seconds.items():
        of_line, of_ideal = (whole / processes / taken for whole in (seconds[1], count * WAIT_SECONDS))
        yield Figure(
            f"1,600 chunks that wait 200 ms, on {processes} worker process{'es' * (processes > 1)}",
            f"{taken:.1f} s: {of_line:.0%} of the line through 1, {of_ideal:.0%} of no cost at all",
            "90% of the line" if processes == 16 else "",
            of_line >= 0.9,
        )
