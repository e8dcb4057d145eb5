"""Converted schedules on the real Quartz, against croniter, with which Airflow reads cron."""

import subprocess
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from bridge.dolphin import cron
from bridge.dolphin.problem import Unconvertible
from devstack.programs import PROGRAMS
from tests.fixtures.missing import required

pytestmark = pytest.mark.xdist_group("quartz")
seeded = settings(max_examples=300, derandomize=True, database=None, deadline=None)
COUNT = 20
ZONES = [UTC, ZoneInfo("Asia/Kolkata"), ZoneInfo("Asia/Tokyo"), timezone(-timedelta(hours=3, minutes=30))]
moments = st.builds(
    lambda moment, zone: moment.replace(microsecond=0, tzinfo=zone),
    st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)),
    st.sampled_from(ZONES),
)


@pytest.fixture(scope="module")
def fire_times():
    with required():
        command = ["java", "-cp", PROGRAMS["quartz"].path(), Path(__file__).with_name("FireTimes.java")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

        def ask(expression, zone, after, count=COUNT):
            print(expression, zone, int(after.timestamp()), count, sep="|", file=java.stdin, flush=True)
            return [int(word) for word in java.stdout.readline().split()]

        yield ask


def fields(low, high, names=()):
    numbers = st.integers(low, high)
    single = numbers.map(str) | st.sampled_from(names) if names else numbers.map(str)
    spans = st.lists(numbers, min_size=2, max_size=2, unique=True).map(sorted).map("{0[0]}-{0[1]}".format)
    stepped = st.builds(
        "{}/{}".format, st.just("*") | spans | st.integers(low, high - 2), st.integers(1, high)
    )
    return st.just("*") | st.lists(single | spans | stepped, min_size=1, max_size=3).map(",".join)


days = st.one_of(
    st.tuples(fields(1, 28) | st.just("L"), st.just("*")),
    st.tuples(
        st.just("*"), fields(0, 7, ["sun", "MON", "Sat"]) | st.sampled_from(["5#2", "0#1", "L5", "fri-mon"])
    ),
)
crons = st.builds(
    "{0} {1} {2[0]} {3} {2[1]}".format, fields(0, 59), fields(0, 23), days, fields(1, 12, ["jan", "DEC"])
)


def in_airflow(expression, after, count=COUNT):
    times = croniter(expression, after)
    return [int(times.get_next(float)) for _ in range(count)]


@seeded
@given(expression=crons, after=moments)
@example(expression="30 2 * * 0,7", after=datetime(2024, 2, 27, tzinfo=UTC))
@example(expression="0 22-2 31 * *", after=datetime(2024, 1, 31, tzinfo=UTC))
def test_cron_fires_at_the_same_times(fire_times, expression, after):
    try:
        quartz = cron.to_quartz(expression)
    except Unconvertible:
        assume(False)
    times = fire_times(quartz, cron.zone_name(after), after)
    assert len(times) > 5
    assert times == in_airflow(expression, after, len(times))
    if (period := cron.period(quartz)) and period.minutes:
        assert {later - earlier for earlier, later in pairwise(times)} == {period.minutes * 60}


@pytest.mark.parametrize("preset", ["@hourly", "@daily", "@weekly", "@monthly", "@yearly", "30 6 * * *"])
def test_presets_follow_the_clocks_of_their_zone(fire_times, preset):
    after = datetime(2024, 3, 25, tzinfo=ZoneInfo("Europe/Amsterdam"))
    assert fire_times(cron.to_quartz(preset), cron.zone_name(after), after) == in_airflow(preset, after)


@seeded
@given(
    count=st.sampled_from([1, 2, 3, 4, 6, 12]),
    unit=st.sampled_from(
        [timedelta(seconds=5), timedelta(minutes=1), timedelta(minutes=5), timedelta(hours=2)]
    ),
    start=moments,
)
@example(count=1, unit=timedelta(weeks=1), start=datetime(2024, 1, 1, 1, tzinfo=ZoneInfo("Asia/Tokyo")))
def test_a_timedelta_counts_from_the_start(fire_times, count, unit, start):
    delta = unit * count
    expected = [start.timestamp() + delta.total_seconds() * n for n in range(1, COUNT + 1)]
    assert fire_times(cron.to_quartz(delta, start), "UTC", start) == expected


@pytest.mark.parametrize(
    "schedule",
    [
        "0 0 1 * 1",
        "@once",
        "@continuous",
        "0 0 * *",
        "60 * * * *",
        "*/0 * * * *",
        "* * * * * 5",
        "",
        ["asset"],
    ]
    + [timedelta(minutes=minutes) for minutes in (0, 7, 90, 2 * 24 * 60)],
)
def test_what_quartz_cannot_express_is_refused(schedule):
    with pytest.raises(Unconvertible):
        cron.to_quartz(schedule, datetime(2024, 1, 1))
