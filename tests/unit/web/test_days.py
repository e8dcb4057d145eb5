from datetime import date

import pytest

from bridge.web.days import gaps_in
from bridge.web.places import Place

TODAY = date(2026, 1, 20)


def missing(*places):
    return [(gap.day.day, gap.slice, gap.days) for gap in gaps_in(dict(enumerate(places)), TODAY)]


@pytest.mark.parametrize(
    ("days", "gaps"),
    [
        ([14, 15, 18], [(16, "", 2), (19, "", 1)]),
        ([18, 19], []),  # today's may be yet to come
        ([16], [(17, "", 3)]),
        ([1, 8], [(15, "", 1)]),
        ([1, 11], []),
    ],
)
def test_missing_days_follow_the_feeds_own_rhythm(days, gaps):
    assert missing(*(Place(date(2026, 1, day)) for day in days)) == gaps


def test_a_single_import_that_names_no_day_lacks_none():
    assert missing(Place(date(2026, 1, 3), is_stated=False)) == []


def test_each_slice_has_its_own_days():
    days = [("north", 18), ("north", 19), ("south", 17), ("south", 18)]
    places = [Place(date(2026, 1, day), frozenset({("shop", shop)})) for shop, day in days]
    assert missing(*places) == [(19, "shop=south", 1)]
