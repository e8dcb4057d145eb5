"""Where an expression's value comes from, and the value itself where the text spells it out."""

import ast
import datetime as dt
import operator
from collections.abc import Callable, Iterator
from typing import Any
from zoneinfo import ZoneInfo

from bridge.dolphin.portable import days_ago, utc_datetime
from bridge.dolphin.reading.source import Definition, Function, Source

UNKNOWN: Any = type("Unknown", (), {"__repr__": lambda _: "?"})()


def _pendulum_datetime(*args: int, tz: Any = "UTC", **kwargs: Any) -> dt.datetime:
    kwargs.setdefault("tzinfo", ZoneInfo(tz) if isinstance(tz, str) else tz)
    return utc_datetime(*args, **kwargs)


def _pendulum_today(tz: str) -> dt.datetime:
    return dt.datetime.combine(dt.date.today(), dt.time(), ZoneInfo(tz))


# The only things ever called on a file's behalf, by the end of their full names.
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "datetime.datetime": dt.datetime,
    "datetime.datetime.fromisoformat": dt.datetime.fromisoformat,
    "datetime.datetime.strptime": dt.datetime.strptime,
    "datetime.timedelta": dt.timedelta,
    "datetime.timezone": dt.timezone,
    "zoneinfo.ZoneInfo": ZoneInfo,
    "pendulum.datetime": _pendulum_datetime,
    "pendulum.today": _pendulum_today,
    "pendulum.duration": dt.timedelta,
    "pendulum.timezone": ZoneInfo,
    "timezone.datetime": utc_datetime,
    "dates.days_ago": days_ago,
    "Param": lambda default=None, *_, **__: default,
}
_UTC = ("datetime.UTC", "datetime.timezone.utc", "pendulum.UTC", "pytz.UTC", "pytz.utc")
_ARITHMETIC = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_DEPTH = 12


