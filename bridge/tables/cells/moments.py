"""Dates and times as people write them. The database only ever sees ISO 8601."""

import datetime as dt
import functools
import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bridge.tables.cells import zones
from bridge.tables.cells.base import BadValue, Converter, joined, matches

# Every real day but 29 February.
ISO_DATE = (
    r"[1-9]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
ISO_TIME = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"
ISO_OFFSET = r"[+-](?:0\d|1[0-5]):?[0-5]\d"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {"sept": 9} | {
    spelled: number for number, name in enumerate(_NAMES.split(), 1) for spelled in (name, name[:3])
}
_CLOCK = (
    # Oracle and Db2 write 10.15.30, and SQL Server 10:15:30:250.
    r"(?P<hour>\d\d?)(?P<colon>:|\.(?=\d\d\.\d\d))(?P<minute>\d\d)"
    r"(?:(?P=colon)(?P<second>\d\d)(?:(?:[.,]|:(?=\d{3}))(?P<fraction>\d+))?)?"
    r" ?(?P<half>[ap]m(?![a-z]*/))? ?(?:(?:utc|gmt)?"
    # Oracle writes -7:00, and PostgreSQL an old local mean time as +00:53:28.
    r"(?P<offset>[+-](?:0\d|1[0-5]|\d(?=:))(?:[0-5]\d|(?::[0-5]\d){1,2})?)(?: utc)?"
    r"|(?P<zone>z|utc|gmt|[a-z]+(?:/[a-z][\w+-]*)+)|(?P<abbreviation>(?-i:[A-Z]{3,5})))?"
)
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
# Other orders and packings, and how each is written plainly.
_REWRITES = [
    (re.compile(pattern, re.I | re.A), plain)
    for pattern, plain in (
        (r"[ \u202f\xa0]+", " "),
        (rf"^{_WEEKDAY}", ""),
        (r"(?<=[+-]\d{4}) \([^()]+\)$", ""),  # JavaScript's GMT+0100 (Central European Standard Time)
        (r"(gmt|utc) ?([+-])(\d)\b", r"\1\g<2>0\3"),
        (r"^([a-z]{3} \d\d?) (\d\d:[\d:.]+)( \S+)? (\d{4})\b", r"\1 \4 \2\3"),  # Jun 17 10:15:30 2003
        (r"^(\d{8})T?(\d\d)(\d\d)(\d\d)(?!\d)", r"\1 \2:\3:\4"),
        (r"^(\d{4}-\d\d-\d\d)-(?=\d\d\.\d\d\.)", r"\1 "),  # Db2
        (r"^(\d\d?/?[a-z]{3}/?\d{2,4}):", r"\1 "),  # SAS
    )
]
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = re.compile(_CLOCK, re.I | re.A)
_DATES = [
    re.compile(rf"{date}(?:(?:T|,? +){_CLOCK})?", re.I | re.A)
    for date in (
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<one>\d\d?)(?P<mark>[-/]|\. ?)(?P<two>\d\d?)(?P=mark){_YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{{3,9}})[.,]?[-/ ]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ](?P<day>\d\d?)(?:st|nd|rd|th)?,?[- ]{_YEAR}",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    )
]


class Clock(NamedTuple):
    time: dt.time
    fraction: str  # of a second, with no trailing zero
    offset: dt.timedelta | None
    abbreviation: str = ""  # of a zone, such as PST


_MIDNIGHT = Clock(dt.time(), "", None)


@functools.lru_cache(4096)  # the same days come in every chunk
def parse(text: str, order: str | None, short_years: bool = False) -> tuple[dt.date, Clock | None]:
    found = _match(text) or _match(_rewritten(text))
    if found is None:
        raise _not_a_date(text)
    parts = found.groupdict()
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        if not short_years:
            raise BadValue("has a two-digit year; give date_order to read it as one from 1969 to 2068")
        year += 1900 if year >= 69 else 2000
    if "one" in parts:
        day, month = _day_and_month(int(parts["one"]), int(parts["two"]), order)
    else:
        day = int(parts["day"])
        month = _month_number(parts["month"])
    try:
        date = dt.date(year, month, day)
    except ValueError:
        if text.isdigit():
            raise _not_a_date(text) from None
        if "one" in parts and order:
            raise BadValue(f"is not a date with date_order={order!r}") from None
        raise BadValue("is not a date") from None
    if not parts["hour"]:
        return date, None
    return date, _clock(found, date)


