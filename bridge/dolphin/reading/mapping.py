"""The instances of a mapped task, where the file spells them out."""

import ast
import itertools
import math

from bridge.dolphin.reading.values import Values

Row = dict[str, ast.expr]
# As Airflow's own max_map_length.
MAX_INSTANCES = 1024


def is_expand(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("expand", "expand_kwargs")


def arguments_of(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(one.value for one in call.keywords)]


def literal_rows(values: Values, expand: ast.Call) -> list[Row]:
    """The arguments of each instance, or nothing if only a run can tell them."""
    lists = [_items(values, one) for one in arguments_of(expand)]
    if not lists or not all(lists) or math.prod(map(len, lists)) > MAX_INSTANCES:
        return []
    if expand.args:
        rows = [values.entries(one) for one in lists[0]]
        if all(rows) and not expand.keywords:
            return [row for row in rows if row]
        return []
    names = [one.arg for one in expand.keywords if one.arg]
    if len(names) != len(lists):
        return []
    return [dict(zip(names, row, strict=True)) for row in itertools.product(*lists)]


def _items(values: Values, node: ast.expr) -> list[ast.expr]:
    """A parameter does not count, since a module is converted once for all its callers."""
    parts = values.ingredients(node, lambda one: isinstance(one, ast.List | ast.Tuple))
    if any(isinstance(one, ast.arg) for one in parts):
        return []
    return values.elements(node) or []
