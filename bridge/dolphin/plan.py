"""The changes to make to one file, and what to say about it."""

import ast
from dataclasses import dataclass, field

from bridge.dolphin.reading.source import line_of

TODO = "# TODO(fanout migrate): "
NOTE = "# NOTE(fanout migrate): "
# Ends the name of a result that is written beside its input.
SUFFIX = "_dolphin"


@dataclass(frozen=True, order=True)
class Finding:
    line: int
    message: str


@dataclass
class CallEdit:
    """Changes to keyword arguments. What is added is code."""

    rename: dict[str, str] = field(default_factory=dict)
    remove: set[str] = field(default_factory=set)
    add: dict[str, str] = field(default_factory=dict)


@dataclass
class Plan:
    findings: set[Finding] = field(default_factory=set)
    # Differences that hold for every such task or schedule, and need no mending.
    notes: set[Finding] = field(default_factory=set)
    replacements: dict[ast.expr, str] = field(default_factory=dict)
    # A new name after the dot.
    attributes: dict[ast.expr, str] = field(default_factory=dict)
    # Keyed by a call, or by a bare decorator that becomes one.
    calls: dict[ast.expr, CallEdit] = field(default_factory=dict)
    imports: dict[ast.stmt, list[str]] = field(default_factory=dict)
    ending: str = ""

    def report(self, where: ast.AST | int, message: str) -> None:
        line = where if isinstance(where, int) else line_of(where)
        self.findings.add(Finding(line, _one_line(message)))

    def note(self, where: ast.AST, message: str) -> None:
        self.notes.add(Finding(line_of(where), _one_line(message)))


def _one_line(message: str) -> str:
    """It becomes a comment, which a line break in the user's text must not end."""
    return "".join(char if char.isprintable() else " " for char in message)
