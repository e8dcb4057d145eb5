"""The examples of workflows and catalogs on a real Airflow, with an S3 server and a small API."""

import contextlib
import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import fsspec
import pytest
import sqlalchemy as sa

from bridge.database.engine import Database
from devstack.airflow import REPOSITORY
from devstack.s3 import S3Server
from tests.fixtures.catalog import CatalogApi
from tests.fixtures.missing import required

EXAMPLES = ["example_workflow", "daily_incremental", "daily_incremental_refresh", "daily_feeds"]
PIPELINES = {"sales.eu": ["orders"], "hr": ["people"]}
ARCHIVED = {
    "sales.eu/archive/orders/a.csv": b"1",
    "sales.eu/archive/orders/2026/[1] é?#.csv": b"22",
    "sales.eu/archive/orders/large.bin": bytes(range(256)) * 36_000,  # more than one block
    "hr/archive/people/a.csv": b"333",
}
UNLISTED = {"sales.eu/archive/orders_old/a.csv": b"x", "hr/live/people/a.csv": b"x"}
FEEDS = {"customers": "id,name\n1,Ann\n2,Bo\n1,Anne\n", "payments": "id,payer\n7,Bo\n"}
STEPS = [{"name": "done"}, {"name": "gate"}, {"name": "pending", "after": "gate"}]


def parse_again(airflow, dag_id, task_ids):
    token = airflow.api("GET", f"/dags/{dag_id}")["file_token"]
    airflow.api("PUT", f"/parseDagFile/{token}")

    def has_its_tasks():
        return {task["task_id"] for task in airflow.api("GET", f"/dags/{dag_id}/tasks")["tasks"]} == task_ids

    airflow.eventually(has_its_tasks)


def start(airflow, dag_id):
    """Unpause the DAG. That makes a run only if one is due."""
    due = airflow.api("GET", f"/dags/{dag_id}")["next_dagrun_run_after"]
    airflow.set_paused(dag_id, False)
    if not due or datetime.fromisoformat(due) > datetime.now(UTC):
        airflow.trigger(dag_id)


def first_run(airflow, dag_id):
    return airflow.ended_runs("%", dag_id)[0]


def states(airflow, dag_id, run_id):
    tasks = airflow.api("GET", f"/dags/{dag_id}/dagRuns/{run_id}/taskInstances")["task_instances"]
    return {task["task_id"]: task["state"] for task in tasks}


def publish_steps(airflow, entries):
    (airflow.home / "catalogs").mkdir(exist_ok=True)
    draft = airflow.home / "draft.json"
    draft.write_text(json.dumps({"version": 1, "entries": entries}))
    draft.replace(airflow.home / "catalogs/shifting_catalog.json")
    parse_again(airflow, "shifting_catalog", {"catalog_complete", *(entry["name"] for entry in entries)})


def drop_tasks_in_mid_run(airflow):
    publish_steps(airflow, STEPS)
    airflow.set_paused("shifting_catalog", False)
    run_id = airflow.trigger("shifting_catalog")
    try:
        airflow.eventually(lambda: states(airflow, "shifting_catalog", run_id)["done"] == "success")
        publish_steps(airflow, [{"name": "gate"}])
    finally:
        (airflow.home / "gate_is_open").touch()


def connect(airflow, s3, api):
    source, target = s3.create_bucket(), f"{s3.create_bucket()}/nightly"
    store = {"conn_type": "aws", "login": s3.key, "password": s3.secret}
    extra = {"endpoint_url": s3.endpoint, "region_name": "us-east-1"}
    for conn_id, fields in {
        "catalog_api": {"conn_type": "http", "host": api.url},
        "source_bucket": store | {"host": source.removeprefix("s3://"), "extra": json.dumps(extra)},
        "target_bucket": store | {"extra": json.dumps(extra | {"bucket_url": target})},
    }.items():
        airflow.api("POST", "/connections", json={"connection_id": conn_id, **fields})
    return source, target


def deliver_feeds(airflow, folder):
    today = datetime.now(UTC).date()
    for name, text in FEEDS.items():
        (folder / name).mkdir()
        for day in (today, today + timedelta(days=1)):  # midnight may pass before the run begins
            (folder / name / f"{day}.csv").write_text(text)
    airflow.api("POST", "/variables", json={"key": "feeds_folder", "value": str(folder)})


