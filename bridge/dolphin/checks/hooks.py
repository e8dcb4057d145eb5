"""A hook converts only as far as its counterpart in `portable` goes."""

import ast
import inspect
from collections.abc import Callable

from bridge.dolphin import portable
from bridge.dolphin.survey import Survey, keywords


def check_hooks(survey: Survey) -> None:
    source = survey.source
    for use in survey.of("PostgresHook", "MySqlHook"):
        hook = getattr(portable, use.kind)
        if use.call is None:
            if not source.in_annotation(use.node):
                survey.plan.report(use.node, f"{use.kind} converts only where it is called")
            continue
        if not _takes(hook, len(use.call.args), [*use.args]):
            survey.plan.report(use.call, f"{use.kind} converts only with a connection and a database")
        if source.scope[use.call] is source.tree and not isinstance(source.parent[use.call], ast.Assign):
            survey.plan.report(use.call, "this hook is used when the workflow is submitted")
        for node in source.nodes:
            if isinstance(node, ast.Attribute) and use.call in survey.values.origins(node.value):
                call, method = source.parent[node], getattr(hook, node.attr, None)
                if not (
                    method
                    and isinstance(call, ast.Call)
                    and _takes(method, len(call.args) + 1, [*keywords(call)])
                ):
                    survey.plan.report(
                        node, f"this use of {use.kind}.{node.attr} is not converted: the task will fail"
                    )


def _takes(function: Callable[..., object], positional: int, named: list[str]) -> bool:
    try:
        inspect.signature(function).bind(*range(positional), **dict.fromkeys(named))
    except TypeError:
        return False
    return True
