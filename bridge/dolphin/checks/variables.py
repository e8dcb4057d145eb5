"""Where the value of a `Variable.get` goes, which decides when it can be read."""

import ast
import re
from typing import NamedTuple

from bridge.dolphin.arguments import KINDS
from bridge.dolphin.checks.dags import Dags
from bridge.dolphin.checks.flow import GRAPH, TEXT, Flow
from bridge.dolphin.checks.tasks import Tasks
from bridge.dolphin.macros import PARAMETER_NAME
from bridge.dolphin.reading.mapping import arguments_of
from bridge.dolphin.survey import Survey, keywords


class _Reading(NamedTuple):
    node: ast.AST
    key: str
    default: object
    # Then its default becomes the value of the workflow's parameter.
    is_text: bool = True


def check_variables(survey: Survey, dags: Dags, tasks: Tasks) -> None:
    texts = [node for flow in tasks.flows for node in arguments_of(flow.call)]
    for use in survey.of("Shell", "Python"):
        texts += [node for name, node in use.args.items() if name in KINDS[use.kind].templated]
    flow = Flow(survey, set(texts), tasks.functions.sent, tasks.functions.frozen)
    readings = [_Reading(*one) for one in tasks.variables]
    for use in survey.of("Variable"):
        method = survey.source.parent[use.node]
        call = survey.source.parent[method]
        if not (isinstance(method, ast.Attribute) and method.attr == "get" and isinstance(call, ast.Call)):
            survey.plan.report(use.node, "of Variable, only get is converted")
            continue
        ends = flow.ends(call)
        key = keywords(call).get("key")
        if call.args:
            key = call.args[0]
        if not (isinstance(key, ast.Constant) and PARAMETER_NAME.fullmatch(str(key.value))):
            survey.plan.report(
                call, "only a key that is written out becomes a parameter: set AIRFLOW_VAR_<KEY>"
            )
        elif GRAPH in ends or (TEXT in ends and not _is_plain(survey, call, key)):
            where = f"AIRFLOW_VAR_{str(key.value).upper()}"
            survey.plan.report(
                call, f"this variable is read when the workflow is submitted, from {where} or its default"
            )
        else:
            survey.plan.note(call, f"the variable comes from the DolphinScheduler parameter {key.value!s}")
            default = next(iter(_other_arguments(survey, call, key)), None)
            readings.append(_Reading(call, str(key.value), default, TEXT in ends))
            if TEXT in ends:
                survey.plan.attributes[method] = "reference"
    _check_names(survey, dags, readings)


def _check_names(survey: Survey, dags: Dags, readings: list[_Reading]) -> None:
    """Params, variables and the shell's `${name}` are apart in Airflow, and one thing in DolphinScheduler."""
    report = survey.plan.report
    for one in readings:
        if any(one.key in dag.params for dag in dags.all):
            report(one.node, f"the variable {one.key} and the param of that name become one parameter")
        shared = [other.default for other in readings if other.key == one.key and other.is_text]
        if any(default not in (None, one.default) for default in shared):
            report(one.node, f"the variable {one.key} has another default elsewhere, and only one is kept")
    for node in (one for one in survey.source.nodes if isinstance(one, ast.expr)):
        text = survey.values.text(node) or ""
        for key in {one.key for one in readings if f"${{{one.key}}}" in text}:
            report(node, f"DolphinScheduler would replace ${{{key}}} by the variable of that name")


def _other_arguments(survey: Survey, call: ast.Call, key: ast.expr) -> list[object]:
    given = (*call.args, *keywords(call).values())
    return [survey.values.constant(node) for node in given if node is not key]


def _is_plain(survey: Survey, call: ast.Call, key: ast.expr) -> bool:
    """Whether its text can be pasted in: no JSON, and no default that needs escaping."""
    others = _other_arguments(survey, call, key)
    return len(others) < 2 and all(
        isinstance(one, str) and not re.search(r"""['"\\\n{}]""", one) for one in others
    )
