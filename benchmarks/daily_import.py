"""Time the daily DAG from its trigger to its success, with files from a local HTTP server."""

import argparse
import contextlib
import os
import sys
import tempfile
import time
import uuid
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.bench import at_most
from bridge.database.engine import Database
from devstack.airflow import REPOSITORY, Airflow
from devstack.command import behave_as_a_command, say
from devstack.orders import ORDERS, check_orders, create_daily_orders, write_orders
from devstack.postgres import PostgresServer
from devstack.process import HOST, Process, free_port
from devstack.redis import RedisServer

SMALL_CHUNKS_DAG = """# An Airflow DAG that cuts a million rows into 334 chunks.
from bridge.airflow.dags import daily_import_dag

dag = daily_import_dag(
    "small_chunks", source="orders-{{ ds }}.csv", conn_id="orders_feed", table="orders", chunk_size=3000
)
"""


class Case(NamedTuple):
    rows: int
    backend: str
    chunks_per_run: int = 1
    dag_id: str = "daily_import"


CASES = {
    "small-celery": Case(10, "celery"),
    "small-airflow": Case(10, "airflow"),
    "million-celery": Case(10**6, "celery"),
    "million-airflow": Case(10**6, "airflow"),
    "334-packed": Case(10**6, "airflow", 20, "small_chunks"),
    "334-airflow": Case(10**6, "airflow", 1, "small_chunks"),
}


class Stack(contextlib.ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.day = date(2026, 1, 1)

    def start(self, executor: str) -> None:
        postgres, redis = self.enter_context(PostgresServer()), self.enter_context(RedisServer())
        url, port = postgres.create_database(), free_port()
        self.database = Database(url)
        settings = {"BRIDGE_DATABASE_URL": url, "BRIDGE_BROKER_URL": redis.url()}
        for name in ("feed", "dags"):
            (self.folder / name).mkdir()
        (self.folder / "dags/small_chunks.py").write_text(SMALL_CHUNKS_DAG)
        web = [sys.executable, "-m", "http.server", str(port), "--bind", HOST]
        self.enter_context(Process(web, log=self.folder / "web.log", cwd=self.folder / "feed"))
        command = [sys.executable, "-m", "bridge.cli", "worker", "--concurrency", "2"]
        worker = self.enter_context(Process(command, log=self.folder / "worker.log", env=settings))
        self.airflow = self.enter_context(
            Airflow(
                self.folder / "airflow",
                postgres.create_database(),
                dag_folders=[REPOSITORY / "dags", self.folder / "dags"],
                broker_url=redis.url(1) if executor == "celery" else None,
                extra_env=settings | {"AIRFLOW_CONN_ORDERS_FEED": f"http://{HOST}:{port}"},
            )
        )
        worker.wait_until(lambda: " ready." in worker.output())
        self.airflow.wait_for_dags(["daily_import", "small_chunks"])
        for dag_id in ("daily_import", "small_chunks"):
            self.airflow.api("PATCH", f"/dags/{dag_id}", json={"is_paused": False})

    def load(self, case: Case) -> tuple[float, int]:
        """The seconds that a day took, and its chunks. Every cell is checked afterwards."""
        self.day += timedelta(days=1)
        orders = self.folder / f"{case.rows}.csv"
        if not orders.exists():
            write_orders(orders, case.rows)
        (self.folder / f"feed/orders-{self.day}.csv").symlink_to(orders)
        with self.database.transaction() as connection:
            ORDERS.drop(connection, checkfirst=True)
            create_daily_orders(connection)
        runs, run_id = f"/dags/{case.dag_id}/dagRuns", uuid.uuid4().hex
        conf = {"day": str(self.day), "backend": case.backend, "chunks_per_run": case.chunks_per_run}
        run = self.airflow.api("POST", runs, json={"dag_run_id": run_id, "logical_date": None, "conf": conf})
        while run["state"] in ("queued", "running"):
            time.sleep(2)
            run = self.airflow.api("GET", f"{runs}/{run_id}")
        if run["state"] != "success":
            logs = self.airflow.home.glob(f"logs/*/run_id={run_id}/*/*.log")
            sys.exit("the run failed:\n" + "".join(log.read_text() for log in logs))
        with self.database.transaction(reading=True) as connection:
            check_orders(connection, case.rows)
        report = self.airflow.api("GET", f"{runs}/{run_id}/taskInstances/load/xcomEntries/return_value")
        took = datetime.fromisoformat(run["end_date"]) - datetime.fromisoformat(run["queued_at"])
        return took.total_seconds(), report["value"]["chunks"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.daily_import", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--executor", choices=["local", "celery"], default="local", help="Airflow's own")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case: {', '.join(sorted(unknown))}")
    behave_as_a_command()
    with tempfile.TemporaryDirectory(prefix="fanout-daily-") as folder, Stack(Path(folder)) as stack:
        stack.start(arguments.executor)
        stack.load(CASES["small-airflow"])  # Airflow's workers and triggerer load their code
        taken = {}
        for name in arguments.cases or CASES:
            case = CASES[name]
            seconds, chunks = stack.load(case)
            taken[name] = seconds
            say(
                f"{case.rows:,} rows on {case.backend} (chunks: {chunks:,}, {case.chunks_per_run} to a run): "
                f"{seconds:.1f} s (load average {os.getloadavg()[0]:.1f})"
            )
    if taken.keys() >= {"million-airflow", "334-airflow"}:
        work = "the daily DAG with its defaults, beside chunks of 3,000 rows"
        say(str(at_most(work, taken["million-airflow"], taken["334-airflow"], 0.25)))


if __name__ == "__main__":
    main()
