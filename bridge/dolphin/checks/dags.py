"""Each DAG's schedule, time zone and arguments."""

import ast
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from bridge.dolphin import arguments, cron
from bridge.dolphin.checks.loading import is_run_by_hand
from bridge.dolphin.checks.options import all_arguments, check_duration, check_options, known_dict
from bridge.dolphin.plan import SUFFIX
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.source import Function, file_of
from bridge.dolphin.reading.values import UNKNOWN, defaults
from bridge.dolphin.survey import Survey, Use, keywords

ASK_VERSION = "depends on the version of Airflow, taken to be 2: give --airflow-version"
_CARRIED = {"name", "description", "schedule", "start_time", "end_time", "default_args", "param", "timeout"}
_IDLE = {
    "tags",
    "doc_md",
    "dag_display_name",
    "default_view",
    "orientation",
    "owner_links",
    "template_searchpath",
}
_IDLE |= {"is_paused_upon_creation", "catchup"}
_OLD_PATHS = (
    r"airflow\.(contrib\.|operators\.\w+_operator\.|operators\.[A-Z]|hooks\.\w+_hook\.|sensors\.\w+_sensor\.)"
)
_UNTIL_2 = (
    r"airflow\.(utils\.dates\.days_ago|operators\.dummy\.|providers\.\w+\.operators\.(postgres|mysql)\.)"
)


@dataclass(eq=False)
class Dag:
    use: Use
    defaults: dict[str, ast.expr]
    params: dict[str, ast.expr]
    # The function under @dag.
    function: ast.AST | None
    name: object = None
    # Each schedule that it may have, in Quartz. There is none if it does not convert.
    schedules: tuple[str | None, ...] = ()
    zone: str = "UTC"

    @property
    def periods(self) -> list[cron.Span | None]:
        return [cron.period(one) for one in self.schedules] or [None]


