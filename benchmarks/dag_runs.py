"""The Airflow backend, beside what Airflow itself needs for as many runs or mapped tasks."""

import functools
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import REPOSITORY, Bench, Figure, at_most, faster, require
from devstack.airflow import Airflow
from devstack.command import FANOUT

CHUNK_SIZE = 3000  # as in the mapped tasks
PACKED_RUNS = 4  # one for each of Airflow's slots


def dag_runs(bench: Bench) -> Iterator[Figure]:
    rows = bench.scaled(10**6)
    path, chunks = bench.orders(rows), -(-rows // CHUNK_SIZE)
    airflow = Airflow(
        bench.folder / "airflow",
        bench.postgres.create_database(),
        dag_folders=[REPOSITORY / "dags", Path(__file__).parent / "dags"],
        extra_env={"BRIDGE_DATABASE_URL": bench.url},
    )
    bench.enter_context(airflow).wait_for_dags(["no_op", "mapped_load"])
    login = {
        "BRIDGE_AIRFLOW_URL": airflow.url,
        "BRIDGE_AIRFLOW_USERNAME": airflow.username,
        "BRIDGE_AIRFLOW_PASSWORD": airflow.password,
    }

    def ours(chunks_per_run: int, path: Path) -> float:
        flags = ["--backend", "airflow", "--chunks-per-run", chunks_per_run, "--force"]
        flags += ["--chunk-size", CHUNK_SIZE]
        return bench.timed(FANOUT, "run", path, "--table", "orders", *flags, env=login)[0]

    def mapped(path: Path) -> float:
        return _run(airflow, "mapped_load", 1, {"path": str(path)})

    bench.into_table(bench.orders(30_000), functools.partial(ours, 1))  # starts Airflow's workers
    one_each, no_op, packed, by_mapping = bench.medians(
        {
            "a DagRun for each chunk": lambda: bench.into_table(path, functools.partial(ours, 1)),
            "no-op DagRuns": lambda: _run(airflow, "no_op", chunks, {}),
            "packed": lambda: bench.into_table(path, functools.partial(ours, -(-chunks // PACKED_RUNS))),
            "mapped tasks": lambda: bench.into_table(path, mapped),
        }
    )
    yield at_most(f"{chunks} chunks as DagRuns, beside as many no-op DagRuns", one_each, no_op, 1.5)
    yield faster(f"the same in {PACKED_RUNS} DagRuns, beside {chunks} mapped tasks", packed, by_mapping, 3)


def _run(airflow: Airflow, dag_id: str, count: int, conf: dict[str, str]) -> float:
    def runs_in(*states: str) -> int:
        query = {"state": states, "limit": 1}
        return airflow.api("GET", f"/dags/{dag_id}/dagRuns", params=query)["total_entries"]

    started = time.perf_counter()
    for _ in range(count):
        run = {"dag_run_id": uuid.uuid4().hex, "logical_date": None, "conf": conf}
        airflow.api("POST", f"/dags/{dag_id}/dagRuns", json=run)
    while runs_in("queued", "running"):
        time.sleep(1)
    seconds = time.perf_counter() - started
    require(f"the failed runs of {dag_id}", runs_in("failed"), 0)
    return seconds
