"""What all tasks share: a name within their group, inherited arguments, and failing if not converted."""

import contextlib
import enum
import functools
import itertools
import math
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from pydolphinscheduler.tasks.shell import Shell

from bridge.dolphin import arguments, environment
from bridge.dolphin.macros import Place, Templates
from bridge.dolphin.problem import (
    LOST_RULE,
    LOST_VALUE,
    PLACEHOLDER,
    NeedsScheduler,
    Unconvertible,
    raise_if_lost,
)
from bridge.dolphin.sdk.fallback import Airflow
from bridge.dolphin.sdk.graph import Linkable, link, numbered
from bridge.dolphin.sdk.state import as_dict, current, log

TriggerRule = enum.StrEnum(
    "TriggerRule",
    "ALL_SUCCESS ALL_FAILED ALL_DONE ALL_DONE_MIN_ONE_SUCCESS ALL_DONE_SETUP_SUCCESS ALL_SKIPPED "
    "ALWAYS DUMMY ONE_SUCCESS ONE_FAILED ONE_DONE NONE_FAILED NONE_SKIPPED NONE_FAILED_OR_SKIPPED "
    "NONE_FAILED_MIN_ONE_SUCCESS",
)


@dataclass(frozen=True)
class Inherited:
    """The entry of `default_args` under this key."""

    key: str
    default: Any = None


class Result(Linkable):
    """A task also stands for its result, which gives an edge to the task that takes it."""

    task_id: str
    __iter__ = None

    def _itself(self, *_: Any, **__: Any) -> Self:
        return self

    __getitem__ = map = _itself
    output = property(_itself)

    def zip(self, *others: Any, **_: Any) -> "Instances":
        return Instances(self.task_id, list(results_in([self, others])))

    concat = zip

    def __str__(self) -> str:
        list(results_in(self))
        return f"{LOST_VALUE}the result of {self.task_id}>"


@dataclass(eq=False)
class Instances(Result):
    """The tasks that one mapped task became."""

    task_id: str
    tasks: list[Any]

    def ends(self, *, last: bool) -> list[Any]:
        return self.tasks

    def as_setup(self) -> "Instances":
        return Instances(self.task_id, [task.as_setup() for task in self.tasks])

    def as_teardown(self, **options: Any) -> "Instances":
        return Instances(self.task_id, [task.as_teardown(**options) for task in self.tasks])


