"""Where a value goes, which decides whether text can stand for it until the task runs."""

import ast
from collections import defaultdict
from collections.abc import Collection

from bridge.dolphin.reading.source import Key
from bridge.dolphin.survey import Survey

WORKER, TEXT, GRAPH = "on a worker", "as text in a task", "in building the graph"
# These hand text on unchanged.
_KEEPS_TEXT = ("builtins.dict", "builtins.str", "os.path.join", "textwrap.dedent")
_HOLDERS = ast.JoinedStr | ast.List | ast.Tuple | ast.Dict | ast.Starred | ast.keyword


class Flow:
    def __init__(
        self, survey: Survey, texts: Collection[ast.AST], sent: set[ast.AST], fixed: Collection[Key] = ()
    ) -> None:
        """Tasks take the `texts`, workers run the `sent` functions, and `fixed` variables need values."""
        self._source = survey.source
        self._texts, self._sent, self._fixed = texts, sent, fixed
        self._parameters: dict[ast.AST, list[Key]] = defaultdict(list)
        for parameter in (one for one in survey.source.nodes if isinstance(one, ast.arg)):
            function = survey.source.parent[survey.source.parent[parameter]]
            for given in survey.values.passed(parameter) or ():
                self._parameters[given].append((function, parameter.arg))

    def ends(self, node: ast.AST, seen: set[ast.AST] | None = None) -> set[str]:
        seen = set() if seen is None else seen
        if node in seen:
            return set()
        seen.add(node)
        if node in self._texts:
            return {TEXT}
        if self._sent.intersection(self._source.ancestors(node)):
            return {WORKER}
        onward = self._next_places(node)
        if onward is None:
            return {GRAPH}
        return {end for place in onward for end in self.ends(place, seen)}

    def _next_places(self, node: ast.AST) -> list[ast.AST] | None:
        """Nothing, where the value itself is looked at."""
        parent = self._source.parent[node]
        if node in self._parameters:
            return self._loads(self._parameters[node])
        match parent:
            case ast.FormattedValue(_, -1, None) | ast.BinOp(op=ast.Add() | ast.Mod() | ast.BitOr()):
                return [parent]
            case (
                ast.Call(ast.Attribute(attr="format" | "join" | "copy"))
                | ast.Attribute(attr="format" | "copy")
            ):
                return [parent]
            case ast.Call(function) if self._source.qualified(function) in _KEEPS_TEXT:
                return [parent]
            case ast.DictComp(value=item) | ast.ListComp(item) if item is node:
                return [parent]
            case ast.IfExp(test) if test is not node:
                return [parent]
            case ast.Subscript(whole, ctx=ast.Store()) | ast.Attribute(whole, "update" | "append") if (
                whole is node
            ):
                return []
            case ast.Assign([ast.Name() as target]) | ast.AnnAssign(ast.Name() as target):
                return self._loads([self._source.key(target)])
            case ast.Assign([ast.Subscript(ast.Name() as target)]) | ast.Call(
                ast.Attribute(ast.Name() as target, "update" | "append")
            ):
                return self._loads([self._source.key(target)])
            case ast.Return() if isinstance(helper := self._source.scope[node], ast.FunctionDef):
                return self._calls(helper)
        if not isinstance(parent, _HOLDERS):
            return None
        return [parent]

    def _calls(self, function: ast.FunctionDef) -> list[ast.AST] | None:
        names = self._loads([self._source.key(function)])
        calls = [self._source.parent[one] for one in names or ()]
        if calls and [getattr(one, "func", None) for one in calls] == names:
            return calls
        return None

    def _loads(self, keys: list[Key]) -> list[ast.AST] | None:
        if any(key in self._fixed for key in keys):
            return None
        return [name for key in keys for name in self._source.loads(key)]
