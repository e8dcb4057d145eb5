"""Whether a task's function can run as a script of its own."""

import ast
import re
import sys
from collections.abc import Collection

from bridge.dolphin.arguments import PORTABLE, SDK
from bridge.dolphin.checks.texts import Texts
from bridge.dolphin.macros import MOMENTS, Templates
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.context import context_keys
from bridge.dolphin.reading.slicing import Slice, Slicer
from bridge.dolphin.reading.source import Definition, Function, Key, head
from bridge.dolphin.survey import Survey


class Functions:
    def __init__(self, survey: Survey, texts: Texts) -> None:
        self._survey = survey
        self._source = survey.source
        self._texts = texts
        self.slicer = Slicer(survey.source, self._is_graph)
        self.cuts: list[Slice] = []
        # The functions that workers run, and the variables that reach them as values.
        self.sent: set[ast.AST] = set()
        self.frozen: set[Key] = set()

    def _is_graph(self, name: ast.Name) -> bool:
        use = self._survey.by_root.get(name)
        if use is None or use.dest.startswith(PORTABLE):
            return False
        return not use.rule or use.is_task or use.dest.startswith(SDK)

    def resolve(self, node: ast.expr) -> list[Function]:
        found = []
        for origin in self._survey.values.origins(node):
            module = self._source.qualified(origin).partition(".")[0]
            if isinstance(origin, Function):
                found.append(origin)
            elif module and module not in sys.stdlib_module_names:
                self._survey.plan.report(
                    node, f"{ast.unparse(node)} is in another file, so it cannot be checked"
                )
            elif not module:
                self._survey.plan.report(node, "the callable is not a function that this file defines")
        return found

    def check(
        self, function: Function, positional: int, named: Collection[str], templates: Templates | None
    ) -> None:
        """Without `templates`, the function gets no context."""
        self.sent.add(function)
        try:
            self._check_slice(function, templates or Templates(None, None))
            if templates:
                for key in context_keys(self._source, function, positional, named):
                    if key in MOMENTS:
                        templates.render(f"{{{{ {key} | ts }}}}")
                    elif key not in ("params", "templates_dict"):
                        templates.render(f"{{{{ {key} }}}}")
        except Unconvertible as problem:
            self._survey.plan.report(
                function.args, f"{problem}: the task will fail", problem.line or function.lineno
            )

    def _check_slice(self, function: Function, templates: Templates) -> None:
        lambdas = [
            one for one in self._source.nodes if isinstance(one, ast.Lambda) and one.lineno == function.lineno
        ]
        if isinstance(function, ast.Lambda) and len(lambdas) > 1:
            raise Unconvertible("two lambdas on one line cannot be told apart")
        decorators = getattr(function, "decorator_list", ())
        own = [one for one in decorators if not self.slicer.is_graph_decorator(one)]
        named = self._source.scope[function] is self._source.tree and len(own) == len(decorators)
        for made in (origin for one in own for origin in self._survey.values.origins(head(one))):
            if isinstance(made, Definition) and not named and "wraps" not in ast.unparse(made):
                self._survey.plan.report(
                    made, f"{made.name} hides the function under it: use functools.wraps"
                )
        cut = self.slicer.cut(function)
        self.cuts.append(cut)
        self.sent |= {node for node in cut.nodes if isinstance(node, Function | ast.ClassDef)}
        self.frozen |= cut.values.keys()
        for value in (*cut.values.values(), *cut.default_values.values()):
            self._texts.check_value(value, as_code=True, argument="definition")
        for part in (part for node in cut.nodes for part in ast.walk(node)):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                templates.check_literal(part.value)
                if re.fullmatch(r"AIRFLOW_(HOME|CTX_\w+|_\w+)", part.value):
                    self._survey.plan.report(part, f"only Airflow sets {part.value}")
            elif part in self._source.borrowed:
                self._survey.plan.report(
                    part, f"{ast.unparse(part)} lies among the DAGs: install it on the workers"
                )
            elif isinstance(part, ast.alias):
                name = self._source.imported(part)
                if name.startswith(".") or self._survey.own_module(name):
                    self._survey.plan.report(part, f"{name} lies among the DAGs: install it on the workers")
