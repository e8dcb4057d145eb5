"""The arguments that any task may be given, directly or through `default_args`."""

import ast
from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Any

from bridge.dolphin import arguments
from bridge.dolphin.reading.source import line_of
from bridge.dolphin.reading.values import UNKNOWN
from bridge.dolphin.survey import Survey, Use


def all_arguments(survey: Survey, use: Use) -> dict[str, ast.expr]:
    """A call's keyword arguments, with those that it takes from `**`."""
    found = dict(use.args)
    if not (use.call and use.rule):
        return found
    understood: Collection[str] = ()
    if use.kind in ("Workflow", "workflow"):
        understood = arguments.DAG_SPELLINGS
    elif use.is_task:
        understood = ("task_id", "dag")
    for keyword in use.call.keywords:
        if keyword.arg is not None:
            continue
        entries = survey.values.entries(keyword.value)
        if entries is None:
            survey.plan.warn(keyword, "the arguments behind ** cannot be checked without running the file")
        for key, value in (entries or {}).items():
            if key in use.edit.rename and key not in understood:
                survey.plan.report(keyword, f"rename the key {key} behind ** to {use.edit.rename[key]}")
            found[use.edit.rename.get(key, key)] = value
    return found


def known_dict(survey: Survey, name: str, node: ast.expr | None) -> dict[Any, ast.expr]:
    entries = {} if node is None else survey.values.entries(node)
    if node is not None and entries is None:
        survey.plan.warn(node, f"{name} cannot be checked without running the file")
    return entries or {}


def check_options(
    survey: Survey, given: Mapping[str, ast.expr], known: Collection[str], *, inherited: bool = False
) -> None:
    for name, node in given.items():
        values = survey.values.constants(node)
        if name in arguments.DURATIONS or (name == "timeout" and name in known):
            check_duration(survey, name, node)
        elif name == "default_args":
            check_options(survey, known_dict(survey, name, node), known, inherited=True)
        elif (
            name in known
            or name in arguments.EVERY_TASK
            or (name == "email" and _sends_no_mail(survey, given))
        ):
            continue
        elif not all(arguments.changes_nothing(name, value) for value in values):
            if inherited and name not in arguments.LOST:
                survey.plan.warn(node, f"{name} in default_args is not converted for every task")
                continue
            if any(arguments.follows_failure(name, value) for value in values):
                survey.plan.refuse(node, f"{name} is not converted: the task will fail")
            elif name in arguments.LOST:
                survey.plan.warn(node, f"{name} is not converted: it is ignored")
            else:
                survey.plan.report(node, f"{name} is not converted: the task will fail")


def check_callbacks(survey: Survey) -> None:
    """The fallback leaves them out wherever they are set, also inside a team's own operator."""
    told = {one.line for one in survey.plan.remarks if "_callback" in one.message}
    if not survey.has_fallback:
        return
    for node in survey.source.nodes:
        name = getattr(node, "arg", None) or getattr(node, "attr", None) or getattr(node, "value", None)
        is_callback = isinstance(name, str) and name in arguments.LOST and name.endswith("_callback")
        is_none = isinstance(node, ast.keyword) and survey.values.constant(node.value) is None
        if is_callback and not is_none and line_of(node) not in told:
            survey.plan.warn(node, f"{name} is not converted: it is ignored")


def check_duration(survey: Survey, name: str, node: ast.expr) -> None:
    for value in survey.values.constants(node):
        if value is UNKNOWN:
            survey.plan.note(node, f"{name} is rounded up to whole minutes")
        elif isinstance(value, timedelta | int | float) and arguments.minutes(value) % 1:
            survey.plan.warn(node, f"{name} is rounded up: DolphinScheduler counts in whole minutes")


def _sends_no_mail(survey: Survey, given: Mapping[str, ast.expr]) -> bool:
    switches = [given.get(name) for name in ("email_on_failure", "email_on_retry")]
    return all(node and survey.values.constant(node) is False for node in switches)
