"""Numbers as people write them, and the columns that hold them."""

import decimal
import math
import re
import struct
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from bridge.tables.cells.base import BadValue, Converter, joined, number_matches

EXACT = decimal.Context(decimal.MAX_PREC, decimal.ROUND_HALF_UP, decimal.MIN_EMIN, decimal.MAX_EMAX)
_GROUP_MARK = {".": ",", ",": "."}
_FLOAT_DIGITS = {32: 6, 64: 15}  # every decimal with this many survives the float
_NOT_FINITE = re.compile(r"nan|[+-]?inf(inity)?", re.I | re.A)
_SHORTENED = re.compile(r"-?[1-9](?:[.,](?P<fraction>\d+))?[eE]\+(?P<exponent>\d{1,3})", re.A)


def _grammar(mark: str) -> re.Pattern[str]:
    thousands = (
        rf"[1-9]\d{{0,2}}(?P<group>[{_GROUP_MARK[mark]} '\u2019\xa0\u202f])\d{{3}}(?:(?P=group)\d{{3}})*"
    )
    lakhs = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    return re.compile(
        rf"(?P<sign>[+-]?) *(?=[{mark}]?\d)(?P<whole>\d*|{thousands}{lakhs})"
        rf"(?:[{mark}](?P<fraction>\d*))?(?P<exponent>[eE][+-]?\d{{1,4}})?",
        re.A,
    )


_GRAMMARS = {mark: _grammar(mark) for mark in ".,"}


def parse(text: str, mark: str) -> tuple[Decimal, bool] | None:
    """The number that `text` is with this decimal mark, and whether it has leading zeros."""
    text = text.replace("\u2212", "-")
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1].rstrip()}"
    elif text.endswith("-"):
        text = f"-{text[:-1].rstrip()}"
    found = _GRAMMARS[mark].fullmatch(text)
    if not found:
        return None
    whole = "".join(filter(str.isdigit, found["whole"])) or "0"
    number = Decimal(f"{found['sign']}{whole}.{found['fraction'] or ''}{found['exponent'] or ''}")
    return number, len(whole) > 1 and whole.startswith("0")


def parse_with_mark(text: str, mark: str | None) -> tuple[Decimal, bool]:
    """As `parse`, but raises `BadValue`. With no mark, it reads a point and no comma."""
    if mark is not None or "," not in text:
        parsed = parse(text, mark or ".")
        if parsed:
            return parsed
    for other in ".,":
        if parse(text, other):
            raise BadValue(f"is a number only with decimal={other!r}")
    if text.endswith("%"):
        raise BadValue("is not a number; formats (--formats COLUMN=percent) reads 4.15% as 0.0415")
    raise BadValue("is not a number")


def is_shortened(text: str) -> bool:
    """Whether it is a long number with its last digits gone, as a spreadsheet's 4.00638E+12."""
    found = _SHORTENED.fullmatch(text)
    if found is None:
        return False
    fraction, exponent = found["fraction"] or "", int(found["exponent"])
    if not fraction:  # R writes an exact 1e+12
        return "E" in text and exponent >= 11
    return exponent >= 8 and len(fraction) < exponent


def _survives(number: Decimal, held: float) -> bool:
    """Whether the float, printed to as many digits as the number has, is the number."""
    digits = len(number.normalize(EXACT).as_tuple().digits)
    return Decimal(repr(held)) == number or Decimal(f"{held:.{digits - 1}e}") == number


def _all_plain_digits(cells: pa.Array, most: int) -> bool:
    """For ids and counts, quicker than a regular expression."""
    lengths = pc.binary_length(cells)
    shortest, longest = pc.min_max(lengths).values()
    return bool(
        shortest.as_py()
        and longest.as_py() <= most
        and joined(cells).isdigit()
        and not pc.starts_with(cells, "0").true_count
    )


