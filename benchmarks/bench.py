"""The servers, files and checks that the benchmarks share."""

import contextlib
import os
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

from devstack.command import FANOUT
from devstack.orders import write_orders
from devstack.postgres import PostgresServer
from devstack.process import Process
from devstack.redis import RedisServer

REPOSITORY = Path(__file__).resolve().parent.parent
SHARED_TOOLS = REPOSITORY.parent / "shared/tools"
REFERENCE_GENERATOR = SHARED_TOOLS / "make_orders.py"
UV = Path(sys.executable).with_name("uv")
COLUMNS = {
    "order_id": "bigint",
    "customer": "text",
    "email": "text",
    "postcode": "text",
    "order_date": "date",
    "quantity": "int",
    "amount": "numeric(12,2)",
    "note": "text",
}


@dataclass(frozen=True)
class Figure:
    work: str
    result: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = f"; target {self.target}: {'met' if self.met else 'MISSED'}" if self.target else ""
        return f"{self.work}: {self.result}{verdict}"


def at_most(work: str, ours: float, theirs: float, limit: float | None = None) -> Figure:
    result = f"{ours / theirs:.2f} times ({ours:.3g} s beside {theirs:.3g} s)"
    if limit is None:
        return Figure(work, result)
    return Figure(work, result, f"at most {limit:g} times", ours / theirs <= limit)


def faster(work: str, ours: float, theirs: float, goal: float) -> Figure:
    result = f"{theirs / ours:.1f} times faster ({ours:.3g} s beside {theirs:.3g} s)"
    return Figure(work, result, f"{goal:g} times faster", theirs / ours >= goal)


def require(what: str, found: object, expected: object) -> None:
    if found != expected:
        sys.exit(f"{what}: found {found}, expected {expected}")


