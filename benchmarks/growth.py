"""Time and memory from ten rows to ten million, and from many chunks to very many."""

import functools
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import psutil

from benchmarks.bench import Bench, Figure, at_most, require
from benchmarks.beside_copy import COPY
from benchmarks.floor import FLOOR, floor_contender
from bridge import schedule_tasks
from devstack.command import FANOUT

_MB = 10**6
# A command's peak is known only to its parent, and a child starts from its parent's size.
PEAK_OF = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)"
)


def small(bench: Bench) -> Iterator[Figure]:
    database = f"sqlite:///{bench.folder / 'small.sqlite'}"
    command = [FANOUT, "run", bench.orders(10), "--table", "orders", "--force", "--database-url", database]
    bench.run(*command)  # the first makes the ledger
    ten_rows, usage, python = bench.medians(
        {
            "10 rows": lambda: bench.timed(*command)[0],
            "--help": lambda: bench.timed(FANOUT, "--help")[0],
            "python": lambda: bench.timed(sys.executable, "-c", "import sqlalchemy, pyarrow.compute")[0],
        }
    )
    beside = f"{ten_rows / python:.1f} times importing SQLAlchemy and pyarrow ({python:.2f} s)"
    yield Figure("10 rows, local backend, SQLite", f"{ten_rows:.2f} s, {beside}")
    yield Figure("`fanout --help`", f"{usage:.2f} s")


def rows(bench: Bench) -> Iterator[Figure]:
    worker = psutil.Process(bench.warm_worker().pid)
    path = bench.orders(bench.scaled(10**7))
    caller_peaks, first_tickets = [], []

    def load(path: Path) -> float:
        started = time.time()
        seconds, peak = load_with_peak(bench, path)
        caller_peaks.append(peak)
        first_tickets.append(bench.of_latest_chunks("min(nullif(sent_at, 0))") - started)
        return seconds

    contenders = {
        COPY: lambda: bench.into_table_by_copy(path),
        "append": lambda: bench.into_table(path, load),
    }
    copied, ours, *floor = bench.medians(contenders | floor_contender(bench, path))
    yield at_most(f"append, 10M rows, beside {COPY}", ours, copied, 1.3)
    if floor:
        yield at_most(f"{FLOOR}, beside the same", floor[0], copied)
    yield at_most("to the first ticket of 10M rows, beside the same", median(first_tickets), copied, 0.55)
    yield under("the caller's peak memory", max(caller_peaks), 300)
    yield under("a worker process's peak memory", max(map(_peak, [worker, *worker.children()])), 300)
    with bench.redis.client() as client:
        yield under("Redis's peak memory", client.info("memory")["used_memory_peak"], 10)


def behind(bench: Bench) -> Iterator[Figure]:
    """Ten rows come just after a large import has begun."""
    bench.warm_worker()
    bench.empty_the_table()
    options = {"backend": "celery", "force": True, "database_url": bench.url, "broker_url": bench.redis.url()}
    ten_rows = bench.orders(10)
    schedule_tasks(ten_rows, table="small", **options).wait()
    large = schedule_tasks(bench.orders(bench.scaled(10**6)), table="orders", **options)
    small = schedule_tasks(ten_rows, table="small", **options)
    chunks = large.wait().chunks
    small.wait()
    (passed,) = bench.sql(
        "SELECT count(*) FROM bridge_chunks large, bridge_chunks small"
        f" WHERE large.import_id = '{large.id}' AND small.import_id = '{small.id}'"
        " AND large.started_at BETWEEN small.sent_at AND small.started_at"
    )
    yield Figure("10 rows behind 1M", f"{passed} of its {chunks} chunks began while their ticket waited")


def chunks(bench: Bench) -> Iterator[Figure]:
    bench.warm_worker()
    ids = {}

    def load(count: int) -> float:
        seconds = bench.into_table(
            bench.orders(10 * count), lambda path: bench.load(path, "--chunk-size", 10)
        )
        ids[count], done = bench.latest("id, chunks_done")
        require("the chunks done", done, count)
        return seconds

    def status(count: int) -> float:
        return bench.timed(FANOUT, "status", ids[count])[0]

    counts = [bench.scaled(3000), bench.scaled(30_000)]
    few, many = bench.medians({f"{n} chunks": functools.partial(load, n) for n in counts})
    yield at_most("30,000 chunks of 10 rows, beside 3,000", many, few, 11)
    yield Figure("a chunk's own cost, with 2 worker processes", f"{counts[1] / many:.0f} chunks a second")
    few, many = bench.medians({f"status of {n}": functools.partial(status, n) for n in counts}, repeats=7)
    yield Figure("`fanout status` of each", f"{many / few:.2f} times ({many:.2f} s beside {few:.2f} s)")


def load_with_peak(bench: Bench, path: Path) -> tuple[float, int]:
    """The seconds, and the caller's peak memory."""
    seconds, peak = bench.timed(sys.executable, "-c", PEAK_OF, *bench.fanout(path, "--table", "orders"))
    return seconds, int(peak)


def _peak(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", status)[0])


def under(work: str, size: int, megabytes: int) -> Figure:
    return Figure(work, f"{size / _MB:.3g} MB", f"under {megabytes} MB", size < megabytes * _MB)
