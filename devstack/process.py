"""Start a program in the background, wait for it, and stop it with all that it started."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

import psutil

HOST = "127.0.0.1"

# Below the range that the kernel gives to outgoing connections, which could take the port of a
# server in mid-restart.
_PORTS = range(15000, 32000)
_ports_handed_out: set[int] = set()


class StartFailed(Exception):
    """A program exited, or took too long, before it was ready."""


def free_port() -> int:
    while True:
        port = random.SystemRandom().choice(_PORTS)
        if port in _ports_handed_out:
            continue
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port))
            _ports_handed_out.add(port)
            return port


def port_is_open(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((HOST, port)) == 0


class Process:
    """A program in a process group of its own, writing to `log`. `env` adds to our environment."""

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        log: Path,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        user: str | None = None,
    ) -> None:
        self.log = log
        self.cwd = (cwd or Path()).resolve()
        with log.open("ab") as output:
            self._popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **(env or {})},
                cwd=cwd,
                user=user,
                start_new_session=True,
            )
        self.pid = self._popen.pid
        self._stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._popen.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait(self, timeout: float | None = None) -> int:
        """The exit status, once the program has ended by itself."""
        return self._popen.wait(timeout)

    def wait_until(self, ready: Callable[[], object], timeout: float = 60) -> None:
        """Return once `ready()` is true; otherwise stop the program and raise with the end of its log."""
        began = time.monotonic()
        while not ready():
            waited = time.monotonic() - began
            if not self.running:
                raise self._failure(f"exited with status {self._popen.returncode}")
            if waited > timeout:
                raise self._failure(f"was not ready after {timeout:g} s")
            time.sleep(min(0.05 + waited / 10, 1))  # asking often would slow a server that is slow to start

    def wait_for_success(self) -> None:
        if status := self.wait():
            raise self._failure(f"exited with status {status}")

    def send(self, number: signal.Signals, *, group: bool = False) -> None:
        """Signal the program alone, or its whole process group."""
        if self.running:
            (os.killpg if group else os.kill)(self.pid, number)

    def stop(self, number: signal.Signals = signal.SIGTERM, timeout: float = 20) -> None:
        """Ask the program to end, then kill whatever is left of it."""
        family = self._family()
        self.send(number)
        self.send(signal.SIGCONT, group=True)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(timeout)
        self._kill(family + self._family())

    def kill(self) -> None:
        """`kill -9` of the program and all that it started."""
        self.send(signal.SIGSTOP, group=True)  # Frozen, it cannot fork or react while its children die.
        self._kill(self._family())

    def _family(self) -> list[psutil.Process]:
        return [] if self._stopped else family_of(self.pid)  # The id may be someone else's by now.

    def _kill(self, family: list[psutil.Process]) -> None:
        kill_all(family)
        self.wait()
        self._stopped = True

    def _failure(self, what: str) -> StartFailed:
        self.kill()
        tail = "\n".join(self.output().splitlines()[-30:])
        return StartFailed(f"{self.log.stem} {what}. Its log ends:\n{tail}")


def is_ready_worker(process: Process) -> bool:
    """Whether a Celery worker has said that it takes jobs."""
    return " ready." in process.output()


def family_of(leader: int) -> list[psutil.Process]:
    """Its group, which keeps orphans, and their descendants, which may have left the group."""
    family = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == leader:
                family += [process, *process.children(recursive=True)]
    return family


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    deadline = time.monotonic() + 10
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.01)


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
