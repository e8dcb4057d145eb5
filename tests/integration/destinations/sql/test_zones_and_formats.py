import datetime as dt

import pytest
import sqlalchemy as sa

from bridge.core.errors import SourceError, UsageError
from bridge.database.engine import Database
from bridge.destinations.options import TableOptions

LOS_ANGELES = "America/Los_Angeles"
IN_UTC = {
    "2026-01-05 10:00:00 PST": "2026-01-05 18:00:00",
    "Sun Jul 5 10:00:00 PDT 2026": "2026-07-05 17:00:00",
    "2026-11-01 01:30 PDT": "2026-11-01 08:30:00",
    "2026-11-01 01:30 PST": "2026-11-01 09:30:00",
    "2026-01-05T10:00:00.250": "2026-01-05 18:00:00.25",
    "2026-07-05 10:00:00": "2026-07-05 17:00:00",
    "2050-07-05 10:00:00": "2050-07-05 17:00:00",
    "5 Jan 2026": "2026-01-05 08:00:00",
    "2026-01-05 10:00:00Z": "2026-01-05 10:00:00",
    "2026-01-05 10:00 GMT-3": "2026-01-05 13:00:00",
    "Mon Jan 05 2026 10:00:00 GMT+0100 (Central European Standard Time)": "2026-01-05 09:00:00",
}


def in_utc(value):
    moment = dt.datetime.fromisoformat(str(value))
    return moment if moment.tzinfo else moment.replace(tzinfo=dt.UTC)


def test_a_timezone_places_abbreviations_and_times_with_no_zone(db):
    source = "id,at\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(IN_UTC))
    assert db.load(source, timezone=LOS_ANGELES) == {}
    assert [in_utc(at) for _, at in db.rows()] == list(map(in_utc, IN_UTC.values()))


@pytest.mark.parametrize("session_zone", ["SYSTEM", "+05:30"])
def test_a_timestamp_column_of_mariadb_gets_the_right_instant(local, mariadb_url, session_zone):
    url = sa.make_url(mariadb_url).update_query_dict({"init_command": f"SET time_zone = '{session_zone}'"})
    database = Database(url.render_as_string(hide_password=False))
    with database.transaction() as connection:
        connection.exec_driver_sql("CREATE TABLE t (id integer, at timestamp(6) NULL)")
    expected = {cell: at for cell, at in IN_UTC.items() if not cell.startswith("2050")}
    rows = [{"id": str(n), "at": cell} for n, cell in enumerate(expected)]
    target = url.render_as_string(hide_password=False)
    local.schedule(rows, table="t", timezone=LOS_ANGELES, database_url=target).wait()
    with database.transaction() as connection:
        found = connection.exec_driver_sql("SELECT UNIX_TIMESTAMP(at) FROM t ORDER BY id").scalars().all()
    assert found == [in_utc(at).timestamp() for at in expected.values()]


@pytest.mark.parametrize(
    ("sql_type", "cell", "timezone", "expected"),
    [
        ("timestamptz", "2026-01-05 10:00 PST", None, "--timezone"),
        ("timestamptz", "2026-01-05 10:00 CET", LOS_ANGELES, "was in PST then"),
        ("timestamptz", "2026-11-01 01:30:00", LOS_ANGELES, "no single UTC offset"),
        ("timestamptz", "2026-03-08 02:30:00", LOS_ANGELES, "no single UTC offset"),
        ("timestamp", "2026-11-01 01:30:00", LOS_ANGELES, "2026-11-01 01:30:00"),
        ("timestamp", "2026-01-05 10:00 PST", LOS_ANGELES, "2026-01-05 10:00:00"),
    ],
)
def test_doubtful_times_and_columns_with_no_zone(sqlite, sql_type, cell, timezone, expected):
    assert expected in sqlite.load_cells(sql_type, [cell], timezone=timezone)[cell]


@pytest.mark.parametrize("name", ["Berlin", "", "../etc", "Europe", 1])
def test_an_unknown_timezone_is_refused(name):
    with pytest.raises(UsageError, match="timezone must be"):
        TableOptions(timezone=name)


@pytest.mark.parametrize(
    ("sql_type", "spelling", "expected"),
    [
        ("date", "%m%d%Y", {"01312026": "2026-01-31", "2026-02-01": "2026-02-01", "1112026": "does not fit"}),
        ("date", "%Y-%d-%m", {"2026-01-02": "2026-02-01", "2026-01-31": "does not fit"}),
        ("date", "%b %d, %y", {"Jan 5, 26": "2026-01-05"}),
        ("time", "%H%M %Z", {"0930 PST": "is not a time of day"}),
        ("time", "%H%M", {"0930": "09:30:00", "930": "does not fit"}),
        (
            "timestamptz",
            "%d%m%Y %H:%M %Z",
            {"05012026 10:00 UTC": "10:00:00+00:00", "05012026 10:00 PST": "PST"},
        ),
        (
            "timestamptz",
            "epoch_s",
            {"1767607200": "2026-01-05 10:00:00+00:00", "1767607200000": "does not fit"},
        ),
        ("timestamp", "epoch_ms", {"1767607200250": "2026-01-05 10:00:00.25", "1.76761E+12": "does not fit"}),
        (
            "decimal_text",
            "percent",
            {"4.15%": "0.0415", "(1.5 %)": "-0.015", "0": "0.00", "4": "no percent sign"},
        ),
        ("decimal_text", "percent", {"4,15 %": "0.0415", "1,250%": "0.01250"}),
    ],
)
def test_formats(sqlite, sql_type, spelling, expected):
    for cell, landed in sqlite.load_cells(sql_type, list(expected), formats={"v": spelling}).items():
        assert expected[cell] in landed


@pytest.mark.parametrize(
    ("sql_type", "cell", "advice"),
    [("date", "01312026", "%m%d%Y"), ("timestamp", "1767607200", "epoch_s"), ("numeric", "4.15%", "percent")],
)
def test_a_reject_names_formats(sqlite, sql_type, cell, advice):
    assert f"--formats COLUMN={advice}" in sqlite.load_cells(sql_type, [cell])[cell]


def test_formats_type_a_new_table_from_text_or_json(db):
    formats = {"day": "%m%d%Y,at=epoch_s", "Rate": "percent"}
    assert db.load("day,at,Rate (%)\n01312026,1767607200,4%\n", formats=formats) == {}
    assert db.load([{"day": "01312026", "at": 1767607200, "Rate (%)": "4%"}], formats=formats) == {}
    assert list(db.families().values()) == ["date", "timestamp", "decimal"]
    ((day, at, rate),) = set(db.rows())
    assert (str(day), in_utc(at), float(rate)) == ("2026-01-31", in_utc("2026-01-05 10:00"), 0.04)


def test_formats_that_cannot_work_are_refused(sqlite):
    for spelling in ("MMDDYYYY", "%m%d", "%Y-%M-%d", "%I:%M", "%Q"):
        with pytest.raises(UsageError, match="strptime"):
            TableOptions(formats={"day": spelling})
    sqlite.run("CREATE TABLE t (day integer)")
    with pytest.raises(SourceError, match="formats names 'dya'"):
        sqlite.load("day\n1\n", formats={"dya": "epoch_s"})
    with pytest.raises(UsageError, match="of the type integer"):
        sqlite.load("day\n1\n", formats={"day": "epoch_s"})
