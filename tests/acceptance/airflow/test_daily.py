"""The daily DAG. Its runs start together, in two rounds, and the tests look at what they left."""

import json
import types
from datetime import UTC, datetime

import httpx
import pytest
import s3fs

from bridge import get_import
from devstack.process import HOST
from tests.acceptance.airflow.feed import FeedServer
from tests.acceptance.airflow.runs import Run
from tests.feeds import deliver
from tests.sites import Site

pytestmark = pytest.mark.timeout(900)

FEEDS = ["web", "impatient", "stranger", "bucket", "backfilled", "one_slot"]


def numbers(start, count=10):
    return list(range(start, start + count))


def csv(start, count=10):
    return "n\n" + "".join(f"{n}\n" for n in numbers(start, count))


@pytest.fixture(scope="module")
def place(airflow, redis_server, s3_server, tmp_path_factory):
    """The feeds' servers and Connections, and a Celery worker whose broker only a Connection names."""
    folder = tmp_path_factory.mktemp("feed")
    redis_server.start()
    s3_server.start()
    settings = {"database_url": airflow.settings["database_url"], "broker_url": redis_server.url(2)}
    with FeedServer() as web, Site("celery", folder, **settings) as site:
        site.spawn_worker(1)
        server = {"conn_type": "http", "host": f"http://{HOST}/feed", "port": web.server_port}
        store = {"endpoint_url": s3_server.endpoint, "region_name": "us-east-1"}
        connections = {
            "test_web": {**server, "login": web.login, "password": web.password},
            "test_wrong_login": {**server, "login": web.login, "password": "not-this-one"},
            "test_folder": {"conn_type": "fs", "extra": json.dumps({"path": str(folder)})},
            "test_s3": {
                "conn_type": "aws",
                "login": s3_server.key,
                "password": s3_server.secret,
                "extra": json.dumps(store),
            },
            "fanout_bridge_default": {
                "conn_type": "fanout_bridge",
                "extra": json.dumps({"broker_url": settings["broker_url"]}),
            },
        }
        for name, fields in connections.items():
            airflow.api("POST", "/connections", json={"connection_id": name, **fields})
            site.callback(airflow.api, "DELETE", f"/connections/{name}")
        bucket = s3_server.create_bucket()
        airflow.api("POST", "/variables", json={"key": "test_bucket", "value": bucket})
        airflow.api("POST", "/variables", json={"key": "test_folder", "value": str(folder)})
        link = f"http://{web.login}:{web.password}@{HOST}:{web.server_port}/feed/link.csv?sig=hunter2"
        airflow.api("POST", "/variables", json={"key": "test_link", "value": link})
        airflow.api("POST", "/pools", json={"name": "one_slot", "slots": 1})
        airflow.wait_for_dags([*(f"daily_{name}" for name in FEEDS), "own_import", "own_secret"])
        site.sql("CREATE TABLE daily_one_slot (n integer)")
        site.sql("CREATE TABLE daily_web (n integer)")
        files = s3fs.S3FileSystem(key=s3_server.key, secret=s3_server.secret, endpoint_url=s3_server.endpoint)
        yield types.SimpleNamespace(web=web, site=site, folder=folder, bucket=bucket, files=files)


@pytest.fixture(scope="module")
def first(airflow, place):
    today = datetime.now(UTC).date()
    place.web.files |= {
        "2026-01-05.csv": csv(100),
        "2026-01-07.csv": csv(200),
        "2026-01-08.csv": csv(300),
        "2026-01-09.csv": csv(400) + "many\n",
        "link.csv?sig=hunter2": csv(0, 2),
        "2025-03-10.csv": csv(10, 2),
        "2025-03-11.csv": csv(20, 2),
    }
    place.web.cut_short.add("2026-01-08.csv")
    deliver(place.folder / "2026-01-05.csv", csv(0, 15))
    runs = types.SimpleNamespace(
        one_slot=Run(airflow, "daily_one_slot", day="2026-01-05"),
        bucket=Run(airflow, "daily_bucket", day="2026-01-05", backend="celery"),
        monday=Run(airflow, "daily_web", day="2026-01-05"),
        late=Run(airflow, "daily_web", backend="celery"),
        packed=Run(airflow, "daily_web", day="2026-01-07", chunks_per_run=2),
        cut_short=Run(airflow, "daily_web", day="2026-01-08"),
        bad_row=Run(airflow, "daily_web", day="2026-01-09", backend="celery"),
        never=Run(airflow, "daily_impatient", day="2026-02-01"),
        stranger=Run(airflow, "daily_stranger", day="2026-01-05"),
        own=Run(airflow, "own_import"),
        secret=Run(airflow, "own_secret"),
    )
    days = {"from_date": "2025-03-10T00:00:00+09:00", "to_date": "2025-03-11T00:00:00+09:00"}
    airflow.api("POST", "/backfills", json={"dag_id": "daily_backfilled", **days})
    for run in (runs.late, runs.bucket):
        airflow.eventually(lambda run=run: run.task_state("wait_for_file") in ("deferred", "failed"))
    for day in {today, datetime.now(UTC).date()}:
        place.web.files[f"{day}.csv"] = csv(500)
    place.files.pipe(f"{place.bucket}/2026/20260105.csv", csv(0).encode())
    for run in vars(runs).values():
        run.ended()
    runs.rows = place.site.numbers("daily_web")
    runs.one_slot_rows = place.site.numbers("daily_one_slot")
    runs.failures = {"one_slot": runs.one_slot.failure(), "bad_row": runs.bad_row.failure()}
    return runs