class Step(Result):
    """Mixed into each task of the SDK."""

    name: str
    map_index: int
    code: int
    workflow: Any
    description: str | None
    is_setup = is_teardown = loses_rule = False
    # Why it is a placeholder, if it is.
    problem: Unconvertible | None = None
    # It converts, but Airflow is to run it if it can: the file says so, or another task takes its result.
    in_airflow = False
    may_push = True
    _command: str | None = None

    def settle(self, fallback: Airflow | None) -> None:
        """Decide who runs the task, now that the whole file has run."""
        wanted = fallback and (self.problem or self.in_airflow or (fallback.all_tasks and self.may_push))
        if not (wanted or self.problem):
            self.problem = self._find_stand_in()
            wanted = bool(self.problem)
        if fallback and wanted and not isinstance(self.problem, NeedsScheduler):
            self._command = fallback.command(self)
        elif self.problem:
            log.warning("%s.%s will fail when it runs: %s", self.workflow.name, self.name, self.problem)
            message = f"TODO: {self.name} {PLACEHOLDER}: {self.problem}".replace("$", "")
            self._command = f"echo {shlex.quote(message)} >&2\nexit 1"
        if self._command:
            self.task_type = "SHELL"
        elif self.loses_rule or self.is_teardown:
            self.description = f"{LOST_RULE}. {self.description or ''}".strip()

    def _find_stand_in(self) -> Unconvertible | None:
        """However it got there, the text that stands for a value must not be sent as if it were one."""
        sent = str(self.task_params)
        try:
            raise_if_lost(sent)
        except Unconvertible as problem:
            return problem
        if not environment.has_marker(sent):
            return None
        return Unconvertible(environment.ONLY_IN_SCRIPTS)

    @property
    def task_params(self) -> Any:
        task: Any = super()
        if self._command is None:
            return task.task_params
        usual = task.get_define_custom(custom_attr=Shell._task_default_attr)
        return {**usual, "localParams": [], "rawScript": self._command}

    @property
    def upstream_list(self) -> list[Any]:
        return [task for task in self.workflow.task_list if self.code in task._downstream_task_codes]

    @property
    def downstream_list(self) -> list[Any]:
        return [task for task in self.workflow.task_list if self.code in task._upstream_task_codes]

    @property
    def upstream_task_ids(self) -> set[str]:
        return {task.name for task in self.upstream_list}

    @property
    def downstream_task_ids(self) -> set[str]:
        return {task.name for task in self.downstream_list}

    def __setattr__(self, name: str, value: Any) -> None:
        with contextlib.suppress(AttributeError):  # An operator's `timeout` is not the SDK's.
            super().__setattr__(name, value)

    def expand(self, *args: Any, **kwargs: Any) -> Self:
        """It stays one task, in which Airflow can run all instances."""
        if not isinstance(self.problem, NeedsScheduler):
            self.problem = Unconvertible(arguments.MAPPING)
        link(list(results_in([args, kwargs])), self)
        return self

    expand_kwargs = expand

    def as_setup(self) -> Self:
        self.is_setup = True
        return self

    def as_teardown(self, *, setups: Any = (), **_: Any) -> Self:
        self.is_teardown = True
        for one in setups if isinstance(setups, list | tuple) else [setups]:
            one.is_setup = True
        link(setups, self)
        return self

    def __enter__(self) -> Self:
        self._earlier = dict(self.workflow.tasks)
        return self

    def __exit__(self, *_: object) -> None:
        """The tasks of a `with teardown:` block come between the setups and the teardown."""
        inside = [task for code, task in self.workflow.tasks.items() if code not in self._earlier]
        setups = [self._earlier[code] for code in vars(self)["_upstream_task_codes"]]
        work = [task for task in inside if not (task.is_setup or task.is_teardown)]
        roots = [task for task in work if not task.upstream_list] or work[:1]
        if self.is_teardown:
            link([task for task in work if not task.downstream_list] or work[-1:], self)
        link(setups if self.is_teardown else self, roots)


@functools.cache
def _with_step(kind: type) -> type:
    if issubclass(kind, Step):
        return kind
    return type(kind.__name__, (Step, kind), {})


def results_in(value: Any) -> Iterator[Any]:
    """The tasks whose results are in `value`. Only Airflow can hand those on, so it is to run them."""
    if isinstance(value, Result):
        for task in value.ends(last=True):
            task.in_airflow = True
            yield task
    elif isinstance(value, Mapping | list | tuple | set):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from results_in(item)


