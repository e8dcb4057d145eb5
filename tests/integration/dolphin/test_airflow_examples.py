"""The example DAGs of the installed Airflow, converted and compared with what Airflow makes of them."""

import importlib.util
import json
import os
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from bridge.dolphin import cron, files
from bridge.dolphin.jobs import Job
from tests.dolphin import built_in_rules, submit

pytestmark = pytest.mark.xdist_group("airflow examples")
AIRFLOW = Path(importlib.util.find_spec("airflow").submodule_search_locations[0])
FOLDERS = [AIRFLOW / "example_dags", AIRFLOW / "providers/standard/example_dags"]
# Their tasks only print. Others sleep, or reach the network.
HARMLESS = ("example_complex", "example_task_group", "example_display_name", "example_simplest_dag")


@dataclass
class Example:
    path: Path
    result: files.Result
    # None if Airflow cannot load the file here.
    dags: dict | None
    workflows: dict

    @property
    def same_graph(self):
        ours = {name: sent.graph for name, sent in self.workflows.items()}
        return ours == {
            name: (set(dag["retries"]), set(map(tuple, dag["edges"]))) for name, dag in self.dags.items()
        }


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    home = tmp_path_factory.mktemp("examples")
    paths = [path for folder in FOLDERS for path in sorted(folder.rglob("*.py"))]
    env = os.environ | {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "False"}
    command = [sys.executable, Path(__file__).with_name("airflow_graphs.py"), *paths]
    truth = json.loads(subprocess.check_output(command, env=env, text=True).splitlines()[-1])
    found = []
    for path in paths:
        result = files.run(Job(path, path.parent, home / "out" / path.name), built_in_rules(), None)
        # A file that Airflow itself cannot load is not expected to run.
        runs = result.output and truth[str(path)] is not None
        found.append(Example(path, result, truth[str(path)], submit(result.output) if runs else {}))
    return found


def test_no_file_is_an_error_and_each_with_a_dag_is_taken(examples):
    assert not [one.result for one in examples if one.result.state == "error"]
    assert not [one.path.name for one in examples if one.dags and one.result.state == "skipped"]


def test_all_but_assets_submit_the_same_graph_and_those_are_partial(examples):
    with_dags = [one for one in examples if one.dags]
    different = [one for one in with_dags if not one.same_graph]
    print(len(examples), "files:", dict(Counter(one.result.state for one in examples)))
    print(len(with_dags), "define DAGs here:", dict(Counter(one.result.state for one in with_dags)))
    print(
        len(with_dags) - len(different), "submit the same graph; not:", [one.path.name for one in different]
    )
    assert len(with_dags) > 50
    assert all("@asset" in one.path.read_text() for one in different)
    assert {one.result.state for one in different} <= {"partial"}


def test_converted_files_keep_retries_and_schedules_and_have_no_placeholder(examples):
    converted = [one for one in examples if one.result.state == "converted"]
    assert converted
    for example in converted:
        for name, sent in example.workflows.items():
            dag = example.dags[name]
            assert {sent.task_id(key): one["failRetryTimes"] for key, one in sent.tasks.items()} == dag[
                "retries"
            ]
            assert not any(map(sent.is_placeholder, sent.tasks))
            assert not sent.online
            if dag["cron"]:
                assert sent.schedule["crontab"] == cron.to_quartz(dag["cron"])


def test_a_count_is_that_of_the_submitted_tasks_unless_it_says_that_it_is_a_lower_bound(examples):
    for one in (one for one in examples if one.dags):
        submitted = sum(len(sent.tasks) for sent in one.workflows.values())
        assert one.result.is_lower_bound or len(one.result.tasks) == submitted, one.path.name


def test_the_bodies_run_and_placeholders_fail(examples):
    ran = Counter()
    for example in examples:
        for sent in example.workflows.values():
            for name, task in sent.tasks.items():
                if sent.is_placeholder(name) or example.path.stem in HARMLESS:
                    assert sent.run(name).returncode == int(sent.is_placeholder(name)), (example.path, name)
                    ran[task["taskType"]] += 1
                elif task["taskType"] == "PYTHON":
                    compile(sent.body(name), name, "exec")
    assert ran.keys() == {"SHELL", "PYTHON"}


def test_converting_again_changes_nothing(examples):
    for result in (one.result for one in examples if one.result.output):
        again = files.convert_bytes(result.path, result.content, built_in_rules(), None)
        assert (again.content, again.state) == (result.content, result.state), result.path
