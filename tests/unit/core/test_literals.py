import datetime as dt
import uuid
import zoneinfo
from decimal import Decimal

import pytest

from bridge.core import literals

VALUES = [
    *(
        None,
        True,
        -3,
        2**70,
        -1.5,
        float("inf"),
        -float("inf"),
        "é\n\ud800",
        b"\0",
        Decimal("1.10"),
        uuid.UUID(int=1),
    ),
    *(dt.date(2026, 1, 31), dt.time(1, 2), dt.timedelta(-1, 5), dt.datetime(2026, 1, 31, tzinfo=dt.UTC)),
    dt.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin")),
    dt.datetime(2026, 1, 31, tzinfo=dt.timezone(dt.timedelta(hours=-3))),
    *((), (1,), set(), {1}, frozenset({(1, 2)}), {1: [{"a": None}]}),
]


def test_every_value_of_a_row_is_read_back():
    assert repr(literals.read(repr(VALUES))) == repr(VALUES)


@pytest.mark.parametrize("text", ["", "name", "1 +", "print(1)", "Decimal('x')", "{**{}}", "set.add"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="not a Python value"):
        literals.read(text)
