"""Keeps the values of environment variables, which are often secrets, from being sent to the server."""

import ast
import json
import re
from collections.abc import Sequence
from itertools import pairwise

from bridge.dolphin.arguments import PORTABLE
from bridge.dolphin.checks.flow import GRAPH, TEXT, Flow
from bridge.dolphin.checks.loading import is_run_by_hand
from bridge.dolphin.checks.tasks import Tasks
from bridge.dolphin.checks.texts import ENVIRONMENT
from bridge.dolphin.environment import ONLY_IN_SCRIPTS
from bridge.dolphin.imports import Imports
from bridge.dolphin.reading.mapping import arguments_of
from bridge.dolphin.reading.source import file_of
from bridge.dolphin.survey import Survey

_MOVED = "this is read from the environment of the worker that runs the task"
_FROZEN = "the environment is read once, when the workflow is submitted, not at each run"
_WITHHELD = "this value from the environment would be sent to the server: the task will fail"


class Environment:
    def __init__(self, survey: Survey, tasks: Tasks, imports: Imports) -> None:
        self._survey, self._tasks, self._imports = survey, tasks, imports
        self._source, self._plan = survey.source, survey.plan
        # Other files may use a module's global for anything.
        tree = self._source.tree
        if survey.project.is_imported:
            shared = {(tree, name) for name in self._source.globals()}
        else:
            shared = set()
        self._flow = Flow(survey, tasks.texts.sent, tasks.functions.sent, shared)
        # Each read while the file loads, with the `os.environ` or `os.getenv` that it starts from.
        self._reads: dict[ast.AST, ast.expr] = {}
        for node in (one for one in self._source.nodes if isinstance(one, ast.expr)):
            is_root = self._source.qualified(node) in ENVIRONMENT
            if is_root and not self._is_on_worker(node) and not is_run_by_hand(self._source, node):
                self._reads[self._whole_read(node)] = node
        # What is part of an id or a name is no secret, and a task must agree with its id.
        ids: list[ast.AST | None] = [
            site.given.get(key) for site in tasks.sites.values() for key in ("name", "task_id")
        ]
        for call in (use.call for use in survey.of("Workflow", "workflow") if use.call):
            ids += [*call.args[:1], *(one.value for one in call.keywords if one.arg == "dag_id")]
        ids += [value for value, argument in tasks.texts.sent.items() if argument == "name"]
        self._public = tasks.ingredients(filter(None, ids))

    def plan(self) -> set[ast.AST]:
        """Gives the values that must not be sent."""
        moved = {read for read in self._reads if self._move_read(read)}
        withheld = set()
        # Whatever is behind a ** that cannot be read may be sent as well.
        calls = [call for call, site in self._tasks.sites.items() if site.switch is call]
        spread = [one.value for call in calls for one in call.keywords if not one.arg]
        sent = dict(self._tasks.texts.sent)
        for one in spread:
            if self._survey.values.entries(one) is None:
                sent[one] = "env"
        if self._reads:
            for value, argument in sent.items():
                if not self._check_value(value, argument, moved):
                    withheld.add(value)
        for read in self._reads.keys() - moved - self._plan.replacements.keys():
            if isinstance(read, ast.Subscript) and isinstance(read.ctx, ast.Load):
                name = ast.unparse(read.slice)
                self._plan.warn(read, f"submitting fails unless {name} is set in the environment")
        return withheld

    def _is_on_worker(self, node: ast.AST) -> bool:
        bodies = self._tasks.functions.sent | {flow.function for flow in self._tasks.flows}
        path = [node, *self._source.ancestors(node)]
        return any(
            above in bodies and child is not getattr(above, "args", None) for child, above in pairwise(path)
        )

    def _whole_read(self, root: ast.expr) -> ast.AST:
        parent = self._source.parent[root]
        match parent, self._source.parent[parent]:
            case ast.Subscript(whole) | ast.Call(whole), _ if whole is root:
                return parent
            case ast.Attribute(attr="get"), ast.Call() as call:
                return call
        return root

    def _can_wait(self, read: ast.AST) -> bool:
        if read in self._public or isinstance(getattr(read, "ctx", None), ast.Store | ast.Del):
            return False
        return self._source.qualified(self._reads[read]) != "os.path.expandvars"

    def _move_read(self, read: ast.AST) -> bool:
        """Has the worker do the read, if nothing looks at its value before."""
        ends, root = self._flow.ends(read), self._reads[read]
        is_needed = TEXT in ends or (ends and isinstance(read, ast.Subscript))
        if file_of(read) or GRAPH in ends or not is_needed or not self._can_wait(read):
            return False
        method = ""
        if self._source.qualified(root) == "os.getenv":
            method = ".get"
        self._plan.replacements[root] = self._imports.helper("worker_environ", module=PORTABLE) + method
        self._plan.note(read, _MOVED)
        return True

    def _move_use(self, node: ast.AST, value: ast.AST) -> bool:
        """Where the file needs a read for more, one use of it may still become a read on the worker."""
        read, *others = self._survey.values.origins(node)
        if others or read not in self._reads or not self._can_wait(read) or not isinstance(node, ast.expr):
            return False
        if self._is_on_worker(node) or self._flow.ends(node) != {TEXT} or not self._is_rewritten(node, value):
            return False
        given: Sequence[ast.AST] = [getattr(read, "slice", read)]
        if isinstance(read, ast.Call):
            given = arguments_of(read)
        texts = [self._survey.values.constant(one) for one in given]
        if not all(isinstance(one, str) and re.fullmatch(r"[\w ./:@=,-]*", one) for one in texts):
            return False
        if not file_of(node):
            words = ", ".join(map(repr if self._is_in_double_quotes(node) else json.dumps, texts))
            name = self._imports.helper("worker_environ", module=PORTABLE)
            if isinstance(read, ast.Call):
                code = f"{name}.get({words})"
            else:
                code = f"{name}[{words}]"
            self._plan.replacements[node] = code
            self._plan.note(node, _MOVED)
        return True

    def _is_rewritten(self, node: ast.AST, value: ast.AST) -> bool:
        """A module is converted alone, and so only for its own tasks, with what it knows itself."""
        if not file_of(node):
            return True
        parts = self._tasks.ingredients([node])
        return file_of(node) == file_of(value) and not any(isinstance(one, ast.arg) for one in parts)

    def _is_in_double_quotes(self, node: ast.expr) -> bool:
        """An f-string cannot hold its own quotes."""
        line = self._survey.text.split("\n")[node.lineno - 1]
        before = line.encode()[: node.col_offset].decode(errors="ignore")
        is_inside = any(isinstance(one, ast.JoinedStr) for one in self._source.ancestors(node))
        return is_inside and re.findall(r"""\b[rR]?[fF][rR]?(["'])""", before)[-1:] != ["'"]

    def _check_value(self, value: ast.AST, argument: str | None, moved: set[ast.AST]) -> bool:
        """Whether the value may be sent."""
        values, stops = self._survey.values, self._tasks.stops
        used: set[ast.AST] = set()

        def stops_at_use(node: ast.AST) -> bool:
            if node not in self._reads and moved.issuperset(values.origins(node)):
                return False
            if node not in moved and self._move_use(node, value):
                used.add(node)
            return node in used or stops(node)

        reads = [one for one in list(values.ingredients(value, stops_at_use)) if one in self._reads]
        waiting = [*used, *moved.intersection(reads)]
        for node in waiting:
            if argument == "params":
                self._plan.warn(value, f"this param does not become a parameter, and {ONLY_IN_SCRIPTS}")
            elif argument is None or (self._reads.get(node) is node and argument != "env"):
                self._plan.report(value, f"{ONLY_IN_SCRIPTS}: the task will fail")
        frozen = [one for one in reads if one not in waiting]
        # A read that only chooses between values is not sent itself.
        sent = set(values.ingredients(value, lambda one: one in used or stops(one) or self._is_test(one)))
        secret = [one for one in frozen if one in sent and not self._is_test(one) and one not in self._public]
        for read in frozen:
            self._plan.report(read, _WITHHELD if read in secret else _FROZEN)
        if secret and not self._has_own_task(value):
            # The task is made elsewhere, so this file passes a stand-in for whatever leads to the secret.
            for node in sent & {*secret, *self._source.borrowed}:
                leads_there = self._tasks.ingredients([node]).intersection(secret)
                if leads_there and isinstance(node, ast.expr) and not file_of(node):
                    self._plan.replacements[node] = self._imports.stand_in_code("os.environ")
        return not secret

    def _is_test(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Compare) or node is getattr(self._source.parent[node], "test", None)

    def _has_own_task(self, value: ast.AST) -> bool:
        """Whether the value goes only to tasks that this file can mark as placeholders."""
        sites = [self._tasks.sites[call] for call, parts in self._tasks.parts.items() if value in parts]
        return bool(sites) and all(one.switch and not file_of(one.switch) for one in sites)