class Dags:
    def __init__(self, survey: Survey, version: int | None) -> None:
        self._survey = survey
        self._plan = survey.plan
        self._values = survey.values
        self.version = _version(survey, version)
        uses = [*(use for use in survey.of("Workflow") if use.call), *survey.of("workflow")]
        self.all = [self._read(use) for use in uses]

    def around(self, node: ast.AST, named: ast.expr | None = None) -> list[Dag]:
        """The DAGs that a task made at `node` may belong to."""
        ancestors = list(self._survey.source.ancestors(node))
        for place in [named] if named else ancestors:
            opened = [named]
            if isinstance(place, ast.With):
                opened = [item.context_expr for item in place.items]
            origins = [origin for one in opened if one for origin in self._values.origins(one)]
            if found := [dag for dag in self.all if dag.use.call in origins or dag.function is place]:
                return found
        # A function may be called inside a DAG's block, if the file has one.
        source = self._survey.source
        opens = any(isinstance(one, ast.With) for one in source.nodes) or any(d.function for d in self.all)
        may_be_inside = any(isinstance(one, Function) for one in ancestors) and (opens or len(self.all) == 1)
        if self.all and not named and not may_be_inside:
            self._plan.warn(
                node, "the task is made outside any DAG, so it joins the last one made: give it dag="
            )
        return self.all

    def _read(self, use: Use) -> Dag:
        source = self._survey.source
        given = all_arguments(self._survey, use)
        positional = use.call.args if use.call else []
        given |= dict(zip(("name", "description"), positional, strict=False))
        if len(positional) > 2 or any(isinstance(arg, ast.Starred) for arg in positional):
            self._plan.warn(positional[-1], "only dag_id and description convert without their keywords")
        function = None
        if use.kind == "workflow":
            function = source.parent[use.call or use.node]
        inherited = known_dict(self._survey, "default_args", given.get("default_args"))
        params = known_dict(self._survey, "params", given.get("param"))
        params |= known_dict(self._survey, "params", inherited.get("params"))
        if isinstance(function, Function):
            params |= defaults(function)
            self._plan.calls[use.call or use.node] = use.edit
            if function.args.args or function.args.kwonlyargs:
                self._plan.note(use.node, "the function's arguments are fixed when the workflow is submitted")
        elif function:
            self._plan.warn(use.node, "dag converts only as a decorator")
        if "name" in given:
            name = self._values.constant(given["name"])
        else:
            name = getattr(function, "name", None)
        dag = Dag(use, inherited, params, function, name)
        self._check_arguments(dag, given)
        self._check_is_made(use, function or source.scope[use.node])
        self._schedule(dag, given)
        if self.version not in (2, None):
            use.edit.add["airflow_version"] = str(self.version)
        return dag

    def _check_arguments(self, dag: Dag, given: dict[str, ast.expr]) -> None:
        for name, node in given.items():
            value = self._values.constant(node)
            if name in _CARRIED | _IDLE or (name, value) == ("max_active_runs", 1):
                continue
            if not arguments.changes_nothing(name, value):
                self._plan.warn(node, f"the DAG's {name} is not converted: it is ignored")
        if timeout := given.get("timeout"):
            check_duration(self._survey, "dagrun_timeout", timeout)
            self._plan.note(timeout, "a workflow's timeout raises an alert, and does not stop the run")
        if "name" in given:
            for part in self._values.ingredients(given["name"], lambda _: False):
                if isinstance(part, ast.Name) and part.id == "__file__":
                    self._plan.replacements[part] = f"__file__.replace({SUFFIX + '.py'!r}, '.py')"
        tasks = [use for use in self._survey.uses if use.is_task]
        kinds = [arguments.KINDS[use.kind] for use in tasks if use.kind] + [arguments.KINDS["Python"]]
        known = {"start_date", "end_date", *(name for kind in kinds for name in kind.arguments | kind.idle)}
        known |= {name for use in tasks for name in use.edit.rename if use.kind}
        check_options(self._survey, dag.defaults, known, inherited=True)

    def _check_is_made(self, use: Use, scope: ast.AST) -> None:
        source = self._survey.source
        if is_run_by_hand(source, use.node):
            self._plan.warn(use.node, "Airflow never made this DAG, so it is not submitted")
        elif self._survey.project.is_imported or file_of(use.node):
            return
        elif isinstance(scope, ast.FunctionDef) and all(
            is_run_by_hand(source, one) for one in source.mentions(scope)
        ):
            self._plan.warn(
                use.node, f"this file never calls {scope.name}, so it does not submit its workflow"
            )

    def _schedule(self, dag: Dag, given: dict[str, ast.expr]) -> None:
        use, node = dag.use, given.get("schedule")
        where = node or use.node
        spread = []
        if use.call:
            spread = [one.value for one in use.call.keywords if not one.arg]
        if node is None and any(self._values.entries(one) is None for one in spread):
            return  # It may be behind **, which has its finding.
        if node is None and self.version is None:
            self._plan.warn(where, f"a DAG without a schedule is daily or manual: that {ASK_VERSION}")
        if node:
            schedules = self._values.constants(node)
        else:
            schedules = [None if self.version == 3 else timedelta(days=1)]
        begin = given.get("start_time") or dag.defaults.get("start_date")
        start = self._values.constant(begin) if begin else None
        quartz, code, fixed = [], None, None
        try:
            fixed = cron.to_moment(start)
            if end := given.get("end_time") or dag.defaults.get("end_date"):
                cron.to_moment(self._values.constant(end))
            if UNKNOWN in schedules:
                raise Unconvertible(
                    "it is an asset or a timetable, or cannot be known without running the file"
                )
            quartz = [cron.to_quartz(schedule, fixed) for schedule in schedules]
            dag.schedules = tuple(quartz)
            if any(isinstance(schedule, str) for schedule in schedules):
                dag.zone = cron.zone_name(fixed)
            if begin and timedelta(weeks=1) in schedules and self._moves(begin):
                self._plan.warn(where, "the day of the week comes from a start_date that moves")
        except Unconvertible as problem:
            self._plan.warn(where, f"the schedule is not converted: {problem}")
        zone_is_known = start is not UNKNOWN or (begin is not None and self._is_naive(begin))
        if any(quartz) and not zone_is_known:
            self._plan.warn(
                begin or where, "the time zone of start_date cannot be known without running the file"
            )
        if any(quartz):
            self._check_dates(dag, given)
        # A variable stays in charge of the schedule, which is then converted when it is submitted.
        source = self._survey.source
        names = []
        if node:
            names = [one for one in ast.walk(node) if isinstance(one, ast.Name)]
        is_written_out = "schedule" in use.args and all(map(source.qualified, names))
        if len(set(quartz)) == 1 and (node is None or is_written_out):
            code = json.dumps(quartz[0]) if quartz[0] else "None"
        if node is not None and code is None:
            spelled = []
            if use.call:
                spelled = [key for key in keywords(use.call) if use.edit.rename.get(key, key) == "schedule"]
            use.edit.rename |= dict.fromkeys(spelled, "airflow_schedule")
        elif node is not None and code:
            self._plan.replacements[node] = code
        elif any(quartz):
            use.edit.add["schedule"] = str(code)
        if any(quartz) and code and zone_is_known:
            use.edit.add["timezone"] = json.dumps(dag.zone)
        if any(quartz):
            use.edit.add["online_schedule"] = "False"
            self._compare_firings(dag, given, where, fixed)

    def _check_dates(self, dag: Dag, given: dict[str, ast.expr]) -> None:
        if "start_time" in given and "start_date" in dag.defaults and self.version != 3:
            own, inherited = map(self._values.constant, (given["start_time"], dag.defaults["start_date"]))
            if getattr(own, "tzinfo", UTC) is None and getattr(inherited, "tzinfo", None):
                self._plan.warn(given["start_time"], "give start_date the time zone of default_args")

    def _compare_firings(
        self, dag: Dag, given: dict[str, ast.expr], where: ast.expr, start: datetime | None
    ) -> None:
        if (catchup := given.get("catchup")) and self._values.constant(catchup) is not False:
            self._plan.warn(catchup, "catchup is not converted: backfill past runs in DolphinScheduler")
        elif not catchup and self.version != 3:
            self._plan.note(where, "past runs are not caught up")
        if self.version != 3 and (end := given.get("end_time") or dag.defaults.get("end_date")):
            self._plan.note(end, "nothing fires after the end, where Airflow fired once more")
        zone = None
        if start and dag.zone != "UTC":
            zone = start.tzinfo
        if (
            zone
            and len({datetime(datetime.now().year, month, 1, tzinfo=zone).utcoffset() for month in (1, 7)})
            > 1
        ):
            self._plan.note(where, "Quartz skips a time that a change of clocks leaves out")

    def _callees(self, node: ast.expr) -> list[tuple[str, ast.Call]]:
        parts = self._values.ingredients(node, lambda _: False)
        return [(self._survey.source.qualified(one.func), one) for one in parts if isinstance(one, ast.Call)]

    def _moves(self, start: ast.expr) -> bool:
        return any(name.endswith((".days_ago", ".today")) for name, _ in self._callees(start))

    def _is_naive(self, start: ast.expr) -> bool:
        """As `datetime.now() - timedelta(1)` is."""
        callees = self._callees(start)
        clocks = ("datetime.datetime.now", "datetime.datetime.utcnow", "datetime.datetime.today")
        return bool(callees) and all(
            name == "datetime.timedelta" or (name in clocks and not call.args and not call.keywords)
            for name, call in callees
        )


def _version(survey: Survey, given: int | None) -> int | None:
    # The file that makes the DAG decides, since it is the one that is given the answer.
    home = min((file_of(use.node) for use in survey.of("Workflow", "workflow")), default=0)
    names = [survey.source.imported(alias) for alias in survey.aliases if file_of(alias) == home]
    names += [use.name for use in survey.uses if file_of(use.node) == home]

    def imports(pattern: str) -> bool:
        return any(re.match(pattern, name) for name in names)

    if imports(r"airflow\.sdk\b"):
        return 3
    dags = [keywords(use.call) for use in survey.of("Workflow", "workflow") if use.call]
    if imports(_OLD_PATHS) or imports(_UNTIL_2) or any("schedule_interval" in dag for dag in dags):
        if given in (1, 2):
            return given
        # Airflow 2 still takes the old paths, and differs only in passing the context unasked.
        return 2
    if not given and imports(r"airflow\.providers\.standard\."):
        return 3
    return given
