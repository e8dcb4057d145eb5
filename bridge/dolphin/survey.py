"""Finds each use of an imported name, and the rule for it."""

import ast
import builtins
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bridge.dolphin.arguments import KINDS, PORTABLE, SDK, is_group, takes_id_only
from bridge.dolphin.plan import CallEdit, Plan
from bridge.dolphin.project import Project
from bridge.dolphin.reading.mapping import Row, is_expand, literal_rows
from bridge.dolphin.reading.modules import Linked, find_module
from bridge.dolphin.reading.values import Values
from bridge.dolphin.rules import Rule, Rules

_AIRFLOW = r"(airflow\w*|astro|astronomer|cosmos|dagfactory|bridge\.airflow)\b"
_IMPORTS_AIRFLOW = re.compile(rf"^\s*(from|import)\s+({_AIRFLOW}|{SDK})".encode(), re.MULTILINE)
# Where a custom rule names one of these, ours is used: it is the same, with a schedule or a whole script.
_OURS = {
    "pydolphinscheduler.core.workflow.Workflow": f"{SDK}.Workflow",
    "pydolphinscheduler.core.Workflow": f"{SDK}.Workflow",
    "pydolphinscheduler.core.process_definition.ProcessDefinition": f"{SDK}.Workflow",
    "pydolphinscheduler.tasks.python.Python": f"{SDK}.Python",
    "pydolphinscheduler.tasks.Python": f"{SDK}.Python",
}


@dataclass(eq=False)
class Use:
    root: ast.Name
    node: ast.expr
    # The import that binds it, and the full name.
    alias: ast.alias
    name: str
    rule: Rule | None
    call: ast.Call | None
    # Keyword arguments by their new names.
    args: dict[str, ast.expr] = field(default_factory=dict)
    edit: CallEdit = field(default_factory=CallEdit)
    adopt: bool = False
    # The arguments of each instance, where `call` is the `partial` of a task that is mapped over a list.
    rows: list[Row] = field(default_factory=list)

    @property
    def dest(self) -> str:
        if not self.rule:
            return ""
        return _OURS.get(self.rule.dest, self.rule.dest)

    @property
    def kind(self) -> str:
        """The short name, if it becomes one of ours."""
        module, _, name = self.dest.rpartition(".")
        if module not in (SDK, PORTABLE):
            return ""
        return name

    @property
    def is_task(self) -> bool:
        if self.kind or self.call is None:
            return self.kind in KINDS
        if not self.rule and takes_id_only(self.name):
            return False
        return "task_id" in keywords(self.call) or self.name.endswith(("Operator", "Sensor"))

    @property
    def is_library_group(self) -> bool:
        return not self.rule and self.call is not None and is_group(self.name, keywords(self.call))


