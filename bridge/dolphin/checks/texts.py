"""The values that go into a task: templates, results of other tasks, and what changes from run to run."""

import ast
import sys
from collections.abc import Collection, Iterator

from bridge.dolphin.macros import Place, Templates
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.source import Definition
from bridge.dolphin.survey import Survey

_CHANGING = (
    *("random.", "uuid.", "secrets.", "tempfile.", "socket.", "subprocess.", "glob.", "builtins.open"),
    *("os.listdir", "os.getcwd", "time.", "airflow.utils.dates.days_ago"),
)
ENVIRONMENT = ("os.environ", "os.getenv", "os.path.expandvars")
_CHANGING_METHODS = ("now", "utcnow", "today", "yesterday", "read_text", "read_bytes", "iterdir", "glob")
# Calls whose results are plain data, which can be written into a script.
_PLAIN = (
    "builtins.",
    "datetime.",
    "os.",
    "pathlib.",
    "json.",
    "textwrap.",
    "math.",
    "decimal.",
    "shlex.",
    "itertools.",
)


class Texts:
    def __init__(self, survey: Survey, tasks: Collection[ast.AST]) -> None:
        """`tasks` are the calls that make tasks."""
        self._survey = survey
        self._source = survey.source
        self._tasks = tasks
        self._opaque: set[ast.AST] = {use.call for use in survey.uses if use.call}
        self._opaque |= {survey.source.parent[use.node] for use in survey.of("Variable")}
        live = survey.of("Workflow", "Group", "PostgresHook", "MySqlHook")
        self._live = {use.call for use in live}
        # Each value that is sent to the server, with the name of its argument if a script takes it.
        self.sent: dict[ast.AST, str | None] = {}

    def _stops(self, node: ast.AST) -> bool:
        is_id = isinstance(node, ast.Attribute) and node.attr in ("task_id", "dag_id")
        return is_id or node in self._tasks or node in self._opaque

    def strings(self, value: ast.AST) -> Iterator[tuple[ast.AST, str]]:
        for node in self._survey.values.ingredients(value, self._stops):
            if (text := self._survey.values.text(node)) is not None:
                yield node, text

    def check_templates(self, value: ast.AST, templates: Templates, place: Place) -> None:
        for node, text in self.strings(value):
            try:
                templates.render(text, place)
            except Unconvertible as problem:
                self._survey.plan.report(node, f"{problem}: the task will fail")

    def check_value(self, value: ast.AST, *, as_code: bool, argument: str | None = None) -> None:
        """`as_code` is for values that are written into a Python script, rather than used as text."""
        report = self._survey.plan.report
        self.sent[value] = argument
        for node in self._survey.values.ingredients(value, self._stops):
            name = self._source.qualified(node)
            parent = self._source.parent[node]
            called = isinstance(parent, ast.Call) and parent.func is node
            if node in self._tasks or name.startswith(ENVIRONMENT):
                pass  # XCom and the environment are judged for all tasks alike.
            elif isinstance(node, ast.Name) and node.id == "__file__":
                report(node, "__file__ is a path on the machine that submits, not on a worker")
            elif isinstance(node, ast.Call) and self._changes(node.func):
                report(
                    node,
                    f"{ast.unparse(node.func)} is read once, when the workflow is submitted, not at each run",
                )
            elif (
                isinstance(node, ast.Name)
                and name
                and node not in self._survey.by_root
                and not _is_standard(name)
            ):
                report(node, f"what comes from {name} cannot be checked without running the file")
            elif as_code and node in self._live:
                report(value, "a DAG, a group or a hook cannot be sent with a task: the task will fail")
            elif as_code and node not in self._opaque and self._is_object(node, name, called):
                report(node, "only plain data can be sent with a task: it will fail if this is more")

    def _changes(self, function: ast.expr) -> bool:
        name = self._source.qualified(function)
        return name.startswith(_CHANGING) or getattr(function, "attr", "") in _CHANGING_METHODS

    def _is_object(self, node: ast.AST, name: str, called: bool) -> bool:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and not name:
            made = self._source.reaching(node)
            return any(isinstance(one, ast.ClassDef if called else Definition) for one in made)
        if name and not isinstance(self._source.parent[node], ast.Attribute):
            return not (called and name.startswith(_PLAIN)) and name not in (
                "builtins.__name__",
                "builtins.__doc__",
            )
        return isinstance(node, ast.Lambda)


def _is_standard(name: str) -> bool:
    return name.partition(".")[0] in (*sys.stdlib_module_names, "pendulum")
