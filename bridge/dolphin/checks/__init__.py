"""Decides what converts. Whatever cannot be shown to convert is a finding."""

from bridge.dolphin.checks.dags import Dags
from bridge.dolphin.checks.environment import Environment
from bridge.dolphin.checks.graphs import check_cycles, check_ids
from bridge.dolphin.checks.hooks import check_hooks
from bridge.dolphin.checks.loading import check_environment, switch_off_main
from bridge.dolphin.checks.objects import check_attributes, check_labels
from bridge.dolphin.checks.options import check_callbacks
from bridge.dolphin.checks.outcomes import settle_tasks
from bridge.dolphin.checks.tasks import Tasks
from bridge.dolphin.checks.variables import check_variables
from bridge.dolphin.imports import Imports
from bridge.dolphin.survey import Survey


def plan_changes(survey: Survey, version: int | None) -> None:
    dags = Dags(survey, version)
    imports = Imports(survey, dags.version)
    tasks = Tasks(survey, dags, imports)
    tasks.check()
    check_variables(survey, dags, tasks)
    check_environment(survey, tasks.functions)
    if dags.all:
        switch_off_main(survey)
    check_hooks(survey)
    check_attributes(survey, dags, tasks, imports)
    check_labels(survey, tasks)
    check_cycles(survey, tasks.sites)
    check_ids(survey, tasks.sites)
    check_callbacks(survey)
    withheld = Environment(survey, tasks, imports).plan()
    imports.plan()
    settle_tasks(survey, tasks, imports, withheld)
    imports.finish()
