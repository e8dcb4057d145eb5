"""A backend with its servers, and what tests do with one."""

import contextlib
import json
import os
import shlex
import sys
import time
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from bridge import ImportFailed, schedule_tasks
from bridge.database.engine import Database
from devstack.command import FANOUT as FANOUT_PATH
from devstack.process import Process
from tests import handlers
from tests.forked import run_fanout

REPOSITORY = Path(__file__).resolve().parent.parent
FANOUT = [str(FANOUT_PATH)]
LEASE_SECONDS = 3


def eventually(condition, timeout=90):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition did not come true"
        time.sleep(0.05)
    return result


def failure_of(run):
    with pytest.raises(ImportFailed) as failure:
        run.wait()
    return failure.value.report


def numbers_file(count, name="numbers.csv", start=0):
    path = Path(name).resolve()
    path.write_text("n\n" + "".join(f"{n}\n" for n in range(start, start + count)))
    return path


class Site(contextlib.ExitStack):
    def __init__(self, backend, folder, **settings):
        super().__init__()
        self.backend = backend
        self.folder = folder
        self.settings = settings
        self.workers = []
        self.database = Database(settings["database_url"])
        self.callback(self.database.engine.dispose)

    @property
    def env(self):
        variables = {f"BRIDGE_{name.upper()}": str(value) for name, value in self.settings.items()}
        return variables | {"BRIDGE_BACKEND": self.backend, "PYTHONPATH": str(REPOSITORY)}

    def spawn(self, *command, env=None):
        log = self.folder / f"{uuid.uuid4().hex[:8]}.log"
        process = Process([*map(str, command)], log=log, env=self.env | (env or {}))
        self.callback(process.kill)
        return process

    def spawn_worker(self, concurrency=2, env=None):
        self.workers.append(self.spawn(*FANOUT, "worker", "--concurrency", concurrency, env=env))
        return self.workers[-1]

    def start_worker(self, concurrency=2, env=None):
        worker = self.spawn_worker(concurrency, env)
        worker.wait_until(lambda: " ready." in worker.output())
        return worker

    def stop_workers(self):
        """Each finishes what it has in hand first."""
        for worker in self.workers:
            worker.stop()

    def fanout(self, *arguments, expect=0):
        ended = run_fanout(arguments, os.environ | self.env)
        assert ended.returncode == expect, ended.stdout + ended.stderr
        return json.loads(ended.stdout) if "--json" in arguments else ended

    def import_mended(self, import_id, mends, *more):
        """Write its rejects out, replace text in them, and do as the message says."""
        said = self.fanout("rejects", import_id, "--output", "bad rows.csv").stdout
        file = Path("bad rows.csv")
        for bad, good in mends.items():
            file.write_text(file.read_text().replace(bad, good))
        self.fanout(*shlex.split(said.split("`")[1])[1:], *more)
        return said

    def schedule(self, source, chunk_size=None, **options):
        run = schedule_tasks(source, chunk_size, **{"backend": self.backend, **self.settings, **options})
        self.callback(self._abandon, run)
        return run

    @staticmethod
    def _abandon(run):
        # A failed test must not leave a pool for the interpreter to wait on.
        if run._pool:
            run._pool.kill()
            run._pool.join()

    def sql(self, statement):
        with self.database.transaction(reading=statement.startswith("SELECT")) as connection:
            result = connection.execute(sa.text(statement))
            return [tuple(row) for row in result] if result.returns_rows else None

    def new_table(self, columns="n bigint"):
        name = f"t_{uuid.uuid4().hex[:12]}"
        self.sql(f"CREATE TABLE {name} ({columns})")
        return name

    def numbers(self, table):
        return [n for (n,) in self.sql(f"SELECT n FROM {table} ORDER BY n")]

    def recording(self, columns="n bigint", **params):
        return Recording(self, self.new_table(columns), params)


class Recording:
    """An import through `handlers.record`, with a table and a folder of its own."""

    def __init__(self, site, table, params):
        self.site = site
        self.table = table
        self.folder = Path.cwd() / table
        self.folder.mkdir()
        self.params = {"table": table, "folder": str(self.folder), **params}

    def start(self, source, chunk_size=10, **options):
        return self.site.schedule(source, chunk_size, handler=handlers.record, params=self.params, **options)

    def start_in_script(self, source, prelude="", **options):
        """The same from a caller that the test can kill. `source` is Python code."""
        options = {"handler": "tests.handlers:record", "params": self.params, **options}
        script = f"import bridge\n{prelude}\nbridge.schedule_tasks({source}, 10, **{options!r}).wait()"
        return self.site.spawn(sys.executable, "-c", script)

    def numbers(self):
        return self.site.numbers(self.table)

    def attempts(self, index=None):
        return [attempt for attempt in handlers.attempts(self.folder) if index in (None, attempt["index"])]

    def wait_until_blocked(self, index):
        eventually((self.folder / f"blocked-{index}").exists)

    def mend(self):
        (self.folder / "mended").touch()
