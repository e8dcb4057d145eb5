"""`each_row` against an API on loopback that takes 50 ms and fails 2% of calls, with and without crashes."""

import asyncio
import contextlib
import functools
import os
import random
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterator

import psutil
from aiohttp import web

from benchmarks.api_client import AT_ONCE
from benchmarks.bench import Bench, Figure, at_most, require
from devstack.command import FANOUT
from devstack.process import HOST, free_port, port_is_open

ROWS = 20_000
WORKERS = 2
API_SECONDS = 0.05
FAILING_SHARE = 0.02
KILLS = 4
EACH_ROW = "--each-row", "benchmarks.api_client:send", "--row-concurrency", AT_ONCE
PLAIN = "--handler", "benchmarks.api_client:send_all"


class Api:
    def __init__(self) -> None:
        self.accepted: Counter[str] = Counter()
        self._chance = random.Random(0)
        port = free_port()
        self.url = f"http://{HOST}:{port}/"
        app = web.Application()
        app.router.add_post("/", self._answer)
        serve = functools.partial(web.run_app, app, host=HOST, port=port, handle_signals=False, print=None)
        threading.Thread(target=serve, daemon=True).start()
        while not port_is_open(port):
            time.sleep(0.05)

    async def _answer(self, request: web.Request) -> web.Response:
        row_id = await request.text()
        await asyncio.sleep(API_SECONDS)
        if self._chance.random() < FAILING_SHARE:
            return web.Response(status=503)
        self.accepted[row_id] += 1
        return web.Response(text=row_id)


def api_calls(bench: Bench) -> Iterator[Figure]:
    api = Api()
    worker = psutil.Process(bench.start_worker(FANOUT, "worker", "--concurrency", WORKERS).pid)
    rows = bench.scaled(ROWS)
    running: list[float] = []  # each timed import's seconds, by the ledger

    def run(count: int, *flags: object) -> float:
        path = bench.folder / "ids.csv"
        path.write_text("id\n" + "".join(f"{n}\n" for n in range(count)))
        api.accepted.clear()
        seconds, _ = bench.timed(*bench.fanout(path, "--param", f"url={api.url}", "--max-rejects", 5, *flags))
        (rejected,) = bench.latest("rows_rejected")
        require("the rows that the API accepted, and the rejects", len(api.accepted) + rejected, count)
        return seconds

    def timed_run() -> float:
        seconds = run(rows, *EACH_ROW)
        running.extend(bench.latest("finished_at - created_at"))
        return seconds

    def kill_at_random() -> None:
        """At the same counts of rows for both contenders, however fast the machine is."""
        chance = random.Random(0)
        for count in sorted(chance.sample(range(1, rows * 3 // 4), KILLS)):
            while len(api.accepted) < count:
                time.sleep(0.01)
            with contextlib.suppress(IndexError, psutil.NoSuchProcess):  # the last kill was a moment ago
                chance.choice(worker.children()).kill()

    def repeats_under_kills(*flags: object) -> int:
        api.accepted.clear()
        threading.Thread(target=kill_at_random, daemon=True).start()
        run(rows, "--retries", 10, *flags)
        return api.accepted.total() - len(api.accepted)

    def cpu_seconds() -> float:
        return sum(sum(child.cpu_times()[:2]) for child in worker.children())

    run(400, *EACH_ROW, "--chunk-size", 100)  # so that both processes are warm
    cpu_before = cpu_seconds()
    [seconds] = bench.medians({"each_row": timed_run})
    ideal = rows / (1 - FAILING_SHARE) * API_SECONDS / (WORKERS * AT_ONCE)
    yield at_most(f"{rows:,} API calls, beside the ideal time", seconds, ideal, 1.5)
    yield at_most("the same imports, without the command's start-up", statistics.median(running), ideal)
    cpu_per_row = (cpu_seconds() - cpu_before) / (rows * bench.repeats)
    yield Figure("the workers' CPU for each row, with its call", f"{cpu_per_row * 1000:.2f} ms")
    ours, theirs = repeats_under_kills(*EACH_ROW), repeats_under_kills(*PLAIN)
    yield Figure(f"calls repeated after {KILLS} kills", f"{ours:,} with each_row, {theirs:,} with a handler")
    yield Figure("the machine's load average", f"{os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
