"""What one column of a source holds, gathered over all of its chunks."""

import datetime as dt
import functools
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.sources.batches import whole
from bridge.sources.json_files.flat import FlatColumn
from bridge.tables.cells import currencies, forms, moments, spelling
from bridge.tables.cells.base import joined, matches, number_matches, shown
from bridge.tables.cells.formats import without_percent_sign
from bridge.tables.cells.forms import Form
from bridge.tables.cells.patterns import PERCENT
from bridge.tables.shapes import nulled

_PYTHON_TYPES = {
    str: "text",
    bool: "boolean",
    float: "double",
    bytes: "binary",
    dt.date: "date",
    dt.timedelta: "text",
    uuid.UUID: "uuid",
}
_NULL_WORD = r"\s*[(<\[]?(?:NULL|null)[)>\]]?\s*"


@dataclass
class Sighting:
    count: int
    place: int  # of the first
    text: str
    where: str  # the place, for people

    def __str__(self) -> str:
        return f"{shown(self.text)} on {self.where}"


class ColumnProfile:
    def __init__(
        self, family: str | None, nulls: list[str], spell_place: Callable[[int], str] = "line {}".format
    ) -> None:
        """`family` is that of its column in the table, or its format; None while its type is open."""
        self.forms: dict[Form, Sighting] = {}  # of its text
        self.types: set[str] = set()  # of its values, where the source has types
        self.currencies: dict[str, Sighting] = {}
        self.filled = 0  # cells of text that are not NULL
        self.null_word: Sighting | None = None
        self.nan: Sighting | None = None  # a float, which pandas writes for no value
        self.has_fractions = self.has_unsure_text = False  # as `Source` tells of a workbook
        self._may_be_text = family in (None, "text")
        self._open = family is None
        self._nulls = nulls
        self._spell_place = spell_place
        self._is_percent = family == PERCENT
        self._numbers = self._open or family in (*spelling.NUMERIC, PERCENT)
        self._dates = self._open or family in ("date", "timestamp")
        self._patterns: dict[Form, str] = {}
        if self._numbers:
            self._patterns |= forms.NUMBER_PATTERNS
        if self._dates:
            self._patterns |= forms.DATE_PATTERNS
        self._form_of = functools.lru_cache(4096)(self._read_form)

    @property
    def is_done(self) -> bool:
        return not self._patterns

    @property
    def null_among_values(self) -> Sighting | None:
        """A dump's word for NULL in a column of numbers or dates, where it can mean nothing else."""
        if self._open and (self.is_done or len(self.forms) == 1):
            return None
        return self.forms.get(forms.NULL_WORD)

    def see_text(self, cells: pa.Array, places: pa.ChunkedArray) -> None:
        cells = nulled(cells, self._nulls, empty=True)
        self.filled += len(cells) - cells.null_count
        if self._is_percent:
            cells = without_percent_sign(cells)
        if not self._open and self._is_unambiguous(cells):
            return
        if cells.null_count:
            cells, places = cells.drop_null(), places.filter(cells.is_valid())
        self._see_forms(cells, places, self._numbers)

    def see_null_words(self, column: pa.ChunkedArray, places: pa.ChunkedArray) -> None:
        """Only text would take a dump's word for NULL without a reject."""
        if not (self._may_be_text and self.is_done) or self.null_word or self.nan or "" in self._nulls:
            return
        is_float = pa.types.is_floating(column.type)  # whose NaN is pandas' word for it
        if is_float and not pc.any(pc.is_nan(column)).as_py():
            return
        cells = spelling.unwrapped(whole(column)).cast(pa.string())
        if is_float:
            self.nan = self._first_match(cells, places, "nan")
        elif _contains_null_word(joined(cells)):
            self.null_word = self._first_match(cells, places, _NULL_WORD)

    def _first_match(self, cells: pa.Array, places: pa.ChunkedArray, pattern: str) -> Sighting | None:
        found = matches(nulled(cells, self._nulls, empty=False), pattern)
        if not found.true_count:
            return None
        return self._sighting(cells, places, pc.index(found, True))

    def _see_forms(self, cells: pa.Array, places: pa.ChunkedArray, may_have_signs: bool) -> None:
        for form in sorted(self._patterns, key=lambda form: form not in self.forms):
            if not len(cells):
                return
            if form in forms.NUMBER_PATTERNS:
                found = number_matches(cells, self._patterns[form])
            else:
                found = matches(cells, self._patterns[form])
            if count := found.true_count:
                if form not in self.forms:
                    self.forms[form] = self._sighting(cells, places, pc.index(found, True))
                self.forms[form].count += count
                if count == len(cells):
                    return
                others = pc.invert(found)
                cells, places = cells.filter(others), places.filter(others)
        if may_have_signs:
            signs = currencies.signs_of(cells)
            if signs.null_count < len(cells):
                self._see_forms(self._without_signs(cells, places, signs), places, may_have_signs=False)
                return
        self._see_each(cells, places)

    def _see_each(self, cells: pa.Array, places: pa.ChunkedArray) -> None:
        texts, counts = cells.value_counts().flatten()  # in the order in which they first come
        for text, count in zip(texts.to_pylist(), counts.to_pylist(), strict=True):
            stripped = text.strip()
            if not stripped:
                continue
            form = self._form_of(stripped)
            if form not in self.forms:
                self.forms[form] = self._sighting(cells, places, pc.index(cells, text))
            self.forms[form].count += count
            if self._open and form.type == "text":
                self._patterns = {}
                return

    def _without_signs(self, cells: pa.Array, places: pa.ChunkedArray, signs: pa.Array) -> pa.Array:
        found, counts = signs.drop_null().value_counts().flatten()
        for sign, count in zip(found.to_pylist(), counts.to_pylist(), strict=True):
            if sign not in self.currencies:
                self.currencies[sign] = self._sighting(cells, places, pc.index(signs, sign))
            self.currencies[sign].count += count
        return currencies.without_sign(cells, next(iter(self.currencies)))

    def _is_unambiguous(self, cells: pa.Array) -> bool:
        """A quick way past whole numbers and ISO dates, which need no settling."""
        if self._dates:
            return moments.all_iso_dates(cells)
        return not joined(cells).translate(None, b"0123456789- ")

    def _read_form(self, text: str) -> Form:
        if "" not in self._nulls and re.fullmatch(_NULL_WORD, text):
            return forms.NULL_WORD
        form = forms.TEXT
        if self._numbers:
            form = forms.number_form(text)
        if self._dates and form == forms.TEXT:
            form = forms.date_form(text)
        return form

    def _sighting(self, cells: pa.Array, places: pa.ChunkedArray, index: pa.Scalar) -> Sighting:
        place = places[index.as_py()].as_py()
        return Sighting(0, place, cells[index.as_py()].as_py(), self._spell_place(place))

    def see_values(self, values: Sequence[Any], places: pa.ChunkedArray) -> None:
        if self._open:
            self.types.update(_python_type(value) for value in values if self._is_filled(value))
        elif str in map(type, values):
            texts = [value.encode(errors="replace") if type(value) is str else None for value in values]
            self.see_text(pa.array(texts, pa.string()), places)

    def see_flat(self, column: FlatColumn, places: pa.ChunkedArray) -> None:
        """As `see_values` would, from the few values that could decide the type."""
        texts = column.texts
        if column.kind == "string" and not self._open:
            self.see_text(texts, places)
        elif column.kind == "string":
            is_nothing = pc.is_in(texts, pa.array(["", None, *self._nulls]))
            self.see_values(texts.filter(pc.invert(is_nothing))[:1].to_pylist(), places)
        elif column.kind == "boolean":
            if texts.null_count < len(texts):
                self.see_values([True], places)
        elif self._open:
            is_whole = matches(texts, r"-?\d{1,17}")
            is_fraction = matches(texts, r"-?\d{1,10}\.\d{1,6}")
            others = texts.filter(pc.invert(pc.or_(is_whole, is_fraction))).unique().drop_null()
            samples = pa.concat_arrays([texts.filter(is_whole)[:1], texts.filter(is_fraction)[:1], others])
            self.see_values(list(map(spelling.JsonNumber, samples.to_pylist())), places)

    def _is_filled(self, value: Any) -> bool:
        return value is not None and not (type(value) is str and (not value or value in self._nulls))

    def see_arrow(self, array: pa.Array, places: pa.ChunkedArray) -> None:
        array = spelling.unwrapped(array)
        if self._open:
            if not pa.types.is_null(array.type):
                self.types.add(_arrow_type(array))
        elif spelling.is_string(array.type):
            self.see_text(array.cast(pa.string()), places)
        elif (texts := spelling.as_text(array)) is not None:
            self.see_text(texts, places)

    def votes(self, *wanted: str) -> Sighting | None:
        """How many cells vote so, and the first of them."""
        seen = [
            sighting for form, sighting in self.forms.items() if form.vote in wanted and not form.short_year
        ]
        if not seen:
            return None
        first = min(seen, key=lambda sighting: sighting.place)
        return Sighting(sum(sighting.count for sighting in seen), first.place, first.text, first.where)