@pytest.fixture(scope="module")
def second(airflow, place, first):
    place.web.files |= {
        "2026-01-06.csv": place.web.files["2026-01-05.csv"],
        "2026-01-07.csv": csv(210),
        "2026-01-09.csv": csv(400),
        "today,%20mended.csv": csv(510),
    }
    (place.folder / "mended").touch()
    (place.folder / "2026-01-05.csv").unlink()
    first.one_slot.clear("load")
    first.bad_row.clear("load")
    today = first.late.result()["source"].rpartition("/")[2].removesuffix(".csv")
    runs = types.SimpleNamespace(
        monday=Run(airflow, "daily_web", day="2026-01-05", backend="celery"),
        tuesday=Run(airflow, "daily_web", day="2026-01-06", backend="celery"),
        corrected=Run(airflow, "daily_web", day="2026-01-07"),
        chosen=Run(
            airflow, "daily_web", day=today, file="today, mended.csv", if_changed="load", backend="celery"
        ),
    )
    for run in (*vars(runs).values(), first.one_slot, first.bad_row):
        run.ended()
    runs.rows = place.site.numbers("daily_web")
    return runs


def hundred(rows, start):
    return [n for n in rows if start <= n < start + 100]


def test_a_day_is_loaded_with_a_dag_run_for_each_chunk(airflow, first):
    report = first.monday.result()

    assert (report["rows"], report["rows_done"], report["chunks"]) == (10, 10, 2)
    assert hundred(first.rows, 100) == numbers(100)
    assert [run["conf"]["chunks"] for run in airflow.ended_runs(report["id"])] == [[0], [1]]
    assert "10 rows in 2 chunks, 10 done, 0 rejected" in first.monday.log()


def test_chunks_per_run_packs_them(airflow, first):
    assert [run["conf"]["chunks"] for run in airflow.ended_runs(first.packed.result()["id"])] == [[0, 1]]


def test_a_run_without_a_date_waits_deferred_for_todays_file_and_celery_loads_it(airflow, first):
    report = first.late.result()

    assert "404" in first.late.log()
    assert report["backend"] == "celery"
    assert airflow.dag_runs(report["id"]) == []
    assert hundred(first.rows, 500) == numbers(500)


def test_only_success_emits_an_asset_event(airflow, first):
    def events(run):
        query = {"source_dag_id": run.dag_id, "source_run_id": run.id}
        return airflow.api("GET", "/assets/events", params=query)["asset_events"]

    [event] = events(first.monday)
    assert (event["name"], event["extra"]["day"], event["extra"]["rows"]) == ("daily_web", "2026-01-05", 10)
    assert events(first.cut_short) == []


def test_a_file_in_a_bucket_is_awaited_with_its_connection(place, first):
    assert first.bucket.result()["rows_done"] == 10
    assert place.site.numbers("daily_bucket") == numbers(0)


def test_a_backfill_loads_each_day_of_the_dags_time_zone(airflow, place, first):
    runs = airflow.ended_runs("backfill", "daily_backfilled")

    assert [run["state"] for run in runs] == ["success", "success"]
    assert place.site.numbers("daily_backfilled") == [10, 11, 20, 21]


def test_a_file_that_never_comes_fails_and_is_named(first):
    assert "did not come within 4 s" in first.never.failure()
    assert "/feed/2026-02-01.csv: the server answered 404" in first.never.failure()
    assert first.never.task_state("load") == "upstream_failed"


