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
    builders = {dag.function for dag in dags.all}
    bodies = tasks.functions.sent | {flow.function for flow in tasks.flows}

    def is_made(node: ast.AST) -> bool:
        called = survey.values.origins(node.func) if isinstance(node, ast.Call) else ()
        return node in made or not builders.isdisjoint(called)

    for node in survey.source.nodes:
        if not isinstance(node, ast.Attribute) or not bodies.isdisjoint(survey.source.ancestors(node)):
            continue
        is_set = isinstance(node.ctx, ast.Store)
        if node.attr in (arguments.IDLE if is_set else _READABLE) or ast.unparse(node.value) == "self":
            continue
        # A change is looked for more widely, since it would pass unseen, where a wrong read raises.
        changes = is_set or node.attr in _REASONS
        candidates = (
            survey.values.ingredients(node.value, is_made) if changes else survey.values.origins(node.value)
        )
        if any(map(is_made, candidates)) or (is_set and node.attr in _SETTINGS):
            what = f"setting {node.attr} afterwards" if is_set else f".{node.attr}"
            survey.plan.report(node, _REASONS.get(node.attr, f"{what} is not converted"))
