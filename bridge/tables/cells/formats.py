"""The spellings that the option `formats` names. Each is rewritten as text that needs no option."""

import datetime as dt
import re
import zoneinfo
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from bridge.tables.cells import moments, numbers
from bridge.tables.cells.base import BadValue, Converter, Reading, rewrite_each
from bridge.tables.cells.patterns import EPOCH_MICROSECONDS, PERCENT, has_date

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_PACKED_NUMBERS = re.compile(r"(?:%[YymdjHMS]){2,}")


def without_percent_sign(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, r"[\s\p{Zs}]*%", "", max_replacements=1)


class Formatted(Converter):
    """Rewrites each cell, and leaves the rest to the converter of its column."""

    def __init__(self, plain: Converter, reading: Reading) -> None:
        super().__init__(plain.column, reading)
        self._plain = plain

    def convert(self, cells: pa.Array) -> tuple[pa.Array, dict[int, str]]:
        rewritten, problems = rewrite_each(cells, self.read_cell)
        converted, unfit = self._plain.convert(rewritten)
        return converted, unfit | problems

    def read(self, text: str) -> str:
        spelling = self.reading.format
        assert spelling
        if spelling == PERCENT:
            return self._read_percent(text)
        try:
            if spelling in EPOCH_MICROSECONDS:
                return self._read_epoch(text, EPOCH_MICROSECONDS[spelling])
            return _read_pattern(text, spelling)
        except (ValueError, OverflowError):
            # A workbook's or a transform's true dates come as ISO text.
            if re.match(moments.ISO_DATE + "|[0-9]{4}-02-29", text) and not spelling.startswith("%Y-"):
                return text
            raise BadValue(f"does not fit {spelling!r}, which formats gives its column") from None

    def _read_percent(self, text: str) -> str:
        digits, signs = re.subn(r"\s*%", "", text, count=1)
        number, _ = numbers.parse_with_mark(digits.strip(), self.reading.decimal)
        if number and not signs:
            raise BadValue("has no percent sign, which formats asks of its column")
        return f"{number.scaleb(-2, numbers.EXACT):f}"

    def _read_epoch(self, text: str, unit: int) -> str:
        if not re.fullmatch(r"-?[0-9]{1,16}(\.[0-9]{1,9})?", text):
            raise ValueError(text)
        microseconds = Decimal(text) * unit
        if microseconds != int(microseconds):
            self.lose("would lose part of its second", "cuts it")
        moment = _EPOCH + dt.timedelta(microseconds=int(microseconds))
        if self.reading.timezone and self.column.zone == "none":
            moment = moment.astimezone(zoneinfo.ZoneInfo(self.reading.timezone)).replace(tzinfo=None)
        return str(moment)


def _read_pattern(text: str, pattern: str) -> str:
    abbreviation = ""
    if "%Z" in pattern:  # strptime knows only this machine's zone, and drops it
        words = re.findall(r"(?<![A-Za-z])[A-Z]{3,5}(?![A-Za-z])", text)
        if not words:
            raise ValueError(text)
        abbreviation = words[-1]
        pattern = pattern.replace("%Z", abbreviation)
    moment = dt.datetime.strptime(text, pattern)
    # 1112026 is 11 January or 1 November, and strptime would pick one.
    if any(moment.strftime(packed) not in text for packed in _PACKED_NUMBERS.findall(pattern)):
        raise ValueError(text)
    plain = str(moment) if has_date(pattern) else str(moment.timetz())
    if abbreviation and moment.tzinfo is None:
        return f"{plain} {abbreviation}"
    return plain
