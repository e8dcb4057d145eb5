"""Runs a result against a stand-in for DolphinScheduler's gateway, and tells what it would submit.

`python -m bridge.dolphin.dry_run RESULT REPORT` is the process that runs the result.
"""

import json
import runpy
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

from bridge.dolphin.plan import Outcome, one_line
from bridge.dolphin.problem import END_OF_PROGRAM, LOST_RULE, PLACEHOLDER

SECONDS = 120


@dataclass
class Submitted:
    workflows: dict[str, list[Outcome]] = field(default_factory=dict)
    error: str | None = None


def dry_run(result: str) -> Submitted:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [sys.executable, "-B", "-P", "-m", __name__, result, str(report)]
        try:
            ran = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return Submitted(error=f"it did not end within {SECONDS} seconds")
        if not report.exists():
            return Submitted(error=f"its process ended with status {ran.returncode}")
        told = json.loads(report.read_bytes())
    workflows = {name: [_outcome(*task) for task in tasks] for name, tasks in told["workflows"].items()}
    return Submitted(workflows, told["error"])


def _outcome(name: str, description: str, script: str) -> Outcome:
    if END_OF_PROGRAM in script:
        return Outcome(1, name, "fallback", ("submitting hands it to Airflow",))
    if script.startswith("echo 'TODO: ") and PLACEHOLDER in script:
        return Outcome(1, name, "left", (one_line(shlex.split(script)[1].partition(f"{PLACEHOLDER}: ")[2]),))
    if LOST_RULE in description:
        return Outcome(1, name, "left", ("trigger_rule is not converted",))
    return Outcome(1, name, "converted", ())


def _replace_gateway(workflows: dict[str, Any]) -> None:
    """It knows every datasource and workflow that it is asked for."""

    def code_of(_: str, workflow: str, task: str) -> dict[str, int]:
        return {"code": codes.setdefault((workflow, task), len(codes) + 1), "version": 1}

    def submit(_user: str, _project: str, name: str, *rest: Any) -> None:
        tasks = [task for task in json.loads(rest[10]) if task]
        workflows[name] = [
            (task["name"], task["description"] or "", task["taskParams"].get("rawScript", ""))
            for task in tasks
        ]

    codes: dict[tuple[str, str], int] = {}
    server = mock.Mock(getCodeAndVersion=code_of, createOrUpdateWorkflow=submit)
    server.getGatewayVersion.return_value = None
    server.getDatasource.return_value = SimpleNamespace(id=1, type="postgresql")
    server.getEnvironmentInfo.return_value = 1
    server.getWorkflowInfo.return_value = {"code": 1}
    server.getDependentInfo.return_value = {}
    mock.patch("py4j.java_gateway.JavaGateway", return_value=SimpleNamespace(entry_point=server)).start()


def _main(result: str, report: str) -> None:
    told: dict[str, Any] = {"workflows": {}, "error": None}
    _replace_gateway(told["workflows"])
    sys.argv[:] = [result]
    sys.path.insert(0, str(Path(result).resolve().parent))
    try:
        runpy.run_path(str(Path(result).resolve()), run_name="__main__")
    except (Exception, SystemExit) as error:
        told["error"] = one_line(f"{type(error).__name__}: {error}")[:300]
    Path(report).write_text(json.dumps(told))


if __name__ == "__main__":
    _main(*sys.argv[1:])