def _rewritten(text: str) -> str:
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    return text


def _month_number(text: str) -> int:
    if text.isdigit():
        return int(text)
    return _MONTHS.get(text.lower(), 0)


def _not_a_date(text: str) -> BadValue:
    if not re.search("[1-9]", text):
        return BadValue("is not a date")
    example = "%m%d%Y"
    if re.fullmatch(r"\d{9,10}(\.\d+)?", text):
        example = "epoch_s"
    elif re.fullmatch(r"\d{13}", text):
        example = "epoch_ms"
    return BadValue(f"is not a date; give its spelling in formats, as --formats COLUMN={example}")


def _match(text: str) -> re.Match[str] | None:
    for form in _DATES:
        if found := form.fullmatch(text):
            return found
    return None


def _day_and_month(one: int, two: int, order: str | None) -> tuple[int, int]:
    if order is None and one != two and max(one, two) <= 12:
        raise BadValue("could be day first or month first; give date_order='dmy' or 'mdy'")
    if order == "dmy" or (order is None and one > 12):
        return one, two
    return two, one


def _hour_of_day(hour: int, half: str) -> int:
    if not 1 <= hour <= 12:
        raise BadValue("has no real time of day")
    if half.lower() == "pm":
        return hour % 12 + 12
    return hour % 12


def _offset(text: str) -> dt.timedelta:
    numbers = [*map(int, re.findall(r"\d\d?", text)), 0, 0]
    offset = dt.timedelta(hours=numbers[0], minutes=numbers[1], seconds=numbers[2])
    if text[0] == "-":
        return -offset
    return offset


def _clock(found: re.Match[str], day: dt.date | None = None) -> Clock:
    hour = int(found["hour"])
    if found["half"]:
        hour = _hour_of_day(hour, found["half"])
    offset = None
    if found["offset"]:
        offset = _offset(found["offset"])
    elif found["zone"]:
        offset = dt.timedelta()
    try:
        time = dt.time(hour, int(found["minute"]), int(found["second"] or 0))
    except ValueError:
        raise BadValue("has no real time of day") from None
    if "/" in (found["zone"] or ""):
        if day is None:
            raise BadValue("has no single UTC offset in its time zone, whose clocks change")
        offset = zones.offset_in(found["zone"], dt.datetime.combine(day, time))
    return Clock(time, (found["fraction"] or "").rstrip("0"), offset, found["abbreviation"] or "")


def all_iso_dates(cells: pa.Array) -> bool:
    """Four times as quick as a regular expression, when the answer is yes."""
    try:
        pa.array(cells[:1], pa.string()).cast(pa.date32())  # a cast that fails goes on to the end, slowly
        earliest = pc.min(cells.cast(pa.date32()).view(pa.int32())).as_py()
    except pa.ArrowInvalid:
        return False
    return earliest is None or bool(earliest >= (dt.date.min - dt.date(1970, 1, 1)).days)


class Dates(Converter):
    def clean(self, cells: pa.Array) -> pa.Array | None:
        if all_iso_dates(cells):
            return None
        return matches(cells, ISO_DATE)

    def read(self, text: str) -> str:
        day, clock = parse(text, self.reading.date_order, self.reading.short_years)
        if clock and (clock.time != _MIDNIGHT.time or clock.fraction):
            self.lose("would lose its time of day", "drops it", self.widening)
        return day.isoformat()


