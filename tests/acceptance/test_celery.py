"""What is particular to Celery: workers that come and go, and the user's own app."""

import subprocess
import sys
from pathlib import Path

import pytest

from bridge import ImportFailed, UsageError, get_import
from tests import handlers
from tests.sites import eventually, numbers_file

OWN_APP = """
import os, celery
from bridge.backends.celery import register

app = celery.Celery("shop", broker=os.environ["SHOP_BROKER"])
register(app, queue="imports")

@app.task(bind=True, rate_limit="1/h")
def count(self, rows):
    if not self.request.retries:
        raise self.retry()
    return self.name, len(rows)
"""
CALLER = """
import bridge, shop
run = bridge.schedule_tasks(range(5), 3, handler=shop.count, backend="celery")
print(run.wait().warnings, list(run.results()))
"""


def test_an_app_and_a_task_of_the_users_own(celery):
    Path("shop.py").write_text(OWN_APP)
    env = {"SHOP_BROKER": celery.settings["broker_url"], "BRIDGE_BROKER_URL": ""}
    celery.spawn(sys.executable, "-m", "celery", "-A", "shop", "worker", "-c", 2, env=env)
    caller = celery.spawn(sys.executable, "-c", CALLER, env=env)
    assert caller.wait(90) == 0, caller.output()
    assert "[('shop.count', 3), ('shop.count', 2)]" in caller.output()
    assert (
        "['the option rate_limit of the Celery task shop.count is ignored; use `max_in_flight`']"
        in caller.output()
    )


def test_an_app_that_does_not_accept_json_is_told_so(celery):
    Path("shop.py").write_text(OWN_APP + "app.conf.accept_content = ['msgpack']")
    env = {"SHOP_BROKER": celery.settings["broker_url"], "BRIDGE_BROKER_URL": ""}
    worker = celery.spawn(sys.executable, "-m", "celery", "-A", "shop", "worker", env=env)
    for process in (celery.spawn(sys.executable, "-c", CALLER, env=env), worker):
        assert process.wait(90) == 1
        assert "add 'json' to its accept_content" in process.output()


def test_a_slow_chunk_holds_up_no_other(celery):
    celery.start_worker()
    job = celery.recording(fault="block", at=[0])
    run = job.start(range(300), lease_seconds=600)
    eventually(lambda: run.status().chunks_done == 29)
    job.mend()
    run.wait()


def test_a_worker_started_in_mid_import_takes_work(celery):
    celery.start_worker(concurrency=1)
    job = celery.recording(fault="block", at=[0])
    run = job.start(range(300), lease_seconds=600)
    job.wait_until_blocked(0)
    celery.start_worker(concurrency=1)
    eventually(lambda: run.status().chunks_done == 29)
    job.mend()
    run.wait()


def test_a_small_import_does_not_wait_for_a_large_one(celery):
    large = celery.recording(seconds=0.1).start(range(10_000))
    small = celery.recording().start(range(10))
    celery.start_worker()
    small.wait()
    assert large.cancel().chunks_done < 100


def test_a_worker_with_another_database_says_so_and_so_does_the_caller(celery, sqlite_url, caplog):
    stranger = celery.start_worker(env={"BRIDGE_DATABASE_URL": sqlite_url})
    run = celery.schedule(range(5), handler=handlers.echo)
    with pytest.raises(TimeoutError):
        run.wait(timeout=5)
    assert f"there is no import '{run.id}'" in stranger.output()
    assert "same BRIDGE_DATABASE_URL" in stranger.output()
    assert "no worker is listening" in caplog.text
    stranger.stop()
    celery.start_worker()
    assert run.wait().rows_done == 5


def test_an_onlooker_is_told_that_no_worker_listens(celery, caplog):
    run = celery.schedule(range(5), handler=handlers.echo)
    with pytest.raises(TimeoutError):
        get_import(run.id, **celery.settings).wait(timeout=6)
    assert "no worker is listening" in caplog.text


def test_a_worker_that_lacks_the_handler_says_so(celery):
    worker = celery.start_worker(env={"PYTHONPATH": "", "PYTHONSAFEPATH": "1"})
    Path("elsewhere").mkdir()
    Path("elsewhere/private.py").write_text("def handle(rows): pass")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend("elsewhere")
        run = celery.schedule(range(5), handler="private:handle", retries=0)
    with pytest.raises(ImportFailed, match="cannot import the handler private:handle"):
        run.wait()
    assert "cannot import the handler private:handle" in worker.output()


def test_a_scripts_own_function_is_refused(celery):
    script = celery.spawn(
        sys.executable, "-c", "import bridge\ndef f(rows): pass\nbridge.schedule_tasks([1], handler=f)"
    )
    assert script.wait(60) == 1
    assert "move it to a module" in script.output()


def test_an_import_moves_to_another_backend(celery):
    job = celery.recording()
    run = job.start(range(200))
    assert run.resume(backend="local").wait().backend == "local"
    worker = celery.start_worker()
    eventually(lambda: "now runs on local" in worker.output())
    assert job.numbers() == list(range(200))


def test_no_wait_doctor_and_resume(celery):
    unattended = celery.fanout("doctor", expect=1).stdout
    assert "start one with `fanout worker`" in unattended
    report = celery.fanout("run", numbers_file(50), "--table", "numbers", "--no-wait", "--json")
    assert (report["state"], report["rows"], report["rows_done"]) == ("running", 50, 0)
    celery.start_worker()
    assert celery.fanout("resume", report["id"], "--json")["rows_done"] == 50
    checks = celery.fanout("doctor", "--json")["checks"]
    assert [check["name"] for check in checks] == ["database", "store", "broker", "workers"]


def test_the_broker_must_be_named(local):
    with pytest.raises(UsageError, match="BRIDGE_BROKER_URL"):
        local.schedule([1], handler=handlers.echo, backend="celery")


def test_a_million_rows_equal_what_copy_loads(celery, shared_data, postgres_server):
    subprocess.run(
        [sys.executable, shared_data.parent / "tools/make_orders.py", "1000000", "orders.csv"], check=True
    )
    columns = (
        "order_id bigint, customer text, email text, postcode text, order_date date,"
        " quantity int, amount numeric(12,2), note text"
    )
    copied, loaded = celery.new_table(columns), celery.new_table(columns)
    copy = rf"\copy {copied} FROM orders.csv CSV HEADER"
    subprocess.run([postgres_server.tool("psql"), celery.settings["database_url"], "-c", copy], check=True)
    worker = celery.start_worker()
    report = celery.fanout("run", "orders.csv", "--table", loaded, "--lease-seconds", 60, "--json")
    assert (report["rows_done"], report["chunks"], report["warnings"]) == (10**6, 20, [])
    worker.stop()
    assert worker.output().count(" succeeded in ") == 20
    assert celery.sql(f"SELECT count(*) FROM {loaded}") == [(10**6,)]
    assert celery.sql(f"SELECT * FROM {copied} EXCEPT ALL SELECT * FROM {loaded} LIMIT 1") == []


def test_a_local_pool_that_leaves_does_not_stall_what_celery_took_over(celery):
    job = celery.recording(fault="block", at=[0], fault_first=True)
    run = job.start(range(30), backend="local", workers=1, lease_seconds=600)
    job.wait_until_blocked(0)
    run.resume(backend="celery")
    job.mend()
    run._pool.join()
    report = run.status()
    assert (report.state, report.stalled) == ("running", False)
    celery.start_worker()
    assert run.wait().backend == "celery"
    assert job.numbers() == list(range(30))
