"""Finds the functions under `@task`, and the calls that make tasks of them."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from bridge.dolphin.arguments import MAPPING, SKIPPING, may_skip, needs_scheduler
from bridge.dolphin.checks.dags import Dags
from bridge.dolphin.checks.options import all_arguments
from bridge.dolphin.reading.mapping import Row, is_expand, literal_rows
from bridge.dolphin.reading.source import head
from bridge.dolphin.survey import Survey, keywords

MAPPED_GROUP = "a mapped group is not converted: its tasks will fail"


@dataclass
class TaskFlowCall:
    call: ast.Call
    function: ast.FunctionDef | ast.AsyncFunctionDef
    options: dict[str, ast.expr]
    # A placeholder has its finding already.
    is_placeholder: bool
    # The decorator that takes the task's options.
    decorator: ast.expr
    # The arguments of each instance, if it is mapped over a list.
    rows: list[Row]
    # The arguments that `partial` gives to all instances.
    fixed: list[ast.keyword]


def taskflow_calls(survey: Survey, dags: Dags) -> list[TaskFlowCall]:
    source, found = survey.source, []
    pending = set(survey.of("task", "setup", "teardown", "task_group"))
    for function in source.nodes:
        if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        options: dict[str, ast.expr] = {}
        kinds: dict[str, ast.expr] = {}
        flavours = []
        for decorator in function.decorator_list:
            root, call, callee = head(decorator), None, decorator
            if isinstance(decorator, ast.Call):
                call, callee = decorator, decorator.func
            use = None
            if isinstance(root, ast.Name):
                use = survey.by_root.get(root)
            if use and use in pending:
                pending.remove(use)
                kinds[use.kind] = decorator
                options |= all_arguments(survey, use) if use.call or not call else keywords(call)
                if callee is not use.node and getattr(callee, "attr", "") != "python":
                    flavours.append(callee)
                if use.kind in ("setup", "teardown"):
                    survey.plan.warn(
                        decorator, f"a {use.kind} becomes an ordinary task, which runs only after success"
                    )
            elif getattr(callee, "attr", "") == "task" and any(
                dag.use.call in survey.values.origins(root) for dag in dags.all
            ):
                kinds["task"] = decorator
                options |= {"workflow": root, **(keywords(call) if call else {})}
        if not kinds:
            continue
        for name in source.loads(source.key(function)):
            if function not in source.reaching(name):
                continue
            for call, more, fixed in _calls(survey, name, {}, [], is_group="task_group" in kinds):
                mapped = is_expand(call)
                if "task_group" not in kinds:
                    decorator = kinds.get("task") or next(iter(kinds.values()))
                    rows = _unroll(survey, call) if mapped else []
                    is_placeholder = bool(flavours) or (mapped and not rows)
                    found.append(
                        TaskFlowCall(call, function, options | more, is_placeholder, decorator, rows, fixed)
                    )
                    _report_flavours(survey, call, flavours)
                elif mapped:
                    survey.plan.report(function, MAPPED_GROUP, call.lineno)
    for use in pending:
        survey.plan.warn(use.node, f"{use.kind} can be checked only as a decorator")
    return found


def _unroll(survey: Survey, call: ast.Call) -> list[Row]:
    rows = literal_rows(survey.values, call)
    if rows:
        survey.plan.attributes[call.func] = "for_each"
    else:
        survey.plan.report(call, f"{MAPPING}: its task will fail")
    return rows


def _report_flavours(survey: Survey, call: ast.Call, flavours: list[ast.expr]) -> None:
    for one in flavours:
        message = f"@{ast.unparse(one)} is not converted: its tasks will fail"
        if may_skip(ast.unparse(one)) and survey.has_fallback:
            survey.plan.warn(call, SKIPPING)
        if needs_scheduler(ast.unparse(one)):
            survey.plan.refuse(call, message)
        else:
            survey.plan.report(call, message, one.lineno)


def _calls(
    survey: Survey, node: ast.expr, options: dict[str, ast.expr], fixed: list[ast.keyword], *, is_group: bool
) -> Iterator[tuple[ast.Call, dict[str, ast.expr], list[ast.keyword]]]:
    source = survey.source
    parent = source.parent[node]
    match parent, source.parent.get(parent):
        case ast.Call(func) as call, _ if func is node:
            yield call, options, fixed
        case ast.Attribute(), ast.Call() as call if is_expand(call):
            yield call, options, fixed
        case ast.Attribute(attr="override"), ast.Call() as call:
            yield from _calls(survey, call, options | keywords(call), fixed, is_group=is_group)
        case ast.Attribute(attr="partial"), ast.Call() as call:
            yield from _calls(survey, call, options, fixed + call.keywords, is_group=is_group)
        case ast.Assign([ast.Name() as target]), _ if source.key(target)[1] != getattr(head(node), "id", ""):
            for name in source.loads(source.key(target)):
                yield from _calls(survey, name, options, fixed, is_group=is_group)
        case _ if not is_group and not (survey.project.is_imported and isinstance(parent, ast.Return)):
            survey.plan.is_lower_bound = True
            survey.plan.warn(node, "a task's function is passed on here, so its calls cannot be checked")
