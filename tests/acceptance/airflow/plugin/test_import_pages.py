"""The pages of imports and their buttons, over HTTP."""

import json
import re

import pytest

from bridge import ImportFailed
from tests.sites import eventually, numbers_file


def failed(site, **options):
    recording = site.recording(fault="raise", at=[1])
    run = recording.start(range(30), retries=0, **options)
    with pytest.raises(ImportFailed):
        run.wait(150)
    return recording, run


def with_rejects(site, **options):
    """Its second chunk holds a bad row."""
    path = numbers_file(15, "<i>numbers.csv")
    path.write_text(path.read_text() + "=<u>secret\n" + "".join(f"{n}\n" for n in range(15, 29)))
    table = site.new_table()
    site.sql(f"DROP TABLE {table}")  # into a table that exists, no chunk would land
    run = site.schedule(path, 10, table=table, types={"n": "bigint"}, max_in_flight=1, **options)
    with pytest.raises(ImportFailed):
        run.wait(150)
    return table, run


def started_by(site, run, dag_id):
    origin = json.dumps({"dag_id": dag_id, "run_id": "manual", "task_id": "load"})
    site.sql(f"UPDATE bridge_imports SET origin = '{origin}' WHERE id = '{run.id}'")


def press(client, run, button, **fields):
    return client.post(f"/imports/{run.id}", data={"do": button, **fields})


def succeeds(run):
    # Not `wait`, which would send tickets itself.
    return eventually(lambda: run.status().state == "succeeded", 150)


def test_every_route_needs_a_login(visit):
    anonymous = visit(None)
    pages = ["/imports", "/imports/a", "/imports/a/rejects.csv", "/", "/feeds/a"]
    for path in [*pages, "/launch", "/launch/launched", "/launch/launched/launch__0"]:
        assert anonymous.get(path).status_code == 401, path
    for path in (
        "/imports/a",
        "/imports/a/upload",
        "/feeds/a",
        "/launch/launched",
        "/launch/launched/launch__0",
    ):
        assert anonymous.post(path, data={"do": "cancel"}).status_code == 401, path
    for path in ("/docs", "/openapi.json"):
        assert anonymous.get(path).status_code == 404, path


def test_odd_addresses_get_a_message(admin):
    statuses = {
        "/imports/unknown": 404,
        "/imports/a%00": 400,
        "/imports?before=nan": 400,
        "/imports?state=odd": 400,
        "/imports?search=%00%25'": 200,
        "/static/plugin.py": 404,
    }
    assert {path: admin.get(path).status_code for path in statuses} == statuses


def test_errors_and_rejects_need_the_right_to_read_logs(site_on, visit):
    site = site_on("local")
    _, run = with_rejects(site)
    _, crashed = failed(site)
    viewer, no_logs = visit("viewer"), visit("no_logs")

    page = viewer.get(f"/imports/{run.id}").text
    assert "=&lt;u&gt;secret" in page
    assert not re.search("<[iu]>", page + viewer.get("/imports").text)
    assert "Traceback" in viewer.get(f"/imports/{crashed.id}").text
    site.fanout("rejects", run.id, "--output", site.folder / "bad.csv")
    download = viewer.get(f"/imports/{run.id}/rejects.csv")
    assert download.content == (site.folder / "bad.csv").read_bytes()
    assert "'=<u>secret" in download.text

    pages = [no_logs.get(path).text for path in ("/imports", f"/imports/{run.id}", f"/imports/{crashed.id}")]
    assert all(run.id in page or crashed.id in page for page in pages)
    assert not re.search("secret|no luck|Traceback", "".join(pages))
    assert no_logs.get(f"/imports/{run.id}/rejects.csv").status_code == 403


def test_an_import_goes_by_its_dags_rights_or_else_the_chunk_dags(site_on, visit):
    site = site_on("local")
    recording, run = failed(site)
    viewer, one_dag = visit("viewer"), visit("one_dag")
    assert "<button" not in viewer.get(f"/imports/{run.id}").text
    assert [press(viewer, run, button).status_code for button in ("resume", "cancel")] == [403, 403]
    assert press(visit("admin", Origin="null"), run, "resume").status_code == 403
    assert run.id not in one_dag.get("/imports").text
    for path in (f"/imports/{run.id}", f"/imports/{run.id}/rejects.csv"):
        assert one_dag.get(path).status_code == 404
    assert press(one_dag, run, "resume").status_code == 404
    assert run.status().state == "failed"

    started_by(site, run, "launched")
    assert run.id in one_dag.get("/imports").text
    recording.mend()
    # This user may not trigger the chunk DAG, so the import is left for healing to send.
    assert press(one_dag, run, "resume").status_code == 303
    assert run.status().state == "running"
    assert press(one_dag, run, "cancel").status_code == 303


def test_a_local_import_goes_on_in_the_chunk_dag_with_more_rejects_allowed(airflow, site_on, admin):
    site = site_on("local")
    table, run = with_rejects(site)
    page = admin.get(f"/imports/{run.id}").text
    assert "Resume on Airflow" in page
    assert 'name="max_rejects"' in page
    refused = press(admin, run, "resume", max_rejects="some")
    assert refused.status_code == 409
    assert "max_rejects must be a count" in refused.text

    assert [press(admin, run, "resume", max_rejects="1").status_code for _ in range(2)] == [303, 303]
    assert len(airflow.dag_runs(run.id)) == 1
    succeeds(run)
    assert site.numbers(table) == list(range(29))
    assert "nothing to cancel" in press(admin, run, "cancel").text
    events = airflow.api("GET", "/eventLogs?event=resume_import")["event_logs"]
    assert [event["owner"] for event in events if run.id in event["extra"]] == ["admin"]


def test_a_celery_import_is_cancelled_and_resumed_with_no_broker_in_airflow(site_on, redis_url, admin):
    site = site_on("celery", broker_url=redis_url)
    recording = site.recording()
    run = recording.start(range(30))
    assert "No worker is listening" in admin.get(f"/imports/{run.id}").text
    press(admin, run, "cancel")
    assert run.status().state == "cancelled"
    site.start_worker(1)
    press(admin, run, "resume")
    succeeds(run)
    assert run.status().backend == "celery"
    assert recording.numbers() == list(range(30))


def test_the_pages_take_settings_from_the_connection(airflow, site_on, visit):
    _, run = failed(site_on("local"))
    extra = json.dumps({"airflow_dag_id": "launched"})
    connection = {"connection_id": "fanout_bridge_default", "conn_type": "generic", "extra": extra}
    airflow.api("POST", "/connections", json=connection)
    try:
        refused = press(visit("one_dag"), run, "resume")
    finally:
        airflow.api("DELETE", "/connections/fanout_bridge_default")
    assert refused.status_code == 409
    assert "The DAG launched is paused" in refused.text
    assert run.status().state == "failed"
