"""What users wrote for Airflow, and what Airflow has stored."""

import json
import re
from pathlib import Path

import httpx
import pytest

from bridge import schedule_tasks
from tests.releases import imports, shop
from tests.releases.checkout import TODAY

DAG_FILE = Path(__file__).with_name("programs") / "dag_file.py"
SNAPSHOT = (
    '{"version": 1, "refreshed_at": "2026-12-25T06:00:00+00:00",'
    ' "entries": [{"namespace": "hr", "pipeline": "stored"}]}'
)
FORM = {
    "name": {"label": "Name", "required": True, "pattern": "[a-z]+", "placeholder": "abc", "help": "Who"},
    "code": {"pattern": "[A-Z]+", "takes": "a code"},
    "count": {"type": "number", "default": 5},
    "day": {"type": "date"},
    "size": {"type": "choice", "choices": [10, 20]},
    "dry": {"type": "checkbox"},
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An Airflow home with the snapshots and the list that `programs/dag_file.py` reads."""
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    Path("catalogs").mkdir()
    for dag_id in ("listed", "backup"):
        Path(f"catalogs/{dag_id}.json").write_text(SNAPSHOT)
    Path("pipelines.json").write_text('{"pipelines": [{"pipeline": "fresh"}]}')


def test_names_entry_points_and_stored_triggers_load(surface, home, tmp_path):
    TODAY.program("use_names", json.dumps(surface), HOME=str(tmp_path))


def test_dags_build_from_stored_snapshots_and_deferred_tasks_wake(home, sqlite_url):
    imports.write_csv("prices.csv", imports.ROWS)
    report = imports.start("prices", "prices.csv", sqlite_url).wait()
    connection = {"conn_type": "fanout_bridge", "extra": {"database_url": sqlite_url}}
    TODAY.program("use_dags", report.id, AIRFLOW_CONN_FANOUT_BRIDGE_DEFAULT=json.dumps(connection))


def test_refresh_goes_on_from_a_stored_snapshot(surface, home):
    Path("catalogs").rename("elsewhere")
    [done] = TODAY.fanout(
        "refresh", DAG_FILE, "--dag-id", "listed", "--allow-empty", BRIDGE_CATALOG_URL="elsewhere"
    )
    assert set(done) >= set(surface["fields"]["refreshed"])
    assert (done["added"], done["removed"]) == (1, 1)
    assert json.loads(Path("elsewhere/listed.json").read_text())["entries"] == [{"pipeline": "fresh"}]


def test_a_refresh_that_fails_exits_with_1(home):
    Path("dag.py").write_text(
        "from bridge.airflow.dags import catalog\n"
        "dag = catalog.catalog_dag('listed', catalog.File('absent.json', retries=0), print)\n"
    )
    TODAY.fanout("refresh", "dag.py", status=1)
    assert Path("catalogs/listed.json").read_text() == SNAPSHOT


@pytest.fixture
def pages(airflow):
    headers = {"Authorization": f"Bearer {airflow.token()}"}
    with httpx.Client(base_url=airflow.url, headers=headers, timeout=120, trust_env=False) as client:
        yield client


def test_a_dag_run_keeps_its_id_and_takes_its_conf(airflow):
    imports.write_csv("rows.csv", imports.ROWS)
    login = {"airflow_url": airflow.url, "airflow_token": airflow.token(), "airflow_dag_id": "bridge_chunk"}
    url = airflow.settings["database_url"]
    started = imports.start("released_runs", "rows.csv", url, backend="airflow", **login)
    started.wait(timeout=200)
    assert shop.rows_of(url, "released_runs") == imports.ROWS
    first = airflow.dag_runs(started.id)[0]
    assert re.fullmatch(rf"{started.id}__chunk_0__delivery_\d+", first["dag_run_id"])

    # A conf that is no ticket fails its run.
    run_id = airflow.trigger(
        "bridge_chunk", {"import_id": started.id, "chunk": 0, "delivery": 1, "chunks": [0]}
    )
    assert [run["state"] for run in airflow.ended_runs(run_id)] == ["success"]
    assert shop.rows_of(url, "released_runs") == imports.ROWS


def test_links_to_imports_open(airflow, pages):
    rows = [{"id": 1}, {"id": 2}]
    started = schedule_tasks(rows, handler=shop.describe, max_rejects=1, workers=1, **airflow.settings)
    page = f"/bridge/imports/{started.wait().id}"
    for link in (page, "/bridge/imports", f"/bridge/imports?search={started.id}&state=succeeded"):
        assert started.id in pages.get(link).raise_for_status().text
    assert "the last one" in pages.get(f"{page}/rejects.csv").raise_for_status().text
    assert "fanout_rows_done" in pages.get("/bridge/metrics").raise_for_status().text
    assert pages.post(page, data={"do": "resume"}).is_redirect
    assert pages.post(page, data={"do": "cancel"}).status_code == 409  # it has ended

    plugins = {plugin["name"]: plugin for plugin in airflow.api("GET", "/plugins")["plugins"]}
    assert {"imports", "launch"} <= {view["url_route"] for view in plugins["fanout_bridge"]["external_views"]}


def test_a_launch_form_starts_a_run(airflow, pages):
    forms = airflow.home / "plugins" / "launch_forms" / "config.json"
    forms.parent.mkdir(parents=True, exist_ok=True)
    forms.write_text(json.dumps({"launched": FORM}))
    airflow.wait_for_dags(["launched"])
    try:
        assert "launched" in pages.get("/bridge/launch").raise_for_status().text
        assert "Who" in pages.get("/bridge/launch/launched").raise_for_status().text
        typed = {"name": "released", "count": "2", "day": "2026-01-31", "size": "20", "dry": "on"}
        page = pages.post("/bridge/launch/launched", data=typed, follow_redirects=True).raise_for_status()
    finally:
        forms.unlink()
    run = f"/dags/launched/dagRuns/{page.url.path.removeprefix('/bridge/launch/launched/')}"
    assert airflow.api("GET", run)["conf"] == typed | {"count": 2, "size": 20, "dry": True}
    airflow.api("DELETE", run)
