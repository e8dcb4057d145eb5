"""How many tasks each call makes, as far as reading can tell."""

import ast
import sys
import textwrap
from itertools import pairwise

from bridge.dolphin.checks.loading import is_run_by_hand
from bridge.dolphin.checks.tasks import Site
from bridge.dolphin.reading.source import Function, Source
from bridge.dolphin.survey import Survey

_MAX_COUNT = 10_000


def task_names(survey: Survey, call: ast.Call, site: Site) -> list[str]:
    """One for each task that the call makes."""
    if _is_never_called(survey.source, survey.source.scope[call]):
        return []
    names, count = _labels(survey, call, site), times_run(survey, call)
    if count and count <= _MAX_COUNT:
        names = [names[number % len(names)] for number in range(count)]
    else:
        survey.plan.is_lower_bound = True
    if site.rows:
        return [f"{name}-{number}" for name in names for number in range(len(site.rows))]
    return names


def _is_never_called(source: Source, scope: ast.AST, depth: int = 10) -> bool:
    if not isinstance(scope, ast.FunctionDef) or source.parent[scope] is not source.tree:
        return False
    if scope.decorator_list or not depth:
        return False
    return all(_is_never_called(source, source.scope[one], depth - 1) for one in source.mentions(scope))


def times_run(survey: Survey, node: ast.AST, depth: int = 10) -> int:
    """How often loading the file runs the node, or 0 if that cannot be known."""
    count = 1
    for child, parent in pairwise([node, *survey.source.ancestors(node)]):
        match parent:
            case ast.For(iter=items) if child is not items:
                leaves = any(isinstance(one, ast.Break | ast.Continue) for one in ast.walk(parent))
                count *= 0 if leaves else _length(survey, items)
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                for loop in parent.generators:
                    count *= 0 if loop.ifs else _length(survey, loop.iter)
            case ast.If() | ast.IfExp() | ast.While() | ast.Match() | ast.ExceptHandler():
                return 0
            case _ if isinstance(parent, Function):
                return count * _times_called(survey, parent, depth - 1)
    return count


def _times_called(survey: Survey, function: Function, depth: int) -> int:
    counts = []
    for name in survey.source.mentions(function):
        if not is_run_by_hand(survey.source, name):
            is_called = getattr(survey.source.parent[name], "func", None) is name
            counts.append(times_run(survey, name, depth) if is_called and depth else 0)
    return sum(counts) if all(counts) else 0


def _length(survey: Survey, items: ast.expr) -> int:
    match items:
        case ast.Call(ast.Name("range"), [end]) if isinstance(length := survey.values.constant(end), int):
            return max(length, 0)
        case ast.Call(ast.Name("enumerate" | "sorted"), [inner]) | ast.Call(
            ast.Attribute(inner, "items" | "keys" | "values")
        ):
            items = inner
    return len(survey.values.elements(items) or survey.values.entries(items) or ())


def has_unseen_makers(survey: Survey) -> bool:
    """Whether the file, while it loads, calls code that was not read and may make tasks."""
    source = survey.source
    known = {use.call for use in survey.uses if use.rule or use.is_task}
    harmless = ("", "airflow", "pendulum", "yaml", *sys.stdlib_module_names)
    for call in (one for one in source.nodes if isinstance(one, ast.Call) and one not in known):
        name = source.qualified(call.func)
        is_unseen = name.partition(".")[0] not in harmless or name.endswith((".asset", ".asset.multi"))
        if is_unseen and source.runs_on_load(call):
            return True
    return False


def _labels(survey: Survey, call: ast.Call, site: Site) -> list[str]:
    """The ids that the task may have. Where a helper computes the id, the calls of the helper."""
    source, node = survey.source, site.given.get("task_id") or site.given.get("name")
    if node is None and site.function:
        return [site.function.name]
    ids = {}
    if node:
        ids = {one: survey.values.constant(one) for one in survey.values.origins(node)}
    helper = source.scope[call]
    if isinstance(helper, ast.FunctionDef) and not any(isinstance(one, str) for one in ids.values()):
        uses = {source.parent[name]: name for name in source.mentions(helper)}
        calls = [one for one, name in uses.items() if isinstance(one, ast.Call) and one.func is name]
        if len(calls) > len(ids):
            return [textwrap.shorten(ast.unparse(one), 60, placeholder=" ...") for one in calls]
    return [
        name if isinstance(name, str) else ast.unparse(one if isinstance(one, ast.expr) else node or call)
        for one, name in ids.items()
    ] or ["?"]
