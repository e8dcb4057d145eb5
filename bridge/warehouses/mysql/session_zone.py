"""The zone by whose clocks a session's TIMESTAMP columns take their times."""

import datetime as dt
import zoneinfo

import sqlalchemy as sa
from msgspec import structs

from bridge.tables.columns import Column

_SETTINGS = "SELECT @@session.time_zone, @@system_time_zone, @@hostname"
_DIGITS = "(" + " UNION ALL ".join(f"SELECT {digit} AS n" for digit in range(10)) + ")"
# 10,000 instants from 1971 to 2037, a little over two days apart.
_CLOCKS = f"""
SELECT second, FROM_UNIXTIME(second) FROM (
  SELECT 32000000 + 210001 * (a.n + 10 * b.n + 100 * c.n + 1000 * d.n) AS second
  FROM {_DIGITS} a, {_DIGITS} b, {_DIGITS} c, {_DIGITS} d
) instants
"""
_found: dict[tuple[str, ...], str | None] = {}  # by the server's settings


def with_session_zone(connection: sa.Connection, columns: list[Column]) -> list[Column]:
    if not any(column.zone == "session" for column in columns):
        return columns
    zone = _find_zone(connection)
    traits = {"zone": "utc"} if zone == "UTC" else {"session_zone": zone}
    return [structs.replace(column, **traits) if column.zone == "session" else column for column in columns]


def _find_zone(connection: sa.Connection) -> str | None:
    """The server names its own zone only as CET or CST, so its clocks are held against those of each zone."""
    settings = tuple(connection.exec_driver_sql(_SETTINGS).one())
    if settings[0] in ("+00:00", "UTC") or settings[:2] == ("SYSTEM", "UTC"):
        return "UTC"
    if settings not in _found:
        clocks = [(int(second), shown) for second, shown in connection.exec_driver_sql(_CLOCKS)]
        names = sorted(zoneinfo.available_timezones() - {"localtime"})
        _found[settings] = next((name for name in names if _has_clocks(name, clocks)), None)
    return _found[settings]


def _has_clocks(name: str, clocks: list[tuple[int, dt.datetime]]) -> bool:
    zone = zoneinfo.ZoneInfo(name)
    return all(
        dt.datetime.fromtimestamp(second, zone).replace(tzinfo=None) == shown for second, shown in clocks
    )
