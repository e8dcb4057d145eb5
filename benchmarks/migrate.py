"""Counts what `fanout migrate --fallback airflow` makes of Airflow's example DAGs and of providers' own.

    unshare -n python -m benchmarks.migrate [--with DIR] [--sample N] [PROVIDER/tests/system ...]

The providers must be installed. Examples call their cloud, some while they load, so this runs only where
there is no network. A command that is tried is stopped where its task's own code begins.
"""

import argparse
import importlib.util
import json
import logging
import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.dolphin import Sent, submit

GRAPHS = Path(__file__).parents[1] / "tests/integration/dolphin/airflow_graphs.py"
NO_CLOUD = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "fake",
    "AWS_SECRET_ACCESS_KEY": "fake",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_MAX_ATTEMPTS": "1",
    "NO_GCE_CHECK": "true",
    "KUBECONFIG": os.devnull,
    "DOCKER_HOST": "tcp://127.0.0.1:1",
}
# Airflow applies this to each task. In place of the task's work, it gives the XCom that others ask of it.
PROBE = """
def task_policy(task):
    def entered(context, **_):
        from airflow.sdk.definitions.xcom_arg import XComArg

        print("ENTERED", task.task_id)
        fields = [getattr(one, name, None) for one in task.dag.tasks for name in one.template_fields]
        for key in {key for one, key in XComArg.iter_xcom_references(fields) if one.task_id == task.task_id}:
            context["ti"].xcom_push(key, "value")

    if not task.is_mapped:
        task.execute = entered
"""


@dataclass(eq=False)
class Workflow:
    name: str
    sent: Sent
    # For each task, those whose XCom it takes.
    reads: dict[str, list[str]]


def projects(systems: list[Path], common: Path | None, work: Path) -> dict[str, tuple[Path, str]]:
    """Each DAG folder, and the pattern of its DAG files."""
    spec = importlib.util.find_spec("airflow")
    assert spec
    airflow = Path(str(spec.origin)).parent
    found = {
        "airflow": (airflow / "example_dags", "*.py"),
        "standard": (airflow / "providers/standard/example_dags", "*.py"),
    }
    for system in systems:
        name = system.resolve().parents[1].name
        shutil.copytree(system, work / name / "system", dirs_exist_ok=True)
        if common:
            shutil.copytree(common, work / name / common.name, dirs_exist_ok=True)
        found[name] = (work / name, "example_*.py")
    return found


def graphs(folder: Path, pattern: str) -> dict:
    """What Airflow makes of each file."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}
    command = [sys.executable, GRAPHS, *sorted(folder.rglob(pattern))]
    return json.loads(
        subprocess.run(command, env=env, capture_output=True, check=True).stdout.splitlines()[-1]
    )


def count(folder: Path, pattern: str, out: Path) -> tuple[Counter, list[Workflow]]:
    command = ["migrate", folder, "-I", pattern, "-o", out, "--fallback", "airflow", "--airflow-version", "3"]
    subprocess.run([sys.executable, "-m", "bridge.cli", *command], stdout=subprocess.DEVNULL)
    counts, why, same = Counter(), Counter(), []
    for path, dags in graphs(folder, pattern).items():
        if dags is None:
            print(f"  Airflow cannot load {Path(path).name}")
        if not dags:
            continue
        try:
            workflows = submit(out / Path(path).relative_to(folder))
        except Exception as error:
            print(f"  {Path(path).name} does not submit: {error!r}")
            workflows = {}
        counts["files"] += 1
        for name, dag in dags.items():
            sent, graph = workflows.get(name), (set(dag["retries"]), set(map(tuple, dag["edges"])))
            if not sent or sent.graph != graph:
                print(f"  {name} has another graph")
                counts["another graph"] += len(dag["retries"])
                continue
            counts.update(map(sent.state, sent.tasks))
            for task in filter(sent.is_placeholder, sent.tasks):
                why[sent.body(task).partition("from Airflow: ")[2].partition("'")[0]] += 1
            same.append(Workflow(name, sent, dag["reads"]))
    print("  left:", dict(why))
    return counts, same


def try_commands(workflows: list[Workflow], size: int) -> None:
    """A seeded sample of the fallback's tasks, one at a time, each after those whose XCom it takes."""
    reached: dict[tuple[Workflow, str], bool] = {}

    def attempt(workflow: Workflow, task: str) -> None:
        for earlier in filter(workflow.sent.is_on_fallback, workflow.sent.tasks):
            if workflow.sent.task_id(earlier) in workflow.reads[workflow.sent.task_id(task)]:
                attempt(workflow, earlier)
        if (workflow, task) not in reached:
            ran = subprocess.run(["bash", "-c", workflow.sent.body(task)], capture_output=True, text=True)
            lines = (ran.stdout + ran.stderr).splitlines()
            reached[workflow, task] = any(f"ENTERED {workflow.sent.task_id(task)}" in line for line in lines)
            errors = [line for line in lines if "Error" in line or "NotFound" in line]
            print(
                f"  {workflow.name}.{task}:",
                "reached" if reached[workflow, task] else errors[-1:],
                flush=True,
            )

    settings = Path(os.environ["AIRFLOW_HOME"], "config/airflow_local_settings.py")
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(PROBE)
    tasks = [
        (one, task) for one in workflows for task in sorted(one.sent.tasks) if one.sent.is_on_fallback(task)
    ]
    drawn = random.Random(0).sample(tasks, min(size, len(tasks)))
    for workflow, task in drawn:
        attempt(workflow, task)
    print(f"{sum(reached[one] for one in drawn)} of {len(drawn)} drawn tasks reached their code")
    print(f"{sum(reached.values())} of {len(reached)} did, with those whose XCom they take")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", type=Path)
    parser.add_argument(
        "--with", dest="common", type=Path, help="the package tests_common, which they import"
    )
    parser.add_argument("--sample", type=int, default=0, help="how many of the fallback's commands to try")
    options = parser.parse_args()
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("the examples would call their cloud: run this under `unshare -n`")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        os.environ |= NO_CLOUD | {
            "AIRFLOW_HOME": str(work / "home"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        }
        subprocess.run(["airflow", "db", "migrate"], capture_output=True, check=True)
        total, workflows = Counter(), []
        for name, (folder, pattern) in projects(options.systems, options.common, work).items():
            counts, more = count(folder, pattern, work / "out" / name)
            print(name, dict(counts), flush=True)
            total += counts
            workflows += more
        tasks = total.total() - total["files"]
        print(f"all {dict(total)}: {(total['converted'] + total['fallback']) / tasks:.1%} of {tasks} tasks")
        try_commands(workflows, options.sample)


if __name__ == "__main__":
    main()
