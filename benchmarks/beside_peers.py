"""A million rows, beside the other ways to load them."""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import COLUMNS, REPOSITORY, UV, Bench, Figure, at_most, faster, require
from bridge import get_import
from devstack.install import install
from devstack.programs import Program

PEERS = Path(__file__).parent / "peers"
PEERS_PYTHON = REPOSITORY / ".run/peers/bin/python"
PGLOADER = Program("pgloader", ("pgloader",))
LOADERS = ("fanout", "psql \\copy", "the usual loop", "dlt", "pgloader")


def dlt(bench: Bench) -> Iterator[Figure]:
    path = bench.orders(bench.scaled(10**6))
    _install_peers(bench)
    bench.warm_worker()
    _, ours, theirs = bench.medians(
        {
            "psql \\copy": lambda: bench.into_table_by_copy(path),
            "fanout": lambda: bench.into_table(path, bench.load),
            "dlt": lambda: _by_dlt(bench, path),
        }
    )
    yield at_most("append, 1M rows, beside dlt", ours, theirs, 0.6)


def peers(bench: Bench) -> Iterator[Figure]:
    path = bench.orders(bench.scaled(10**6))
    install([PGLOADER])
    _install_peers(bench)
    loop_env = {
        "LOOP_BROKER_URL": bench.redis.url(1),
        "LOOP_DATABASE_URL": bench.url,
        "PYTHONPATH": str(PEERS),
        "C_FORCE_ROOT": "1",
    }
    celery = ["-m", "celery", "-A", "usual_loop", "worker", "--concurrency", 2, "--loglevel", "info"]
    bench.start_worker(PEERS_PYTHON, *celery, env=loop_env)

    def loop(task: str, path: Path) -> tuple[float, str]:
        return bench.timed(PEERS_PYTHON, PEERS / "usual_loop.py", task, path, env=loop_env)

    bench.into_table(bench.orders(30_000), lambda path: loop("insert", path)[0])
    bench.warm_worker()
    contenders = {
        "fanout": lambda: bench.into_table(path, bench.load),
        "psql \\copy": lambda: bench.into_table(path, bench.copy),
        "the usual loop": lambda: bench.into_table(path, lambda path: loop("insert", path)[0]),
        "dlt": lambda: _by_dlt(bench, path),
        "pgloader": lambda: bench.into_table(path, functools.partial(_pgloader, bench)),
    }
    ours, copied, looped, with_dlt, with_pgloader = bench.medians(contenders)
    yield at_most("1M rows into a table, beside one `psql \\copy`", ours, copied, 1.7)
    yield faster("the same, beside the usual loop", ours, looped, 8)
    yield at_most("the same, beside dlt", ours, with_dlt, 0.6)
    yield faster("the same, beside pgloader", ours, with_pgloader, 3)

    [cents] = bench.sql("SELECT (100 * sum(amount))::bigint FROM orders")

    def our_handler() -> float:
        seconds, _ = bench.timed(*bench.fanout(path, "--handler", "benchmarks.handlers:total"))
        [latest] = bench.latest("id")
        require("our total", sum(get_import(latest, database_url=bench.url).results()), cents)
        return seconds

    def their_handler() -> float:
        seconds, output = loop("total", path)
        require("the loop's total", int(output), cents)
        return seconds

    ours, looped = bench.medians({"our handler": our_handler, "the loop's handler": their_handler})
    yield faster("1M rows through a handler that sums a column, beside the usual loop", ours, looped, 3)


def _by_dlt(bench: Bench, path: Path) -> float:
    command = [PEERS_PYTHON, PEERS / "with_dlt.py", path, bench.url]
    return bench.into_table(path, lambda _: bench.timed(*command)[0], "dlt.orders")


def _pgloader(bench: Bench, path: Path) -> float:
    script = bench.folder / "orders.load"
    script.write_text(
        f"LOAD CSV FROM '{path}' WITH ENCODING UTF-8 ({', '.join(COLUMNS)})\n"
        f"INTO {bench.url}?sslmode=disable TARGET TABLE orders\n"
        "WITH skip header = 1, fields terminated by ',', fields optionally enclosed by '\"',\n"
        "fields escaped by double-quote, workers = 4, concurrency = 2, on error stop;"
    )
    return bench.timed(PGLOADER.path(), "--quiet", "--root-dir", bench.folder / "pgloader", script)[0]


def _install_peers(bench: Bench) -> None:
    bench.run(UV, "venv", "--allow-existing", "--python", sys.executable, PEERS_PYTHON.parents[1])
    bench.run(
        UV, "pip", "install", "--compile-bytecode", "-p", PEERS_PYTHON, "-r", PEERS / "requirements.txt"
    )
