"""What a result imports that neither the output, the standard library nor the SDK provides."""

import ast
import importlib.util
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path

from bridge.dolphin.reading.modules import find_module, imported_names
from bridge.dolphin.reading.source import Source, line_of

_PROVIDED = {*sys.stdlib_module_names, "bridge", "pydolphinscheduler"}


@dataclass(frozen=True)
class Requirement:
    module: str
    line: int
    # Submitting imports it, and it is not installed here.
    is_missing: bool


def find_requirements(original: str, result: str, path: Path, folders: Sequence[Path]) -> list[Requirement]:
    lines = {name: line_of(alias) for alias, name in reversed(list(imported_names(ast.parse(original))))}
    source, found = Source(result), []
    for alias, name in imported_names(source.tree):
        top = name.partition(".")[0]
        if top in _PROVIDED or _is_optional(source, alias) or find_module(name, path, folders):
            continue
        statement = source.parent[alias]
        module = name
        if isinstance(statement, ast.ImportFrom):
            module = name.rpartition(".")[0]
        if any(folder.joinpath(*name.split(".")).is_dir() for folder in folders):
            continue
        is_missing = source.runs_on_load(alias) and not (top and _is_installed(module))
        is_own = not top or any((folder / top).is_dir() for folder in folders)
        found.append(Requirement(module or name if is_own else top, lines.get(name, 1), is_missing))
    return found


def _is_optional(source: Source, alias: ast.alias) -> bool:
    statement = source.statement(alias)
    match source.parent[statement]:
        case ast.Try(body, [_, *_]):
            return statement in body
        case ast.If(test):
            return "TYPE_CHECKING" in ast.unparse(test) or "__never__" in ast.unparse(test)
    return False


def _is_installed(module: str) -> bool:
    """Nothing is imported. The current folder does not count, since a result does not look there."""
    top, *rest = module.split(".")
    spec = importlib.util.find_spec(top)
    places = spec and (spec.submodule_search_locations or [spec.origin or ""])
    if not places or all(Path(one).absolute().parent == Path.cwd() for one in places):
        return False
    # A namespace, such as `google`, is shared by many packages.
    while spec and rest and not spec.origin:
        spec = PathFinder.find_spec(rest.pop(0), list(spec.submodule_search_locations or ()))
    return spec is not None