def keywords(call: ast.Call) -> dict[str, ast.expr]:
    return {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


class Survey:
    def __init__(self, text: str, rules: Rules, folders: Sequence[Path], project: Project) -> None:
        """`folders` are where Airflow would look for the file's own modules and templates."""
        self.text, self.project = text, project
        self.has_fallback = project.originals is not None
        self.source = Linked(text, project.path, project.modules, folders, rules.has_custom)
        self.values = Values(self.source)
        self.plan = Plan()
        self.rules = rules
        self.folders = folders
        self.aliases = [node for node in self.source.nodes if isinstance(node, ast.alias)]
        imported = {alias: self.source.imported(alias) for alias in self.aliases}
        self.is_converted = any(name.startswith((SDK, PORTABLE)) for name in imported.values())
        self.foreign = {alias for alias, name in imported.items() if self._needs_airflow(alias, name)}
        names = [
            node
            for node in self.source.nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        ]
        uses = [use for name in names if (use := self._use(name))]
        self.foreign |= {use.alias for use in uses if self._is_unknown_operator(use)}
        self.uses = [use for use in uses if use.rule or use.alias in self.foreign]
        self.by_root = {use.root: use for use in self.uses}

    def of(self, *kinds: str) -> list[Use]:
        return [use for use in self.uses if use.kind in kinds]

    def own_module(self, name: str) -> Path | None:
        """The file of a module that lies among the DAGs."""
        found = find_module(name, self.project.path, self.folders)
        return found[0] if found else None

    def _needs_airflow(self, alias: ast.alias, name: str) -> bool:
        if re.match(_AIRFLOW, name):
            return True
        if self.is_converted or alias in self.source.own:
            path = None
        else:
            path = self.own_module(name)
        return bool(path and _IMPORTS_AIRFLOW.search(path.read_bytes()))

    def _is_unknown_operator(self, use: Use) -> bool:
        if use.alias in self.source.own:
            return False
        if self.is_converted or use.rule or any(use.name == rule.dest for rule in self.rules.all):
            return False
        name = use.name.removesuffix(".partial").rpartition(".")[2]
        is_base = use.node in getattr(self.source.parent[use.node], "bases", ())
        if is_base:
            return name.endswith(("Operator", "Sensor", "TaskGroup"))
        return (use.is_task or use.is_library_group) and name[:1].isupper()

    def _use(self, root: ast.Name) -> Use | None:
        alias, name = self.source.alias(root), self.source.qualified(root)
        if (
            name.startswith("builtins.")
            and not alias
            and not hasattr(builtins, root.id)
            and root.id[0] != "_"
        ):
            guesses = [
                (one, self.source.imported(one)[:-1] + root.id) for one in self.aliases if one.name == "*"
            ]
            known = [guess for guess in guesses if self.rules.find(guess[1])]
            unknown = [guess for guess in guesses if guess[0] in self.foreign]
            alias = None
            if known:
                alias, name = known[0]
            elif unknown and unknown == guesses:
                alias, name = unknown[0]
        if alias is None:
            return None
        chain: list[tuple[ast.expr, str]] = [(root, name)]
        while isinstance(above := self.source.parent[chain[-1][0]], ast.Attribute):
            chain.append((above, f"{chain[-1][1]}.{above.attr}"))
        node, name = next((link for link in reversed(chain) if self.rules.find(link[1])), chain[-1])
        parent = self.source.parent[node]
        call = None
        if isinstance(parent, ast.Call) and parent.func is node:
            call = parent
        use = Use(root, node, alias, name, self.rules.find(name), call)
        if use.rule and (use.kind in KINDS or not use.kind) and getattr(parent, "attr", "") == "partial":
            call = use.call = self._unroll(use, use.rule)
        if use.rule and call:
            rename, remove = use.rule.rename, use.rule.remove
            use.edit = self.plan.calls[call] = CallEdit(dict(rename), set(remove))
            use.args = {
                rename.get(key, key): value for key, value in keywords(call).items() if key not in remove
            }
            if use.rule.is_custom or not call.args:
                use.edit.add = {key: code for key, code in use.rule.add.items() if key not in use.args}
        return use

    def _unroll(self, use: Use, rule: Rule) -> ast.Call | None:
        """Plans a task for each instance of `partial(...).expand(...)`, and gives the call of `partial`."""
        _, partial, method, expand, *_ = [*self.source.ancestors(use.node), None, None]
        if not (isinstance(partial, ast.Call) and isinstance(expand, ast.Call) and is_expand(expand)):
            return None
        rows = []
        if expand.func is method:
            rows = literal_rows(self.values, expand)
        # The keys of expand_kwargs can be renamed only where they stand in the call.
        written = [
            one for one in getattr(next(iter(expand.args), None), "elts", ()) if isinstance(one, ast.Dict)
        ]
        keys = [key for one in written for key in one.keys if isinstance(key, ast.Constant)]
        if not rows or (expand.args and len(keys) != sum(map(len, rows))):
            return None
        for key in (one for one in keys if one.value in rule.rename):
            self.plan.replacements[key] = json.dumps(rule.rename[str(key.value)])
        self.plan.attributes[expand.func] = "for_each"
        self.plan.calls[expand] = CallEdit(dict(rule.rename))
        use.rows = [{rule.rename.get(key, key): value for key, value in row.items()} for row in rows]
        return partial
