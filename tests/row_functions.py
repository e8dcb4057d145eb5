"""Functions for `each_row`. Their rows are numbers, and each call is a line in a file."""

import asyncio
import os
import signal
import time
from pathlib import Path

import sqlalchemy as sa

import bridge


def calls(folder="."):
    path = Path(folder, "calls")
    return [int(line) for line in path.read_text().split()] if path.exists() else []


def _begin(n, chunk):
    """Writes first, so that a failure has something to undo."""
    with Path(chunk.params.get("folder", "."), "calls").open("a") as file:
        file.write(f"{n}\n")
    if table := chunk.params.get("table"):
        chunk.connection.execute(sa.table(table, sa.column("n")).insert(), {"n": n})


def _end(n, chunk):
    """`params["faults"]` names a fault for some rows. All but "bad" and "down" strike once."""
    folder = Path(chunk.params.get("folder", "."))
    fault = chunk.params.get("faults", {}).get(str(n))
    if fault == "bad" or (n >= chunk.params.get("down_from", n + 1) and not (folder / "mended").exists()):
        raise RuntimeError("the API said no")
    if fault and calls(folder).count(n) == 1:
        if fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "hang":
            time.sleep(600)
        if fault == "odd result":
            return object()
        raise {"flaky": TimeoutError(), "abort": bridge.AbortImport("no key"), "later": bridge.RetryLater(0)}[
            fault
        ]
    return {"n": n, "key": chunk.key}


def send(n, chunk):
    _begin(n, chunk)
    time.sleep(chunk.params.get("seconds", 0))
    return _end(n, chunk)


async def send_async(n, chunk):
    await chunk.throttle("1000/s")
    _begin(n, chunk)
    await asyncio.sleep(chunk.params.get("seconds", 0))
    return _end(n, chunk)


async def send_all(rows, chunk):
    await asyncio.gather(*(send_async(n, chunk) for n in rows))


async def wait_for_ever(row):
    try:
        await asyncio.Event().wait()
    finally:
        Path("cancelled").touch()


def reject(row, chunk):
    chunk.reject(row, "no")


def echo(row):
    return row
