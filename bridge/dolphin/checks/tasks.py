"""Each task's arguments, under each DAG that it may belong to."""

import ast
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import product
from pathlib import PurePath

from bridge.dolphin import arguments, cron
from bridge.dolphin.checks.dags import ASK_VERSION, Dag, Dags
from bridge.dolphin.checks.functions import Functions
from bridge.dolphin.checks.options import all_arguments, check_options, known_dict
from bridge.dolphin.checks.taskflow import TaskFlowCall, taskflow_calls
from bridge.dolphin.checks.texts import ENVIRONMENT, Texts
from bridge.dolphin.imports import Imports
from bridge.dolphin.macros import Templates
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.reading.mapping import Row, arguments_of, is_expand
from bridge.dolphin.reading.source import file_of, head
from bridge.dolphin.reading.values import UNKNOWN
from bridge.dolphin.survey import Survey, Use, keywords
from bridge.dolphin.waiting import find_window, find_wrong_run

_Arguments = dict[str, ast.expr]
_PARTIAL = "functools.partial"
# DolphinScheduler takes care of these, whoever runs the task.
SCHEDULING = arguments.LOST | arguments.EVERY_TASK - {"params", "template_files"}
_GROUP = {
    "group_id",
    "prefix_group_id",
    "parent_group",
    "add_suffix_on_collision",
    "tooltip",
    "group_display_name",
}
# The SDK ignores a keyword that it does not know. These it knows, besides those that a custom rule names.
_SDK_ARGUMENTS = {"command", "sql", "url", "description", "worker_group", "environment_name", "task_priority"}


@dataclass
class Site:
    """A call that makes a task."""

    given: _Arguments
    # What takes `in_airflow`. A task with no rule goes to Airflow unasked.
    switch: ast.expr | None = None
    function: ast.FunctionDef | ast.AsyncFunctionDef | None = None
    may_push: bool = True
    needs_scheduler: bool = False
    # The arguments that it takes from `default_args`, or from an earlier `partial`.
    inherited: list[ast.AST] = field(default_factory=list)
    # The arguments of each instance, if it is mapped over a list.
    rows: list[Row] = field(default_factory=list)


