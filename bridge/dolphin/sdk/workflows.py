"""The SDK's workflow with Airflow's defaults: UTC, `default_args`, and a schedule that starts offline."""

import functools
import graphlib
import inspect
from collections.abc import Mapping
from datetime import datetime, timedelta, tzinfo
from typing import Any, Self

from pydolphinscheduler.core import workflow as sdk

from bridge.dolphin import cron
from bridge.dolphin.arguments import DAG_SPELLINGS
from bridge.dolphin.macros import is_parameter
from bridge.dolphin.problem import Unconvertible
from bridge.dolphin.sdk.decorators import task as task_decorator
from bridge.dolphin.sdk.fallback import Airflow
from bridge.dolphin.sdk.state import as_dict, entered, log, unsubmitted


def Param(default: Any = None, *_: Any, **__: Any) -> Any:
    """A parameter is its default: DolphinScheduler validates none."""
    return default


def respelled(options: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a workflow, where some came through ** as Airflow takes them."""
    given = {DAG_SPELLINGS.get(key, key): value for key, value in options.items()}
    schedule = given.get("schedule")
    if schedule is not None and not (isinstance(schedule, str) and len(schedule.split()) == 7):
        given["airflow_schedule"] = given.pop("schedule")
    return given


class Workflow(sdk.Workflow):
    def __init__(self, *args: Any, **options: Any) -> None:
        self._set_up(*args, **respelled(options))

    def _set_up(
        self,
        name: str,
        description: str | None = None,
        *_: Any,
        schedule: str | None = None,
        airflow_schedule: object = None,
        airflow_version: int = 2,
        default_args: Mapping[str, Any] | None = None,
        param: Mapping[str, Any] | None = None,
        max_active_runs: int | None = None,
        **options: Any,
    ) -> None:
        self.airflow_version = airflow_version
        self.default_args = as_dict(default_args)
        self.params = as_dict(param) | as_dict(self.default_args.pop("params", None))
        start = options.pop("start_time", None) or self.default_args.get("start_date")
        end = options.pop("end_time", None) or self.default_args.get("end_date")
        try:
            start, end = cron.to_moment(start), cron.to_moment(end)
            if "timezone" not in options and not isinstance(airflow_schedule, timedelta):
                options["timezone"] = cron.zone_name(start)
            schedule = schedule or cron.to_quartz(airflow_schedule, start)
            self.period = cron.period(schedule)
        except Unconvertible as problem:
            log.warning("%s has no schedule: %s", name, problem)
            schedule = self.period = start = end = None
        options.setdefault("timezone", "UTC")
        zone = None
        if start and options["timezone"] != "UTC":
            zone = start.tzinfo
        start, end = _in_zone(start, zone), _in_zone(end, zone)
        options.setdefault("online_schedule", False)
        if max_active_runs == 1:
            options.setdefault("execution_type", "SERIAL_WAIT")
        if not isinstance(options.get("timeout"), timedelta | int):
            options["timeout"] = 0
        texts = {key: str(value) for key, value in self.params.items() if is_parameter(key, value)}
        super().__init__(
            str(name), description, schedule, start_time=start, end_time=end, param=texts, **options
        )
        self.groups: list[Any] = []
        self.group_ids: set[str] = set()
        self.needs: set[str] = set()
        unsubmitted.append(self)

    @property
    def dag_id(self) -> str:
        return str(self.name)

    @property
    def task_dict(self) -> dict[str, Any]:
        return {task.name: task for task in self.task_list}

    @property
    def task_ids(self) -> list[str]:
        return list(self.task_dict)

    @property
    def roots(self) -> list[Any]:
        return [task for task in self.task_list if not task._upstream_task_codes]

    @property
    def leaves(self) -> list[Any]:
        return [task for task in self.task_list if not task._downstream_task_codes]

    def get_task(self, code: Any) -> Any:
        if isinstance(code, str):
            return self.get_one_task_by_name(code)
        return super().get_task(code)

    def task(self, *args: Any, **options: Any) -> Any:
        return task_decorator(*args, workflow=self, **options)

    def submit(self, fallback: Airflow | None = None) -> Any:
        try:
            edges = {code: task._upstream_task_codes for code, task in self.tasks.items()}
            graphlib.TopologicalSorter(edges).prepare()
        except graphlib.CycleError as error:
            names = " >> ".join(self.tasks[code].name for code in error.args[1])
            raise Unconvertible(f"{self.name} has a cycle: {names}") from None
        for task in self.task_list:
            if hasattr(task, "settle"):  # That of a custom rule may be the SDK's own.
                task.settle(fallback)
        return super().submit()

    def test(self, *_: Any, **__: Any) -> None:
        """Many files end by trying their DAG out. A converted one submits it instead."""

    cli = test

    def __enter__(self) -> Self:
        entered.append(self)
        sdk.WorkflowContext.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        entered.pop()
        sdk.WorkflowContext.set(entered[-1] if entered else None)


def workflow(function: Any = None, *args: Any, **options: Any) -> Any:
    options = respelled(options)
    if not callable(function):
        return lambda decorated: workflow(decorated, *args, **{"name": function} | options)

    @functools.wraps(function)
    def build(*values: Any, **named: Any) -> Workflow:
        call = inspect.signature(function).bind(*values, **named)
        call.apply_defaults()
        param = as_dict(options.get("param")) | call.arguments
        name = options.get("name") or function.__name__
        given: dict[str, Any] = options | {"name": name, "param": param}
        with Workflow(**given) as made:
            function(*call.args, **call.kwargs)
        return made

    return build


def submit(fallback: Airflow | None = None) -> None:
    """Submit each workflow made so far, after those that it starts or waits for."""
    while unsubmitted:
        waiting = {one.name for one in unsubmitted}
        ready = next((one for one in unsubmitted if not one.needs & waiting), unsubmitted[0])
        unsubmitted[:] = [one for one in unsubmitted if one is not ready]
        ready.submit(fallback)


def _in_zone(moment: datetime | None, zone: tzinfo | None) -> datetime | None:
    if moment is None:
        return None
    if zone and moment.tzinfo:
        return moment.astimezone(zone)
    return cron.in_utc(moment)