class Bench(contextlib.ExitStack):
    """PostgreSQL and Redis with their default settings. `scale` shrinks every input, for a trial."""

    def __init__(self, folder: Path, inputs: Path, repeats: int, scale: float) -> None:
        super().__init__()
        self.folder = folder
        self.inputs = inputs  # generated files, which a later run may use again
        self.repeats = repeats
        self.scale = scale
        self.columns = COLUMNS  # of the table `orders`
        self.seconds: dict[str, float] = {}
        self._digests: dict[Path, tuple[Any, ...]] = {}
        self.postgres = self.enter_context(PostgresServer())
        self.redis = self.enter_context(RedisServer())
        self.url = self.postgres.create_database()
        self.env = {
            "BRIDGE_DATABASE_URL": self.url,
            "BRIDGE_BROKER_URL": self.redis.url(),
            "PYTHONPATH": str(REPOSITORY),
        }

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), 1)

    def orders(self, rows: int) -> Path:
        """The reference file where its generator is at hand, and else ours of the same form."""

        def write(path: Path) -> None:
            if REFERENCE_GENERATOR.exists():
                self.run(sys.executable, REFERENCE_GENERATOR, rows, path)
            else:
                write_orders(path, rows)

        return self.input(f"orders-{rows}.csv", write)

    def input(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.inputs / name
        if not path.exists():
            unfinished = self.inputs / f"unfinished-{name}"
            write(unfinished)
            unfinished.rename(path)
        return path

    def sql(self, statement: str) -> tuple[Any, ...]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement.encode())
            return (cursor.description and cursor.fetchone()) or ()

    def run(self, *command: object, env: Mapping[str, str] | None = None) -> str:
        variables = {**os.environ, **self.env, **(env or {})}
        ended = subprocess.run(
            [*map(str, command)], env=variables, cwd=self.folder, capture_output=True, text=True
        )
        if ended.returncode:
            sys.exit(f"{command[0]} failed:\n{ended.stdout[-3000:]}{ended.stderr[-3000:]}")
        return ended.stdout

    def timed(self, *command: object, env: Mapping[str, str] | None = None) -> tuple[float, str]:
        started = time.perf_counter()
        output = self.run(*command, env=env)
        return time.perf_counter() - started, output

    def start_worker(self, *command: object, env: Mapping[str, str] | None = None) -> Process:
        log = self.folder / f"worker-{uuid.uuid4().hex[:8]}.log"
        process = Process([*map(str, command)], log=log, env={**self.env, **(env or {})}, cwd=self.folder)
        self.enter_context(process).wait_until(lambda: " ready." in process.output())
        return process

    def warm_worker(self) -> Process:
        worker = self.start_worker(FANOUT, "worker", "--concurrency", 2)
        self.into_table(self.orders(30_000), lambda path: self.load(path, "--chunk-size", 3000))
        return worker

    def fanout(self, path: Path, *flags: object) -> list[object]:
        return [FANOUT, "run", path, "--backend", "celery", "--idempotency-key", uuid.uuid4().hex, *flags]

    def load(self, path: Path, *flags: object) -> float:
        return self.timed(*self.fanout(path, "--table", "orders", *flags))[0]

    def latest(self, columns: str) -> tuple[Any, ...]:
        return self.sql(f"SELECT {columns} FROM bridge_imports ORDER BY created_at DESC")

    def of_latest_chunks(self, aggregate: str) -> Any:
        own = f"import_id = '{self.latest('id')[0]}' AND number >= 0"
        return self.sql(f"SELECT {aggregate} FROM bridge_chunks WHERE {own}")[0]

    def seconds_in_chunks(self) -> float:
        """From the latest import's first claim to the end of its last chunk: all that workers can share."""
        return float(self.of_latest_chunks("max(finished_at) - min(started_at)"))

    def psql(self, *commands: str) -> float:
        flags = [f"--command={command}" for command in commands]
        return self.timed(self.postgres.tool("psql"), self.url, "--set=ON_ERROR_STOP=1", *flags)[0]

    def copy(self, path: Path) -> float:
        return self.psql(rf"\copy orders FROM '{path}' CSV HEADER")

    def into_table(
        self, path: Path, load: Callable[[Path], float], table: str = "orders", prepare: str = ""
    ) -> float:
        """The seconds that `load` took to fill a new table, which must then equal what COPY loads."""
        if path not in self._digests:
            self.into_table_by_copy(path)
        self.empty_the_table(prepare)
        seconds = load(path)
        require(f"the count and hash of {table}", self._digest(table), self._digests[path])
        return seconds

    def into_table_by_copy(self, path: Path) -> float:
        """As `into_table`. It is the reference, so going first spares a load."""
        self.empty_the_table()
        seconds = self.copy(path)
        if path not in self._digests:
            self._digests[path] = self._digest("orders")
        return seconds

    def medians(self, contenders: Mapping[str, Callable[[], float]], repeats: int = 0) -> list[float]:
        """They take turns, so that a slow spell of the machine falls on all."""
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(repeats or self.repeats):
            for name, contender in contenders.items():
                times[name].append(contender())
                print(f"  {name}: {times[name][-1]:.2f} s", file=sys.stderr, flush=True)
        self.seconds |= {name: statistics.median(found) for name, found in times.items()}
        return [self.seconds[name] for name in contenders]

    def empty_the_table(self, prepare: str = "") -> None:
        columns = ", ".join(f"{name} {kind}" for name, kind in self.columns.items())
        self.sql(
            f"DROP SCHEMA IF EXISTS dlt CASCADE; DROP TABLE IF EXISTS orders; CREATE TABLE orders ({columns})"
        )
        if prepare:
            self.sql(prepare)
        self.sql("VACUUM")  # or it would clear up after one contender in the time of the next
        self.sql("CHECKPOINT")

    def _digest(self, table: str) -> tuple[Any, ...]:
        return self.sql(
            f"SELECT count(*), sum(hash_record_extended(ROW({', '.join(self.columns)}), 0)) FROM {table}"
        )
