"""A file and the modules of its folder that it imports, read as one source."""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from bridge.dolphin.reading.source import LINES_PER_FILE, Definition, Source, bound_name


def find_module(name: str, importer: Path, folders: Sequence[Path]) -> tuple[Path, list[str]] | None:
    """The file that an imported name is in, and what is left of the name.

    The first folder is the importer's own. An import may also begin with the name of one of the others.
    """
    parts = name.lstrip(".").split(".")
    if level := len(name) - len(name.lstrip(".")):
        places = [(folder, parts) for folder in importer.parents[level - 1 : level]]
    elif parts[0] in (*sys.stdlib_module_names, "airflow"):
        return None
    else:
        places = []
        for number, folder in enumerate(folders):
            places.append((folder, parts))
            if parts[0] == folder.resolve().name and (number or len(folders) == 1):
                places.append((folder, parts[1:]))
    for folder, rest in places:
        for length in (len(rest), len(rest) - 1):
            base = folder.joinpath(*rest[:length])
            paths = []
            if length > 0:
                paths = [base / "__init__.py", base.parent / f"{base.name}.py"]
            for path in paths or ([base / "__init__.py"] if level else []):
                if path.is_file() and path != importer:
                    return path, rest[length:]
    return None


def imported_names(tree: ast.AST) -> Iterator[tuple[ast.alias, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            dots, module = "." * getattr(node, "level", 0), getattr(node, "module", None)
            yield from ((one, dots + ".".join(filter(None, [module, one.name]))) for one in node.names)


class Linked(Source):
    """The checks follow a value into a module as they follow it into a function."""

    def __init__(
        self,
        text: str,
        path: Path,
        modules: Mapping[Path, str],
        folders: Sequence[Path],
        has_rule: Callable[[str], bool],
    ) -> None:
        """A name that `has_rule` is not followed into its module."""
        self._folders = folders
        self._has_rule = has_rule
        trees = {path: ast.parse(text)} | {one: ast.parse(modules[one]) for one in modules if one != path}
        self.paths = list(trees)
        for one in self.paths[1:]:
            self._drop_replaced(one, trees[one])
        _drop_unused(list(trees.values()))
        self._files = {one: Source(tree) for one, tree in trees.items()}
        for one, tree in trees.items():
            self._spell_out_stars(one, tree, set())
        self._files = {one: Source(tree) for one, tree in trees.items()}
        # The imports of those modules, and the names that stand for something in one.
        self.own: set[ast.alias] = set()
        self.borrowed: set[ast.AST] = set()
        self._origins: dict[ast.alias, str] = {}
        variables = {node: name for one in trees for node, name in self._unique_names(one)}
        for number, tree in enumerate(trees.values()):
            ast.increment_lineno(tree, number * LINES_PER_FILE)
        body = [statement for tree in trees.values() for statement in tree.body]
        super().__init__(ast.Module(body, []), variables)

    def imported(self, alias: ast.alias) -> str:
        """What a module only hands on is taken from where it comes."""
        return self._origins.get(alias) or super().imported(alias)

    def _module(self, name: str, importer: Path) -> tuple[Path, list[str]] | None:
        found = find_module(name, importer, self._folders)
        if found and found[0] in self._files:
            return found
        return None

    def _full_name(self, path: Path, member: str) -> str:
        """The name that a rule would give for something that the module at `path` defines."""
        for folder in (one for one in reversed(self._folders) if path.is_relative_to(one)):
            parts = path.relative_to(folder).with_suffix("").parts
            name = ".".join([*(one for one in parts if one != "__init__"), member])
            if self._has_rule(name):
                return name
        return ""

    def _drop_replaced(self, path: Path, tree: ast.Module) -> None:
        used = {one.id for one in ast.walk(tree) if isinstance(one, ast.Name)}
        for one in [*tree.body]:
            if isinstance(one, Definition) and one.name not in used and self._full_name(path, one.name):
                tree.body.remove(one)

    def _spell_out_stars(self, path: Path, tree: ast.Module, seen: set[Path]) -> None:
        for alias, name in list(imported_names(tree)):
            if alias.name == "*" and (found := self._module(name, path)) and found[0] not in seen:
                module = self._files[found[0]].tree
                self._spell_out_stars(found[0], module, seen | {path})
                names = [one for one in Source(module).globals() if not one.startswith("_")]
                statement = self._files[path].parent[alias]
                assert isinstance(statement, ast.ImportFrom)
                statement.names = [ast.copy_location(ast.alias(one), alias) for one in names] or [alias]

    def _follow(self, name: str, importer: Path, depth: int = 20) -> tuple[Path | None, str]:
        """The module that defines an imported name and its name there, or else the name's origin."""
        match self._module(name, importer):
            case (Path() as path, [str() as member]) if depth and not self._has_rule(name):
                if ruled := self._full_name(path, member):
                    return None, ruled
                source = self._files[path]
                bindings = source.bindings((source.tree, member))
                if not all(isinstance(one, ast.alias) for one in bindings):
                    return path, member
                for one in bindings:
                    assert isinstance(one, ast.alias)
                    return self._follow(source.imported(one), path, depth - 1)
        return None, name

    def _unique_names(self, path: Path) -> Iterator[tuple[ast.AST, str]]:
        """A name for each global that tells it from those of the other files."""

        def unique(home: Path, name: str) -> str:
            if home == self.paths[0]:
                return name
            return f"{name} of {home}"

        source = self._files[path]
        for alias, name in imported_names(source.tree):
            home, origin = self._follow(source.imported(alias), path)
            if not home and (origin.startswith("airflow") or self._has_rule(origin)):
                self._origins[alias] = origin
            elif self._module(name, path):
                self.own.add(alias)
        for node in source.nodes:
            if isinstance(node, ast.Name | Definition | ast.alias) and source.key(node)[0] is source.tree:
                yield node, unique(path, source.key(node)[1])
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                home, name = self._follow(source.qualified(node) or "builtins", path)
                if home:
                    whole = _as_name(source.parent[node], node)
                    self.borrowed.add(whole)
                    yield whole, unique(home, name)


def _as_name(parent: ast.AST, node: ast.expr) -> ast.Name:
    """Makes one name of `module.name`."""
    name = ast.copy_location(ast.Name(ast.unparse(node), ast.Load()), node)
    for field, value in ast.iter_fields(parent):
        if value is node:
            setattr(parent, field, name)
        elif isinstance(value, list):
            value[:] = [name if one is node else one for one in value]
    return name


def _drop_unused(trees: Sequence[ast.Module]) -> None:
    """A module's function that the first file never reaches says nothing about that file."""
    waiting = [
        one for tree in trees for one in tree.body if tree is trees[0] or not isinstance(one, Definition)
    ]
    unused = [one for tree in trees[1:] for one in tree.body if isinstance(one, Definition)]
    while waiting and unused:
        nodes = list(ast.walk(waiting.pop()))
        names = {getattr(one, "id", None) or getattr(one, "attr", None) for one in nodes}
        names |= {one.name for one in nodes if isinstance(one, ast.alias) and one.name != bound_name(one)}
        waiting += [one for one in unused if one.name in names]
        unused = [one for one in unused if one.name not in names]
    for tree in trees[1:]:
        tree.body = [one for one in tree.body if one not in unused]
