"""Import a file again and again while random faults strike, and compare every cell each time."""

import argparse
import collections
import contextlib
import json
import random
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import psutil
import sqlalchemy as sa

from bridge.coordination.backend import load_backend
from bridge.core.errors import BridgeError
from bridge.core.settings import Settings
from bridge.core.tickets import Ticket
from bridge.database.engine import Database
from bridge.ledger.schema import chunks
from devstack.command import FANOUT, behave_as_a_command, say
from devstack.mariadb import MariaDBServer
from devstack.orders import ORDERS, check_orders, write_orders
from devstack.postgres import PostgresServer
from devstack.process import Process
from devstack.redis import RedisServer
from devstack.server import Server

LEASE_SECONDS = 2
WAYS = {
    "append": [],
    "atomic": ["--atomic"],
    "upsert": ["--mode", "upsert", "--key", "order_id"],
    "replace": ["--mode", "replace"],
}
# Each way of loading, into the ledger's database and into a target on a server of its own.
ROUNDS = [(way, in_target) for in_target in (False, True) for way in WAYS]
_SERVERS = {"postgres": PostgresServer, "mariadb": MariaDBServer, "sqlite": None}
_ROUND_SECONDS = 900


class Chaos(contextlib.ExitStack):
    def __init__(self, folder: Path, database: str, seed: int, *, has_target: bool) -> None:
        super().__init__()
        self.folder = folder
        self.random = random.Random(seed)
        self.struck: collections.Counter[str] = collections.Counter()
        self.redis = self.enter_context(RedisServer(durable=False))
        self._kind = database
        self.server, url = self._new_database("ledger")
        self.database = self._open(url)
        self.target_server: Server | None = None
        self.target_url = ""
        if has_target:
            self.target_server, self.target_url = self._new_database("target")
        self.settings = Settings.load(database_url=url, broker_url=self.redis.url())
        self.workers = [self._spawn("worker", "--concurrency", "2") for _ in range(2)]
        self.caller: Process | None = None
        self.faults: list[Callable[[], object]] = [
            self.kill_a_child,
            self.kill_a_worker,
            self.kill_the_caller,
            self.freeze_a_child,
            self.freeze_a_worker,
            self.terminate_a_worker,
            self.flush_redis,
            self.crash_redis,
            self.fill_redis,
            self.double_the_tickets,
            *([self.crash_the_database] if self.server else []),
        ]

    def round(self, way: str, in_target: bool, rows: int, chunk_size: int | None, most_faults: int) -> None:
        """One import. As a scheduler would, it runs the same command again whenever that is cut short."""
        table = ORDERS.to_metadata(sa.MetaData())
        if way == "upsert":
            table.append_constraint(sa.UniqueConstraint("order_id"))
        database = self._open(self.target_url) if in_target else self.database
        faults = self.faults + [self.crash_the_target] * (in_target and self.target_server is not None)
        with database.transaction() as connection:
            table.drop(connection, checkfirst=True)
            table.create(connection)
            if way in ("upsert", "replace"):
                connection.execute(table.insert(), {"order_id": 1, "note": "yesterday's row"})
        key = f"{way}-{self.struck.total()}"
        command = ["run", "orders.csv", "--table", table.name, "--backend", "celery", "--retries", "1000"]
        command += ["--idempotency-key", key, *WAYS[way]]
        if chunk_size:
            command += ["--chunk-size", str(chunk_size)]
        command += ["--target", "warehouse"] * in_target
        self.caller = self._spawn(*command)
        enough = self.struck.total() + most_faults
        deadline = time.monotonic() + _ROUND_SECONDS
        while self.caller.running or self.caller.wait() != 0:
            if time.monotonic() > deadline or (not self.caller.running and self.caller.wait() == 1):
                raise AssertionError(f"the {way} import did not succeed:\n{self.caller.output()}")
            if not self.caller.running:
                self.caller = self._spawn(*command)
            self.workers = [
                w if w.running else self._spawn("worker", "--concurrency", "2") for w in self.workers
            ]
            time.sleep(self.random.uniform(0.2, 2))
            if self.struck.total() < enough and self.caller.running:
                fault = self.random.choice(faults)
                with contextlib.suppress(psutil.NoSuchProcess, BridgeError):  # then it did not strike
                    if fault() is not False:
                        self.struck[fault.__name__.replace("_", " ")] += 1
        with database.transaction(reading=True) as connection:
            database.dialect.limit_idling(connection, 0)
            check_orders(connection, rows)

    def kill_a_child(self) -> bool:
        children = self._children()
        if children:
            self.random.choice(children).kill()
        return bool(children)

    def kill_a_worker(self) -> None:
        self.random.choice(self.workers).kill()

    def kill_the_caller(self) -> None:
        if self.caller:
            self.caller.kill()

    def freeze_a_child(self) -> bool:
        children = self._children()
        if children:
            self._freeze([self.random.choice(children)])
        return bool(children)

    def freeze_a_worker(self) -> None:
        worker = psutil.Process(self.random.choice(self.workers).pid)
        self._freeze([worker, *worker.children()])

    def terminate_a_worker(self) -> None:
        self.random.choice(self.workers).send(signal.SIGTERM)

    def flush_redis(self) -> None:
        with self.redis.client() as client:
            client.flushall()

    def crash_redis(self) -> None:
        self.redis.kill()
        self.redis.start()

    def fill_redis(self) -> None:
        with self.redis.client() as client:
            client.config_set("maxmemory", 1)
            time.sleep(1)
            client.config_set("maxmemory", 0)

    def crash_the_database(self) -> None:
        _crash(self.server)

    def crash_the_target(self) -> None:
        _crash(self.target_server)

    def double_the_tickets(self) -> bool:
        with self.database.transaction(reading=True) as connection:
            out = connection.execute(chunks.select().where(chunks.c.state.in_(("queued", "running")))).all()
        with contextlib.closing(load_backend("celery", self.settings)) as backend:
            backend.send([Ticket(row.import_id, row.number, row.delivery, (row.number,)) for row in out])
        return bool(out)

    def _new_database(self, name: str) -> tuple[Server | None, str]:
        if server_class := _SERVERS[self._kind]:
            server = self.enter_context(server_class())
            return server, server.create_database()
        return None, f"sqlite:///{self.folder / name}.sqlite"

    def _open(self, url: str) -> Database:
        database = Database(url)
        self.callback(database.engine.dispose)
        return database

    def _children(self) -> list[psutil.Process]:
        return [child for w in self.workers if w.running for child in psutil.Process(w.pid).children()]

    def _freeze(self, processes: list[psutil.Process]) -> None:
        def thaw() -> None:
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.resume()

        timer = threading.Timer(2 * LEASE_SECONDS, thaw)
        timer.start()
        self.callback(timer.cancel)
        for process in processes:
            process.suspend()

    def _spawn(self, *arguments: str) -> Process:
        env = {
            "BRIDGE_DATABASE_URL": self.settings.database_url,
            "BRIDGE_BROKER_URL": self.redis.url(),
            "BRIDGE_TARGET_WAREHOUSE": self.target_url,
            "BRIDGE_LEASE_SECONDS": str(LEASE_SECONDS),
        }
        process = Process(
            [FANOUT, *arguments], log=self.folder / f"{arguments[0]}.log", env=env, cwd=self.folder
        )
        self.callback(process.kill)
        return process


