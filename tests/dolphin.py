"""Runs converted files on the real DolphinScheduler SDK. Only the gateway to the server is replaced."""

import calendar
import contextlib
import functools
import json
import os
import re
import runpy
import subprocess
import sys
import textwrap
import warnings
import zlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from bridge.cli import migrate as command
from bridge.cli.parser import build_parser
from bridge.dolphin.convert import convert
from bridge.dolphin.rules import Rules

FIRING = datetime(2025, 3, 1, 2, 30)
built_in_rules = functools.cache(Rules)


def code_of(*names):
    return zlib.crc32("/".join(names).encode())


@dataclass
class Sent:
    """What the server would be sent for one workflow."""

    params: dict
    schedule: dict | None
    online: bool
    timeout: int
    execution_type: str
    tasks: dict
    edges: set

    def task_id(self, name):
        """Airflow has one id for the instances of a mapped task."""
        stem = re.sub(r"-\d+$", "", name)
        return stem if f"{stem}-0" in self.tasks else name

    @property
    def graph(self):
        """The ids and edges, as Airflow has them."""
        return set(map(self.task_id, self.tasks)), {tuple(map(self.task_id, edge)) for edge in self.edges}

    def body(self, name, **params):
        return substitute(self.tasks[name]["taskParams"]["rawScript"], self.params | params)

    def run(self, name, prelude="", **params):
        """Run a task's script as a worker would. Python cannot import Airflow or this package."""
        is_shell = self.tasks[name]["taskType"] == "SHELL"
        Path("body").write_text(self.body(name, **params))
        start = f"{prelude}\nimport runpy, sys; sys.modules.update(airflow=None, bridge=None)\n"
        start += "runpy.run_path('body', run_name='__main__')"
        command = ["bash", "body"] if is_shell else [sys.executable, "-c", start]
        return subprocess.run(
            command, capture_output=True, text=True, env={"PATH": os.defpath, "KEPT": "yes"}
        )

    def output(self, name, **params):
        done = self.run(name, **params)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def is_on_fallback(self, name):
        return "END_OF_PROGRAM" in self.tasks[name]["taskParams"].get("rawScript", "")

    def is_placeholder(self, name):
        return "was not converted from Airflow" in self.tasks[name]["taskParams"].get("rawScript", "")

    def state(self, name):
        if self.is_on_fallback(name):
            return "fallback"
        loses_rule = "trigger rule is lost" in (self.tasks[name]["description"] or "")
        return "left" if loses_rule or self.is_placeholder(name) else "converted"


def substitute(text, params, firing=FIRING):
    """The server's placeholders, as its manual describes them."""

    def date(found):
        moment = firing
        if months := re.fullmatch(r"add_months\((.+),(-?\d+)\)", found[1]):
            form = months[1]
            year, month = divmod(firing.year * 12 + firing.month - 1 + int(months[2]), 12)
            moment = firing.replace(year, month + 1, min(firing.day, calendar.monthrange(year, month + 1)[1]))
        else:
            form, count, unit = re.fullmatch(r"(.+?)(?:([+-]\d+)(/24/60|/24)?)?", found[1]).groups()
            moment += timedelta(
                **{{None: "days", "/24": "hours", "/24/60": "minutes"}[unit]: int(count or 0)}
            )
        codes = {"yyyy": "%Y", "yy": "%y", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}
        return re.sub("|".join(codes), lambda code: moment.strftime(codes[code[0]]), form)

    text = re.sub(r"\$\{([\w.-]+)\}", lambda found: params.get(found[1], found[0]), text)
    return re.sub(r"\$\[([^$\]]+)\]", date, text)


