"""A file of the processes that one command started, so that a later one can stop those and no others."""

import contextlib
import dataclasses
import json
import os
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from devstack.process import Process, family_of, is_alive, kill_all


@dataclass(frozen=True)
class Entry:
    """The leader of a process group. An id is used again, so its start and its folder go with it."""

    name: str
    pid: int
    started: float
    cwd: str
    log: str
    stop_signal: int

    @property
    def running(self) -> bool:
        with contextlib.suppress(psutil.NoSuchProcess):
            leader = psutil.Process(self.pid)
            return abs(_start_of(leader) - self.started) < 0.005 and is_alive(leader)
        return False

    def family(self) -> list[psutil.Process]:
        """What is left of it. Without the leader, the group is known by its working folder."""
        family = family_of(self.pid)
        return family if self.running or any(map(self._works_here, family)) else []

    def _works_here(self, process: psutil.Process) -> bool:
        with contextlib.suppress(psutil.Error):
            return Path(process.cwd()).is_relative_to(self.cwd)
        return False


class Roster:
    def __init__(self, path: Path) -> None:
        self.path = path

    def entries(self) -> list[Entry]:
        """Oldest first, with those that have ended."""
        lines = self.path.read_text().splitlines() if self.path.exists() else []
        return [Entry(**json.loads(line)) for line in lines]

    def add(self, process: Process, stop_signal: signal.Signals = signal.SIGTERM) -> None:
        started = _start_of(psutil.Process(process.pid))
        entry = Entry(process.log.stem, process.pid, started, str(process.cwd), str(process.log), stop_signal)
        with self.path.open("a") as file:
            print(json.dumps(dataclasses.asdict(entry)), file=file)


def stop(entries: Sequence[Entry], timeout: float = 20) -> None:
    """Ask them all to end, then kill whatever is left of them."""
    before = [process for entry in entries for process in entry.family()]
    for entry in entries:
        if entry.running:
            with contextlib.suppress(ProcessLookupError):
                os.kill(entry.pid, entry.stop_signal)
    deadline = time.monotonic() + timeout
    while any(entry.running for entry in entries) and time.monotonic() < deadline:
        time.sleep(0.05)
    kill_all(before + [process for entry in entries for process in entry.family()])


def _start_of(process: psutil.Process) -> float:
    """In seconds since the boot, which setting the clock does not change."""
    return float(process.create_time() - psutil.boot_time())
