"""One file's text to its result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import libcst

from bridge.dolphin.checks import plan_changes
from bridge.dolphin.checks.dags import Dags
from bridge.dolphin.imports import is_asset_dag
from bridge.dolphin.plan import FALLBACK, NOTE, TODO, Finding, Outcome, one_line
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.project import Project
from bridge.dolphin.reading.source import LINES_PER_FILE, file_of, line_of
from bridge.dolphin.rewrite import rewrite
from bridge.dolphin.rules import Rules
from bridge.dolphin.survey import Survey

State = Literal["converted", "fallback", "partial", "skipped", "error"]


@dataclass
class Conversion:
    state: State
    text: str
    findings: list[Finding] = field(default_factory=list)
    tasks: list[Outcome] = field(default_factory=list)
    is_lower_bound: bool = False


def convert(
    text: str,
    rules: Rules,
    version: int | None = None,
    folders: Sequence[Path] = (),
    project: Project | None = None,
) -> Conversion:
    try:
        return _convert(text, rules, version, folders, project or Project())
    except SyntaxError as error:
        finding = Finding(error.lineno or 1, f"this is not Python 3: {error.msg}")
    except libcst.ParserSyntaxError as error:
        finding = Finding(error.raw_line, f"LibCST cannot parse this: {' '.join(error.message.split())}")
    except Unconvertible as problem:
        finding = Finding(problem.line or 1, str(problem))
    except RecursionError:
        finding = Finding(1, "an expression is nested too deeply")
    return Conversion("error", text, [finding])


def _convert(
    text: str, rules: Rules, version: int | None, folders: Sequence[Path], project: Project
) -> Conversion:
    survey = Survey(text, rules, folders, project)
    plan, tasks, is_counted = (
        survey.plan,
        [],
        bool(survey.of("Workflow", "workflow")) or not project.is_imported,
    )
    findings = {
        Finding(number, line.strip().removeprefix(TODO))
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip().startswith(TODO)
    }
    if _has_work(survey):
        plan_changes(survey, version)
        # A second pass repeats no comment.
        said = {finding.message for finding in findings}
        new = {_here(survey, one.line, one.message) for one in plan.remarks if one.message not in said}
        findings |= new
        comments = [(TODO, new), (NOTE, plan.notes), (FALLBACK, plan.handed)]
        marked = {Finding(one.line, mark + one.message) for mark, some in comments for one in some}
        text = rewrite(text, plan, marked)
        # The tasks of a module count for the files whose DAGs they join.
        if is_counted:
            tasks = [replace(one, line=_here(survey, one.line, "").line) for one in plan.tasks]
    elif not (survey.is_converted or findings):
        hints = [
            Finding(line_of(alias), f"no DAG was found, but {survey.source.imported(alias)} needs Airflow")
            for alias in survey.aliases
            if alias in survey.foreign and not file_of(alias)
        ]
        return Conversion("skipped", text, hints[:1])
    needs_airflow = FALLBACK in text or "(fallback=" in text.rstrip().rpartition("\n")[2]
    state: State = "converted"
    if findings:
        state = "partial"
    elif needs_airflow:
        state = "fallback"
    return Conversion(state, text, sorted(findings), tasks, is_counted and plan.is_lower_bound)


def read_schedules(
    text: str, rules: Rules, version: int | None, folders: Sequence[Path], project: Project
) -> dict[object, tuple[str | None, ...]]:
    """Those of each DAG that the file names."""
    try:
        dags = Dags(Survey(text, rules, folders, project), version).all
    except (Unconvertible, RecursionError):  # Converting the file says what is wrong with it.
        return {}
    return {dag.name: dag.schedules for dag in dags if isinstance(dag.name, str)}


def _here(survey: Survey, line: int, message: str) -> Finding:
    """What is found in a module is told at the import that brings the module in."""
    number, line = divmod(line, LINES_PER_FILE)
    if not number:
        return Finding(line, message)
    path = survey.source.paths[number]
    own = [one for one in survey.aliases if one in survey.source.own and not file_of(one)]
    direct = [one for one in own if survey.own_module(survey.source.imported(one)) == path]
    place = one_line(Path(os.path.relpath(path, survey.project.root)).as_posix())
    return Finding(min(map(line_of, direct or own), default=1), f"{place}:{line}: {message}")


def _has_work(survey: Survey) -> bool:
    """Whether the file makes a DAG or a task, or a custom rule applies to it."""
    if survey.project.is_imported and not survey.is_converted and not all(map(file_of, survey.foreign)):
        return True  # Or those that import it would need Airflow.
    for use in survey.uses:
        is_dag = use.kind in ("workflow", "Workflow") and not survey.source.in_annotation(use.node)
        if file_of(use.node) and not (is_dag and not survey.is_converted):
            continue
        makes = is_dag or (use.call is not None and use.is_task)
        if (use.rule and (makes or use.rule.is_custom)) or (is_asset_dag(use) and not survey.is_converted):
            return True
        # What another package or module makes while the file loads may well be a DAG.
        at_top = survey.source.scope[use.node] is survey.source.tree
        is_factory = use.name.endswith("DAG") or (at_top and not use.name.startswith("airflow."))
        if not use.rule and use.call and is_factory and not survey.is_converted:
            return True
    return False
