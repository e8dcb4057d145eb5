"""A rate as people write it."""

import re

from bridge.core.errors import UsageError

LONGEST_INTERVAL_SECONDS = 86400
_SECONDS_IN = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS_IN |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400}
_NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_RATE = re.compile(rf"({_NUMBER}) ?/ ?({_NUMBER})? ?(s|m|h|d|(?:sec|second|min|minute|hour|day)s?)", re.ASCII)


def interval_of(rate: str) -> float:
    """The seconds from one permit to the next."""
    if (found := _RATE.fullmatch(str(rate))) and float(found[1]):
        interval = float(found[2] or 1) * _SECONDS_IN[found[3].removesuffix("s") or "s"] / float(found[1])
        if 0 < interval <= LONGEST_INTERVAL_SECONDS:
            return interval
    raise UsageError(
        f"chunk.throttle() takes a rate of at least 1/d, such as '10/s', '600/h' or '40/15m', not {rate!r}"
    )