def test_a_wrong_login_fails_without_waiting(first):
    assert "the server answered 401" in first.stranger.failure()


def test_a_download_cut_short_loads_nothing(first):
    assert "2026-01-08.csv: reading was cut short" in first.cut_short.failure()
    assert hundred(first.rows, 300) == []


def test_no_log_holds_a_password(airflow, place, s3_server, first):
    logs = first.late.log() + first.cut_short.log() + first.bucket.log()

    assert place.web.password not in logs
    assert s3_server.secret not in logs


@pytest.mark.parametrize("task", ["wait", "load/0"])
def test_rendered_fields_hide_the_secrets_of_a_source(airflow, place, first, task):
    assert first.secret.ended() == "success"
    fields = airflow.api("GET", f"{first.secret.path}/taskInstances/{task}")["rendered_fields"]

    assert fields["source"] == f"http://reader:***@{HOST}:{place.web.server_port}/feed/link.csv?***"
    assert place.site.numbers("own_secret") == [0, 1]


def test_a_failed_chunk_fails_the_task_and_is_named(first):
    log = first.failures["one_slot"]

    assert "chunk 1 failed: ValueError: no such customer" in log
    assert "chunk 1, from line 7" in log
    assert first.one_slot_rows == numbers(0, 5) + numbers(10, 5)


def test_the_tasks_log_shows_progress(first):
    assert "of 3 chunks, " in first.failures["one_slot"]
    assert " of 15 rows (" in first.failures["one_slot"]


def test_clearing_resumes_on_a_single_slot_though_the_file_is_gone(place, first, second):
    assert first.one_slot.result()["rows_done"] == 15
    assert place.site.numbers("daily_one_slot") == numbers(0, 15)
    attempts = sorted((place.folder / "attempts").read_text().splitlines())
    assert attempts == [f"2026-01-05 {index}" for index in (0, 1, 1, 2)]


def test_a_table_gets_all_of_a_day_or_none_and_clearing_reads_the_mended_file(first, second):
    assert "line 12" in first.failures["bad_row"]
    assert hundred(first.rows, 400) == []
    assert first.bad_row.result()["rows_done"] == 10
    assert hundred(second.rows, 400) == numbers(400)


def test_the_same_content_loads_once_for_each_day(first, second):
    assert second.monday.result()["already_loaded"]
    assert second.monday.result()["id"] == first.monday.result()["id"]
    assert not second.tuesday.result()["already_loaded"]
    assert hundred(second.rows, 100) == sorted(numbers(100) * 2)


def test_a_corrected_file_needs_a_choice(second):
    assert "set if_changed to 'load'" in second.corrected.failure()
    assert hundred(second.rows, 200) == numbers(200)
    assert second.chosen.result()["rows_done"] == 10
    assert hundred(second.rows, 500) == numbers(500, 20)


@pytest.mark.parametrize(
    "conf",
    [
        {"file": "../2026-01-05.csv"},
        {"file": "%2e%2e%2f2026-01-05.csv"},
        {"day": "../2026-01-05"},
        {"backend": "tests.handlers:record"},
        {"chunks_per_run": 0},
    ],
    ids=str,
)
def test_airflow_refuses_a_parameter_that_is_out_of_bounds(airflow, place, conf):
    with pytest.raises(httpx.HTTPStatusError, match="400"):
        airflow.trigger("daily_web", conf)


def test_the_operator_and_sensor_serve_a_users_own_dag(place, first):
    assert first.own.result("wait")["id"] == first.own.result("start")["id"]
    assert first.own.result("wait")["state"] == "succeeded"
    assert place.site.numbers("own_import") == [0, 1, 2, 3]


def test_a_task_that_asks_for_the_local_backend_lasts_until_its_import_ends(airflow, place, first):
    run = get_import(first.own.result("load_here"), database_url=airflow.settings["database_url"])

    assert (run.status().state, run.status().backend) == ("succeeded", "local")
    assert place.site.numbers("own_local") == [0, 1, 2, 3]


def test_a_soft_sensor_skips(first):
    assert first.own.task_state("optional") == "skipped"


def test_a_task_need_not_import_arrow_afresh(airflow, first):
    assert airflow.api("GET", f"{first.own.path}/taskInstances/numbers/xcomEntries/preloaded")["value"]


def test_airflow_lists_the_provider(airflow):
    providers = airflow.api("GET", "/providers", params={"limit": 100})["providers"]

    assert "fanout-bridge" in [provider["package_name"] for provider in providers]
