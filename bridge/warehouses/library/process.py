"""Calls DuckDB and deltalake in a process of their own, one for each thread that asks.

Workers are forked, and deltalake cannot run in the child of a process that has used it. DuckDB's lock on a
file belongs to a whole process, so there it could not keep us apart from a caller who has the file open.
"""

import contextlib
import os
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Iterable
from typing import Any

from bridge.core.errors import ServiceError
from bridge.core.watch import cause_of_death
from bridge.warehouses import library
from bridge.warehouses.library import wire

_own = threading.local()


class _Process:
    def __init__(self, *schemes: str) -> None:
        """It imports the libraries of these schemes at once, and others when they are called."""
        self.owner, self.used_at = os.getpid(), time.monotonic()
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", library.__name__, *schemes],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
        )
        self.end = weakref.finalize(self, _end, self.child, self.owner)

    @property
    def is_ready(self) -> bool:
        is_fresh = time.monotonic() - self.used_at < wire.IDLE_SECONDS / 2
        return self.owner == os.getpid() and is_fresh and self.child.poll() is None


def _end(child: subprocess.Popen[bytes], owner: int) -> None:
    if os.getpid() == owner:
        child.kill()
    with contextlib.suppress(BrokenPipeError), child:  # closes the pipes, and waits if it is ours
        pass


def start(*schemes: str) -> None:
    if not hasattr(_own, "process") or not _own.process.is_ready:
        _own.process = _Process(*schemes)


def call(request: list[Any], chunks: Iterable[list[bytes]]) -> tuple[str, Any]:
    start()
    process = _own.process
    try:
        wire.send(process.child.stdin, request)
        for chunk in chunks:
            wire.send(process.child.stdin, chunk)
        wire.send(process.child.stdin, None)
        status, answer = wire.receive(process.child.stdout)
    except BaseException as error:
        process.end()
        if isinstance(error, EOFError | BrokenPipeError):
            cause = cause_of_death(process.child.returncode)
            raise ServiceError(f"the process that ran the library of the target {cause}") from None
        raise
    process.used_at = time.monotonic()
    return status, answer