class _Number(Converter):
    def respell(self, cells: pa.Array) -> pa.Array:
        mark = self.reading.decimal
        if mark is None or (mark == "." and b"," not in joined(cells)):
            return cells
        group = _GROUP_MARK[mark]
        usual = number_matches(cells, rf"-?(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)(?:[{mark}]\d+)?")
        # The others must not look clean: 1.5 is no number where the mark is a comma.
        return pc.if_else(usual, pc.replace_substring(pc.replace_substring(cells, group, ""), mark, "."), "?")

    def number(self, text: str) -> Decimal:
        number, padded = parse_with_mark(text, self.reading.decimal)
        if padded and not self.reading.zero_padded:
            self.lose("would lose its leading zeros", "strips them", "make the column text")
        return number

    def rounded(self, number: Decimal, scale: int) -> Decimal:
        nearest = number.quantize(Decimal(1).scaleb(-scale), context=EXACT)
        if nearest != number:
            self.lose("would be rounded", "rounds it", self.widening)
        return nearest

    def require_all_digits(self, text: str) -> None:
        if is_shortened(text) and not self.reading.lossy:
            raise BadValue(
                "has lost its last digits, as when a spreadsheet saves a long id; export the column again "
                "as text, or if it is a round amount, allow_lossy loads it"
            )

    def out_of_range(self) -> BadValue:
        return BadValue(f"is out of range for {self.column.sql}")


class Integers(_Number):
    @property
    def _range(self) -> range:
        bits = self.column.bits
        if self.column.unsigned:
            return range(2**bits)
        return range(-(2 ** (bits - 1)), 2 ** (bits - 1))

    def clean(self, cells: pa.Array) -> pa.Array | None:
        digits = len(str(self._range.stop)) - 1
        if _all_plain_digits(cells, digits):
            return None
        if not digits:
            return number_matches(cells, "0")
        sign = "" if self.column.unsigned else "-?"
        return number_matches(cells, rf"0|{sign}[1-9]\d{{0,{digits - 1}}}")

    def read(self, text: str) -> str:
        whole = int(self.rounded(self.number(text), 0))
        if whole not in self._range:
            raise BadValue(f"is out of range for {self.column.sql}; {self.widening}")
        self.require_all_digits(text)
        return str(whole)


class Decimals(_Number):
    def clean(self, cells: pa.Array) -> pa.Array | None:
        precision, scale = self.column.precision, self.column.scale or 0
        if precision is None:
            clean = number_matches(cells, r"-?(?:0|[1-9]\d*)(?:\.\d+)?")
        elif 0 <= scale < precision:
            fraction = rf"(?:\.\d{{1,{scale}}})?" if scale else ""
            clean = number_matches(cells, rf"-?(?:0|[1-9]\d{{0,{precision - scale - 1}}}){fraction}")
        else:
            clean = number_matches(cells, "0")
        if self.column.as_float:
            return pc.and_(clean, pc.less_equal(pc.binary_length(cells), _FLOAT_DIGITS[64]))
        return clean

    def read(self, text: str) -> str:
        number = self.number(text)
        if self.column.precision is not None:
            scale = self.column.scale or 0
            number = self.rounded(number, scale)
            if not scale:
                self.require_all_digits(text)
            if number and number.adjusted() >= self.column.precision - scale:
                raise self.out_of_range()
        if self.column.as_float:
            if number.copy_abs() < 2**63 and number == int(number):
                return str(int(number))
            if math.isinf(float(number)):
                raise self.out_of_range()
            if Decimal(repr(float(number))) != number:
                self.lose("would be rounded to a float", "rounds it", self.widening)
        return f"{number:f}"


class Floats(_Number):
    def clean(self, cells: pa.Array) -> pa.Array | None:
        if self.column.scale is not None:
            return number_matches(cells, "0")
        short = pc.less_equal(pc.binary_length(cells), _FLOAT_DIGITS[self.column.bits] + 1)
        clean = pc.and_(short, number_matches(cells, r"-?(?:(?:0|[1-9]\d*)\.\d+|0|[1-9]\d{0,14})"))
        if self.column.bits == 32 or not clean.false_count:
            return clean
        # Programs print a double with up to 17 digits, and then it prints the same again.
        numbers = pc.if_else(number_matches(cells, r"-?\d+(?:\.\d+)?(?:e[+-]\d\d?)?"), cells, "0")
        return pc.or_(clean, pc.equal(numbers.cast(pa.float64()).cast(pa.string()), cells))

    def read(self, text: str) -> str:
        if _NOT_FINITE.fullmatch(text):
            if not self.column.holds_nan:
                raise BadValue(f"is not a finite number, which {self.column.sql} needs")
            return repr(float(text))
        number = self.number(text)
        if self.column.scale is not None:
            number = self.rounded(number, self.column.scale)
        held = float(number)
        if self.column.bits == 32:
            try:
                (held,) = struct.unpack("<f", struct.pack("<f", held))
            except OverflowError:
                held = math.inf
        if math.isinf(held):
            raise self.out_of_range()
        if not _survives(number, held):
            self.lose("would be rounded", "rounds it", self.widening)
        return repr(held)
