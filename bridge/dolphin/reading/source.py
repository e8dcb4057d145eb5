"""A parsed file, with each name tied to the places that bind it."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
# A variable: its scope and its name.
Key = tuple[ast.AST, str]
_MUTATORS = {"append", "extend", "insert", "update", "setdefault", "pop", "remove", "clear", "add"}
# Where several files are read as one, the lines of each are counted from a multiple of this.
LINES_PER_FILE = 10_000_000


class Source:
    def __init__(self, text: str | ast.Module, variables: Mapping[ast.AST, str] | None = None) -> None:
        """`variables` are the globals that nodes stand for, where their names do not tell."""
        self.tree = ast.parse(text) if isinstance(text, str) else text
        self._variables = variables or {}
        self.nodes: list[ast.AST] = []
        self.parent: dict[ast.AST, ast.AST] = {}
        self.scope: dict[ast.AST, ast.AST] = {}
        self._bound: dict[Key, list[ast.AST]] = defaultdict(list)
        self._mutations: dict[Key, list[ast.stmt]] = {}
        self._outer: set[Key] = set()
        self._index(self.tree, self.tree)
        for key in self._outer:
            self._bound[self._find(*key)] += self._bound.pop(key, [])
        self._loads: dict[Key, list[ast.Name]] = defaultdict(list)
        self._attributes: dict[str, list[ast.Attribute]] = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Attribute):
                self._attributes[node.attr].append(node)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._loads[self.key(node)].append(node)

    def _index(self, node: ast.AST, scope: ast.AST) -> None:
        self.nodes.append(node)
        self.scope[node] = scope
        match node:
            case _ if node in self._variables:
                if not isinstance(getattr(node, "ctx", None), ast.Load | ast.Del):
                    self._bound[self.tree, self._variables[node]].append(node)
            case ast.Name(name, ast.Store()) | ast.ExceptHandler(name=str() as name):
                self._bound[scope, name].append(node)
            case ast.MatchAs(name=str() as name) | ast.MatchStar(name=str() as name):
                self._bound[scope, name].append(node)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                self._bound[scope, name].append(node)
            case ast.alias():
                self._bound[scope, bound_name(node)].append(node)
            case ast.arg(name):
                self._bound[self.parent[self.parent[node]], name].append(node)
            case ast.Global(names) | ast.Nonlocal(names) if scope is not self.tree:
                self._outer.update((scope, name) for name in names)
        for field, value in ast.iter_fields(node):
            inside = isinstance(node, _Comprehension) or (
                isinstance(node, Function | ast.ClassDef) and field == "body"
            )
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    self.parent[child] = node
                    self._index(child, node if inside else scope)

    def _find(self, scope: ast.AST, name: str) -> Key:
        first = scope
        while scope is not self.tree:
            visible = scope is first or not isinstance(scope, ast.ClassDef)
            if visible and self._bound.get((scope, name)) and (scope, name) not in self._outer:
                break
            scope = self.scope[scope]
        return scope, name

    def key(self, node: ast.Name | Definition | ast.alias) -> Key:
        if node in self._variables:
            return self.tree, self._variables[node]
        if isinstance(node, ast.alias):
            return self._find(self.scope[node], bound_name(node))
        return self._find(self.scope[node], node.id if isinstance(node, ast.Name) else node.name)

    def bindings(self, key: Key) -> list[ast.AST]:
        return self._bound.get(key, [])

    def globals(self) -> list[str]:
        return [name for (scope, name), nodes in self._bound.items() if scope is self.tree and nodes]

    def loads(self, key: Key) -> list[ast.Name]:
        return self._loads.get(key, [])

    def attributes(self, name: str) -> list[ast.Attribute]:
        return self._attributes[name]

    def mentions(self, function: Function) -> list[ast.expr]:
        """Where the file refers to a function. A method is known only by its name."""
        owner = self.parent[function]
        if isinstance(function, ast.Lambda):
            names = [one for one in getattr(owner, "targets", ()) if isinstance(one, ast.Name)]
            return [use for name in names for use in self.loads(self.key(name))] or [function]
        if not isinstance(owner, ast.ClassDef):
            return [*self.loads(self.key(function))]
        if function.name == "__init__":
            return [*self.loads(self.key(owner))]
        return [*self._attributes[function.name]]

    def fields(self, name: str) -> list[ast.AST]:
        """Each value that the file gives to an attribute of this name, on any object or class."""
        targets: list[ast.AST] = [one for one in self._attributes[name] if isinstance(one.ctx, ast.Store)]
        for (scope, bound), nodes in self._bound.items():
            if bound == name and isinstance(scope, ast.ClassDef):
                targets += nodes
        statements = [self.parent[one] for one in targets]
        assignments = (ast.Assign, ast.AnnAssign, ast.AugAssign)
        return [one.value for one in statements if isinstance(one, assignments) and one.value]

    def reaching(self, name: ast.Name) -> list[ast.AST]:
        """The bindings that a name may have here: only the last, if that is sure to have run."""
        key = self.key(name)
        found = self.bindings(key)
        if len(found) < 2 or self.scope[name] is not key[0]:
            return found
        here = self.statement(name)
        around = list(self.ancestors(name))
        earlier = [node for node in found if line_of(self.statement(node)) < here.lineno]
        if not earlier:
            return found
        statement = self.statement(earlier[-1])
        if isinstance(statement, ast.For | ast.With) and statement in around:
            return earlier[-1:]
        block = self.parent[statement]
        while isinstance(block, ast.With) and block not in around:
            block = self.parent[block]
        in_loop = any(isinstance(node, ast.For | ast.While) and node is not block for node in around)
        sure = block in around and not in_loop and not isinstance(block, ast.If | ast.Try)
        if sure and not isinstance(statement, ast.AugAssign):
            return earlier[-1:]
        return found

    def mutations(self, key: Key) -> list[ast.stmt]:
        """The statements that change a variable's value in place, under any name."""
        if key not in self._mutations:
            keys = [key]
            for one in keys:
                keys += {other for name in self.loads(one) for other in self._other_names(name)} - {*keys}
            self._mutations[key] = [statement for one in keys for statement in self._changes(one)]
        return self._mutations[key]

    def _other_names(self, node: ast.expr) -> list[Key]:
        """The variables that are given this value, or a part of it."""
        match self.parent[node]:
            case ast.Subscript(whole, ctx=ast.Load()) as part if whole is node:
                return self._other_names(part)
            case ast.Attribute(attr="values" | "items" | "get") as method:
                call = self.parent[method]
                if not isinstance(call, ast.Call):
                    return []
                return self._other_names(call)
            case ast.Assign([ast.Name() as target]) | ast.For(target):
                return [self.key(one) for one in ast.walk(target) if isinstance(one, ast.Name)]
            case ast.Call(ast.Name() as callee, args) if node in args:
                functions = [
                    one for one in self.bindings(self.key(callee)) if isinstance(one, ast.FunctionDef)
                ]
                return [(one, arg.arg) for one in functions for arg in one.args.args[args.index(node) :][:1]]
        return []

    def _changes(self, key: Key) -> list[ast.stmt]:
        found = []
        for name in self.loads(key):
            node = self.parent[name]
            while isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load):
                node = self.parent[node]
            if (isinstance(node, ast.Subscript) and node.slice is not name) or (
                isinstance(node, ast.Attribute) and node.attr in _MUTATORS
            ):
                found.append(self.statement(name))
        return found

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node is not self.tree:
            node = self.parent[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(above for above in (node, *self.ancestors(node)) if isinstance(above, ast.stmt))

    def runs_on_load(self, node: ast.AST, depth: int = 10) -> bool:
        """Whether loading the file may run the node. Calling a function under `@task` does not run it."""
        scope = self.scope[node]
        if scope is self.tree:
            return True
        if not isinstance(scope, Function):
            return self.runs_on_load(scope, depth)
        for decorator in getattr(scope, "decorator_list", ()):
            if re.search(
                r"(\b|_)(task|setup|teardown)\b", ast.unparse(getattr(decorator, "func", decorator))
            ):
                return False
        calls = [one for one in self.mentions(scope) if getattr(self.parent[one], "func", None) is one]
        return depth > 0 and any(self.runs_on_load(one, depth - 1) for one in calls)

    def in_annotation(self, node: ast.AST) -> bool:
        """Those of a class's fields do not count, since libraries read them."""
        for child in (node, *self.ancestors(node)):
            parent = self.parent.get(child)
            if child in (getattr(parent, "annotation", None), getattr(parent, "returns", None)):
                return not (
                    isinstance(parent, ast.AnnAssign) and isinstance(self.scope[parent], ast.ClassDef)
                )
        return False

    def imported(self, alias: ast.alias) -> str:
        """The full name of what an import binds."""
        statement = self.parent[alias]
        if isinstance(statement, ast.ImportFrom):
            return "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))
        if alias.asname:
            return alias.name
        return bound_name(alias)

    def alias(self, name: ast.Name) -> ast.alias | None:
        return next((node for node in self.reaching(name) if isinstance(node, ast.alias)), None)

    def qualified(self, node: ast.AST) -> str:
        """The full name of an imported or built-in thing, and otherwise nothing."""
        if isinstance(node, ast.Attribute):
            base = self.qualified(node.value)
            return base and f"{base}.{node.attr}"
        if not isinstance(node, ast.Name):
            return ""
        if alias := self.alias(node):
            return self.imported(alias)
        if self.bindings(self.key(node)):
            return ""
        return f"builtins.{node.id}"


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def line_of(node: ast.AST) -> int:
    return getattr(node, "lineno", 1)


def file_of(node: ast.AST) -> int:
    """0 is the file that is being converted."""
    return line_of(node) // LINES_PER_FILE


def head(node: ast.expr) -> ast.expr:
    """What an expression such as `a.b(c)[d]` starts from."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        if isinstance(node, ast.Call):
            node = node.func
        else:
            node = node.value
    return node
