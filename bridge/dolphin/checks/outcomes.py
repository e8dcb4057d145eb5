"""What becomes of each task: it converts, Airflow runs it, or it is left.

A task is held back by each finding on something that goes into it, however far away that stands.
"""

import ast
import re

from bridge.dolphin import arguments
from bridge.dolphin.checks.counts import has_unseen_makers, task_names, times_run
from bridge.dolphin.checks.graphs import NOT_SUBMITTED
from bridge.dolphin.checks.taskflow import MAPPED_GROUP
from bridge.dolphin.checks.tasks import SCHEDULING, Site, Tasks
from bridge.dolphin.imports import Imports
from bridge.dolphin.plan import CallEdit, Finding, Outcome, Remark, TaskState
from bridge.dolphin.reading.source import Definition, file_of, line_of
from bridge.dolphin.survey import Survey

_SHARED_XCOM = "XCom passes through Airflow's database, so all workers must share one"


def settle_tasks(survey: Survey, tasks: Tasks, imports: Imports, withheld: set[ast.AST]) -> None:
    """A task that takes one of the `withheld` values is not sent as it is."""
    plan, source = survey.plan, survey.source
    if survey.project.is_imported:
        plan.remarks = [one for one in plan.remarks if not _is_up_to_callers(survey, one.node)]
    plan.is_lower_bound |= has_unseen_makers(survey)
    _check_xcom(survey, tasks)
    graph = [use.call for use in survey.of("Workflow", "workflow", "Group") if use.call]
    scheduling = [
        node for site in tasks.sites.values() for key, node in site.given.items() if key in SCHEDULING
    ]
    kept = tasks.ingredients([*scheduling, *(keyword for call in graph for keyword in call.keywords)])
    answered: set[Remark] = set()
    for call, site in tasks.sites.items():
        causes = _causes(survey, tasks, call)
        marked = [one for one in causes if _is_marked_for(one, site)]
        state: TaskState = "left" if causes else "converted"
        if marked and survey.has_fallback and causes[0].effect != "refuses" and not site.needs_scheduler:
            state = "fallback"
            answered.update(one for one in marked if one.node not in kept)
            if site.switch:
                plan.calls.setdefault(site.switch, CallEdit()).add["in_airflow"] = "True"
        elif site.switch and (needs := _needs(survey, tasks, imports, call, withheld)):
            plan.calls.setdefault(site.switch, CallEdit()).add["needs"] = needs
        # Until an operator has a rule, what goes into it is beside the point.
        told = causes if site.switch else causes[:1]
        reasons = tuple(dict.fromkeys(re.sub(r": [\w ,]+ will fail.*", "", one.message) for one in told))
        if state == "converted" and _loses_rule(survey, tasks, call):
            state, reasons = "left", ("trigger_rule is not converted",)
        plan.tasks += [
            Outcome(line_of(call), name, state, reasons) for name in task_names(survey, call, site)
        ]
    plan.handed = {Finding(one.line, one.causes[0]) for one in plan.tasks if one.state == "fallback"}
    if survey.has_fallback and survey.project.is_imported and not graph:
        # Such as a team's operators. A file that uses one for more than a task reports it.
        for one in set(plan.remarks) - answered:
            if one.effect == "blocks" and any(
                isinstance(up, Definition) for up in source.ancestors(one.node)
            ):
                answered.add(one)
                plan.handed.add(Finding(one.line, one.message))
    plan.remarks = [one for one in plan.remarks if one not in answered]


def _check_xcom(survey: Survey, tasks: Tasks) -> None:
    plan = survey.plan
    results = {part for found in tasks.parts.values() for part in found if part in tasks.sites}
    pulls = [one for one in survey.source.nodes if re.search(r"\bxcom_pull\b", _word(one))]
    for call, site in tasks.sites.items():
        own = [
            one for one in plan.remarks if one.node is call or one.node is getattr(call.func, "value", None)
        ]
        if any(one.effect == "refuses" and one.node is call for one in own):
            continue
        if any(one.message.startswith(arguments.MAPPING) for one in own):
            continue
        if not results.isdisjoint(tasks.parts[call]):
            plan.report(call, "it reads XCom, which is not converted: the task will fail")
        elif survey.has_fallback and (call in results or (pulls and site.may_push)):
            plan.report(call, "another task may read its XCom")
    if survey.has_fallback:
        plan.hands_over_all = bool(pulls)
        for node in sorted([*results, *pulls], key=line_of)[:1]:
            plan.warn(node, _SHARED_XCOM)


