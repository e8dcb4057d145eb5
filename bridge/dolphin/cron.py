"""Airflow's schedules as Quartz expressions that fire at the same times."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from bridge.dolphin.problem import LOST_VALUE, Unconvertible

HOUR, DAY, WEEK = 60, 24 * 60, 7 * 24 * 60
_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")


@dataclass(frozen=True)
class Span:
    """A length of time. Months have no fixed number of minutes."""

    minutes: int = 0
    months: int = 0


@dataclass(frozen=True)
class _Field:
    low: int
    high: int
    names: tuple[str, ...] = ()

    def number(self, text: str) -> int:
        if text in self.names:
            number = self.names.index(text) + self.low
        else:
            number = int(text)
        if not self.low <= number <= (7 if self.names == _WEEKDAYS else self.high):
            raise ValueError(text)
        return number

    def read(self, text: str) -> list[int]:
        size = self.high - self.low + 1
        found: set[int] = set()
        for part in text.split(","):
            span, slash, step = part.partition("/")
            first, dash, last = span.partition("-")
            if span in ("*", "?"):
                start, end = self.low, self.high
            else:
                start = self.number(first)
                if dash:
                    end = self.number(last)
                elif slash:
                    end = self.high
                else:
                    end = start
                # Releases of Airflow's cron library disagree on these.
                if ((dash or slash) and start == end) or (slash and start > end) or (start, end) == (7, 0):
                    raise ValueError(part)
            if slash and int(step) < 1:
                raise ValueError(part)
            if start > end:  # It wraps around.
                end += size
            numbers = range(start, end + 1, int(step) if slash else 1)
            found.update((number - self.low) % size + self.low for number in numbers)
        return sorted(found)

    def write(self, numbers: list[int]) -> str:
        steps = {after - before for before, after in pairwise(numbers)}
        if len(numbers) == self.high - self.low + 1:
            return "*"
        # By name, since Quartz counts Sunday as 1.
        words = [_WEEKDAYS[n] if self.names == _WEEKDAYS else str(n) for n in numbers]
        if len(numbers) > 2 and steps == {1}:
            return f"{words[0]}-{words[-1]}"
        regular = len(numbers) > 2 and len(steps) == 1 and numbers[-1] + min(steps) > self.high
        if regular and self.names != _WEEKDAYS:
            return f"{words[0]}/{min(steps)}"
        return ",".join(words)


_MINUTE, _HOUR, _DAY = _Field(0, 59), _Field(0, 23), _Field(1, 31)
_MONTH, _WEEKDAY = _Field(1, 12, _MONTHS), _Field(0, 6, _WEEKDAYS)


def to_quartz(schedule: object, start: datetime | None = None) -> str | None:
    """The expression for a timedelta is in UTC, as Airflow keeps its length over a change of clocks."""
    if schedule is None:
        return None
    if isinstance(schedule, timedelta):
        return _from_timedelta(schedule, start)
    if not isinstance(schedule, str):
        raise Unconvertible("only cron, presets and timedeltas convert, not assets or timetables")
    try:
        return _from_cron(_PRESETS.get(schedule.strip(), schedule))
    except ValueError:
        raise Unconvertible(f"Quartz cannot express {schedule!r}") from None


def _from_cron(cron: str) -> str:
    minute, hour, day, month, weekday = cron.upper().split()
    if weekday in ("*", "?"):
        weekday = "?"
        if day != "L":
            day = _DAY.write(_DAY.read(day))
    elif day not in ("*", "?"):
        raise Unconvertible(f"{cron!r} fires on a day of month or a day of week, and Quartz takes only one")
    elif nth := re.fullmatch(r"(\w+)#([1-5])", weekday):
        day, weekday = "?", f"{_WEEKDAY.number(nth[1]) % 7 + 1}#{nth[2]}"
    elif last := re.fullmatch(r"L([0-7])", weekday):
        day, weekday = "?", f"{int(last[1]) % 7 + 1}L"
    else:
        day, weekday = "?", _WEEKDAY.write(_WEEKDAY.read(weekday))
    minute, hour = _MINUTE.write(_MINUTE.read(minute)), _HOUR.write(_HOUR.read(hour))
    return f"0 {minute} {hour} {day} {_MONTH.write(_MONTH.read(month))} {weekday} *"


def _from_timedelta(delta: timedelta, start: datetime | None) -> str:
    if start is None:
        raise Unconvertible("a timedelta counts from start_date, which is not a fixed date here")
    start = in_utc(start)
    seconds = delta.total_seconds()
    second, minute, hour, days = str(start.second), str(start.minute), str(start.hour), "* * ?"

    def every(field: _Field, first: int, step: float) -> str:
        return field.write(list(range(first % int(step), field.high + 1, int(step))))

    if seconds == WEEK * 60:
        days = f"? * {_WEEKDAYS[start.isoweekday() % 7]}"
    elif seconds > 0 and seconds % 3600 == 0 and 86400 % seconds == 0:
        hour = every(_HOUR, start.hour, seconds / 3600)
    elif seconds > 0 and seconds % 60 == 0 and 3600 % seconds == 0:
        minute, hour = every(_MINUTE, start.minute, seconds / 60), "*"
    elif seconds > 0 and seconds % 1 == 0 and 60 % seconds == 0:
        second, minute, hour = every(_MINUTE, start.second, seconds), "*", "*"
    else:
        raise Unconvertible(f"Quartz cannot fire every {delta}")
    return f"{second} {minute} {hour} {days} *"


def times_of_day(quartz: str) -> list[float]:
    """When it fires on a day that it does, in minutes after midnight."""
    second, minute, hour, *_ = quartz.split()
    minutes = [h * HOUR + m for h in _HOUR.read(hour) for m in _MINUTE.read(minute)]
    return [one + s / 60 for one in minutes for s in _MINUTE.read(second)]


def period(quartz: str | None) -> Span | None:
    """The time between two firings: nothing without a schedule, and None where it varies."""
    if quartz is None:
        return Span()
    *_, day, month, weekday, _ = quartz.split()
    try:
        times = [int(one) for one in times_of_day(quartz)]
        if day not in ("*", "?"):
            months = _even_gap(_MONTH.read(month), 12)
            if months and len(times) == 1 and int(day) <= 28:
                return Span(months=months)
            return None
        minutes = _even_gap([d * DAY + time for d in _WEEKDAY.read(weekday) for time in times], WEEK)
    except ValueError:
        return None
    if minutes and month == "*":
        return Span(minutes)
    return None


def _even_gap(points: list[int], cycle: int) -> int | None:
    gaps = {after - before for before, after in pairwise([*points, points[0] + cycle])}
    return gaps.pop() if len(gaps) == 1 else None


def to_moment(value: object) -> datetime | None:
    """A `start_date` or an `end_date`, which Airflow also takes as text."""
    if isinstance(value, datetime):
        return value
    if not isinstance(value, str | date) or LOST_VALUE in str(value):
        return None
    text = str(value).strip()
    if day := re.match(r"(\d{4})[-/](\d\d?)[-/](\d\d?)", text):
        text = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}{text[day.end() :]}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise Unconvertible(f"write the date {value!r} as YYYY-MM-DD, or as a datetime") from None


def in_utc(moment: datetime) -> datetime:
    """Airflow takes a time without a zone for UTC."""
    if moment.tzinfo:
        return moment.astimezone(UTC)
    return moment.replace(tzinfo=UTC)


def zone_name(start: datetime | None) -> str:
    """The zone of a DAG is that of its start date. The name is as Java spells it."""
    if start is None or start.tzinfo is None:
        return "UTC"
    if name := getattr(start.tzinfo, "key", None) or getattr(start.tzinfo, "zone", None):
        return str(name)
    if start.tzinfo.utcoffset(None) is None:
        raise Unconvertible("the time zone of start_date has no name")
    offset = start.strftime("%z")
    if not start.utcoffset():
        return "UTC"
    return f"GMT{offset[:3]}:{offset[3:5]}"
