"""What a file does to its DAGs and tasks after making them."""

import ast

from bridge.dolphin import arguments
from bridge.dolphin.checks.dags import Dags
from bridge.dolphin.checks.tasks import Tasks
from bridge.dolphin.imports import Imports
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
    "task_ids",
    "upstream_task_ids",
    "downstream_task_ids",
    "output",
}
_SETTINGS = arguments.LOST | arguments.DURATIONS | {"retries", "schedule_interval", "catchup"}
# These work, but give tasks that cannot be followed.
_TASK_LISTS = ("tasks", "task_dict", "roots", "leaves", "upstream_list", "downstream_list")
# Reading one of these raises nothing, so it needs no stand-in for the file to run.
_PRESENT = ("map", "zip", "concat", "params", "default_args", "add_task", "add_tasks", "add")
_REASONS = {
    "as_setup": "a setup becomes an ordinary task",
    "as_teardown": "a teardown becomes an ordinary task, which runs only after success",
}


def check_labels(survey: Survey, tasks: Tasks) -> None:
    source = survey.source
    if not survey.of("Group", "task_group"):
        return
    for use in survey.of("Label"):
        parts = survey.values.ingredients(source.statement(use.node), tasks.calls.__contains__)
        blocks = {
            next((one for one in source.ancestors(call) if isinstance(one, ast.With | ast.FunctionDef)), None)
            for call in tasks.calls.intersection(parts)
        }
        if len(blocks) > 1:
            survey.plan.warn(use.node, "a label that leaves a group links the whole group in Airflow")


def check_attributes(survey: Survey, dags: Dags, tasks: Tasks, imports: Imports) -> None:
    made = tasks.calls | {use.call for use in survey.of("Workflow", "Group") if use.call}
    builders = {dag.function for dag in dags.all}
    bodies = tasks.functions.sent | {flow.function for flow in tasks.flows}

    def is_made(node: ast.AST) -> bool:
        called = []
        if isinstance(node, ast.Call):
            called = survey.values.origins(node.func)
        return node in made or not builders.isdisjoint(called)

    for node in survey.source.nodes:
        match node:
            case ast.Call(ast.Name("setattr"), [target, *_]):
                if any(map(is_made, survey.values.ingredients(target, is_made))):
                    survey.plan.report(node, "setting an attribute afterwards is not converted")
        if not isinstance(node, ast.Attribute) or not bodies.isdisjoint(survey.source.ancestors(node)):
            continue
        is_set = isinstance(node.ctx, ast.Store)
        if node.attr in (arguments.IDLE if is_set else _READABLE) or ast.unparse(node.value) == "self":
            continue
        if node.attr in ("expand", "expand_kwargs"):  # Mapping is judged with its task.
            continue
        # A change is looked for more widely, since it would pass unseen, where a wrong read raises.
        changes = is_set or node.attr in _REASONS
        candidates = list(
            survey.values.ingredients(node.value, is_made) if changes else survey.values.origins(node.value)
        )
        if node.attr in _TASK_LISTS and not is_set and any(map(is_made, candidates)):
            survey.plan.warn(node, f"what is done with .{node.attr} cannot be checked")
            if node.attr == "tasks":
                survey.plan.attributes[node] = "task_list"
        elif any(map(is_made, candidates)) or (is_set and node.attr in _SETTINGS):
            if is_set:
                what = f"setting {node.attr} afterwards"
            else:
                what = f".{node.attr}"
            message = _REASONS.get(node.attr, f"{what} is not converted")
            changed: list[ast.AST] = [one for one in candidates if one in tasks.sites and is_set]
            if node.attr in (*_SETTINGS, "as_setup", "as_teardown"):
                survey.plan.warn(node, message)
            else:
                for subject in changed or [node]:
                    survey.plan.report(subject, message, node.lineno)
            is_missing = not is_set and node.attr not in (*_REASONS, *_PRESENT)
            if is_missing and isinstance(node.value, ast.Name) and dags.all:
                stand_in = imports.stand_in_code(ast.unparse(node), dags.all[0].use.alias)
                survey.plan.replacements[node] = stand_in