class Values:
    def __init__(self, source: Source) -> None:
        self.source = source

    def origins(self, node: ast.AST, depth: int = _DEPTH) -> list[ast.AST]:
        """Every expression or definition that `node` may stand for. What cannot be followed is itself."""
        steps = None
        if depth > 0:
            steps = self._step_back(node, depth - 1)
        if not steps:
            return [node]
        return list(dict.fromkeys(origin for step in steps for origin in self.origins(step, depth - 1)))

    def _step_back(self, node: ast.AST, depth: int) -> list[ast.AST] | None:
        match node:
            case ast.Name(ctx=ast.Load()):
                if self.source.alias(node) or self.source.mutations(self.source.key(node)):
                    return None
                return self.source.reaching(node)
            case ast.Name() | ast.Tuple(ctx=ast.Store()):
                return self._assigned(node, depth)
            case ast.arg():
                return self.passed(node)
            case ast.IfExp(_, yes, no):
                return [yes, no]
            case ast.Subscript(container, ast.Constant(key)):
                found = [(self._entries(one, depth) or {}).get(key) for one in self.origins(container, depth)]
                if not all(found):
                    return None
                return [one for one in found if one]
            case ast.Call(ast.Name() as name):
                match self.source.reaching(name):
                    case [ast.FunctionDef(decorator_list=[]) as function] if _always_leaves(function.body):
                        given = [
                            one.value
                            for one in ast.walk(function)
                            if isinstance(one, ast.Return) and self.source.scope[one] is function
                        ]
                        if not all(given):
                            return None
                        return [one for one in given if one]
        return None

    def _assigned(self, target: ast.AST, depth: int) -> list[ast.AST] | None:
        parent = self.source.parent[target]
        match parent:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                return [value]
            case ast.withitem(context_expr=value) | ast.NamedExpr(value=value):
                return [value]
            case ast.For(iter=items) | ast.comprehension(iter=items):
                return self._items(items, depth)
            case ast.Tuple(elts=targets):
                index = list[ast.AST](targets).index(target)
                match self.source.parent[parent]:
                    case ast.For(iter=ast.Call(ast.Attribute(mapping, "items"))) if index == 1:
                        return list((self.entries(mapping, depth) or {}).values())
                rows = self.origins(parent, depth)
                whole = [
                    row.elts for row in rows if isinstance(row, ast.Tuple | ast.List) and row is not parent
                ]
                if len(whole) == len(rows) and all(len(row) == len(targets) for row in whole):
                    return [row[index] for row in whole]
        return None

    def _items(self, node: ast.expr, depth: int) -> list[ast.AST] | None:
        items: list[ast.AST] = []
        for origin in self.origins(node, depth):
            match origin:
                case ast.List(elts) | ast.Tuple(elts) | ast.Set(elts):
                    items += elts
                case ast.ListComp(element):
                    items.append(element)
                case _:
                    return None
        return items

    def elements(self, node: ast.AST) -> list[ast.expr] | None:
        """The items of the one list or tuple that `node` stands for, if it is spelled out."""
        match self.origins(node):
            case [ast.List(items) | ast.Tuple(items)] if not any(
                isinstance(one, ast.Starred) for one in items
            ):
                return items
        return None

    def passed(self, parameter: ast.arg) -> list[ast.AST] | None:
        """What the file's own calls give for a parameter."""
        function = self.source.parent[self.source.parent[parameter]]
        assert isinstance(function, Function)
        positional = [*function.args.posonlyargs, *function.args.args]
        decorators = map(ast.unparse, getattr(function, "decorator_list", ()))
        if isinstance(self.source.parent[function], ast.ClassDef) and "staticmethod" not in decorators:
            positional = positional[1:]
        found: list[ast.AST] = []
        for name in self.source.mentions(function):
            call = self.source.parent[name]
            if not isinstance(call, ast.Call) or call.func is not name:
                return None
            if any(isinstance(arg, ast.Starred) for arg in call.args) or not all(
                k.arg for k in call.keywords
            ):
                return None
            given = defaults(function) | dict(zip((arg.arg for arg in positional), call.args, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
            if parameter.arg not in given:
                return None
            found.append(given[parameter.arg])
        return found

    def entries(self, node: ast.AST, depth: int = _DEPTH) -> dict[Any, ast.expr] | None:
        """The keys of a dict and the expression under each, or None if they cannot all be known."""
        origins = self.origins(node, depth)
        if len(origins) == 1 and depth > 0:
            return self._entries(origins[0], depth)
        return None

    def _entries(self, node: ast.AST, depth: int) -> dict[Any, ast.expr] | None:
        pairs: list[tuple[Any, ast.expr]]
        match node:
            case ast.Constant(None):
                pairs = []
            case ast.Dict(keys, values):
                pairs = [(k and self.constant(k, depth - 1), v) for k, v in zip(keys, values, strict=True)]
            case ast.Call(ast.Name("dict"), args, keywords):
                pairs = [*((None, arg) for arg in args), *((one.arg, one.value) for one in keywords)]
            case ast.BinOp(left, ast.BitOr(), right):
                pairs = [(None, left), (None, right)]
            case _:
                return None
        found: dict[Any, ast.expr] = {}
        for key, value in pairs:
            if isinstance(key, str | int):
                found[key] = value
                continue
            more = None if key else self.entries(value, depth - 1)
            if more is None:
                return None
            found |= more
        return found

    def constants(self, node: ast.AST, depth: int = _DEPTH) -> list[Any]:
        return [self._evaluate(origin, depth - 1) for origin in self.origins(node, depth)]

    def constant(self, node: ast.AST, depth: int = _DEPTH) -> Any:
        first, *others = self.constants(node, depth) if depth > 0 else [UNKNOWN]
        if all(other == first for other in others):
            return first
        return UNKNOWN

    def _evaluate(self, node: ast.AST, depth: int) -> Any:
        def known(part: ast.AST) -> Any:
            if (value := self.constant(part, depth)) is UNKNOWN:
                raise ValueError(part)
            return value

        name = self.source.qualified(node.func if isinstance(node, ast.Call) else node)
        try:
            match node:
                case ast.Constant(value):
                    return value
                case ast.List(elts) | ast.Tuple(elts):
                    return [self.constant(element, depth) for element in elts]
                case ast.Dict() if (entries := self._entries(node, depth)) is not None:
                    return {key: self.constant(value, depth) for key, value in entries.items()}
                case ast.UnaryOp(ast.USub(), operand):
                    return -known(operand)
                case ast.BinOp(left, sign, right) if type(sign) in _ARITHMETIC:
                    both = known(left), known(right)
                    if isinstance(sign, ast.Add) or not any(
                        isinstance(one, str | bytes | list) for one in both
                    ):
                        return _ARITHMETIC[type(sign)](*both)
                case ast.JoinedStr(parts):
                    return "".join(map(known, parts))
                case ast.FormattedValue(value, -1, None):
                    return str(known(value))
                case ast.Call(ast.Attribute(moment, "add" | "subtract" as method), [], keywords):
                    shift = dt.timedelta(**{str(k.arg): known(k.value) for k in keywords})
                    return known(moment) + (shift if method == "add" else -shift)
                case ast.Call(_, args, keywords):
                    for ending, construct in _CONSTRUCTORS.items():
                        if name == ending or (name.startswith("airflow.") and name.endswith(f".{ending}")):
                            return construct(
                                *map(known, args), **{str(k.arg): known(k.value) for k in keywords}
                            )
                case _ if name in _UTC or (name.startswith("airflow.") and name.endswith(".timezone.utc")):
                    return dt.UTC
                case ast.Attribute(attr=member) if _is_airflow_enum(name):
                    return member.lower()
        except (ValueError, TypeError, ArithmeticError, LookupError, OSError):
            pass
        return UNKNOWN

    def ingredients(self, node: ast.AST, stop: Callable[[ast.AST], bool]) -> Iterator[ast.AST]:
        """Every node that may go into a value, however it is put together, not looking inside `stop`."""
        seen: set[ast.AST] = set()
        waiting = [node]
        while waiting:
            if (node := waiting.pop()) in seen:
                continue
            seen.add(node)
            yield node
            if not stop(node):
                waiting += self._parts(node)

    def _parts(self, node: ast.AST) -> list[ast.AST]:
        match node:
            case ast.Name(ctx=ast.Load()):
                return [*self.source.reaching(node), *self.source.mutations(self.source.key(node))]
            case ast.Name() | ast.Tuple(ctx=ast.Store()):
                parent = self.source.parent[node]
                given = [getattr(parent, field, None) for field in ("value", "iter", "context_expr")]
                if isinstance(parent, ast.Tuple):
                    return [parent]
                return [one for one in given if one]
            case ast.arg():
                return self.passed(node) or self._perhaps_passed(node)
            case ast.Attribute(owner, name, ast.Load()) if not self.source.qualified(node):
                return [owner, *self.source.fields(name)]
            case ast.Subscript(slice=ast.Constant()) if (origins := self.origins(node)) != [node]:
                return origins
            case ast.Expr(ast.Constant()):
                return []
        return list(ast.iter_child_nodes(node))

    def _perhaps_passed(self, parameter: ast.arg) -> list[ast.AST]:
        """The arguments of every call that mentions the function, or its class, by name."""
        function = self.source.parent[self.source.parent[parameter]]
        names = {one.name for one in (function, self.source.scope[function]) if isinstance(one, Definition)}
        found: list[ast.AST] = []
        if isinstance(function, Function):
            found += defaults(function).values()
            for use in self.source.mentions(function):
                if isinstance(call := self.source.parent[use], ast.Call):  # As in map(function, values).
                    found += [part for part in (*call.args, *call.keywords) if part is not use]
        for call in self.source.nodes:
            if isinstance(call, ast.Call) and any(
                getattr(part, "id", getattr(part, "attr", None)) in names for part in ast.walk(call.func)
            ):
                found += [*call.args, *call.keywords]
        return found

    def text(self, node: ast.AST) -> str | None:
        """A string as written, with a word in each hole that cannot be filled."""
        parent = self.source.parent[node]
        if isinstance(node, ast.JoinedStr):
            parts = [self.constant(part) for part in node.values]
            return "".join("hole" if part is UNKNOWN else part for part in parts)
        if not (isinstance(node, ast.Constant) and isinstance(node.value, str)) or isinstance(
            parent, ast.JoinedStr
        ):
            return None
        if isinstance(parent, ast.Attribute) and parent.attr == "format":
            return node.value.replace("{{", "{").replace("}}", "}")
        return node.value


def _always_leaves(body: list[ast.stmt]) -> bool:
    """Whether a function cannot run off its end, which would give None."""
    match body[-1:]:
        case [ast.If(body=yes, orelse=no)]:
            return _always_leaves(yes) and _always_leaves(no)
        case [ast.With(body=inner)]:
            return _always_leaves(inner)
        case [ast.Return() | ast.Raise()]:
            return True
    return False


def _is_airflow_enum(name: str) -> bool:
    return name.startswith("airflow.") and name.split(".")[-2] == "TriggerRule"


def defaults(function: Function) -> dict[str, ast.expr]:
    args = function.args
    pairs = [
        *zip(reversed([*args.posonlyargs, *args.args]), reversed(args.defaults), strict=False),
        *zip(args.kwonlyargs, args.kw_defaults, strict=True),
    ]
    return {arg.arg: default for arg, default in pairs if default}
