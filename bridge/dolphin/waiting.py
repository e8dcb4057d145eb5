"""An external-task sensor as a dependent task.

Airflow waits for the run of one logical date. DolphinScheduler looks at calendar days or hours, counted back
from the firing, and wants the last run in each of them to have succeeded.
"""

from dataclasses import dataclass
from datetime import timedelta

from bridge.dolphin import cron
from bridge.dolphin.cron import DAY, HOUR, Span
from bridge.dolphin.problem import Unconvertible

_NAMES = {
    DAY: {0: "today", 1: "last1Days", 2: "last2Days", 3: "last3Days", 7: "last7Days"},
    HOUR: {0: "currentHour", 1: "last1Hour", 2: "last2Hours", 3: "last3Hours"},
}


@dataclass(frozen=True)
class Window:
    # DAY or HOUR, and how many of them before the firing the awaited run lies.
    unit: int
    back: int

    @property
    def name(self) -> str:
        return _NAMES[self.unit][self.back]

    @property
    def meaning(self) -> str:
        if self.back > 1:
            return f"this task waits for a run in each part of {self.name!r}, not for one of a logical date"
        return f"this task waits for a run of {self.name!r}, not for one of the same logical date"


def _fires_once_per(unit: int, schedule: str) -> bool:
    times = cron.times_of_day(schedule)
    return len({time // unit for time in times}) == len(times)


def find_window(schedule: str | None, delta: object) -> Window:
    """Where the run lies that fired `delta` before a firing of `schedule`."""
    if delta is not None and not isinstance(delta, timedelta):
        raise Unconvertible("execution_delta converts only as a timedelta")
    if schedule is None:
        if delta:
            raise Unconvertible("execution_delta converts only in a DAG with a schedule")
        return Window(DAY, 0)
    unit = next((one for one in (DAY, HOUR) if _fires_once_per(one, schedule)), None)
    if unit is None:
        raise Unconvertible("it fires more than once an hour, so a wrong run could satisfy the sensor")
    minutes = delta.total_seconds() / 60 if delta else 0
    back, *others = {int(time // unit - (time - minutes) // unit) for time in cron.times_of_day(schedule)}
    # A longer window needs a run in each of its days or hours.
    has_gaps = back > 1 and cron.period(schedule) != Span(unit)
    if others or has_gaps or back not in _NAMES[unit]:
        raise Unconvertible(f"DolphinScheduler cannot look back by an execution_delta of {delta}")
    return Window(unit, back)


def find_wrong_run(window: Window, schedule: str | None, other: str | None, version: int | None) -> str:
    """Why another run than Airflow's could satisfy a wait for a DAG with the schedule `other`, if so."""
    if schedule is None or other is None:
        return "one of the two DAGs has no schedule"
    if not _fires_once_per(window.unit, other):
        return f"the other DAG fires more than once in {window.name!r}"
    if version != 3 and schedule.split()[3:] != other.split()[3:]:
        return "the two DAGs fire on different days, and a logical date is that of the firing before"
    if version != 3 and cron.period(schedule) != cron.period(other):
        return "the two DAGs have different periods, and a logical date is one period before the firing"
    return ""