class Draft:
    """A task before the SDK makes it."""

    def __init__(self, options: dict[str, Any], *, renumber: bool = False, map_index: int = -1) -> None:
        group = options.get("task_group")
        self.workflow = current(options.get("workflow") or options.get("dag") or (group and group.workflow))
        self.group = group or next(reversed(self.workflow.groups), None)
        prefix = self.group.prefix if self.group else ""
        name = f"{options.get('task_id') or options['name']}"
        taken = {task.name for task in self.workflow.tasks.values()}
        if map_index < 0:
            taken |= {task.task_id for task in self.workflow.tasks.values() if isinstance(task, Step)}
        self.local_id = numbered(name, prefix, taken) if renumber else name
        self.task_id, self.map_index = prefix + self.local_id, map_index
        self.name = self.task_id if map_index < 0 else f"{self.task_id}-{map_index}"
        if self.name in taken:
            raise Unconvertible(f"{self.workflow.name} has two tasks named {self.name}")
        self.defaults = (self.group or self.workflow).default_args | as_dict(options.get("default_args"))
        self.options = {
            key: self.defaults.get(value.key, value.default) if isinstance(value, Inherited) else value
            for key, value in options.items()
        }
        self.templates = Templates(
            self.workflow.airflow_version,
            self.workflow.period,
            self.workflow.name,
            self.task_id,
            self.workflow.params,
            as_dict(self.defaults.get("params")) | as_dict(options.get("params")),
        )

    def render(self, value: Any, place: Place = "plain") -> Any:
        if isinstance(value, Mapping):
            return {key: self.render(item, place) for key, item in value.items()}
        if type(value) in (list, tuple, set):
            return type(value)(self.render(item, place) for item in value)
        if isinstance(value, str | Linkable):
            raise_if_lost(str(value))
        if isinstance(value, str):
            return self.templates.render(self.options.get("template_files", {}).get(value, value), place)
        return value

    @property
    def common(self) -> dict[str, Any]:
        """The arguments that each task of the SDK takes."""
        given: dict[str, Any] = {
            key: value
            for key, value in (self.defaults | self.options).items()
            if isinstance(value, int | float | timedelta | str) and not isinstance(value, Linkable)
        }
        common = {
            "name": self.name,
            "workflow": self.workflow,
            "fail_retry_times": int(given.get("retries", 0)),
            "fail_retry_interval": _whole_minutes(given.get("retry_delay", timedelta(minutes=5))),
        }
        if limits := [given[key] for key in ("execution_timeout", "timeout_seconds") if given.get(key)]:
            common |= {"timeout": min(map(_whole_minutes, limits)), "timeout_notify_strategy": "FAILED"}
        return common

    def own_arguments(self, kind: arguments.Kind) -> dict[str, Any]:
        given = self.defaults | self.options
        for key, value in given.items():
            known = key in kind.arguments | kind.idle | arguments.EVERY_TASK
            if key in self.options and not (
                known or key in arguments.LOST or arguments.changes_nothing(key, value)
            ):
                raise Unconvertible(f"its argument {key} is not converted")
        return {key: given[key] for key in kind.arguments if given.get(key) is not None}

    def finish(self, build: Callable[["Draft"], Any]) -> Any:
        problem, rule = None, (self.defaults | self.options).get("trigger_rule")
        try:
            if arguments.follows_failure("trigger_rule", rule):
                raise NeedsScheduler("its argument trigger_rule is not converted")
            raise_if_lost(str(self.options.get("needs")))
            task = build(self)
        except Unconvertible as error:
            task, problem = Shell(command="exit 1", **self.common), error
        if self.group and self.group.is_mapped:
            problem = problem or Unconvertible("a mapped group is not converted")
        kind: Any = type(task)
        task.__class__ = _with_step(kind)
        task.problem, task.in_airflow = problem, self.options.get("in_airflow", False)
        task.task_id, task.map_index = self.task_id, self.map_index
        task.loses_rule = arguments.is_lost_rule(rule)
        task.may_push = (
            task.task_type not in ("SUB_WORKFLOW", "SUB_PROCESS", "DEPENDENT")
            and self.options.get("command") != "true"
        )
        for name, default in self.templates.variables.items():
            if default is not None:
                self.workflow.param.setdefault(name, str(default))
        if self.group:
            self.group.add(task)
        link(list(results_in([self.options[key] for key in self.options.keys() - arguments.LOST])), task)
        return task

    def fail(self, *names: str) -> Any:
        """A task of an operator that has no rule, by its name and those of its bases."""

        for reason in filter(None, map(arguments.needs_scheduler, names)):
            return self.hold_place(NeedsScheduler(reason))
        return self.hold_place(Unconvertible(f"{names[0]} has no counterpart"))

    def hold_place(self, problem: Unconvertible) -> Any:
        def refuse(_: Draft) -> None:
            raise problem

        return self.finish(refuse)

    def for_each(
        self, rows: Sequence[Mapping[str, Any]], lists: Mapping[str, Any], make: Callable[..., Any]
    ) -> Instances:
        """A task for each of the rows, or for each combination of the lists, in Airflow's order."""
        combinations = itertools.product(*lists.values())
        rows = rows or [dict(zip(lists, values, strict=True)) for values in combinations]
        tasks = [make(row, task_id=self.local_id, map_index=number) for number, row in enumerate(rows)]
        return Instances(self.task_id, tasks)


def _whole_minutes(duration: Any) -> int:
    return math.ceil(arguments.minutes(duration))
