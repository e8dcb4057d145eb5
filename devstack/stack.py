"""The processes of compose/ without Docker: `make up` and `make down`."""

import argparse
import contextlib
import fcntl
import functools
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from devstack import airflow, roster
from devstack.airflow import REPOSITORY, Airflow
from devstack.airflow_api import AirflowApi
from devstack.command import FANOUT, behave_as_a_command, say
from devstack.postgres import PostgresServer
from devstack.process import Process, StartFailed, is_ready_worker
from devstack.programs import NotInstalled
from devstack.redis import RedisServer
from devstack.roster import Entry, Roster

FOLDER = REPOSITORY / ".run" / "stack"

_OUR_WORKER = "fanout-worker"
_WORKERS = (_OUR_WORKER, airflow.WORKER)
_SERVERS = (PostgresServer, RedisServer)
_SERVER_NAMES = tuple(server.program.name for server in _SERVERS)
_LASTING = (*_SERVER_NAMES, *airflow.COMPONENTS)

Variables = dict[str, str]


class Stack:
    """No process watches over it: all that a later command needs is in `folder`."""

    def __init__(self, folder: Path = FOLDER) -> None:
        self.folder = folder.resolve()
        self.feed = self.folder / "feed"
        self.home = self.folder / "home"
        self.env_file = self.folder / "env"
        self.roster = Roster(self.folder / "processes.jsonl")
        # Written once everything but the workers is up.
        self._state_file = self.folder / "variables.json"

    @property
    def running(self) -> bool:
        return self._state_file.exists() and any(entry.running for entry in self.roster.entries())

    @property
    def settings(self) -> Variables:
        """The `BRIDGE_` variables of a caller."""
        return self._variables("caller")

    def airflow(self) -> AirflowApi:
        return AirflowApi(
            *(self.settings[f"BRIDGE_AIRFLOW_{name}"] for name in ("URL", "USERNAME", "PASSWORD"))
        )

    def workers(self, kind: str) -> list[Entry]:
        return [entry for entry in self.roster.entries() if entry.name.startswith(kind) and entry.running]

    def up(self, workers: int | None = None, airflow_workers: int | None = None) -> None:
        """Start it unless it runs. A count that is not given stays as it is, and is at least one."""
        with self._lock(), contextlib.ExitStack() as on_failure:
            if self.running:
                self.require_whole()
            else:
                self._clear_away()
                on_failure.callback(self._clear_away)
                self._start()
            started = self._scale(_OUR_WORKER, workers) + self._scale(airflow.WORKER, airflow_workers)
            for worker in started:
                worker.wait_until(functools.partial(is_ready_worker, worker), airflow.START_SECONDS)
            on_failure.pop_all()

    def down(self) -> None:
        with self._lock():
            self._clear_away()

    def summary(self) -> str:
        settings = self.settings
        ours, airflows = (len(self.workers(kind)) for kind in _WORKERS)
        lines = {
            "Airflow": settings["BRIDGE_AIRFLOW_URL"],
            "Login": f"{settings['BRIDGE_AIRFLOW_USERNAME']} / {settings['BRIDGE_AIRFLOW_PASSWORD']}",
            "Database": settings["BRIDGE_DATABASE_URL"],
            "Workers": f"{ours} fanout, {airflows} Airflow",
            "Daily files": self.feed / "orders-YYYY-MM-DD.csv",
            "Logs": self.home,
            "Your shell": f". {shlex.quote(str(self.env_file))}",
        }
        return "\n".join(f"{label:12} {value}" for label, value in lines.items())

    def _start(self) -> None:
        say("Starting PostgreSQL, Redis and Airflow")
        shutil.rmtree(self.home, ignore_errors=True)
        self.feed.mkdir(exist_ok=True)
        postgres, redis = PostgresServer(), RedisServer()
        for server in (postgres, redis):
            server.on_spawn = functools.partial(self.roster.add, stop_signal=server.stop_signal)
            server.start()
        ours = {"BRIDGE_DATABASE_URL": postgres.create_database("bridge"), "BRIDGE_BROKER_URL": redis.url(0)}
        # Handlers can live in the checkout, or beside the DAGs.
        folders = [str(REPOSITORY), str(REPOSITORY / "dags"), os.environ.get("PYTHONPATH")]
        path = {"PYTHONPATH": os.pathsep.join(filter(None, folders))}
        extras = path | {
            "BRIDGE_LAUNCH_CONFIG": str(REPOSITORY / "dags/launch_forms/config.json"),
            "AIRFLOW_CONN_ORDERS_FEED": json.dumps({"conn_type": "fs", "extra": {"path": str(self.feed)}}),
            # Someone is editing DAG files, and waiting to see them.
            "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "15",
        }
        scheduler = Airflow(
            self.home, postgres.create_database("airflow"), broker_url=redis.url(1), extra_env=ours | extras
        )
        scheduler.on_spawn = self.roster.add
        scheduler.start(workers=0)
        caller = ours | {
            "BRIDGE_AIRFLOW_URL": scheduler.url,
            "BRIDGE_AIRFLOW_USERNAME": scheduler.username,
            "BRIDGE_AIRFLOW_PASSWORD": scheduler.password,
        }
        exports = (scheduler.variables | caller).items()
        self.env_file.write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in exports))
        state = {
            "caller": caller,
            airflow.WORKER: scheduler.variables,
            _OUR_WORKER: ours | path,
        }
        self._state_file.write_text(json.dumps(state))

    def _scale(self, kind: str, count: int | None) -> list[Process]:
        """The workers that it started, which are not yet ready."""
        running = self.workers(kind)
        count = max(len(running), 1) if count is None else count
        roster.stop(running[count:])
        started = []
        for _ in range(count - len(running)):
            name = f"{kind}-{sum(entry.name.startswith(kind) for entry in self.roster.entries()) + 1}"
            say(f"Starting {name}")
            started.append(self._start_worker(kind, name))
            self.roster.add(started[-1])
        return started

    def _start_worker(self, kind: str, name: str) -> Process:
        if kind == airflow.WORKER:
            return airflow.start_worker(name, self._variables(kind))
        command = [FANOUT, "worker", "--concurrency", "2"]
        return Process(command, log=self.home / f"{name}.log", env=self._variables(kind), cwd=self.home)

    def require_whole(self) -> None:
        for entry in self.roster.entries():
            if entry.name in _LASTING and not entry.running:
                raise StartFailed(f"{entry.name} has ended: see {entry.log}, then `make down` and `make up`")

    def _clear_away(self) -> None:
        """Stop each process before those that it reports to. Keep the logs and the feed."""
        entries = self.roster.entries()
        workers = [entry for entry in entries if entry.name.startswith(_WORKERS)]
        servers = [entry for entry in entries if entry.name in _SERVER_NAMES]
        others = [entry for entry in entries if entry not in workers + servers]
        roster.stop(workers)
        roster.stop(others, timeout=5)
        roster.stop(servers)
        for server in servers:
            shutil.rmtree(server.cwd, ignore_errors=True)
        for path in (self._state_file, self.env_file, self.roster.path):
            path.unlink(missing_ok=True)

    def _variables(self, user: str) -> Variables:
        variables: Variables = json.loads(self._state_file.read_text())[user]
        return variables

    @contextlib.contextmanager
    def _lock(self) -> Iterator[None]:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # It holds the login.
        with (self.folder / "lock").open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be 0 or a higher whole number, not {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["up", "down"])
    parser.add_argument("--workers", type=_count, help="how many `fanout worker` processes")
    parser.add_argument("--airflow-workers", type=_count, help="how many workers of CeleryExecutor")
    parser.add_argument("--folder", type=Path, default=FOLDER)
    arguments = parser.parse_args()
    behave_as_a_command()
    stack = Stack(arguments.folder)
    if arguments.action == "down":
        was_up = stack.roster.entries()
        stack.down()
        say("The stack is stopped, and its databases are deleted." if was_up else "No stack is running.")
        return
    try:
        stack.up(arguments.workers, arguments.airflow_workers)
    except (StartFailed, NotInstalled) as error:
        sys.exit(str(error))
    say(f"\n{stack.summary()}\n\n`make down` stops it and deletes its databases.")


if __name__ == "__main__":
    main()
