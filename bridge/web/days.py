"""The rows that a table holds of each day or slice, going by its history, and the days that are missing."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta

from bridge.imports.entries import LOST, UNDONE
from bridge.web.places import Place
from bridge.web.records import REPLACED, Record

LACKING = ("missing", "partial")

_WEEK = 7


@dataclass
class Part:
    """A day or a slice with its imports, newest first; or a run of days with none."""

    day: date | None
    slice: str = ""  # without its day
    records: list[Record] = field(default_factory=list)
    rows_imported: int = 0  # going by the history
    rows_counted: int | None = None  # in the table
    last_day: date | None = None  # of a run of days
    days: int = 1

    @property
    def rows(self) -> int:
        return self.rows_imported if self.rows_counted is None else self.rows_counted

    @property
    def landed(self) -> list[Record]:
        return [record for record in self.records if record.row.landed]

    @property
    def state(self) -> str:
        current = [record for record in self.records if not (record.removed or record.replaced_nothing)]
        states = {record.state for record in current}
        if states & {"staging", "running"}:
            return "running"
        if "succeeded" not in states and any(record.rows_landed for record in current):
            return "partial"
        if self.rows:
            return "loaded"
        if self.rows_imported:
            return "missing"
        if "succeeded" in states or any(record.replaced_nothing for record in self.records):
            return "empty"
        if self.records and self.records[0].removed == REPLACED:
            return REPLACED
        return "missing"


def parts_of(records: Sequence[Record], places: Mapping[str, Place]) -> list[Part]:
    """`records` are newest first. Those that a later slice has replaced are marked so."""
    by_position = sorted(records, key=lambda record: record.row.position or 0)
    _mark_replaced(by_position, places)
    parts = {place: Part(place.day, place.slice) for place in places.values()}
    for record in records:
        parts[places[record.id]].records.append(record)
    has_rows_of_no_day = False
    for record in by_position:
        place = places[record.id]
        part = parts[place]
        if record.is_in_table:
            part.rows_imported = _rows_after(record, part.rows_imported)
            has_rows_of_no_day |= place == Place(None)
        elif record.removed == UNDONE and record.effect.clears and has_rows_of_no_day:
            # It found those in its slice, and put them back.
            part.rows_imported = part.rows_imported or record.row.rows_deleted
    return in_order(list(parts.values()))


def _rows_after(record: Record, rows_before: int) -> int:
    if record.effect.clears:
        return record.rows_landed
    if record.effect.overwrites and rows_before:
        return max(int(rows_before + record.row.rows_inserted - record.row.rows_deleted), 0)
    return rows_before + record.rows_landed


def _mark_replaced(by_position: Sequence[Record], places: Mapping[str, Place]) -> None:
    """A replace of a slice also takes out what appends had put there, which the history does not note."""
    cleared: dict[date | None, list[Place]] = defaultdict(list)
    for record in reversed(by_position):
        place = places[record.id]
        later = [*cleared[place.day], *cleared[None]]
        if record.is_in_table and any(each.others <= place.others for each in later):
            record.removed = REPLACED
        took_effect = record.row.landed and record.removed not in (UNDONE, LOST)
        if took_effect and record.effect.clears and record.row.slice:
            cleared[place.day].append(place)


def in_order(parts: list[Part]) -> list[Part]:
    """The latest day first, and slices with no day last."""
    return sorted(parts, key=lambda part: (-(part.day or date.min).toordinal(), part.slice))


def gaps_in(places: Mapping[str, Place], today: date, known_since: date = date.min) -> list[Part]:
    """The days that a daily or weekly rhythm lacks. Before `known_since`, `places` may be incomplete."""
    days: dict[str, set[date]] = defaultdict(set)
    stated = set()
    for place in places.values():
        if place.day:
            days[place.slice].add(place.day)
        if place.is_stated:
            stated.add(place.slice)
    if len(days) > 1:  # the days with no slice are then no feed of their own
        days.pop("", None)
    gaps = []
    for others, own_days in days.items():
        # A single import that names no day may be all that the table was ever to get.
        if len(own_days) > 1 or others in stated:
            gaps += _gaps(sorted(own_days), others, today, known_since)
    return gaps


def _gaps(days: Sequence[date], others: str, today: date, known_since: date) -> list[Part]:
    """Today's file may be yet to come."""
    apart = [(later - earlier).days for earlier, later in itertools.pairwise(days)]
    least = min(apart, default=1)
    if least > _WEEK or (least == _WEEK and any(gap % _WEEK for gap in apart)):
        return []
    step = timedelta(_WEEK if least == _WEEK else 1)
    gaps = []
    for earlier, later in itertools.pairwise([*days, today]):
        count = (min(later, today) - timedelta(1) - earlier) // step
        if count > 0 and earlier >= known_since:
            gaps.append(Part(earlier + step, others, last_day=earlier + step * count, days=count))
    return gaps
