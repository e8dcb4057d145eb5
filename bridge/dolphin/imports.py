"""Plans the new name of each use, and the imports that bind those names."""

import ast
import copy
import json
from collections import defaultdict
from pathlib import Path

from bridge.dolphin.arguments import KINDS, MAPPING, SDK
from bridge.dolphin.reading.source import Definition, bound_name, file_of
from bridge.dolphin.survey import Survey, Use


class Imports:
    def __init__(self, survey: Survey, version: int | None) -> None:
        self._version = version
        self._survey = survey
        self._source = survey.source
        self._plan = survey.plan
        # With only a user's own rules, the rest of Airflow is left for another pass.
        self._stands_in = not (survey.rules.custom_only or survey.is_converted)
        self._replaced = {use.alias for use in survey.uses if use.rule} | (
            survey.foreign if self._stands_in else set()
        )
        self._removed = {name for use in survey.uses if use.rule for name in use.rule.remove_imports}
        self._taken = {
            bound_name(one) for one in survey.aliases if one not in self._replaced and not file_of(one)
        }
        for node in (one for one in self._source.nodes if not file_of(one)):
            match node:
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    self._taken.add(name)
                case _ if isinstance(node, Definition):
                    self._taken.add(node.name)
        self._names: dict[str, str] = {}
        self._wanted: dict[ast.stmt, dict[tuple[str, str], None]] = defaultdict(dict)
        self._unconverted: dict[ast.alias, None] = {}

    def helper(self, name: str, near: ast.AST | None = None, module: str = SDK) -> str:
        """The local name of something of ours, imported where the import `near` stood, or else first."""
        if near is None or file_of(near):
            near = self._first_import() or self._survey.aliases[0]
        return self._bind(f"{module}.{name}", self._source.statement(near))

    def _first_import(self) -> ast.stmt | None:
        for one in self._source.tree.body:
            is_import = isinstance(one, ast.Import | ast.ImportFrom)
            if is_import and getattr(one, "module", "") != "__future__" and not file_of(one):
                return one
        return None

    def _bind(self, dest: str, statement: ast.stmt, local: str | None = None) -> str:
        if local is None:
            if dest not in self._names:
                name = dest.rpartition(".")[2]
                foreign = {
                    bound_name(one)
                    for one in self._replaced
                    if not (file_of(one) or self._becomes(one, dest))
                }
                while name in self._taken | foreign or name in self._names.values():
                    if name[0].isupper():
                        name = f"Dolphin{name}"
                    else:
                        name = f"dolphin_{name}"
                self._names[dest] = name
            local = self._names[dest]
        self._wanted[statement][dest, local] = None
        return local

    def _becomes(self, alias: ast.alias, dest: str) -> bool:
        return any(
            use.alias is alias and use.dest == dest and use.node is use.root for use in self._survey.uses
        )

    def plan(self) -> None:
        for use in self._survey.uses:
            if use.rule:
                self._rename(use)
            else:
                self._stand_in(use)
        stars = [alias for alias in self._survey.aliases if alias.name == "*"]
        if len(ours := self._survey.foreign.intersection(stars)) not in (0, len(stars)):
            first = next(alias for alias in stars if alias in ours)
            self._plan.warn(first, "among several *, only names that a rule knows are found")

    def finish(self) -> None:
        """Write the imports, and the ending that submits."""
        dags = self._survey.of("Workflow", "workflow") or list(filter(is_asset_dag, self._survey.uses))
        if dags:
            alias = dags[0].alias
            at_top = (
                not file_of(alias) and self._source.parent[self._source.statement(alias)] is self._source.tree
            )
            fallback = self._fallback()
            names = ["Airflow", "submit"] if fallback else ["submit"]
            *airflow, submit = [self.helper(name, alias) for name in names] if at_top else names
            if at_top:
                lines = ""
            else:
                lines = f"    from {SDK} import {', '.join(names)}\n\n"
            given = ""
            if fallback:
                given = f"fallback={airflow[0]}({fallback})"
            self._plan.ending = f'if __name__ == "__main__":\n{lines}    {submit}({given})\n'
        self._write()
        if dags:
            self._open_folder()

    def _fallback(self) -> str:
        project, plan = self._survey.project, self._plan
        if project.originals is None or not (plan.remarks or any(one.causes for one in plan.tasks)):
            return ""
        paths = (project.way_up / project.originals, project.path.relative_to(project.root))
        more = ["all_tasks=True"] if plan.hands_over_all else []
        if project.helpers:
            more.append(f"helpers=[{', '.join(_quoted(one.originals) for one in project.helpers)}]")
        return ", ".join(["__file__", *(_quoted(path.as_posix()) for path in paths), *more])

    def _open_folder(self) -> None:
        """Airflow puts the DAG folder on the path, so a result does that before it imports anything."""
        project, first = self._survey.project, self._first_import()
        if not (first and project.modules):
            return
        lines = [f"from {SDK} import use_folder"]
        for folder, results in [(project.root, "."), *((one.folder, one.results) for one in project.helpers)]:
            given = [(project.way_up / results).as_posix()]
            if self._is_imported_by_name(folder):
                given.append(folder.resolve().name)
            lines.append(f"use_folder(__file__, {', '.join(map(_quoted, given))})")
        self._plan.imports[first] = lines + self._plan.imports.get(first, [ast.unparse(first)])

    def _is_imported_by_name(self, folder: Path) -> bool:
        """Whether an import begins with the folder's own name, and means no module of that name."""
        package = folder.resolve().name
        for name in map(self._source.imported, self._source.own):
            module = None
            if name.startswith(f"{package}."):
                module = self._survey.own_module(name)
            is_inside = module and module.is_relative_to(folder)
            if module and is_inside and module.relative_to(folder).parts[0] not in (package, f"{package}.py"):
                return True
        return False

    def _rename(self, use: Use) -> None:
        assert use.rule
        parent = self._source.parent[use.node]
        if getattr(parent, "attr", "") == "partial" and not use.call and (use.kind in KINDS or not use.kind):
            self._plan.report(use.node, f"{MAPPING}: its task will fail")
            self._plan.replacements[use.node] = self.stand_in_code(use.name, use.alias)
            return
        if use.kind in (*KINDS, "Workflow", "Group") and not use.call:
            self._plan.is_lower_bound |= not self._source.in_annotation(use.node)
            if self._source.in_annotation(use.node):
                self._plan.replacements[use.node] = "object"
                return
            if use.kind not in KINDS:
                self._plan.warn(use.node, "what a subclass or an indirect use makes cannot be checked")
            else:
                what = f"a subclass or an indirect use of {ast.unparse(use.node)}"
                self._plan.report(use.node, f"{what} is not converted: its tasks will fail")
                self._plan.replacements[use.node] = self.stand_in_code(use.name, use.alias)
                return
        if file_of(use.node):  # A module is rewritten on its own.
            return
        statement = self._source.statement(use.alias)
        same = use.node is use.root and (use.alias.asname or use.root.id == use.dest.rpartition(".")[2])
        if same and use.root.id not in self._names.values():
            self._names.setdefault(use.dest, use.root.id)
        name = self._bind(use.dest, statement, use.root.id if same else None)
        for extra in use.rule.add_imports:
            self._bind(extra, statement, extra.rpartition(".")[2])
        code = name
        if use.adopt:
            code = f"{self.helper('adopt', use.alias)}({name})"
        if code != ast.unparse(use.node):
            self._plan.replacements[use.node] = code

    def _stand_in(self, use: Use) -> None:
        in_annotation = self._source.in_annotation(use.node)
        if self._stands_in and in_annotation and not isinstance(self._source.parent[use.node], ast.Subscript):
            self._plan.replacements[use.node] = "object"
            return
        if use.alias.name == "*" and self._stands_in:
            self._plan.replacements[use.node] = self.stand_in_code(use.name, use.alias)
        else:
            self._unconverted[use.alias] = None
        if use.is_library_group:
            return
        if use.is_task:
            self._plan.report(use.node, f"no rule converts the operator {use.name}: its task will fail")
        elif not use.name.startswith("airflow"):
            self._plan.report(use.node, f"{use.name} is not converted: its module needs Airflow")
        elif not in_annotation:
            self._plan.report(use.node, f"{use.name} is not converted")

    def stand_in_code(self, name: str, alias: ast.alias | None = None) -> str:
        if name in ("airflow.__version__", "airflow.version.version"):  # Files compare it to choose imports.
            if self._version not in (1, 2):
                return '"3.3.0"'
            return '"2.11.0"'
        return f"{self.helper('Unconverted', alias)}({json.dumps(name)})"

    def _write(self) -> None:
        # A module that a rule reaches into may have other uses.
        in_use = {
            self._source.alias(name)
            for alias in self._replaced - self._survey.foreign
            for name in self._source.loads(self._source.key(alias))
            if name not in self._survey.by_root
        }
        stand_ins = {}
        if self._stands_in:
            stand_ins = {
                alias: f"{bound_name(alias)} = {self.stand_in_code(self._source.imported(alias), alias)}"
                for alias in self._unconverted
            }
        dropped = (self._replaced - in_use - self._source.own - self._unconverted.keys()) | stand_ins.keys()
        dropped |= {one for one in self._survey.aliases if self._source.imported(one) in self._removed}
        self._gather_at_top()
        for statement in self._source.nodes:
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                continue
            kept = [alias for alias in statement.names if alias not in dropped]
            wanted = list(self._wanted.get(statement, ()))
            if len(kept) == len(statement.names) and not wanted:
                continue
            rest = copy.copy(statement)
            rest.names = kept
            self._plan.imports[statement] = [
                *([ast.unparse(rest)] if kept else []),
                *_statements(wanted),
                *(stand_ins[alias] for alias in statement.names if alias in stand_ins),
            ]

    def _gather_at_top(self) -> None:
        """One statement for each module, where it is first needed."""
        first: dict[str, ast.stmt] = {}
        for statement in (one for one in self._source.tree.body if not file_of(one)):
            for wanted in self._wanted.pop(statement, ()):
                self._wanted[first.setdefault(wanted[0].rpartition(".")[0], statement)][wanted] = None


def is_asset_dag(use: Use) -> bool:
    return use.name.startswith("airflow.") and use.name.removesuffix(".multi").endswith(".asset")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _statements(wanted: list[tuple[str, str]]) -> list[str]:
    by_module = defaultdict(list)
    for dest, local in wanted:
        module, _, name = dest.rpartition(".")
        by_module[module].append(name if name == local else f"{name} as {local}")
    return [f"from {module} import {', '.join(sorted(names))}" for module, names in by_module.items()]
