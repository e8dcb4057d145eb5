"""The calling process is killed at each of its stages, and its store fills up."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from bridge import ImportFailed, ServiceError, get_import
from tests.sites import FANOUT, LEASE_SECONDS, eventually, numbers_file

DIE = "import os; die = lambda *_: os.kill(os.getpid(), 9)"


@pytest.fixture
def local_lease():
    return LEASE_SECONDS


def only_import(site):
    (report,) = site.fanout("status", "--json")
    return report


def test_killed_while_staging_it_loads_nothing_and_is_pruned(local):
    job = local.recording()
    endless = "(n if n < 200_000 else die() for n in range(10**6))"
    assert job.start_in_script(endless, DIE).wait(60) == -signal.SIGKILL
    assert local.sql("SELECT count(*) FROM bridge_payloads") != [(0,)]
    eventually(lambda: only_import(local)["stalled"])
    assert "not read to the end" in local.fanout("resume", only_import(local)["id"], expect=2).stderr

    assert local.fanout("prune", "--json") == {"imports": 0, "half_staged": 1}
    assert job.numbers() == []
    for table in ("bridge_imports", "bridge_chunks", "bridge_payloads"):
        assert local.sql(f"SELECT count(*) FROM {table}") == [(0,)]


@pytest.mark.parametrize(
    "victim", ["bridge.coordination.dispatching:Dispatcher.heal", "bridge.backends.celery:CeleryBackend.send"]
)
def test_killed_while_dispatching_a_worker_finishes_its_import(celery, victim):
    module, _, method = victim.partition(":")
    job = celery.recording()
    caller = job.start_in_script("range(200)", f"{DIE}\nimport {module} as module\nmodule.{method} = die")
    assert caller.wait(60) == -signal.SIGKILL
    celery.start_worker()
    eventually(lambda: only_import(celery)["state"] == "succeeded")
    assert job.numbers() == list(range(200))


@pytest.mark.parametrize("fault", ["kill_all_before_commit", "kill_all_after_commit"])
def test_a_local_import_killed_with_its_pool_stalls_and_resumes(local_on_each_database, fault):
    site = local_on_each_database
    job = site.recording(fault=fault, at=[5], times=1)
    assert job.start_in_script("range(200)").wait(60) == -signal.SIGKILL
    import_id = only_import(site)["id"]
    with pytest.raises(ImportFailed, match="is stalled"):
        get_import(import_id, **site.settings).wait()
    assert "stalled" in site.fanout("status").stdout
    assert site.fanout("resume", import_id, "--json")["state"] == "succeeded"
    assert job.numbers() == list(range(200))


def test_a_pool_does_not_outlive_its_killed_caller(local):
    job = local.recording(fault="block", at=[2], fault_first=True)
    source = numbers_file(60)
    caller = job.start_in_script(repr(str(source)))
    job.wait_until_blocked(2)
    caller.send(signal.SIGKILL)
    eventually(lambda: only_import(local)["stalled"])
    eventually(lambda: not Path(f"/proc/{job.attempts(2)[0]['pid']}").exists())
    job.mend()
    assert job.start(source).wait().id == only_import(local)["id"]
    assert job.numbers() == list(range(60))


@pytest.mark.parametrize(("number", "group"), [(signal.SIGTERM, False), (signal.SIGINT, True)])
def test_a_stopped_command_finishes_the_chunk_in_hand(local, number, group):
    Path("slow.py").write_text(
        "import pathlib, time\ndef handle(rows):\n    pathlib.Path('began').touch()\n    time.sleep(1)\n"
    )
    command = local.spawn(
        *FANOUT, "run", numbers_file(50), "--handler", "slow:handle", "--chunk-size", 1, "--workers", 1
    )
    eventually(Path("began").exists)
    command.send(number, group=group)
    assert command.wait(60) == 130
    report = only_import(local)
    assert report["stalled"]
    assert 0 < report["chunks_done"] < 50
    assert f"fanout resume {report['id']}" in command.output()
    assert "Traceback" not in command.output()
    assert local.sql("SELECT count(*) FROM bridge_chunks WHERE attempts > 0 AND state <> 'done'") == [(0,)]


def test_an_interruption_in_mid_read_leaves_no_lock_that_the_chunk_in_hand_waits_for(local):
    Path("slow.py").write_text(
        "import pathlib, time\ndef handle(rows):\n    pathlib.Path('began').touch()\n"
        "    while not pathlib.Path('stopped').exists(): time.sleep(0.05)\n"
    )
    Path("stopped.py").write_text(
        "import os, pathlib, sqlalchemy as sa, bridge\n"
        "caller = os.getpid()\n"
        "@sa.event.listens_for(sa.Engine, 'after_cursor_execute')\n"
        "def stop(connection, cursor, statement, *_):\n"
        "    if os.getpid() == caller and 'bridge_imports' in statement and os.path.exists('began'):\n"
        "        pathlib.Path('stopped').touch()\n"
        "        raise KeyboardInterrupt\n"
        "bridge.schedule_tasks([1], handler='slow:handle').wait()\n"
    )
    caller = local.spawn(sys.executable, "stopped.py")
    assert caller.wait(60) == -signal.SIGINT
    assert only_import(local)["chunks_done"] == 1


def test_an_interruption_that_finds_a_connection_closing_prints_no_traceback(local):
    Path("stopped.py").write_text(
        "import sys, sqlalchemy.engine.default as dialects, bridge.cli.main\n"
        "def stop(*_): raise KeyboardInterrupt\n"
        "dialects.DefaultDialect.do_close = stop\n"
        "sys.exit(bridge.cli.main.main(['status']))\n"
    )
    command = local.spawn(sys.executable, "stopped.py")
    assert (command.wait(60), command.output()) == (130, "fanout: interrupted\n")


@pytest.mark.parametrize("store", [[], ["--store-url", "store"]])
def test_a_full_store_refuses_the_source_and_loads_nothing(local, store):
    table = local.new_table()
    local.fanout("status")
    arguments = ["run", numbers_file(400_000), "--table", table, "--chunk-size", 200_000, *store]
    # A cap on the size of files fails writes as a full disk does, and needs no mount.
    full = subprocess.run(
        [
            "prlimit",
            "--fsize=150000",
            *FANOUT,
            *map(str, arguments),
            "--database-url",
            local.settings["database_url"],
        ],
        capture_output=True,
        text=True,
    )
    assert (full.returncode, len(full.stderr.splitlines())) == (2, 1), full.stderr
    assert local.numbers(table) == []
    assert list(Path().glob("store/*")) == local.fanout("status", "--json") == []
    assert local.fanout(*arguments, "--json")["rows_done"] == 400_000


def test_a_full_broker_leaves_an_import_that_a_worker_picks_up(celery, redis_server):
    job = celery.recording()
    with redis_server.client() as client:

        def rows():
            yield from range(50)
            client.config_set("maxmemory", 1)

        try:
            with pytest.raises(ServiceError, match=r"maxmemory.*is staged"):
                job.start(rows())
        finally:
            client.config_set("maxmemory", 0)
    celery.start_worker()
    eventually(lambda: only_import(celery)["state"] == "succeeded")
    assert job.numbers() == list(range(50))