def _contains_null_word(text: bytes) -> bool:
    # One byte is looked for many times faster than four.
    return (b"U" in text and b"NULL" in text) or (b"u" in text and b"null" in text)


def _python_type(value: Any) -> str:
    if known := _PYTHON_TYPES.get(type(value)):
        return known
    if isinstance(value, spelling.JsonNumber):
        if len(value) < 19 and "e" not in value and "E" not in value:
            return "numeric" if "." in value else "bigint"
        if len(value.lower().partition("e")[2]) > 5:
            return "text"
        if len(value) <= 20 and value.lstrip("-").isdigit():
            value = int(value)
        else:
            value = Decimal(value)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return "bigint" if abs(value) <= 2**53 else "long"
    if isinstance(value, int | Decimal):
        number = Decimal(value)
        if not number.is_finite():
            return "numeric"
        return forms.decimal_type(number)
    if isinstance(value, dt.datetime):
        if value.tzinfo is None:
            return "timestamp"
        return "timestamptz"
    if isinstance(value, dt.time):
        if value.tzinfo is None:
            return "time"
        return "text"
    return "json"


def _arrow_type(array: pa.Array) -> str:
    kind, types = array.type, pa.types
    if isinstance(kind, pa.BaseExtensionType):
        known = {"arrow.uuid": "uuid", "arrow.json": "json"}
        return known.get(kind.extension_name) or _arrow_type(array.storage)
    if kind == pa.uint64():
        return "numeric"
    if types.is_integer(kind):
        return "bigint"
    if types.is_decimal(kind):
        fits = (
            kind.precision - kind.scale <= forms.MOST_WHOLE_DIGITS
            and kind.scale <= forms.MOST_FRACTION_DIGITS
        )
        if not fits and _has_wide_decimal(array):
            return "wide"
        return "numeric"
    if types.is_timestamp(kind) or types.is_time(kind):
        if kind.unit == "ns" and pc.any(pc.not_equal(pc.nanosecond(array), 0)).as_py():
            return "text"
        if types.is_time(kind):
            return "time"
        if kind.tz is None:
            return "timestamp"
        return "timestamptz"
    if _is_text_in_bytes(array):
        return "utf8"
    tests = {
        "double": types.is_floating,
        "boolean": types.is_boolean,
        "date": types.is_date,
        "binary": spelling.is_binary,
        "json": types.is_nested,
    }
    return next((name for name, test in tests.items() if test(kind)), "text")


def _is_text_in_bytes(array: pa.Array) -> bool:
    if pa.types.is_fixed_size_binary(array.type):
        return False
    texts = spelling.as_text(array)
    return texts is not None and not pc.match_substring_regex(texts, spelling.CONTROL).true_count


def _has_wide_decimal(array: pa.Array) -> bool:
    return any(_python_type(end) == "wide" for end in pc.min_max(array).as_py().values() if end is not None)
