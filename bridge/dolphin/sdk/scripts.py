"""A function and its arguments as a script that needs neither Airflow nor this package."""

import ast
import contextlib
import copy
import datetime as dt
import decimal
import functools
import inspect
import linecache
import pathlib
import re
import sys
from collections.abc import ItemsView, KeysView, Mapping, Sequence, ValuesView
from types import FunctionType
from typing import Any

from bridge.dolphin import portable
from bridge.dolphin.arguments import PORTABLE, SDK
from bridge.dolphin.environment import python_text
from bridge.dolphin.macros import MOMENTS, is_parameter
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.context import context_keys
from bridge.dolphin.reading.slicing import Slicer, in_order
from bridge.dolphin.reading.source import Function, Source
from bridge.dolphin.sdk.steps import Draft

_ENTRY = "_task_function"


def python_script(
    draft: Draft,
    function: Any,
    op_args: Sequence[Any] = (),
    op_kwargs: Mapping[str, Any] | None = None,
    templates_dict: Mapping[str, Any] | None = None,
    provide_context: bool = False,
    *,
    is_final: bool = True,
) -> str:
    """Unless `is_final`, the file is still running, and the variables that it fills are left out."""
    args, kwargs = draft.render(op_args, "quoted"), draft.render(op_kwargs or {}, "quoted")
    named = {key: literal(value) for key, value in kwargs.items()}
    inner = _undecorated(function)
    if isinstance(inner, FunctionType) and inner.__globals__.get("__name__", "").partition(".")[0] not in (
        sys.stdlib_module_names
    ):
        slicer, node = _find(inner)
        code = _definitions(draft, slicer, node, inner, is_final=is_final)
        parameters = inspect.signature(function).parameters
        if draft.templates.version != 1 and all(one.kind != one.VAR_KEYWORD for one in parameters.values()):
            named = {key: code for key, code in named.items() if key in parameters}  # As Airflow does.
        if provide_context or draft.templates.version != 1:
            keys = context_keys(slicer.source, node, len(args), kwargs)
            named |= {key: _context(draft, key, templates_dict) for key in sorted(keys)}
    elif (inspect.isfunction(function) or inspect.isbuiltin(function)) and function.__module__:
        code = f"from {function.__module__} import {function.__name__} as {_ENTRY}"
    else:
        raise Unconvertible("its callable is not a plain function")
    pairs = ", ".join(f"{key!r}: {value}" for key, value in named.items())
    passed = [literal(value) for value in args]
    if named:
        passed.append(f"**{{{pairs}}}")
    call = f"{_ENTRY}({', '.join(passed)})"
    if inspect.iscoroutinefunction(function):
        call = f"__import__('asyncio').run({call})"
    needed = [name for name, default in draft.templates.variables.items() if default is None]
    guards = [
        f"if {_placeholder(name)} == '$' '{{{name}}}':\n    raise KeyError('set the parameter {name}')"
        for name in needed
    ]
    # Airflow shows what a task logs at this level.
    logs = []
    if "logging" in code:
        logs = ["__import__('logging').basicConfig(level='INFO')"]
    return "\n".join(["from __future__ import annotations", *guards, code, *logs, call, ""])


def _undecorated(function: Any) -> Any:
    """The function as it is written. Its decorators are applied again in the script."""
    if inspect.ismethod(function):
        return function
    inner = inspect.unwrap(function)
    wrapped = []
    if inspect.isfunction(inner):
        wrapped = [one for one in _cells(inner, {}).values() if inspect.isfunction(one)]
    return next((one for one in wrapped if one.__globals__.get(one.__name__) is function), inner)


@functools.cache
def _slicer(path: str) -> Slicer:
    source = Source("".join(linecache.getlines(path)))

    def is_graph(name: ast.Name) -> bool:
        return source.qualified(name).startswith((f"{SDK}.", "pydolphinscheduler.tasks.", "airflow"))

    return Slicer(source, is_graph)


def _find(function: FunctionType) -> tuple[Slicer, Function]:
    code = function.__code__
    slicer = _slicer(code.co_filename)
    found = [
        node
        for node in slicer.source.nodes
        if isinstance(node, Function)
        and getattr(node, "name", "<lambda>") == code.co_name
        and next(iter(getattr(node, "decorator_list", ())), node).lineno == code.co_firstlineno
    ]
    if len(found) != 1:
        raise Unconvertible("the source of its function cannot be told apart")
    return slicer, found[0]


def _definitions(
    draft: Draft, slicer: Slicer, node: Function, function: FunctionType, *, is_final: bool
) -> str:
    source, cut = slicer.source, slicer.cut(node)
    cells = _cells(function, {})
    lines, again = [], []
    if is_final:
        for scope, name in cut.values:
            known = cells
            if scope is source.tree:
                known = function.__globals__
            if name not in known:
                raise Unconvertible(f"its function needs {name}, which has no value")
            lines.append(f"{name} = {literal(known[name])}")
            # A statement that is there for another name may also give this one its first value.
            if any(not cut.nodes.isdisjoint(source.ancestors(one)) for one in source.bindings((scope, name))):
                again.append(lines[-1])
    body: list[Any] = []
    for part in in_order(cut.nodes):
        if part is node:
            body += _entry(slicer, node, function, cut.default_values)
        elif isinstance(part, ast.alias):
            body.append(copy.copy(source.parent[part]))
            body[-1].names = [part]
        else:
            body.append(copy.deepcopy(part))
    inliner = _Inliner()
    module = inliner.visit(ast.Module(body, []))
    own = "\n".join([*lines, ast.unparse(module), *again])
    draft.templates.check_literal(own)
    return "\n".join([*inliner.sources.values(), *_variables(module, inliner), own])