class Times(Converter):
    """One moment always gets one spelling, since SQLite compares the text."""

    def respell(self, cells: pa.Array) -> pa.Array:
        if b"." not in joined(cells):
            return cells
        return pc.replace_substring_regex(cells, r"(:\d\d)(?:\.0+|(\.\d*[1-9])0+)($|[Z+-])", r"\1\2\3")

    def clean(self, cells: pa.Array) -> pa.Array | None:
        return matches(cells, self._clean_clock())

    def _clean_clock(self) -> str:
        fraction = ""
        if self.column.scale is None:
            fraction = r"(?:\.\d+)?"
        elif self.column.scale:
            fraction = rf"(?:\.\d{{1,{self.column.scale}}})?"
        offsets = {"kept": f"(?:{ISO_OFFSET})?", "marked_utc": r"(?:\+00:00)?"}
        return ISO_TIME + fraction + offsets.get(self.column.zone, "")

    def read(self, text: str) -> str:
        found = _TIME.fullmatch(text)
        if found is None or found["abbreviation"]:
            raise BadValue("is not a time of day")
        return self._spell(dt.date(2000, 1, 2), _clock(found)).partition(" ")[2]

    def _spell(self, day: dt.date, clock: Clock) -> str:
        moment = dt.datetime.combine(day, clock.time)
        fraction = clock.fraction
        suffix = ""
        scale, zone = self.column.scale, self.column.zone
        if scale is not None and len(fraction) > scale:
            self.lose("would lose part of its second", "cuts it", self.widening)
            fraction = fraction[:scale].rstrip("0")
        if clock.offset is not None and self.column.session_zone:
            moment = zones.on_clocks_of(self.column.session_zone, moment, clock.offset)
        elif clock.offset is not None:
            if zone == "session":
                way_out = "add ?init_command=SET time_zone='%2B00:00' to the database's URL"
                self.lose("would lose its UTC offset", "stores the time in UTC", way_out)
            elif zone == "none" and clock.offset:
                self.lose("would lose its UTC offset", "stores the time in UTC", "give the column a zone")
            if zone == "kept" and not clock.offset.seconds % 60:
                suffix = dt.time(tzinfo=dt.timezone(clock.offset)).isoformat()[8:]
            else:
                if zone in ("kept", "marked_utc"):
                    suffix = "+00:00"
                try:
                    moment -= clock.offset
                except OverflowError:
                    raise BadValue(f"is out of range for {self.column.sql}") from None
        if fraction:
            return f"{moment.isoformat(' ')}.{fraction}{suffix}"
        return f"{moment.isoformat(' ')}{suffix}"


class Timestamps(Times):
    def respell(self, cells: pa.Array) -> pa.Array:
        if b"T" in joined(cells):
            cells = pc.replace_substring(cells, "T", " ")
        if self.reading.timezone and self.column.zone != "none":
            cells = _moved_to_utc(cells, self.reading.timezone)
        cells = super().respell(cells)
        text = joined(cells)
        if self.column.zone in ("kept", "marked_utc") and b"Z" in text:
            return pc.replace_substring(cells, "Z", "+00:00")
        if self.column.zone in ("utc", "none") and (b"Z" in text or b"+" in text):
            return pc.replace_substring_regex(cells, r"(?:Z|\+00:00)$", "")
        return cells

    def clean(self, cells: pa.Array) -> pa.Array | None:
        return matches(cells, f"{ISO_DATE} {self._clean_clock()}")

    def read(self, text: str) -> str:
        day, clock = parse(text, self.reading.date_order, self.reading.short_years)
        return self._spell(day, self._in_timezone(day, clock or _MIDNIGHT))

    def _in_timezone(self, day: dt.date, clock: Clock) -> Clock:
        zone = self.reading.timezone
        if zone is None and clock.abbreviation:
            raise BadValue(
                f"is in {clock.abbreviation}, which several zones may use; "
                "name the zone in timezone (--timezone), as America/Los_Angeles"
            )
        if zone is None or clock.offset is not None:
            return clock
        keeps_local_time = self.column.zone == "none"
        if keeps_local_time and not clock.abbreviation:
            return clock
        offset = zones.offset_in(zone, dt.datetime.combine(day, clock.time), clock.abbreviation)
        if keeps_local_time:
            return clock
        return clock._replace(offset=offset)


def _moved_to_utc(cells: pa.Array, zone: str) -> pa.Array:
    """A time with no offset that is not moved here becomes "?", so that it is read by itself."""
    is_local = matches(cells, rf"{ISO_DATE} {ISO_TIME}(?:\.\d+)?")
    # Arrow knows no summer time after 2037.
    is_usual = pc.and_(is_local, matches(cells, r"(?:19[7-9]|20[0-2]|203[0-6])[^.]*(?:\.\d{1,6})?"))
    moved = zones.in_utc(pc.if_else(is_usual, cells, None), zone)
    return pc.if_else(is_local, moved.fill_null("?"), cells)
