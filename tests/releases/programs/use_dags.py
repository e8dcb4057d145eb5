"""Builds the DAGs of `dag_file`, and wakes its tasks with what the first release stored on deferring."""

import os
import sys
import time
from collections import defaultdict
from unittest import mock

from airflow.sdk import DAG

from bridge.airflow.settings import load_settings
from tests.releases.programs import dag_file

[import_id] = sys.argv[1:]

# Airflow keeps runs, logs and XComs under these ids.
dags = [dag for dag in vars(dag_file).values() if isinstance(dag, DAG)] + [dag_file.NightlyPrices.dag]
tasks = {dag.dag_id: sorted(dag.task_ids) for dag in dags}
assert tasks == {
    "bridge_chunk": ["run_chunks"],
    "bridge_heal": ["heal"],
    "orders_chunk": ["run_chunks"],
    "orders_heal": ["heal"],
    "orders": ["load", "wait_for_file"],
    "handled": ["load", "wait_for_file"],
    "feed": ["load", "wait_for_file"],
    "own_feed": ["load"],
    "own": ["fan_out", "file", "idle", "load", "loaded", "remote", "runs", "start"],
    "nightly_prices": ["extract", "publish"],
    "listed": ["catalog_complete", "stored"],
    "listed_refresh": ["refresh"],
    "again": ["refresh"],
    "plain": ["catalog_complete", "fresh"],
    "backup": ["catalog_complete", "hr_stored"],
}, tasks
assert {"day", "backend", "chunks_per_run", "file", "if_changed"} <= set(dag_file.daily.params)
assert {"expect_rows", "min_rows"} <= set(dag_file.daily_feed.params)
assert "allow_empty" in dag_file.refresh.params

settings = {
    "database_url": "sqlite:///other.sqlite",
    "store_url": "store",
    "lease_seconds": 20.5,
    "workers": 3,
    "broker_url": "redis://broker.invalid/0",
    "queue": "imports",
    "airflow_url": "http://airflow.invalid",
    "airflow_token": "token",
    "airflow_username": "importer",
    "airflow_password": "password",
    "airflow_dag_id": "orders_chunk",
    "ledger_schema": "fanout",
}
with mock.patch.dict(os.environ, {f"BRIDGE_{name.upper()}": str(value) for name, value in settings.items()}):
    loaded = vars(load_settings())
assert {name: loaded[name] for name in settings} == settings


def wake(task, method, **stored):
    return task.resume_execution(method, stored, defaultdict(mock.MagicMock))


own, deadline = dag_file.own.task_dict, time.time() + 60
wait = {
    "import_id": import_id,
    "deadline": deadline,
    "every": 1,
    "already_loaded": False,
    "wakings": 1,
    "ledger_away_since": None,
}
for task in (own["load"], own["loaded"]):
    report = wake(task, "look", wait=wait, event={})
    assert (report["id"], report["state"], report["rows_done"]) == (import_id, "succeeded", 8)
assert wake(own["file"], "look", deadline=deadline, event={}) == "prices.csv"
for name in ("fan_out", "runs", "idle"):
    wake(own[name], "execute_complete", event={"failure": None})
