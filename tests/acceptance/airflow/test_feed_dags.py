"""Three vendors by `feed_dags()`, with their logins in Connections."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from bridge.core.settings import Settings
from bridge.feeds import state
from bridge.ledger.ledger import Ledger
from devstack.process import HOST, Process
from tests.feeds import deliver
from tests.month import DAYS, FEEDS, Month
from tests.sites import Site, eventually

pytestmark = pytest.mark.timeout(150 * DAYS)

DAYS_TO_A_ROUND = max(2, DAYS // 5)  # each waking of a deferred task takes ten seconds


@pytest.fixture(scope="module")
def place(airflow, sftp_server, s3_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("month")
    sftp_server.start()
    s3_server.start()
    month = Month(folder, s3_server, "s3://month")
    month.s3.mkdir("month")
    keys = {"key_file": str(sftp_server.client_key), "known_hosts": str(sftp_server.known_hosts)}
    server = {"host": HOST, "port": sftp_server.port, "login": sftp_server.user, "schema": str(folder)}
    store = {"endpoint_url": s3_server.endpoint, "region_name": "us-east-1"}
    connections = {
        "month_sftp": {"conn_type": "sftp", "extra": json.dumps(keys), **server},
        "month_s3": {
            "conn_type": "aws",
            "login": s3_server.key,
            "password": s3_server.secret,
            "extra": json.dumps(store),
        },
        "month_folder": {"conn_type": "fs", "extra": json.dumps({"path": str(folder)})},
    }
    with Site("airflow", folder, **airflow.settings) as site:
        for name, fields in connections.items():
            airflow.api("POST", "/connections", json={"connection_id": name, **fields})
            site.callback(airflow.api, "DELETE", f"/connections/{name}")
        airflow.wait_for_dags([f"feed_{name}" for name in (*FEEDS, "plain")])
        yield month, site


def events_of(airflow, feed):
    query = {"source_dag_id": f"feed_{feed}", "limit": 100}
    return [event["extra"] for event in airflow.api("GET", "/assets/events", params=query)["asset_events"]]


def kill_a_polling_task(airflow, ledger):
    """The process is a child of this test's own Airflow."""

    def loading():
        for feed in state.feed_states(ledger):
            if feed.name in FEEDS and feed.files["loading"]:
                query = {"state": "running", "task_id": "poll"}
                found = airflow.api("GET", f"/dags/feed_{feed.name}/dagRuns/~/taskInstances", params=query)
                return found["task_instances"]
        return None

    [task, *_] = eventually(loading, timeout=150)  # it looks often, as a poll is soon over
    os.kill(task["pid"], signal.SIGKILL)


def test_a_month(airflow, place):
    month, site = place
    ledger = Ledger(Settings.load(database_url=airflow.settings["database_url"]))
    deliver(month.folder / "plain/a.csv", "n\n1\n")
    for name in (*FEEDS, "plain"):
        airflow.set_paused(f"feed_{name}", False)
        site.callback(airflow.stop_dag, f"feed_{name}")

    def has_polled():
        feeds = [feed for feed in state.feed_states(ledger) if feed.name in FEEDS]
        return [(feed.last_poll_at or 0) > since and not feed.files["loading"] for feed in feeds] == [
            True
        ] * 3

    for day in range(1, DAYS + 2):
        since = time.time()
        month.pass_day(day)
        if day % (2 * DAYS_TO_A_ROUND) == 0:
            kill_a_polling_task(airflow, ledger)
        if day % DAYS_TO_A_ROUND == 0 and day <= DAYS:
            airflow.eventually(has_polled)
    airflow.eventually(month.is_archived)
    month.assert_tables_equal_the_model(site, "month_")

    def each_import_has_its_event():
        query = "SELECT id FROM bridge_imports WHERE state = 'succeeded' AND table_name LIKE 'month%'"
        announced = {event["id"] for name in (*FEEDS, "plain") for event in events_of(airflow, name)}
        return announced == {import_id for (import_id,) in site.sql(query)}

    airflow.eventually(each_import_has_its_event)
    [event] = events_of(airflow, "plain")
    assert (event["file"], event["rows_done"], event["backend"]) == ("a.csv", 1, "airflow")
    polls = airflow.api("GET", "/dags/feed_plain/dagRuns/~/taskInstances", params={"task_id": "poll"})
    assert len(polls["task_instances"]) == 2  # the second is still waiting for a file
    query = {"state": "failed", "task_id": "alert"}
    alerts = airflow.api("GET", "/dags/~/dagRuns/~/taskInstances", params=query)["task_instances"]
    assert any("is never closed" in airflow.task_log(alert) for alert in alerts)


def test_airflow_dags_test_runs_a_daily_dag_that_defers_and_loads_locally(airflow, place):
    month, site = place
    command = [sys.executable, "-m", "airflow", "dags", "test", "daily_tried"]
    with Process(command, log=Path("test.log"), env=airflow.variables) as tried:
        tried.wait_until(lambda: "running trigger in line" in tried.output(), timeout=200)
        deliver(month.folder / "tried.csv", "n\n1\n")
        assert tried.wait(200) == 0, tried.output()
    assert site.numbers("daily_tried") == [1]
