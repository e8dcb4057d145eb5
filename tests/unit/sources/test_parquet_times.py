"""Dates and timestamps as Spark and Hive store them."""

import datetime as dt
import struct
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bridge.cli.output import Output
from bridge.cli.preview import preview
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from tests.unit.sources.reading import read

FAR = [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59, 999_999), None]
SPARK = "org.apache.spark."


def parquet(values, marks=None, int96=False):
    pq.write_table(pa.table({"v": values}, metadata=marks), "in.pq", use_deprecated_int96_timestamps=int96)
    return "in.pq"


@pytest.mark.parametrize("values", [FAR, [FAR], [{"until": FAR[1]}]])
def test_int96_keeps_the_first_and_the_last_year(values):
    result = read(parquet(values, int96=True))
    assert ([row["v"] for row in result.rows], result.warnings) == (values, [])


def as_pyarrow_18_wrote(values):
    """Before 1970, with the day after and a negative time of day."""
    table = pa.table({"n": range(len(values)), "v": values})
    plain = {"compression": None, "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, "in.pq", use_deprecated_int96_timestamps=True, **plain)
    content, day = Path("in.pq").read_bytes(), 86_400 * 10**9
    for nanoseconds in set(table["v"].cast(pa.int64()).drop_null().to_pylist()):
        days, time = divmod(nanoseconds * (1000 if table["v"].type.unit == "us" else 1), day)
        if days < 0 and time:
            right, wrong = (struct.pack("<qI", time - day * n, days + 2_440_588 + n) for n in (0, 1))
            content = content.replace(right, wrong)
    Path("in.pq").write_bytes(content)
    return "in.pq"


def test_int96_times_before_1970_as_pyarrow_18_wrote_them():
    values = [
        dt.datetime(1960, 5, 1, 10, 0, 0, 5),
        dt.datetime(1500, 1, 1, 3),
        dt.datetime(2544, 1, 1, 1),
        *FAR,
    ]
    path = as_pyarrow_18_wrote(values * 3000)
    assert pq.read_table(path, coerce_int96_timestamp_unit="us")["v"][0].as_py().year == 2544
    result = read(path)
    assert ([row["v"] for row in result.rows], result.warnings) == (values * 3000, [])


@pytest.mark.parametrize("counts", [[10**18 + 1], [10**18 + 616], [-(10**17) + 1]])
def test_int96_keeps_nanoseconds(counts):
    values = pa.array(counts, pa.timestamp("ns"))
    [rows] = open_source(as_pyarrow_18_wrote(values), ReadOptions()).read()
    assert rows.data["v"].combine_chunks() == values


@pytest.mark.parametrize(
    "marks",
    [{f"{SPARK}legacyDateTime": ""}, {f"{SPARK}version": "2.4.8"}, {"writer.date.proleptic": "false"}],
)
def test_days_of_the_old_calendar_are_those_that_the_writer_showed(marks):
    shown = {-719_164: "0001-01-01", -171_597: "1500-02-28", -141_428: "1582-10-04", -141_427: "1582-10-15"}
    shown[-171_595] = "1500-03-01"
    result = read(parquet(pa.array(shown, pa.date32()), marks))
    assert ([str(row["v"]) for row in result.rows], result.warnings) == (list(shown.values()), [])


def test_the_new_calendar_is_left_alone():
    days = [dt.date(1500, 1, 1)]
    assert read(parquet(days, {f"{SPARK}version": "3.5.1"})).rows == [{"v": days[0]}]


@pytest.mark.parametrize(("zone", "warnings"), [("UTC", 0), ("Europe/Paris", 1)])
def test_old_timestamps_are_rebased_and_their_zone_is_doubted(zone, warnings):
    marks = {f"{SPARK}legacyINT96": "", f"{SPARK}version": "3.5.1", f"{SPARK}timeZone": zone}
    result = read(parquet([dt.datetime(1500, 1, 10, 5)], marks, int96=True))
    assert (result.rows, len(result.warnings)) == ([{"v": dt.datetime(1500, 1, 1, 5)}], warnings)


def test_old_days_inside_a_list_are_named():
    assert (
        "old calendar" in read(parquet([[dt.date(1500, 1, 1)]], {f"{SPARK}legacyDateTime": ""})).warnings[0]
    )


def test_a_preview_shows_what_python_cannot_hold(capsys):
    path = parquet(pa.array([10**18 + 1], pa.timestamp("ns")))
    assert preview(Output(as_json=False), [path], None, 5) == 0
    assert "2001-09-09 01:46:40.000000001" in capsys.readouterr().out
