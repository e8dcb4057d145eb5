"""What a file does to its DAGs and tasks after making them."""

import ast

from bridge.dolphin import arguments
from bridge.dolphin.checks.dags import Dags
from bridge.dolphin.checks.tasks import Tasks
from bridge.dolphin.survey import Survey

_READABLE = {
    "set_upstream",
    "set_downstream",
    "task_id",
    "dag_id",
    "group_id",
    "get_task",
    "task",
    "test",
    "cli",
}
_SETTINGS = arguments.LOST | arguments.DURATIONS | {"retries", "schedule_interval", "catchup"}
_REASONS = {
    "as_setup": "a setup becomes an ordinary task",
    "as_teardown": "a teardown becomes an ordinary task, which runs only after success",
    "output": "XCom is not converted",
}


def check_attributes(survey: Survey, dags: Dags, tasks: Tasks) -> None:
    made = tasks.calls | {use.call for use in survey.of("Workflow", "Group") if use.call}
    functions = {dag.function for dag in dags.all}
    for node in survey.source.nodes:
        if not isinstance(node, ast.Attribute):
            continue
        is_set = isinstance(node.ctx, ast.Store)
        if node.attr in (arguments.IDLE if is_set else _READABLE):
            continue
        origins = survey.values.origins(node.value)
        built = [one.func for one in origins if isinstance(one, ast.Call)]
        is_ours = made.intersection(origins) or any(
            functions.intersection(survey.values.origins(one)) for one in built
        )
        if is_ours or (is_set and node.attr in _SETTINGS and ast.unparse(node.value) != "self"):
            what = f"setting {node.attr} afterwards" if is_set else f".{node.attr}"
            survey.plan.report(node, _REASONS.get(node.attr, f"{what} is not converted"))
