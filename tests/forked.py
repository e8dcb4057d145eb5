"""Runs the command in a new process that has its modules imported already, which spares most of its time.

The tests of the manual, of the releases and of the command itself start the real script.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from bridge.cli.main import main

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *(f"bridge.cli.{name}" for name in ("main", "running", "manage", "monitoring", "feed_preview")),
        *(f"sqlalchemy.dialects.{name}" for name in ("sqlite", "postgresql", "mysql")),
        *("alembic.command", "psycopg", "pymysql"),
    ]
)


def run_fanout(arguments, env, timeout=240):
    """As `subprocess.run` with its output captured as text."""
    arguments = [*map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        outputs = Path(folder, "stdout"), Path(folder, "stderr")
        process = _PROCESSES.Process(target=_be_the_command, args=(arguments, dict(env), outputs))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"fanout {arguments} did not end"
        finally:
            process.kill()
            process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, *map(Path.read_text, outputs))


def _be_the_command(arguments, env, outputs):
    os.environ.clear()
    os.environ.update(env)
    for stream, path in zip((sys.stdout, sys.stderr), outputs, strict=True):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), stream.fileno())
    sys.exit(main(arguments))
