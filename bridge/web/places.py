"""The day and the slice that each import of a table belongs to."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo

from bridge.tables.names import loose
from bridge.web.records import Record

_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_]?)(\d\d)\2(\d\d)(?!\d)")


@dataclass(frozen=True)
class Place:
    day: date | None
    others: frozenset[tuple[str, str]] = frozenset()  # the rest of its slice
    is_stated: bool = field(default=True, compare=False)  # or else it is only the day on which it began

    @property
    def slice(self) -> str:
        return ", ".join(f"{column}={value}" for column, value in sorted(self.others))

    def __str__(self) -> str:
        return f"{self.day or ''} {self.slice}".strip()


def places_of(
    records: Sequence[Record], named_days: Mapping[str, date] = {}, zone: tzinfo = UTC
) -> dict[str, Place]:
    """By import. `records` are newest first, and `named_days` has the days that a feed's files name."""
    slices = [slice_of(record) for record in records]
    columns = {column for where in slices for column in where}
    has_sliced_days = any(date_in(value) for where in slices for value in where.values())
    places: dict[str, Place] = {}
    for record in reversed(records):
        mended = [each for each in record.report.decisions.get("rejects_of", ()) if each in places]
        if mended:
            places[record.id] = places[mended[0]]
            continue
        place = _stated_place(record, columns, named_days.get(record.id))
        # Where days are slices, the day on which an import began says nothing about its rows.
        if place.day is None and not (place.others or has_sliced_days):
            place = Place(datetime.fromtimestamp(record.row.created_at, zone).date(), is_stated=False)
        places[record.id] = place
    return places


def slice_of(record: Record) -> dict[str, str]:
    """A refused source has only the one that it asked for."""
    if record.row.slice is not None:
        return dict(record.row.slice)
    return _given(record, "where")


def _stated_place(record: Record, slice_columns: set[str], named_day: date | None) -> Place:
    where = slice_of(record)
    constants = _given(record, "constants") | _loosely(record.report.decisions.get("constants"))
    values = where or {column: value for column, value in constants.items() if column in slice_columns}
    for column, value in values.items():
        day = date_in(value)
        if day:
            return Place(day, frozenset(values.items() - {(column, value)}))
    others = frozenset(values.items())
    if where:
        return Place(named_day, others)
    hints = (record.row.idempotency_key, record.report.params.get("day"), record.report.source)
    days = filter(None, map(date_in, (*hints, *constants.values())))
    return Place(named_day or next(days, None), others)


def _given(record: Record, option: str) -> dict[str, str]:
    return _loosely((record.row.options or {}).get(option))


def _loosely(values: Mapping[str, object] | None) -> dict[str, str]:
    return {loose(column): str(value) for column, value in (values or {}).items()}


def date_in(text: object) -> date | None:
    """The last one, so that a file's name goes before its folder's."""
    for year, _, month, day in reversed(_DATE.findall(str(text))):
        with contextlib.suppress(ValueError):
            return date(int(year), int(month), int(day))
    return None
