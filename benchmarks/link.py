"""A table load over more and more worker processes, with the database 5 ms away."""

import asyncio
import contextlib
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.bench import Bench, Figure
from devstack.command import FANOUT
from devstack.process import HOST, Process, free_port, port_is_open

DELAY_SECONDS = 0.005  # of each round trip
_FULL_CPU = 90  # per cent


def link(bench: Bench) -> Iterator[Figure]:
    port = free_port()
    command = [sys.executable, "-m", __name__, str(port), str(bench.postgres.port)]
    relay = bench.enter_context(Process(command, log=bench.folder / "link.log", env=bench.env))
    relay.wait_until(lambda: port_is_open(port))
    bench.env["BRIDGE_DATABASE_URL"] = bench.url.replace(f":{bench.postgres.port}/", f":{port}/")
    rates = {}
    for processes in (1, 2, 4, 8, 16):
        rates[processes], busy = _rate_on(bench, processes)
        of_line = rates[processes] / processes / rates[1]
        yield Figure(
            f"an append on {processes} worker process{'es' * (processes > 1)}, 5 ms from the database",
            f"{rates[processes]:,.0f} rows a second: {of_line:.0%} of the line through 1, CPU {busy:.0f}%",
            "80% of the line" if processes > 1 and busy < _FULL_CPU else "",
            of_line >= 0.8,
        )


def _rate_on(bench: Bench, processes: int) -> tuple[float, float]:
    """Rows a second from the first claim to the last commit, and how busy the machine was."""
    busy = []

    def load(path: Path) -> float:
        bench.load(path, "--no-wait")
        psutil.cpu_percent()
        while bench.latest("state") == ("running",):
            time.sleep(0.25)
            busy.append(psutil.cpu_percent())
        return bench.seconds_in_chunks()

    bench.env["BRIDGE_QUEUE"] = uuid.uuid4().hex
    with bench.start_worker(FANOUT, "worker", "--concurrency", processes):
        bench.empty_the_table()
        bench.load(bench.orders(30_000), "--chunk-size", 30_000 // (5 * processes))  # each process connects
        seconds = bench.into_table(bench.orders(bench.scaled(10**6 if processes < 4 else 4 * 10**6)), load)
    whole = busy[:-1] or busy or [0]  # the work ended within the last
    return bench.latest("rows")[0] / seconds, sum(whole) / len(whole)


async def _pass_on(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """Each piece leaves `delay` after it came, however many are under way."""
    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(2**20):
            if delay:
                loop.call_later(delay, writer.write, data)
            else:
                writer.write(data)
    loop.call_later(delay, writer.close)


async def _relay(port: int, to_port: int) -> None:
    """Linux's own `netem` is not in every kernel, and needs root."""

    async def connect(asked: asyncio.StreamReader, answer: asyncio.StreamWriter) -> None:
        answered, ask = await asyncio.open_connection(HOST, to_port, limit=2**20)
        await asyncio.gather(_pass_on(asked, ask, DELAY_SECONDS), _pass_on(answered, answer, 0))

    await (await asyncio.start_server(connect, HOST, port, limit=2**20)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_relay(*map(int, sys.argv[1:])))
