"""The bare work of checking, staging and loading on Celery, with no ledger, leases or bad rows."""

import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks.bench import REPOSITORY, SHARED_TOOLS, UV, Bench

FLOOR = "the floor"
_SCRIPT = SHARED_TOOLS / "floor.py"
_PACKAGES = REPOSITORY / ".run/floor"


def floor_contender(bench: Bench, path: Path) -> dict[str, Callable[[], float]]:
    """For `Bench.medians`. Empty where the script is not beside the checkout."""
    if not _SCRIPT.exists():
        return {}
    bench.run(UV, "pip", "install", "--python", sys.executable, "--target", _PACKAGES, "lz4")
    env = {
        "FLOOR_DATABASE": bench.url,
        "FLOOR_BROKER": bench.redis.url(2),
        "PYTHONPATH": f"{SHARED_TOOLS}:{_PACKAGES}",
    }
    celery = ["-m", "celery", "-A", "floor", "worker", "--concurrency", 2, "--loglevel", "info"]
    bench.start_worker(sys.executable, "-B", *celery, env=env)
    tables = bench.run(sys.executable, "-B", "-c", "import floor; print(floor.TABLES)", env=env)

    def load(source: Path) -> float:
        return bench.timed(sys.executable, _SCRIPT, source, env=env)[0]

    def turn(source: Path) -> float:
        seconds = bench.into_table(source, load, "floor_orders", prepare=tables)
        bench.sql("DROP TABLE floor_orders, floor_blocks")
        return seconds

    turn(bench.orders(30_000))
    return {FLOOR: lambda: turn(path)}