def _entry(
    slicer: Slicer, node: Function, function: FunctionType, frozen: Mapping[str, Any]
) -> list[ast.stmt]:
    made = copy.deepcopy(node)
    parameters = inspect.signature(function).parameters
    for default in [one for one in (*made.args.defaults, *made.args.kw_defaults) if one]:
        for name, original in frozen.items():
            if (default.lineno, default.col_offset) == (original.lineno, original.col_offset):
                value = ast.parse(literal(parameters[name].default), mode="eval").body
                made.args.defaults = [value if one is default else one for one in made.args.defaults]
                made.args.kw_defaults = [value if one is default else one for one in made.args.kw_defaults]
    if isinstance(made, ast.Lambda) or isinstance(node, ast.Lambda):
        return ast.parse(f"{_ENTRY} = {ast.unparse(made)}").body
    made.decorator_list = [one for one in node.decorator_list if not slicer.is_graph_decorator(one)]
    return [made, *ast.parse(f"{_ENTRY} = {made.name}").body]


def _cells(function: FunctionType, found: dict[str, Any]) -> dict[str, Any]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            if name not in found and inspect.isfunction(value := found.setdefault(name, cell.cell_contents)):
                _cells(value, found)
    return found


class _Inliner(ast.NodeTransformer):
    """Replaces imports from `portable` by the source of what they import."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        if node.module != PORTABLE:
            return node
        for alias in node.names:
            if alias.name == "worker_environ":
                self.sources[alias.name] = "from os import environ as worker_environ"
                continue
            thing = getattr(portable, alias.name)
            for part in reversed(getattr(thing, "__mro__", [thing])):
                if part.__module__ == PORTABLE:
                    self.sources[part.__name__] = inspect.getsource(part)
        renames = [f"{alias.asname} = {alias.name}" for alias in node.names if alias.asname]
        return ast.parse("\n".join(renames) or "pass").body


def _variables(module: ast.AST, inliner: _Inliner) -> list[str]:
    if "Variable" not in inliner.sources:
        return []
    keys = sorted(set(re.findall(r"\.(?:get|reference)\((?:key=)?'([\w.-]+)'", ast.unparse(module))))
    return [f"Variable.parameters = {{{', '.join(f'{key!r}: {_placeholder(key)}' for key in keys)}}}"]


def _placeholder(name: str) -> str:
    """Code for the text of a parameter, which the server pastes in without escaping."""
    return f"r'''${{{name}}} '''[:-1]"


def _context(draft: Draft, key: str, templates_dict: Mapping[str, Any] | None) -> str:
    templates = draft.templates
    if key == "templates_dict":
        return literal(draft.render(templates_dict, "quoted"))
    if key in MOMENTS:
        return f"__import__('datetime').datetime.fromisoformat({templates.render(f'{{{{ {key} | ts }}}}')!r})"
    if key != "params":
        return repr(templates.render(f"{{{{ {key} }}}}"))
    entries = []
    for name, value in {**templates.params, **templates.task_params}.items():
        if name in templates.task_params or not is_parameter(name, value):
            code = literal(value)
        elif isinstance(value, bool):
            code = f"{_placeholder(name)}.lower() == 'true'"
        else:
            code = f"{'str' if isinstance(value, str) else type(value).__name__}({_placeholder(name)})"
        entries.append(f"{name!r}: {code}")
    return f"{{{', '.join(entries)}}}"


def literal(value: Any) -> str:
    """Code that makes `value` again."""
    kind = type(value)
    if kind is dict:
        return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
    if kind in (list, tuple, set, frozenset):
        items = f"[{', '.join(map(literal, value))}]"
        if kind is list:
            return items
        return f"{kind.__name__}({items})"
    if isinstance(value, KeysView | ValuesView | ItemsView):
        return literal(list(value))
    if kind is float:
        return f"float({str(value)!r})"
    if kind is str:
        return python_text(value)
    if value is None or kind in (bytes, int, bool, range):
        return repr(value)
    if kind in (dt.datetime, dt.date, dt.time):
        return f"__import__('datetime').{kind.__name__}.fromisoformat({value.isoformat()!r})"
    if kind is dt.timedelta:
        return re.sub("^datetime", "__import__('datetime')", repr(value))
    if kind is decimal.Decimal or isinstance(value, pathlib.PurePath):
        return f"__import__({kind.__module__.partition('.')[0]!r}).{kind.__name__}({str(value)!r})"
    raise Unconvertible(f"a value of the type {kind.__name__} cannot be sent with a task")
