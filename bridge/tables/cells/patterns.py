"""What each value of the option `formats` stands for. The command's parser imports this, so it is light."""

import datetime as dt
import re

PERCENT = "percent"
EPOCH_MICROSECONDS = {"epoch_s": 10**6, "epoch_ms": 10**3}
_SAMPLE = dt.datetime(2001, 11, 22, 13, 14, 15, tzinfo=dt.UTC)


def has_date(pattern: str) -> bool:
    return bool(re.search("%[YyGFDcx]", pattern))


def type_of(spelling: str) -> str:
    """Of a new column, as the option `types` spells it."""
    if spelling == PERCENT:
        return "numeric"
    if spelling in EPOCH_MICROSECONDS or (has_date(spelling) and re.search("%[zZ]", spelling)):
        return "timestamptz"
    if not has_date(spelling):
        return "time"
    if re.search("%[HITRcX]", spelling):
        return "timestamp"
    return "date"


def is_valid(spelling: str) -> bool:
    """A pattern must read what it writes, and must give a date its year and an afternoon its hours."""
    if spelling == PERCENT or spelling in EPOCH_MICROSECONDS:
        return True
    try:
        read = dt.datetime.strptime(_SAMPLE.strftime(spelling), spelling)
    except (ValueError, re.error):
        return False
    if has_date(spelling):
        return read.month == _SAMPLE.month and read.hour in (0, _SAMPLE.hour)
    return (read.month, read.day, read.hour) == (1, 1, _SAMPLE.hour)