class Server:
    def __init__(self):
        self.workflows = {}

    def getGatewayVersion(self):
        return None

    def getCodeAndVersion(self, project, workflow, task):
        return {"code": code_of(workflow, task), "version": 1}

    def getDatasource(self, name, kind):
        return SimpleNamespace(id=code_of(name), type=kind or "postgresql")

    def getWorkflowInfo(self, user, project, workflow):
        return {"code": code_of(workflow)}

    def getDependentInfo(self, project, workflow, task):
        codes = {"projectCode": 1, "processDefinitionCode": code_of(workflow)}
        return codes | {"taskDefinitionCode": code_of(workflow, task or "")}

    def createOrUpdateWorkflow(self, user, project, name, description, params, schedule, online, *rest):
        _, _, timeout, _, _, relations, tasks, _, execution_type = rest
        tasks = {task["code"]: task for task in json.loads(tasks) if task}
        self.workflows[name] = Sent(
            {param["prop"]: param["value"] for param in json.loads(params)},
            schedule and json.loads(schedule),
            online,
            timeout,
            execution_type,
            {task["name"]: task for task in tasks.values()},
            {
                (tasks[edge["preTaskCode"]]["name"], tasks[edge["postTaskCode"]]["name"])
                for edge in json.loads(relations)
                if edge.get("preTaskCode")
            },
        )

    createTenant = createUser = createOrGrantProject = mock.Mock()


@functools.cache
def _server():
    server = Server()
    gateway = mock.patch("py4j.java_gateway.JavaGateway", return_value=SimpleNamespace(entry_point=server))
    # The SDK warns about its default token and its dependencies.
    with gateway, warnings.catch_warnings(action="ignore"):
        import bridge.dolphin.sdk  # noqa: F401
    return server


@contextlib.contextmanager
def _without_airflow():
    hidden = {
        name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "airflow"
    }
    sys.modules["airflow"] = None
    try:
        yield
    finally:
        del sys.modules["airflow"]
        sys.modules.update(hidden)


def submit(path):
    """The workflows that running the file submits, by name."""
    server = _server()
    server.workflows = {}
    from bridge.dolphin.sdk import folder, state

    before, paths = set(sys.modules), [*sys.path]
    try:
        with _without_airflow():
            runpy.run_path(str(Path(path).resolve()), run_name="__main__")
    finally:
        state.unsubmitted.clear()
        # The next file may have modules of the same names.
        added = tuple(set(sys.path) - set(paths))
        places = {
            name: [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
            for name, module in list(sys.modules.items())
            if added and name not in before
        }
        for name in (name for name in places if any(one.startswith(added) for one in places[name])):
            del sys.modules[name]
        sys.path[:] = paths
        sys.meta_path[:] = [one for one in sys.meta_path if one is not folder._Results]
    return server.workflows


@dataclass
class Migrated:
    source: str
    state: str
    text: str
    findings: list
    workflows: dict

    @property
    def only(self):
        (workflow,) = self.workflows.values()
        return workflow

    def said(self, words):
        """The lines of the source that have a finding with these words."""
        lines = self.source.split("\n")
        return [lines[one.line - 1].strip() for one in self.findings if words in one.message]


def migrate(source, state="converted", version=None, rules=None):
    """Convert and submit, and check what holds for every file."""
    source, rules = textwrap.dedent(source), rules or built_in_rules()
    done = convert(source, rules, version, [Path.cwd()])
    assert done.state == state, done.findings
    assert convert(done.text, rules, version, [Path.cwd()]).text == done.text
    assert all(finding.message in done.text for finding in done.findings)
    path = Path(f"result_{code_of(done.text)}.py")
    path.write_text(done.text)
    workflows = submit(path)
    if state == "converted":
        assert not [name for sent in workflows.values() for name in sent.tasks if sent.is_placeholder(name)]
    return Migrated(source, done.state, done.text, done.findings, workflows)


def migrate_folder(texts, *flags, path="dags"):
    """Write the files under `dags` and run the command. Gives its report by file, and its `summary`."""
    for name, text in texts.items():
        Path("dags", name).parent.mkdir(parents=True, exist_ok=True)
        Path("dags", name).write_text(textwrap.dedent(text))
    output = mock.Mock()
    options = vars(build_parser().parse_args(["migrate", path, *flags]))
    command.migrate(
        output, **{key: options[key] for key in options.keys() - {"command", "json", "log_format"}}
    )
    report, text = output.result.call_args.args
    return {one["path"].removeprefix("dags/"): one for one in report["files"]} | {
        "summary": report["summary"] | {"text": text}
    }
