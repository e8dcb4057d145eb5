"""The UTC offset that a time zone has at a time of its clocks."""

import datetime as dt
import functools
import zoneinfo

import pyarrow as pa
import pyarrow.compute as pc

from bridge.tables.cells.base import BadValue


@functools.cache
def _names() -> dict[str, str]:
    """Oracle writes them in capitals."""
    return {name.lower(): name for name in zoneinfo.available_timezones()}


def offset_in(zone: str, moment: dt.datetime, abbreviation: str = "") -> dt.timedelta:
    """An abbreviation must be the zone's own. It tells apart the hours that come twice."""
    if zone.lower() not in _names():
        raise BadValue("names no known time zone")
    local = moment.replace(tzinfo=zoneinfo.ZoneInfo(_names()[zone.lower()]))
    readings = [local, local.replace(fold=1)]
    if abbreviation:
        readings = [each for each in readings if each.tzname() == abbreviation]
        if not readings:
            raise BadValue(f"is in {abbreviation}, and the timezone {zone} was in {local.tzname()} then")
    offsets = {each.utcoffset() or dt.timedelta() for each in readings}
    if len(offsets) > 1:
        raise BadValue("has no single UTC offset in its time zone, whose clocks change")
    return offsets.pop()


def on_clocks_of(zone: str, moment: dt.datetime, offset: dt.timedelta) -> dt.datetime:
    """A time with this offset, as the zone's clocks show it."""
    try:
        local = moment.replace(tzinfo=dt.timezone(offset)).astimezone(zoneinfo.ZoneInfo(zone))
    except OverflowError:
        raise BadValue("is out of range") from None
    if local.replace(fold=1 - local.fold).utcoffset() != local.utcoffset():
        raise BadValue("falls in an hour that comes twice on the database's clocks")
    return local.replace(tzinfo=None)


def in_utc(cells: pa.Array, zone: str) -> pa.Array:
    """ISO times of the zone, moved to UTC. NULL for those at which its clocks change."""
    local = cells.cast(pa.timestamp("us"))
    earliest = pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="earliest")
    latest = pc.assume_timezone(local, zone, ambiguous="latest", nonexistent="latest")
    moved = pc.if_else(pc.equal(earliest, latest), earliest, None).view(local.type)
    return pc.binary_join_element_wise(moved.cast(pa.string()), "+00:00", "")
