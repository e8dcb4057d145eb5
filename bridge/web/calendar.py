"""A feed's days: the rows that each has in the table, and those for which a file was due."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from bridge.feeds.state import FeedFile, FeedState
from bridge.ledger import feeds, listings
from bridge.ledger.ledger import Ledger
from bridge.web import days
from bridge.web.places import date_in, places_of
from bridge.web.records import Record, note_emptied
from bridge.web.tables import MOST_IMPORTS
from bridge.web.visitor import Visitor

SHOWN = timedelta(weeks=5)

_DAY = timedelta(1)
_COUNTED = timedelta(366)
# A day with several files or slices shows the first of these that any of them is in.
_STATES = ("broken", "missing", "partial", "running", "waiting", "loaded", "empty", "replaced", "given up")
_OF_FILE = {"loading": "running", "skipped": "broken", "given_up": "given up"}


@dataclass
class Day:
    date: date
    state: str = ""  # none where no file came or was due
    rows: int = 0
    records: list[Record] = field(default_factory=list)

    @property
    def is_missing(self) -> bool:
        return self.state in days.LACKING or (self.state == "broken" and not self.rows)


class Calendar:
    def __init__(
        self,
        visitor: Visitor,
        feed: FeedState,
        files: Sequence[FeedFile],
        table_names: Mapping[str, Sequence[str]],
        most: int = MOST_IMPORTS,
    ) -> None:
        """It goes by the feed's latest `most` imports."""
        ledger = visitor.ledger
        self._feed = feed
        self._zone = ZoneInfo(feed.timezone or "UTC")
        self._now = feeds.now(ledger)
        self.today = self._day_at(self._now)
        self._files: dict[date, list[FeedFile]] = defaultdict(list)
        for file in files:
            self._files[_named_day(file) or self._day_at(file.seen_at)].append(file)
        self._delay = self._usual_delay(files)

        own = list(map(Record, listings.newest(ledger, most, listings.Filter(feed=feed.name))))
        self.tables = sorted({record.row.table_name for record in own})
        names = {name for group in table_names.values() if set(group) & set(self.tables) for name in group}
        beside = _imports_beside(ledger, own, names, most)
        records = list(filter(visitor.may_see, _newest_first([*own, *beside])))
        note_emptied(ledger, records)
        places = places_of(records, _named_days(own, files), self._zone)
        # Of the imports that a person or another DAG made, those in the feed's own slices count.
        slices = {places[record.id].others for record in own if record.id in places}
        places = {import_id: place for import_id, place in places.items() if place.others in slices}
        self.parts = days.parts_of([record for record in records if record.id in places], places)

        self._known_since = date.min
        if len(own) == most and own[-1].id in places:
            self._known_since = (places[own[-1].id].day or date.min) + _DAY
        self._gaps = [] if feed.due else days.gaps_in(places, self.today, self._known_since)
        self.first_day = min([*self._files, *(part.day for part in self.parts if part.day)], default=None)

    def weeks(self, until: date) -> list[list[Day]]:
        """From Monday to Sunday, up to the week of `until`."""
        end = until + timedelta(7 - until.weekday())
        shown = self._days(end - SHOWN, end)
        return [shown[start : start + 7] for start in range(0, len(shown), 7)]

    @property
    def days_missing(self) -> int:
        return sum(day.is_missing for day in self._so_far)

    @property
    def missing_since(self) -> date | None:
        """The first of the latest days, if no file came for any of them."""
        expected = [day for day in reversed(self._so_far) if day.state not in ("", "due")]
        since = None
        for day in expected:
            if day.state != "missing" or day.records or day.date in self._files:
                break
            since = day.date
        return since

    @functools.cached_property
    def _so_far(self) -> list[Day]:
        start = max(self.first_day or self.today, self._known_since, self.today - _COUNTED)
        return self._days(start, self.today + _DAY)

    def _days(self, start: date, end: date) -> list[Day]:
        due = self._due_days(start, end)
        return [self._day(start + _DAY * offset, due) for offset in range((end - start).days)]

    def _day(self, day: date, due: Mapping[date, bool]) -> Day:
        if day < self._known_since:
            return Day(day)
        parts = [part for part in self.parts if part.day == day]
        records = [record for part in parts for record in part.records]
        states = {part.state for part in parts}
        unloaded = [file for file in self._files.get(day, ()) if file.state != "loaded"]
        if unloaded:  # which says more than that the day is missing
            states = (states - {"missing"}) | {_OF_FILE.get(file.state, file.state) for file in unloaded}
        if any(_covers(gap, day) for gap in self._gaps) and not unloaded:
            states.add("missing")
        if not states and day in due:
            return Day(day, "missing" if due[day] else "due")
        state = min(states, key=_STATES.index, default="")
        return Day(day, state, sum(part.rows for part in parts), records)

    def _due_days(self, start: date, end: date) -> dict[date, bool]:
        """For each day that is to have a file, whether the time for it has passed."""
        start = max(start, self.first_day or self.today)
        midnights = [
            datetime.combine(day + self._delay, datetime.min.time(), self._zone) for day in (start, end)
        ]
        times = self._feed.due_times(midnights[0].timestamp() - 1, midnights[1].timestamp())
        by_day = itertools.groupby(times, self._day_at)
        return {day - self._delay: next(own) <= self._now for day, own in by_day}

    def _usual_delay(self, files: Sequence[FeedFile]) -> timedelta:
        """One day, where each file comes on the day after the one that it names."""
        named = [(file, _named_day(file)) for file in files]
        least = min((self._day_at(file.seen_at) - day for file, day in named if day), default=None)
        return _DAY if least == _DAY else timedelta()

    def _day_at(self, seconds: float) -> date:
        return datetime.fromtimestamp(seconds, self._zone).date()


def _imports_beside(
    ledger: Ledger, own: Sequence[Record], tables: Collection[str], most: int
) -> list[Record]:
    """Such as mended rejects and corrections."""
    own_ids = {record.id for record in own}
    records = map(Record, listings.newest(ledger, most, listings.Filter(tables)))
    return [record for record in records if record.id not in own_ids and "feed" not in record.origin]


def _newest_first(records: list[Record]) -> list[Record]:
    return sorted(records, key=lambda record: -record.row.created_at)


def _named_day(file: FeedFile) -> date | None:
    spelled_apart = "-".join(file.parts.values())  # as in {year}/{month}/{day}
    return next(filter(None, map(date_in, [*file.parts.values(), spelled_apart])), None)


def _named_days(records: Sequence[Record], files: Sequence[FeedFile]) -> dict[str, date]:
    """By import."""
    by_name = {file.name: file for file in files}
    by_import = {file.import_id: file for file in files}
    found = {}
    for record in records:
        file = by_import.get(record.id) or by_name.get(record.origin.get("file", ""))
        day = _named_day(file) if file else None
        if day:
            found[record.id] = day
    return found


def _covers(gap: days.Part, day: date) -> bool:
    assert gap.day
    assert gap.last_day
    step = (gap.last_day - gap.day).days // max(gap.days - 1, 1) or 1
    return gap.day <= day <= gap.last_day and (day - gap.day).days % step == 0