def _crash(server: Server | None) -> None:
    if server:
        server.kill()
        server.start()


def run_chaos(
    folder: Path,
    database: str,
    rows: int,
    chunk_size: int | None,
    faults: int,
    seed: int,
    rounds: Sequence[tuple[str, bool]] = ROUNDS,
) -> dict[str, int]:
    """Goes through the rounds, and on until `faults` have struck. Returns them by kind."""
    write_orders(folder / "orders.csv", rows)
    with Chaos(folder, database, seed, has_target=any(in_target for _, in_target in rounds)) as chaos:
        for number in range(1000):
            if number >= len(rounds) and chaos.struck.total() >= faults:
                break
            way, in_target = rounds[number % len(rounds)]
            chaos.round(way, in_target, rows, chunk_size, most_faults=-(-faults // len(rounds)))
            name = f"{way} in a target" if in_target else way
            say(f"{name}: all {rows:,} rows are there once; {chaos.struck.total()} faults so far")
        return dict(chaos.struck.most_common())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=_SERVERS, default="postgres")
    parser.add_argument(
        "--only-target", dest="rounds", action="store_const", const=ROUNDS[len(WAYS) :], default=ROUNDS
    )
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--chunk-size", type=int, default=500, help="0 leaves it to the import")
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    behave_as_a_command()
    with tempfile.TemporaryDirectory(prefix="fanout-chaos-") as folder:
        json.dump(run_chaos(Path(folder), **vars(arguments)), sys.stdout, indent=2)
    say("")


if __name__ == "__main__":
    main()
