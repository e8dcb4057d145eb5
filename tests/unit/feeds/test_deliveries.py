"""From a folder's listing to imports, in order; and when a feed is overdue."""

from datetime import datetime
from pathlib import Path

import pytest

from bridge.feeds.deliveries import find_deliveries, order_of
from bridge.feeds.due import Schedule
from bridge.feeds.feed import Feed
from bridge.sources.versions import Entry


def deliveries(paths, **keys):
    feed = Feed("f", Path(), {"source": "in", "table": "t", **keys})
    found = find_deliveries(feed, {path: Entry("1", 0) for path in paths.split()})
    return feed, sorted(found.values(), key=order_of)


@pytest.mark.parametrize(
    ("keys", "paths", "expected"),
    [
        (
            {"files": "p-{n}.csv"},
            "p-10.csv p-9.csv p-100.csv q-1.csv sub/p-1.csv",
            "p-9.csv p-10.csv p-100.csv",
        ),
        (
            {"files": "{day:%d.%m.%Y}.csv"},
            "01.02.2026.csv 31.01.2026.csv x.csv",
            "31.01.2026.csv 01.02.2026.csv",
        ),
        ({"files": "*-{n}.csv"}, "a-2.csv b-1.csv", "b-1.csv a-2.csv"),
        ({"files": "{day}/x-{day}.csv"}, "1/x-1.csv 1/x-2.csv", "1/x-1.csv"),
        ({"files": "[a]+{n}.csv"}, "[a]+1.csv a+1.csv", "[a]+1.csv"),
        ({}, "a.csv .b.csv c.csv.part d.csv.filepart ~$e.xlsx _SUCCESS Thumbs.db", "a.csv"),
        ({"files": "*.tmp"}, "a.tmp", "a.tmp"),
        ({"files": "**/*.csv"}, "a.csv b/c/d.csv b/_temporary/e.csv", "a.csv b/c/d.csv"),
        ({"marker": "{file}.ok", "checksum": "SUMS"}, "a.csv a.csv.ok b.csv.ok SUMS", "a.csv"),
        ({"files": "o-{day}.csv", "marker": "o-{day}.done"}, "o-1.csv o-2.csv", "o-1.csv o-2.csv"),
        ({"files": "{day}/*", "marker": "DONE"}, "1/a.csv 1/b.csv 1/DONE 2/a.csv", "1/a.csv+1/b.csv 2/a.csv"),
        (
            {"files": "{d:%Y/%m}/{n}.csv", "marker": "OK"},
            "2026/01/1.csv 2026/01/2.csv",
            "2026/01/1.csv+2026/01/2.csv",
        ),
        (
            {"files": "{day}-{n}.csv", "marker": "ok/{day}"},
            "1-1.csv 1-2.csv 2-1.csv",
            "1-1.csv+1-2.csv 2-1.csv",
        ),
    ],
)
def test_which_files_load_together_and_in_what_order(keys, paths, expected):
    _, found = deliveries(paths, **keys)
    assert ["+".join(delivery.versions) for delivery in found] == expected.split()


def test_parts_fill_the_options():
    constants = {"day": "{day}", "month": "{day:%Y-%m}", "file": "{file}", "text": "{{shop}}"}
    keys = {
        "files": "{shop}/{day:%Y%m%d}.csv",
        "marker": "{day}.ok",
        "table": "t_{shop}",
        "constants": constants,
    }
    feed, [wrong, found] = deliveries("n/20260105.csv n/20261345.csv", **keys)
    options = feed.options_for(found.name, found.parts)
    assert (options["table"], found.marker) == ("t_n", "n/20260105.ok")
    assert list(options["constants"].values()) == ["2026-01-05", "2026-01", "20260105.csv", "{shop}"]
    assert "'20261345' in its name is no date" in wrong.problem


def at(text):
    """The 5th of January 2026 is a Monday."""
    return text and datetime.fromisoformat(f"2026-01-{text}:00+01:00").timestamp()


@pytest.mark.parametrize(
    ("now", "last", "before", "is_overdue"),
    [
        ("06 07", None, None, True),
        ("06 05", "05 05", "02 05", False),
        ("06 07", "05 05", "02 05", True),
        ("06 07", "06 05", "05 05", False),
        ("06 10", "06 09", "05 05", False),
        ("06 07", "05 09", "02 05", True),  # Monday's came late, and Tuesday's has not come
        ("06 07", "05 09", "05 05", False),  # Monday's was on time, so this is Tuesday's
        ("06 07", "05 22", None, False),
        ("11 12", "09 05", "08 05", False),  # nothing is due at the weekend
    ],
)
def test_overdue(now, last, before, is_overdue):
    assert Schedule("0 6 * * 1-5", "Europe/Berlin").is_overdue(at(now), at(last), at(before)) is is_overdue
