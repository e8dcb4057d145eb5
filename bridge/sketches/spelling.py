"""One spelling for each value, so that a file has the same cells after a spreadsheet has saved it.

A cell's spelling depends on that cell alone. The tests of whole columns only save time.
"""

import contextlib
import datetime as dt
import functools
import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

_DIGITS = "0123456789"
_GROUPED_NUMBER = r"^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
_COMMA_NUMBER = r"^[-+]?\d+,\d+$"
_MOMENT = (
    r"^(?P<date>\d{1,4}[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d{1,4})?"
    r"(?P<time>[T ]?\d\d?:\d\d[\d:.]*(?: ?[AaPp][Mm]|Z|[-+][\d:]+)?)?$"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TIME = re.compile(
    r"[T ]?(\d+):(\d\d)(?::(\d\d)(?:\.(\d{1,6})0*)?)?(?: ?([ap])m|Z|([-+])(\d\d):?(\d\d)?)?", re.I
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_BOOLEANS = ("TRUE", "True", "FALSE", "False")
_EPOCH = dt.date(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


class Speller:
    """A number loses its idle zeros, and a date or a time becomes a count of microseconds."""

    def __init__(self, *, day_first: bool) -> None:
        self._day_first = day_first  # how to read a date such as 1/5/2026
        self.met_ambiguous_date = False
        self.met_day_first = False  # a date that can only be read so
        self.met_month_first = False

    def respell(self, cells: pa.Array) -> pa.Array:
        if not pc.ascii_is_decimal(cells).false_count:
            return pc.ascii_ltrim(cells, "0")
        may_be_number = pc.less(cells, ":")  # the character after 9
        return _split(cells, may_be_number, self._respell_numeric, _respell_booleans)

    def _respell_numeric(self, cells: pa.Array) -> pa.Array:
        if _are_fractions(cells):
            return pc.ascii_ltrim(pc.ascii_rtrim(pc.ascii_rtrim(cells, "0"), "."), "0")
        moments = _read_iso_moments(cells)
        if moments is not None:
            return moments
        unsigned = pc.ascii_ltrim(pc.ascii_rtrim(cells, " "), " +-")
        mark = pc.ascii_trim(unsigned, _DIGITS)
        has_digits = pc.not_equal(mark, unsigned)
        is_number = pc.and_(has_digits, pc.or_(pc.equal(mark, "."), pc.equal(mark, "")))
        return _split(cells, is_number, _respell_numbers, self._respell_others)

    def _respell_others(self, cells: pa.Array) -> pa.Array:
        encoded = cells.dictionary_encode()
        distinct = encoded.dictionary
        has_comma = pc.match_substring(distinct, ",")
        return _split(distinct, has_comma, _respell_commas, self._respell_moments).take(encoded.indices)

    def _respell_moments(self, cells: pa.Array) -> pa.Array:
        dates, times = pc.extract_regex(cells, _MOMENT).flatten()
        moments = pc.add(_map_distinct(dates, self._read_date), _map_distinct(times, _read_time))
        return pc.coalesce(moments.cast(pa.string()), cells)

    def _read_date(self, text: str) -> int | None:
        if not text:
            return 0
        first, middle, last = re.split("[-/.]", text.lower())
        if middle in _MONTHS:
            middle = str(_MONTHS.index(middle) + 1)
            is_day_first = True
        elif middle.isdigit():
            is_day_first = "." in text
        else:
            return None
        if len(first) == 4:
            return _count_date(first, middle, last)
        if len(first) == 3 or len(last) not in (2, 4):
            return None
        by_day, by_month = _count_date(last, middle, first), _count_date(last, first, middle)
        if is_day_first or by_day == by_month:
            return by_day
        if by_month is None:
            self.met_day_first = True
            return by_day
        if by_day is None:
            self.met_month_first = True
            return by_month
        self.met_ambiguous_date = True
        return by_day if self._day_first else by_month


def _are_fractions(cells: pa.Array) -> bool:
    """Whether each is digits around one point. A lone point is no number."""
    if "." not in cells[0].as_py() or pc.min(pc.binary_length(cells)).as_py() < 2:
        return False
    return not pc.equal(pc.ascii_trim(cells, _DIGITS), ".").false_count


def _respell_numbers(cells: pa.Array) -> pa.Array:
    def trim_fraction(numbers: pa.Array) -> pa.Array:
        return pc.ascii_rtrim(pc.ascii_rtrim(numbers, " 0"), ".")

    def trim_whole(numbers: pa.Array) -> pa.Array:
        return pc.ascii_rtrim(numbers, " ")

    trimmed = _split(cells, pc.match_substring(cells, "."), trim_fraction, trim_whole)
    return pc.ascii_ltrim(trimmed, " +0")


def _respell_commas(cells: pa.Array) -> pa.Array:
    for pattern, mark in ((_GROUPED_NUMBER, ""), (_COMMA_NUMBER, ".")):
        numbers = _respell_numbers(pc.replace_substring(cells, ",", mark))
        cells = pc.if_else(pc.match_substring_regex(cells, pattern), numbers, cells)
    return cells


def _respell_booleans(cells: pa.Array) -> pa.Array:
    if pc.min(pc.binary_length(cells)).as_py() > len("false"):
        return cells
    is_boolean = pc.is_in(cells, pa.array(_BOOLEANS))
    if not is_boolean.true_count:
        return cells
    return pc.if_else(is_boolean, pc.ascii_lower(cells), cells)


def _read_iso_moments(cells: pa.Array) -> pa.Array | None:
    """None unless Arrow's own parser takes them all."""
    if not _ISO_DATE.match(cells[0].as_py()):
        return None
    for type in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with contextlib.suppress(pa.ArrowInvalid):
            cells.slice(0, 1).cast(type)  # a cast that fails is slow
            return cells.cast(type).cast(pa.int64()).cast(pa.string())
    return None


def _count_date(year: str, month: str, day: str) -> int | None:
    number = int(year)
    if len(year) == 2:
        number += 2000 if number < 69 else 1900
    try:
        return (dt.date(number, int(month), int(day)) - _EPOCH) // _MICROSECOND
    except ValueError:
        return None


@functools.lru_cache(2**12)
def _read_time(text: str) -> int | None:
    if not text:
        return 0
    found = _TIME.fullmatch(text)
    if not found:
        return None
    hours, minutes, seconds, fraction, half, sign, zone_hours, zone_minutes = found.groups("0")
    hour = int(hours)
    if half != "0":
        hour = hour % 12 + 12 * (half.lower() == "p")
    zone = int(zone_hours) * 60 + int(zone_minutes)
    minute = hour * 60 + int(minutes) + (zone if sign == "-" else -zone)
    return (minute * 60 + int(seconds)) * 10**6 + int(fraction.ljust(6, "0"))


def _map_distinct(cells: pa.Array, read: Callable[[str], int | None]) -> pa.Array:
    encoded = cells.dictionary_encode()
    return pa.array(map(read, encoded.dictionary.to_pylist()), pa.int64()).take(encoded.indices)


def _split(
    cells: pa.Array,
    chosen: pa.Array,
    for_chosen: Callable[[pa.Array], pa.Array],
    for_others: Callable[[pa.Array], pa.Array],
) -> pa.Array:
    """Each function gets only its own cells, and no null."""
    for mask, respell in ((chosen, for_chosen), (pc.invert(chosen), for_others)):
        if not mask.true_count:
            continue
        if mask.true_count == len(cells):
            return respell(cells)
        before = cells.filter(mask)
        after = respell(before)
        if after is not before:
            cells = pc.replace_with_mask(cells, mask, after)
    return cells
