"""What every server shares: a loopback port and a temporary folder that outlive its restarts."""

import os
import shutil
import signal
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, Self

from devstack.process import Process, free_port, port_is_open
from devstack.programs import Program


class Server(ABC):
    """Use it in a `with` block. `durable=False` trades safety from power cuts for speed."""

    program: ClassVar[Program]
    stop_signal: ClassVar[signal.Signals] = signal.SIGTERM
    refuses_root: ClassVar[bool] = False

    def __init__(self, *, durable: bool = True) -> None:
        self.executable = self.program.path()
        self.durable = durable
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"devstack-{self.program.name}-"))
        self.data = self.folder / "data"
        self.process: Process | None = None
        self.on_spawn: Callable[[Process], None] = lambda _: None
        self._user = "nobody" if self.refuses_root and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)

    @abstractmethod
    def command(self) -> Sequence[str | Path]: ...

    def environment(self) -> dict[str, str]:
        return {}

    def create_data(self) -> None:
        self.data.mkdir()

    def is_ready(self) -> bool:
        return port_is_open(self.port)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        """Return once it takes requests. Does nothing to a running server."""
        if self.process and self.process.running:
            return
        if not self.data.exists():
            self.create_data()
        self.process = self.spawn(self.command())
        self.process.wait_until(self.is_ready, timeout=120)

    def stop(self) -> None:
        if self.process:
            self.process.stop(self.stop_signal)

    def kill(self) -> None:
        """A crash: `kill -9` of all its processes. `start` brings it back."""
        if self.process:
            self.process.kill()

    def restart(self) -> None:
        self.stop()
        self.start()

    def close(self) -> None:
        """Stop it and delete its data."""
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def spawn(self, command: Sequence[str | Path]) -> Process:
        log = self.folder / f"{Path(command[0]).name}.log"
        process = Process(command, log=log, env=self.environment(), cwd=self.folder, user=self._user)
        self.on_spawn(process)
        return process