@pytest.fixture(scope="module")
def site(airflow, tmp_path_factory):
    """Every run is started here, so that they overlap."""
    with contextlib.ExitStack() as stack:
        with required():
            s3 = S3Server(durable=False)
        stack.enter_context(s3)
        api = stack.enter_context(CatalogApi())
        api.list_pipelines(PIPELINES)
        source, target = connect(airflow, s3, api)
        files = fsspec.filesystem("s3", key=s3.key, secret=s3.secret, endpoint_url=s3.endpoint)
        for name, content in (ARCHIVED | UNLISTED).items():
            files.pipe_file(f"{source}/{name}", content)
        airflow.wait_for_dags([*EXAMPLES, "shifting_catalog"])
        paused = [airflow.api("GET", f"/dags/{dag_id}")["is_paused"] for dag_id in EXAMPLES]
        for dag_id in EXAMPLES:
            stack.callback(airflow.stop_dag, dag_id)

        start(airflow, "daily_incremental_refresh")
        start(airflow, "example_workflow")
        deliver_feeds(airflow, tmp_path_factory.mktemp("feeds"))
        start(airflow, "daily_feeds")
        drop_tasks_in_mid_run(airflow)
        refreshed = first_run(airflow, "daily_incremental_refresh")
        assert refreshed["state"] == "success", airflow.task_log(refreshed)
        parse_again(airflow, "daily_incremental", {"sales_eu_orders", "hr_people", "catalog_complete"})
        start(airflow, "daily_incremental")
        yield SimpleNamespace(api=api, files=files, target=target, paused=paused)


def test_the_examples_start_paused(airflow, site):
    assert site.paused == [True] * len(EXAMPLES)


def test_the_example_workflow_runs(airflow, site):
    run = first_run(airflow, "example_workflow")

    assert states(airflow, "example_workflow", run["dag_run_id"]) == {
        "do_something_useful": "success",
        "something_else": "success",
    }, airflow.task_log(run)


def test_a_run_fails_for_a_task_that_was_dropped_before_it_had_succeeded(airflow, site):
    run = first_run(airflow, "shifting_catalog")

    assert run["state"] == "failed"
    assert states(airflow, "shifting_catalog", run["dag_run_id"]) == {
        "done": "removed",
        "gate": "success",
        "pending": "removed",
        "catalog_complete": "failed",
    }
    assert "1 of 3 tasks did not succeed: pending (its entry left the catalog)" in airflow.task_log(run)


def test_the_command_finds_connections_in_airflows_database(airflow, site):
    command = [sys.executable, "-m", "bridge.cli", "refresh", REPOSITORY / "dags/daily_incremental.py"]

    ended = subprocess.run(command, env=os.environ | airflow.variables, capture_output=True, text=True)

    assert ended.returncode == 0, ended.stderr
    assert ended.stdout.startswith("daily_incremental: 2 entries (0 added, 0 removed) in ")


def test_an_api_that_lists_nothing_fails_the_refresh_and_alerts(airflow, site):
    snapshot = airflow.home / "catalogs/daily_incremental.json"
    good = json.loads(snapshot.read_text())["entries"]
    site.api.list_pipelines({})
    try:
        [run] = airflow.ended_runs(airflow.trigger("daily_incremental_refresh"), "daily_incremental_refresh")
    finally:
        site.api.list_pipelines(PIPELINES)

    assert run["state"] == "failed"
    assert json.loads(snapshot.read_text())["entries"] == good
    airflow.eventually(lambda: "Backup alert: refresh failed" in airflow.task_log(run))
    assert "the catalog lists nothing" in airflow.task_log(run)


def test_the_backup_copies_each_listed_archive_and_nothing_else(airflow, site):
    run = first_run(airflow, "daily_incremental")
    folder = f"{site.target.removeprefix('s3://')}/{(run['logical_date'] or run['run_after'])[:10]}"

    assert run["state"] == "success", airflow.task_log(run)
    assert {path: site.files.cat_file(path) for path in site.files.find(site.target)} == {
        f"{folder}/{name.replace('/archive/', '/')}": content for name, content in ARCHIVED.items()
    }


def test_each_feed_is_imported_into_its_table(airflow, site):
    run = first_run(airflow, "daily_feeds")

    assert run["state"] == "success", airflow.task_log(run)
    with Database(airflow.settings["database_url"]).transaction() as connection:
        rows = {name: sorted(connection.execute(sa.text(f"SELECT * FROM {name}"))) for name in FEEDS}
    assert rows == {"customers": [(1, "Anne"), (2, "Bo")], "payments": [(7, "Bo")]}
