"""DAGs written as classes. `workflows.BashOperator(...)` is short for `Task(BashOperator, ...)`."""

import functools
import importlib
from collections.abc import Callable

from bridge.airflow.dags.workflows.tasks import Task
from bridge.airflow.dags.workflows.workflow import Workflow

__all__ = ["Task", "Workflow"]

_STANDARD = "airflow.providers.standard"
_HOMES = {
    "BashOperator": f"{_STANDARD}.operators.bash",
    "BranchDateTimeOperator": f"{_STANDARD}.operators.datetime",
    "BranchDayOfWeekOperator": f"{_STANDARD}.operators.weekday",
    "BranchPythonOperator": f"{_STANDARD}.operators.python",
    "EmptyOperator": f"{_STANDARD}.operators.empty",
    "ExternalPythonOperator": f"{_STANDARD}.operators.python",
    "LatestOnlyOperator": f"{_STANDARD}.operators.latest_only",
    "PythonOperator": f"{_STANDARD}.operators.python",
    "PythonVirtualenvOperator": f"{_STANDARD}.operators.python",
    "ShortCircuitOperator": f"{_STANDARD}.operators.python",
    "TriggerDagRunOperator": f"{_STANDARD}.operators.trigger_dagrun",
    "BashSensor": f"{_STANDARD}.sensors.bash",
    "DateTimeSensor": f"{_STANDARD}.sensors.date_time",
    "ExternalTaskSensor": f"{_STANDARD}.sensors.external_task",
    "FileSensor": f"{_STANDARD}.sensors.filesystem",
    "PythonSensor": f"{_STANDARD}.sensors.python",
    "TimeDeltaSensor": f"{_STANDARD}.sensors.time_delta",
    "TimeSensor": f"{_STANDARD}.sensors.time",
    "ImportOperator": "bridge.airflow.operators",
    "TriggerMultiDagRunOperator": "bridge.airflow.operators",
    "ExternalDagsSensor": "bridge.airflow.sensors",
    "ImportSensor": "bridge.airflow.sensors",
    "MultiDagRunSensor": "bridge.airflow.sensors",
    "SourceSensor": "bridge.airflow.sensors",
}


def __getattr__(name: str) -> Callable[..., Task]:
    if name not in _HOMES:
        raise AttributeError(
            f"workflows has no {name}: import the operator's class, and write workflows.Task({name}, ...)"
        )
    return functools.partial(Task, getattr(importlib.import_module(_HOMES[name]), name))