class Tasks:
    def __init__(self, survey: Survey, dags: Dags, imports: Imports) -> None:
        self._survey = survey
        self._plan = survey.plan
        self._values = survey.values
        self._dags = dags
        self._imports = imports
        self.flows = taskflow_calls(survey, dags)
        self.sites = {
            one.call: Site(one.options, one.decorator, one.function, inherited=[*one.fixed], rows=one.rows)
            for one in self.flows
        }
        self._uses = {use.call: use for use in survey.uses}
        for node in survey.source.nodes:
            if isinstance(node, ast.Call) and node not in self.sites and (site := self._site(node)):
                self.sites[node] = site
        self._expands = [one for one in survey.source.nodes if isinstance(one, ast.Call) and is_expand(one)]
        self._graph = {use.call for use in survey.of("Workflow", "workflow", "Group")}
        self.calls: set[ast.AST] = {*self.sites}
        self.texts = Texts(survey, self.calls)
        # Each `var.value` of a template: its task, key and default.
        self.variables: list[tuple[ast.AST, str, object]] = []
        self.functions = Functions(survey, self.texts)
        # All that goes into the work of each task.
        self.parts: dict[ast.Call, set[ast.AST]] = {}

    def _site(self, call: ast.Call) -> Site | None:
        use, given, source = self._uses.get(call), keywords(call), self._survey.source
        if use and use.rule and use.call and use.is_task:
            waits = use.kind in ("SubWorkflow", "Dependent")
            may_push = bool(use.kind) and not waits and "command" not in use.rule.add
            given = all_arguments(self._survey, use)
            return Site(given, call if use.kind else None, None, may_push, waits, rows=use.rows)
        is_mapped = isinstance(call.func, ast.Attribute) and call.func.attr == "partial"
        if is_mapped:
            maker = getattr(call.func, "value", call.func)
        else:
            maker = call.func
        lineage = list(self._lineage(maker))
        is_class = any(isinstance(one, ast.ClassDef) for one in self._values.origins(maker))
        is_operator = any(name.endswith(("Operator", "Sensor")) for name in lineage[is_class:])
        if any(arguments.is_group(one, given) and self._is_foreign(one) for one in lineage[is_class:]):
            self._plan.is_lower_bound = True
            what = f"the tasks of the group {ast.unparse(maker)} cannot be known"
            self._plan.refuse(call, f"{what}: one placeholder stands for them, and will fail")
            return Site({"name": given.get("group_id") or next(iter(call.args), maker)})
        if lineage and arguments.takes_id_only(lineage[0]) and not is_operator:
            return None
        if is_class and (is_operator or ("task_id" in given and len(lineage) > 1)):
            self._plan.report(call, f"no rule converts the operator {ast.unparse(maker)}: its task will fail")
        elif not ((use and use.is_task) or ((is_mapped or is_operator) and "task_id" in given)):
            is_linked = isinstance(getattr(source.parent[call], "op", None), ast.RShift | ast.LShift)
            is_outside = source.qualified(call.func).partition(".")[0] not in ("", *sys.stdlib_module_names)
            if ("task_id" in given or is_linked) and is_outside and head(call) not in self._survey.by_root:
                self._plan.warn(
                    call, f"what {ast.unparse(call.func)} makes cannot be checked: it is in another file"
                )
            return None
        if self._survey.has_fallback:
            for reason in filter(None, map(arguments.needs_scheduler, [ast.unparse(call.func), *lineage])):
                self._plan.refuse(call, f"{reason}: the task will fail")
            is_soft = "soft_fail" in given and self._values.constant(given["soft_fail"])
            if is_soft or any(map(arguments.may_skip, lineage)):
                self._plan.warn(call, arguments.SKIPPING)
            self._check_scheduling(call, given)
        return Site(given)

    def _is_foreign(self, name: str) -> bool:
        return any(use.name == name and not use.rule for use in self._survey.uses)

    def stops(self, node: ast.AST) -> bool:
        """What goes into another task, a DAG or a group does not go into a value that names it."""
        return node in self.calls or node in self._graph or getattr(node, "attr", "") in ("task_id", "dag_id")

    def ingredients(self, nodes: Iterable[ast.AST]) -> set[ast.AST]:
        return {part for node in nodes for part in self._values.ingredients(node, self.stops)}

    def _inputs(self, call: ast.Call) -> list[ast.AST]:
        site = self.sites[call]
        found: list[ast.AST] = [*call.args, *site.inherited]
        found += [node for key, node in site.given.items() if key not in SCHEDULING]
        found += [one for one in call.keywords if not one.arg or site.function]
        if site.function:
            return [*found, site.function.args, *site.function.body]
        for expand in self._expands:
            if call in self._values.origins(getattr(expand.func, "value", expand)):
                found += arguments_of(expand)
        return [*found, call.func]

    def trigger_rules(self, call: ast.Call) -> list[object]:
        """Those that the task may have, also through `default_args`."""
        given = self.sites[call].given
        if "trigger_rule" in given:
            return self._values.constants(given["trigger_rule"])
        groups = self._groups_around(call, given)
        nearest = [given.get("default_args"), *(use.args.get("default_args") for use in groups)]
        for entries in (self._values.entries(one) or {} for one in nearest if one):
            if "trigger_rule" in entries:
                return self._values.constants(entries["trigger_rule"])
        if not any("trigger_rule" in dag.defaults for dag in self._dags.all):
            return []
        nodes = [dag.defaults.get("trigger_rule") for dag in self._dags_of(call, given)]
        return [self._values.constant(node) for node in nodes if node]

    def _dags_of(self, call: ast.AST, given: _Arguments) -> list[Dag]:
        return self._dags.around(call, given.get("workflow") or given.get("dag") or given.get("task_group"))

    def _lineage(self, operator: ast.AST, depth: int = 10) -> Iterator[str]:
        """The name of a class, and those of its bases."""
        if not depth:
            return
        for origin in self._values.origins(operator):
            if isinstance(origin, ast.Call) and self._survey.source.qualified(origin.func) == _PARTIAL:
                yield from (name for one in origin.args[:1] for name in self._lineage(one, depth - 1))
                continue
            yield origin.name if isinstance(origin, ast.ClassDef) else self._survey.source.qualified(origin)
            for base in getattr(origin, "bases", ()):
                yield from self._lineage(base, depth - 1)

    def _check_scheduling(self, call: ast.Call, given: _Arguments) -> None:
        """Of a task that Airflow runs, only what DolphinScheduler decides can be lost."""
        shared = {key: node for key, node in given.items() if key in arguments.LOST | arguments.DURATIONS}
        check_options(self._survey, shared, ())
        for dag in self._dags_of(call, given):
            if dag.zone != "UTC":
                self._plan.warn(
                    call, f"Airflow gives dates in UTC, and DolphinScheduler may not under {dag.zone}"
                )

    def check(self) -> None:
        for node in (node for dag in self._dags.all for node in dag.params.values()):
            self.texts.check_value(node, as_code=False, argument="params")
        for use in self._survey.uses:
            if use.rule and use.call and use.is_task:
                for row in use.rows or [{}]:
                    self._operator(use, use.call, self.sites[use.call].given | row)
        for use in self._survey.of("Group", "task_group"):
            check_options(self._survey, all_arguments(self._survey, use), _GROUP)
        for flow in self.flows:
            if not flow.is_placeholder:
                self._taskflow(flow)
            elif self._survey.has_fallback:
                self._check_scheduling(flow.call, flow.options)
        self.parts = {call: self.ingredients(self._inputs(call)) - {call} for call in self.sites}

    def _operator(self, use: Use, call: ast.Call, given: _Arguments) -> None:
        if not use.kind:
            self._custom(use, given)
            return
        kind = arguments.KINDS[use.kind]
        if call.args:
            self._plan.report(call, "an operator converts only with keyword arguments")
        check_options(self._survey, given, kind.arguments | kind.idle)
        for dag, templates in self._settings(call, given):
            inherited = (dag.defaults if dag else {}) | known_dict(
                self._survey, "default_args", given.get("default_args")
            )
            merged = {key: node for key, node in inherited.items() if key in kind.arguments} | given
            for old, new in use.edit.rename.items():
                is_open = self._survey.project.is_imported and old.endswith("conn_id")
                if (old in inherited or is_open) and new not in merged:
                    merged[new] = inherited.get(old, use.node)
                    # Another DAG may have no such entry.
                    usual = None
                    if use.rule and (is_open or len(self._dags.all) > 1):
                        usual = use.rule.add.get(new)
                    code = ", ".join(filter(None, [json.dumps(old), usual]))
                    use.edit.add[new] = f"{self._imports.helper('Inherited', use.alias)}({code})"
            self._check_values(kind, merged, templates, is_script=use.kind in ("Shell", "Docker", "Python"))
            self.sites[call].inherited += [merged[key] for key in merged.keys() - given.keys()]
            checks: dict[str, Callable[[Use, _Arguments, Templates], None]] = {
                "Shell": self._shell,
                "Python": self._python,
                "Sql": self._sql,
                "Http": self._http,
                "Kubernetes": self._container,
                "Docker": self._container,
                "SubWorkflow": self._trigger,
                "Dependent": self._external,
            }
            try:
                checks[use.kind](use, merged, templates)
            except Unconvertible as problem:
                self._plan.report(call, f"{problem}: the task will fail", problem.line)

    def _settings(self, call: ast.Call, given: _Arguments) -> Iterator[tuple[Dag | None, Templates]]:
        """Each setting that a task's templates may be rendered in. Its use of dates is judged afterwards."""
        own = known_dict(self._survey, "params", given.get("params"))
        params = {key: self._values.constant(node) for key, node in own.items()}
        for node in own.values():
            self.texts.check_value(node, as_code=False, argument="params")
        for dag in list[Dag | None](self._dags_of(call, given)) or [None]:
            for period in dag.periods if dag else [cron.Span()]:
                shared = {}
                if dag:
                    shared = {key: self._values.constant(node) for key, node in dag.params.items()}
                templates = Templates(self._dags.version, period, params=shared, task_params=params)
                yield dag, templates
                self.variables += [(call, *pair) for pair in templates.variables.items()]
                if templates.uses_version and self._dags.version is None:
                    self._plan.warn(call, f"which date its macros give {ASK_VERSION}")
                if templates.prints_moment and self._dags.version not in (1, 3):
                    self._plan.report(call, "releases of Airflow 2 print a bare date differently: add | ts")
                if templates.uses_dates and dag and dag.zone != "UTC":
                    self._plan.warn(
                        call, f"Airflow gives dates in UTC, and DolphinScheduler may not under {dag.zone}"
                    )

    def _check_values(
        self, kind: arguments.Kind, given: _Arguments, templates: Templates, *, is_script: bool = True
    ) -> None:
        for name in kind.arguments & given.keys() - {"definition"}:
            argument = name if is_script else None
            if name in kind.plain and not is_script:
                argument = "name"  # That of a connection, an image or another workflow.
            self.texts.check_value(given[name], as_code=kind.place == "quoted", argument=argument)
            if name in kind.templated:
                self.texts.check_templates(
                    given[name], templates, "quoted" if name in ("env", "cwd") else kind.place
                )
            elif any("{{" in text for _, text in self.texts.strings(given[name])):
                self._plan.report(given[name], f"{name} cannot hold a template: the task will fail")

    def _shell(self, use: Use, given: _Arguments, templates: Templates) -> None:
        if use.name.endswith(".LatestOnlyOperator"):
            self._plan.note(
                use.node, "nothing is skipped: a backfill or a late run also runs the tasks after this one"
            )
        for line, text in self._bodies(use, given.get("command"), templates):
            try:
                arguments.check_command(text)
            except Unconvertible as problem:
                raise Unconvertible(str(problem), line) from None

    def _sql(self, use: Use, given: _Arguments, templates: Templates) -> None:
        self._bodies(use, given.get("sql"), templates)
        if "datasource_name" not in {*given, *use.edit.add}:
            raise Unconvertible("it names no connection")

    def _bodies(self, use: Use, value: ast.expr | None, templates: Templates) -> list[tuple[int, str]]:
        """The texts of a command or of SQL. A file that Airflow would read is written into the result."""
        found, files = [], {}
        if value is None:
            return []
        for node, text in self.texts.strings(value):
            assert isinstance(node, ast.expr)
            whole = [
                one for origin in self._values.origins(value) for one in getattr(origin, "elts", [origin])
            ]
            if node in whole and arguments.is_template_file(text):
                name, text = text, self._template_file(use, node, text)
                templates.render(text, arguments.KINDS[use.kind].place)
                if node in getattr(value, "elts", [value]):
                    self._plan.replacements[node] = _string_code(text)
                else:  # The name may serve for more, such as the task's id.
                    files[name] = f"{json.dumps(name, ensure_ascii=False)}: {_string_code(text)}"
                    use.edit.add["template_files"] = f"{{{', '.join(map(files.__getitem__, sorted(files)))}}}"
            elif re.search(r"\.(sh|bash|sql|hql)$", text) and node not in whole and " " not in text:
                self._plan.report(node, f"if {text!r} ends the name of a template file, that is not read")
            found.append((node.lineno, text))
        return found

    def _template_file(self, use: Use, node: ast.expr, name: str) -> str:
        relative = PurePath(name.lstrip("/"))
        # A module is written once, for DAGs that may each have another file of this name.
        is_shared = file_of(use.node) or (self._survey.project.is_imported and not self._dags.all)
        if isinstance(node, ast.Constant) and not is_shared and ".." not in relative.parts:
            folders = self._survey.folders[:1]
        else:
            folders = ()
        for path in (folder / relative for folder in folders):
            try:
                return path.read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError):
                pass
        raise Unconvertible(f"the template {name} is not a UTF-8 file beside the DAG", node.lineno)

    def _python(self, use: Use, given: _Arguments, templates: Templates) -> None:
        args = []
        if "op_args" in given:
            args = self._values.constant(given["op_args"])
        named = known_dict(self._survey, "op_kwargs", given.get("op_kwargs"))
        if args is UNKNOWN and "op_args" in given:
            counts = {len(getattr(one, "elts", ())) for one in self._values.origins(given["op_args"])}
            args = [None] * min(counts)
        asks = "provide_context" in given and self._values.constant(given["provide_context"]) is not False
        context = None
        if asks or self._dags.version != 1:
            context = templates
        if "definition" not in given:
            raise Unconvertible("it has no python_callable")
        for function in self.functions.resolve(given["definition"]):
            self.functions.check(function, len(args or ()), named, context)

    def _http(self, use: Use, given: _Arguments, _: Templates) -> None:
        method = "POST"
        if "method" in given:
            method = self._values.constant(given["method"])
        if "data" in given:
            for origin in self._values.origins(given["data"]):
                is_text = (
                    isinstance(origin, ast.JoinedStr)
                    or self._survey.source.qualified(getattr(origin, "func", origin)) == "json.dumps"
                )
                arguments.check_request(method, "text" if is_text else self._values.constant(origin))
        arguments.check_request(method, None)
        self._plan.note(
            use.node, "put the base URL in a parameter named like the connection; only status 200 succeeds"
        )

    def _container(self, use: Use, given: _Arguments, _: Templates) -> None:
        environment = given.get("env_vars") or given.get("environment")
        is_list = environment and any(
            isinstance(one, ast.List | ast.ListComp) for one in self._values.origins(environment)
        )
        arguments.check_container("image" in given, is_list)
        if use.kind == "Kubernetes":
            names = []
            if "name" in given:
                names = self._values.origins(given["name"])
            texts = [self._values.text(one) or "" for one in names]
            switches = [one.args.get("prefix_group_id") for one in self._groups_around(use.node, given)]
            has_prefix = any(one is None or self._values.constant(one) for one in switches)
            if has_prefix or not all(map(arguments.is_job_name, texts)):
                self._plan.report(use.node, f"{arguments.JOB_NAME}: the task will fail")
            else:
                self._plan.note(use.node, arguments.JOB_NAME)
        elif "mount_tmp_dir" not in given or self._values.constant(given["mount_tmp_dir"]) is not False:
            self._plan.warn(
                use.node, "AIRFLOW_TMP_DIR is not mounted: if the image needs none, set mount_tmp_dir=False"
            )

    def _groups_around(self, node: ast.AST, given: _Arguments) -> list[Use]:
        """Those that the text shows a task to be in, the innermost first."""
        groups: dict[ast.AST, Use] = {
            use.call or use.node: use for use in self._survey.of("Group", "task_group")
        }
        around = []
        if "task_group" in given:
            around = [given["task_group"]]
        for block in self._survey.source.ancestors(node):
            around += [item.context_expr for item in getattr(block, "items", ())]
            around += getattr(block, "decorator_list", ())
        return [groups[origin] for one in around for origin in self._values.origins(one) if origin in groups]

    def _trigger(self, use: Use, given: _Arguments, _: Templates) -> None:
        if (
            "wait_for_completion" not in given
            or self._values.constant(given["wait_for_completion"]) is not True
        ):
            self._plan.note(
                use.node, "this task now waits for the workflow that it starts, and fails with it"
            )

    def _external(self, use: Use, given: _Arguments, _: Templates) -> None:
        if "execution_delta" in given:
            deltas = self._values.constants(given["execution_delta"])
        else:
            deltas = [None]
        names = []
        if "workflow_name" in given:
            names = self._values.constants(given["workflow_name"])
        known = self._survey.project.schedules | {dag.name: dag.schedules for dag in self._dags.all}
        others = [one for name in names if isinstance(name, str) for one in known.get(name, ())]
        dags = self._dags_of(use.node, given)
        if not all(dag.schedules for dag in dags):
            raise Unconvertible("the schedule of its own DAG is not converted")
        if UNKNOWN in deltas:
            self._plan.warn(use.node, "execution_delta cannot be checked without running the file")
            return
        if not dags and self._survey.project.is_imported and any(deltas):
            return  # Each file that imports this one is checked with its own schedule.
        for schedule, delta in product([one for dag in dags for one in dag.schedules] or [None], deltas):
            window = find_window(schedule, delta)
            self._plan.note(use.node, window.meaning)
            # An unscheduled DAG is started with the logical date of the one that waits for it.
            if delta:
                judged = others
            else:
                judged = [one for one in others if one and schedule]
            reasons = {find_wrong_run(window, schedule, other, self._dags.version) for other in judged}
            if delta and any(dag.zone != "UTC" for dag in dags):
                reasons.add(
                    "days and hours are counted in the server's time zone, which may not be the DAG's"
                )
            for reason in reasons - {""}:
                self._plan.warn(use.node, f"a wrong run could satisfy this sensor: {reason}")

    def _taskflow(self, flow: TaskFlowCall) -> None:
        kind, call = arguments.KINDS["Python"], flow.call
        check_options(self._survey, flow.options, {"templates_dict"} | kind.idle)
        keyed = [*flow.fixed]
        if not flow.rows:
            keyed = [*call.keywords, *flow.fixed]
        named = {keyword.arg for keyword in keyed if keyword.arg} | {key for row in flow.rows for key in row}
        for keyword in (one for one in keyed if not one.arg):
            named |= known_dict(self._survey, "**", keyword.value).keys()
        positional = [] if flow.rows else call.args
        for _, templates in self._settings(call, flow.options):
            self._check_values(kind, flow.options, templates)
            for value in (*arguments_of(call), *(one.value for one in flow.fixed)):
                self._check_values(kind, {"op_args": value}, templates)
            self.functions.check(flow.function, len(positional), named, templates)

    def _custom(self, use: Use, given: _Arguments) -> None:
        """A task of a custom rule is left as the rule says, unless it needs more from Airflow."""
        assert use.call
        assert use.rule
        named = {*use.rule.rename.values(), *use.rule.add, *_SDK_ARGUMENTS}
        from_sdk = use.dest.startswith("pydolphinscheduler.")
        check_options(self._survey, given, named if from_sdk else given.keys() - arguments.LOST)
        if "name" not in given:
            if from_sdk:
                self._plan.report(use.call, f"the rule {use.rule.name} must replace task_id by name")
            return
        texts = [text for node in given.values() for _, text in self.texts.strings(node)]
        if from_sdk and any(text.endswith((".sh", ".zsh", ".sql")) for text in texts):
            self._plan.report(
                use.call, "the SDK takes text that ends in .sh or .sql for the name of a resource"
            )
        parts = self.ingredients(given.values())
        use.adopt |= (
            bool(use.rows)
            or any(self._survey.source.qualified(one) in ENVIRONMENT for one in parts)
            or bool(given.keys() & arguments.EVERY_TASK - {"name", "workflow"})
            or any("{{" in text for text in texts)
            or bool(self._survey.of("Group", "task_group", "Label"))
            or any(not other.rule for other in self._survey.uses if not self._survey.rules.custom_only)
        )
        kind = arguments.Kind(frozenset(given.keys() - arguments.EVERY_TASK - arguments.LOST))
        for dag, templates in self._settings(use.call, given):
            use.adopt |= bool(dag and dag.defaults.keys() & arguments.EVERY_TASK)
            self._check_values(kind, given, templates, is_script=False)


def _string_code(text: str) -> str:
    readable = not re.search(r'\\|"""|"$', text) and text.replace("\n", "").replace("\t", "").isprintable()
    if readable:
        return f'"""{text}"""'
    return repr(text)
