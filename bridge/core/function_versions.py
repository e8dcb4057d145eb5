"""Tells whether a user's function was edited, without running its module."""

import ast
import functools
import importlib.util
import sys
from pathlib import Path

from bridge.core.identity import digest


def version_of(name: str) -> str | None:
    """A digest of the function and of all that it uses in its module. None if that cannot be read.

    Comments, layout and the module's other functions do not count.
    """
    module, _, path = name.partition(":")
    try:
        return _version_in(Path(_file_of(module)).read_bytes(), path.partition(".")[0])
    except (OSError, ImportError, SyntaxError, ValueError):
        return None


@functools.lru_cache(16)  # a poll asks for each of its files
def _version_in(source: bytes, name: str) -> str:
    statements = ast.parse(source).body
    wanted = {name}
    while True:
        used = [each for each in statements if wanted & _names_set_by(each)]
        names = {node.id for each in used for node in ast.walk(each) if isinstance(node, ast.Name)}
        if names <= wanted:
            return digest([ast.unparse(each) for each in used])
        wanted |= names


def _file_of(module: str) -> str:
    if module in sys.modules:
        return getattr(sys.modules[module], "__file__", None) or ""
    spec = importlib.util.find_spec(module)
    return (spec and spec.origin) or ""


def _names_set_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(each.asname or each.name).partition(".")[0] for each in statement.names}
    if isinstance(statement, ast.Assign):
        return {
            node.id for each in statement.targets for node in ast.walk(each) if isinstance(node, ast.Name)
        }
    if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
        return {statement.target.id}
    return set()
