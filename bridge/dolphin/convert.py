"""One file's text to its result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import libcst

from bridge.dolphin.checks import plan_changes
from bridge.dolphin.imports import is_asset_dag
from bridge.dolphin.plan import TODO, Finding
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.source import line_of
from bridge.dolphin.rewrite import rewrite
from bridge.dolphin.rules import Rules
from bridge.dolphin.survey import Survey

State = Literal["converted", "partial", "skipped", "error"]


@dataclass
class Conversion:
    state: State
    text: str
    findings: list[Finding] = field(default_factory=list)


def convert(text: str, rules: Rules, version: int | None = None, folders: Sequence[Path] = ()) -> Conversion:
    try:
        return _convert(text, rules, version, folders)
    except SyntaxError as error:
        finding = Finding(error.lineno or 1, f"this is not Python 3: {error.msg}")
    except libcst.ParserSyntaxError as error:
        finding = Finding(error.raw_line, f"LibCST cannot parse this: {' '.join(error.message.split())}")
    except Unconvertible as problem:
        finding = Finding(problem.line or 1, str(problem))
    except RecursionError:
        finding = Finding(1, "an expression is nested too deeply")
    return Conversion("error", text, [finding])


def _convert(text: str, rules: Rules, version: int | None, folders: Sequence[Path]) -> Conversion:
    survey = Survey(text, rules, folders)
    findings = {
        Finding(number, line.strip().removeprefix(TODO))
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip().startswith(TODO)
    }
    if _has_work(survey):
        plan_changes(survey, version)
        # A second pass repeats no comment.
        said = {finding.message for finding in findings}
        survey.plan.findings = {one for one in survey.plan.findings if one.message not in said}
        findings |= survey.plan.findings
        text = rewrite(text, survey.plan)
    elif not (survey.is_converted or findings):
        hints = [
            Finding(line_of(alias), f"no DAG was found, but {survey.source.imported(alias)} needs Airflow")
            for alias in survey.aliases
            if alias in survey.foreign
        ]
        return Conversion("skipped", text, hints[:1])
    return Conversion("partial" if findings else "converted", text, sorted(findings))


def _has_work(survey: Survey) -> bool:
    """Whether the file makes a DAG or a task, or a custom rule applies to it."""
    for use in survey.uses:
        is_dag = use.kind in ("workflow", "Workflow") and not survey.source.in_annotation(use.node)
        makes = is_dag or (use.call is not None and use.is_task)
        if (use.rule and (makes or use.rule.is_custom)) or (is_asset_dag(use) and not survey.is_converted):
            return True
        # What another package or module makes while the file loads may well be a DAG.
        at_top = survey.source.scope[use.node] is survey.source.tree
        is_factory = use.name.endswith("DAG") or (at_top and not use.name.startswith("airflow."))
        if not use.rule and use.call and is_factory and not survey.is_converted:
            return True
    return False
