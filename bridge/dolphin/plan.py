"""The changes to make to one file, and what to say about it."""

import ast
from dataclasses import dataclass, field
from typing import Literal

from bridge.dolphin.reading.source import line_of

TODO = "# TODO(fanout migrate): "
NOTE = "# NOTE(fanout migrate): "
FALLBACK = "# FALLBACK(fanout migrate): "
# Ends the name of a result that is written beside its input.
SUFFIX = "_dolphin"


@dataclass(frozen=True, order=True)
class Finding:
    line: int
    message: str


@dataclass(frozen=True)
class Remark:
    """A finding, with the node that it is about."""

    node: ast.AST
    line: int
    message: str
    # To the tasks that the node goes into: nothing, they need Airflow, or they cannot run at all.
    effect: Literal["warns", "blocks", "refuses"]


TaskState = Literal["converted", "fallback", "left"]


@dataclass(frozen=True)
class Outcome:
    line: int
    name: str
    state: TaskState
    causes: tuple[str, ...]


@dataclass
class CallEdit:
    """Changes to keyword arguments. What is added is code."""

    rename: dict[str, str] = field(default_factory=dict)
    remove: set[str] = field(default_factory=set)
    add: dict[str, str] = field(default_factory=dict)


@dataclass
class Plan:
    remarks: list[Remark] = field(default_factory=list)
    tasks: list[Outcome] = field(default_factory=list)
    # What the fallback takes care of.
    handed: set[Finding] = field(default_factory=set)
    hands_over_all: bool = False
    # Differences that hold for every such task or schedule, and need no mending.
    notes: set[Finding] = field(default_factory=set)
    replacements: dict[ast.expr, str] = field(default_factory=dict)
    # A new name after the dot.
    attributes: dict[ast.expr, str] = field(default_factory=dict)
    # Keyed by a call, or by a bare decorator that becomes one.
    calls: dict[ast.expr, CallEdit] = field(default_factory=dict)
    imports: dict[ast.stmt, list[str]] = field(default_factory=dict)
    ending: str = ""
    # The file may make more tasks than were counted.
    is_lower_bound: bool = False

    def report(self, node: ast.AST, message: str, line: int | None = None) -> None:
        self.remarks.append(Remark(node, line or line_of(node), one_line(message), "blocks"))

    def warn(self, node: ast.AST, message: str) -> None:
        self.remarks.append(Remark(node, line_of(node), one_line(message), "warns"))

    def refuse(self, node: ast.AST, message: str, line: int | None = None) -> None:
        self.remarks.append(Remark(node, line or line_of(node), one_line(message), "refuses"))

    def note(self, where: ast.AST, message: str) -> None:
        self.notes.add(Finding(line_of(where), one_line(message)))


def one_line(message: str) -> str:
    """It becomes a comment, which a line break in the user's text must not end."""
    return "".join(char if char.isprintable() else " " for char in message)
