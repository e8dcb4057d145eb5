"""When a feed's files are due."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from bridge.core.errors import UsageError


class Schedule:
    """Times are seconds since 1970."""

    def __init__(self, due: str, timezone: str | None) -> None:
        self._due = due
        try:
            self._zone = ZoneInfo(timezone or "UTC")
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise UsageError(f"timezone must be a name such as Europe/Berlin, not {timezone!r}") from None
        try:
            next(CronSim(due, datetime.now(self._zone)))
        except (CronSimError, StopIteration):
            raise UsageError(f"due must be a cron expression such as '0 6 * * 1-5', not {due!r}") from None

    def after(self, start: float) -> Iterator[float]:
        for moment in CronSim(self._due, datetime.fromtimestamp(start, self._zone)):
            yield moment.timestamp()

    def before(self, end: float) -> Iterator[float]:
        """The latest first."""
        for moment in CronSim(self._due, datetime.fromtimestamp(end, self._zone), reverse=True):
            yield moment.timestamp()

    def is_overdue(self, now: float, last_success: float | None, success_before: float | None) -> bool:
        """Whether no file has landed for the latest time that one was due."""
        if last_success is None:
            return True
        times = self.before(now)
        latest, previous, earlier = next(times), next(times), next(times)
        if last_success <= previous:
            return True
        # Monday's file that came an hour late is not Tuesday's, a day early.
        previous_was_missed = success_before is None or success_before <= earlier
        return previous_was_missed and last_success - previous < latest - last_success