def _causes(survey: Survey, tasks: Tasks, call: ast.Call) -> list[Remark]:
    """The findings that hold the task back, the weightiest first."""
    own = {call, *(tasks.parts[call] - tasks.sites.keys())}
    around: set[ast.AST] = {one for one in survey.source.ancestors(call) if isinstance(one, Definition)}
    around.update(tasks.sites[call].given.values())
    causes = []
    for one in survey.plan.remarks:
        reaches_inside = one.effect == "refuses" or one.message == MAPPED_GROUP
        is_own = one.effect != "warns" and one.node in own
        if is_own or (reaches_inside and one.node in around) or one.message.endswith(NOT_SUBMITTED):
            causes.append(one)
    if any(arguments.follows_failure("trigger_rule", rule) for rule in tasks.trigger_rules(call)):
        causes.append(Remark(call, line_of(call), "trigger_rule is not converted", "refuses"))
    causes.sort(
        key=lambda one: (one.effect != "refuses", not one.message.startswith("no rule"), one.node is not call)
    )
    return causes


def _loses_rule(survey: Survey, tasks: Tasks, call: ast.Call) -> bool:
    """A teardown has a trigger rule of its own."""
    decorators = getattr(tasks.sites[call].function, "decorator_list", ())
    if any((use.call or use.node) in decorators for use in survey.of("teardown")):
        return True
    if any(call in survey.values.origins(one.value) for one in survey.source.attributes("as_teardown")):
        return True
    return any(map(arguments.is_lost_rule, tasks.trigger_rules(call)))


def _needs(survey: Survey, tasks: Tasks, imports: Imports, call: ast.Call, withheld: set[ast.AST]) -> str:
    """Code for a stand-in that makes the task fail, where its own values may hide that they are wrong."""
    site, parts = tasks.sites[call], tasks.parts[call]
    if site.switch is None or file_of(site.switch) or survey.is_converted or survey.rules.custom_only:
        return ""
    if not withheld.isdisjoint(parts):
        return imports.stand_in_code("os.environ")
    # The other tasks of a call may be right.
    if times_run(survey, call) != 1 or sum(one.switch is site.switch for one in tasks.sites.values()) > 1:
        return ""
    blocked = {one.node for one in survey.plan.remarks if one.effect == "blocks"}
    sent = tasks.ingredients(parts.intersection(tasks.texts.sent))
    for use in (one for one in survey.uses if one.node in sent):
        read = survey.source.parent[survey.source.parent[use.node]]
        if not use.rule and not use.is_task and use.node in blocked and "version" not in use.name:
            return imports.stand_in_code(use.name)
        match read:
            case ast.Call(_, [ast.Constant(key)], []) if use.kind == "Variable" and read in blocked:
                return f"{imports.helper('Variable', module=arguments.PORTABLE)}.get({key!r})"
    return ""


def _word(node: ast.AST) -> str:
    if isinstance(node, ast.Constant):
        return str(node.value)
    return getattr(node, "attr", "")


def _is_marked_for(cause: Remark, site: Site) -> bool:
    """A module is marked by what it holds itself. Submitting finds those faults of its callers that fail."""
    home = file_of(site.switch) if site.switch else 0
    return not home or file_of(cause.node) > 0 or "will fail" in cause.message or "XCom" in cause.message


def _is_up_to_callers(survey: Survey, node: ast.AST) -> bool:
    """Each file that imports this one is checked with the values that it passes."""
    origins = survey.values.origins(node.value if isinstance(node, ast.keyword) else node)
    return not isinstance(node, Definition) and any(isinstance(one, ast.arg) for one in origins)
