"""`make up` and `make down`, as typed. `make demo-airflow` shows the daily DAG on this stack."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from devstack.airflow import REPOSITORY
from devstack.airflow_api import AirflowApi
from devstack.command import FANOUT
from devstack.process import Process, is_alive
from devstack.programs import PROGRAMS
from devstack.stack import Stack
from tests.fixtures.missing import required


@pytest.fixture
def stack(tmp_path):
    with required():
        PROGRAMS["postgres"].path(), PROGRAMS["redis"].path()
    stack = Stack(tmp_path / "stack")
    yield stack
    stack.down()


def make(stack, *words, status=0):
    # No install in the middle of the tests, and no variable of the make that runs them.
    command = ["make", "--assume-old=.venv/.has-all", *words, f"ARGS=--folder {stack.folder}"]
    env = {name: value for name, value in os.environ.items() if not re.search("^MAKE|WORKERS$", name)}
    result = subprocess.run(command, cwd=REPOSITORY, env=env, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def fanout(stack, *arguments):
    command = ["sh", "-c", '. "$0" && exec "$@"', stack.env_file, FANOUT, *arguments, "--json"]
    return json.loads(subprocess.check_output(command))


def running(stack):
    return {entry.name: entry for entry in stack.roster.entries() if entry.running}


@pytest.mark.timeout(600)
def test_a_stack_starts_grows_shrinks_and_stops(stack, tmp_path):
    shown = make(stack, "up")
    airflow = AirflowApi(*re.search(r"Airflow +(http\S+)\nLogin +(\S+) / (\S+)", shown).groups())
    assert "bridge_chunk" in airflow.dag_ids()
    assert airflow.api("GET", "/plugins/importErrors")["import_errors"] == []
    first = running(stack)

    assert "2 fanout, 2 Airflow" in make(stack, "up", "WORKERS=2")
    assert running(stack).items() > first.items()
    processes = [process for entry in running(stack).values() for process in entry.family()]
    [workers] = (check for check in fanout(stack, "doctor")["checks"] if check["name"] == "workers")
    assert workers["detail"].startswith("2 alive")

    # Only the added workers are left to do the work.
    for name in ("fanout-worker-1", "airflow-worker-1"):
        for process in first[name].family():
            process.kill()
    for backend in ("celery", "airflow"):
        Path("rows.csv").write_text("id,name\n1,Ada\n2,Li\n")
        assert fanout(stack, "run", "rows.csv", "--table", backend, "--backend", backend)["rows_done"] == 2

    assert "0 fanout, 1 Airflow" in make(stack, "up", "WORKERS=0", "AIRFLOW_WORKERS=1")
    for process in first["triggerer"].family():
        process.kill()
    assert "triggerer has ended" in make(stack, "up", status=2)

    with Process(["sleep", "600"], log=tmp_path / "sleep.log", cwd=stack.home) as bystander:
        assert "stopped" in make(stack, "down")
        assert bystander.running
    assert list(filter(is_alive, processes)) == []
    assert not Path(first["postgres"].cwd).exists()
    assert "No stack is running" in make(stack, "down")


def test_a_count_that_is_no_number_starts_nothing(stack):
    assert "whole number, not 'many'" in make(stack, "up", "WORKERS=many", status=2)
    assert stack.roster.entries() == []
