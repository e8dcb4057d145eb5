"""What every converter does: pass clean cells a column at a time, and read only the others in Python."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from bridge.sources.batches import joined as joined
from bridge.tables.cells.currencies import without_sign
from bridge.tables.columns import Column

_MOST_SHOWN = 60
_NO_VALUES = {
    "-",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "\\n",
    ".",
    "(null)",
    "0000-00-00",
    "0000-00-00 00:00:00",
}
_NULL_ADVICE = "; if it means no value, name it in nulls (--nulls)"
_ALL_NINES = bytes.maketrans(b"12345678", b"99999999")


class BadValue(Exception):
    """Its message follows the value, as in: 'abc' is not a number."""


class Reading(Struct, frozen=True, omit_defaults=True):
    """How one column of a source is read."""

    decimal: str | None = None  # None reads a point, and no comma
    date_order: str | None = None  # None reads only dates that need none
    short_years: bool = False
    lossy: bool = False
    currency: str | None = None  # the sign that its amounts carry
    timezone: str | None = None  # of the times that name none
    format: str | None = None  # from the option `formats`
    zero_padded: bool = False  # leading zeros only fill a fixed width


class Converter:
    """By itself, leaves the reading to the database."""

    def __init__(self, column: Column, reading: Reading) -> None:
        self.column = column
        self.reading = reading

    def convert(self, cells: pa.Array) -> tuple[pa.Array, dict[int, str]]:
        """The cells as the database must get them, and what is wrong at each position that is bad."""
        if self.reading.currency:
            cells = without_sign(cells, self.reading.currency)
        tidy = self.respell(cells)
        clean = self.clean(tidy)
        if clean is None or not clean.false_count:
            return tidy, {}
        odd = pc.invert(clean).fill_null(False)
        read, problems = rewrite_each(cells.filter(odd), self.read_cell)
        if problems:
            odd_positions = positions(odd)
            problems = {odd_positions[index]: problem for index, problem in problems.items()}
        return pc.replace_with_mask(tidy, odd, read), problems

    def respell(self, cells: pa.Array) -> pa.Array:
        """Make a common spelling clean."""
        return cells

    def clean(self, cells: pa.Array) -> pa.Array | None:
        """Which cells need no reading; None for all of them."""
        return matches(cells, r"[^\s\x00](?:[^\x00]*[^\s\x00])?")

    def read_cell(self, text: str) -> str | None:
        stripped = text.strip()
        if not stripped:
            return None
        return self.read(stripped)

    def read(self, text: str) -> str:
        if "\0" in text:
            raise BadValue("holds a NUL character")
        return text

    def lose(self, loss: str, remedy: str, lossless: str = "") -> None:
        """`lossless` is a way to keep the value, which is named first."""
        if not self.reading.lossy:
            first = f"{lossless}, or " if lossless else ""
            raise BadValue(f"{loss} in {self.column.sql}; {first}allow_lossy {remedy}")

    @property
    def widening(self) -> str:
        if self.column.can_widen:
            return "widen the column, as new_types='widen' (--new-types widen) does"
        return "widen the column"


def rewrite_each(cells: pa.Array, read: Callable[[str], str | None]) -> tuple[pa.Array, dict[int, str]]:
    """Reads each distinct cell once. Also returns what is wrong at each position that is bad."""
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    good: dict[str, str | None] = {}
    bad: dict[int, str] = {}
    for index, text in enumerate(texts):
        try:
            good[text] = read(text)
        except BadValue as error:
            bad[index] = f"{shown(text)} {error}{_NULL_ADVICE * (text.strip().lower() in _NO_VALUES)}"
    rewritten = pa.array(map(good.get, texts), pa.string()).take(encoded.indices)
    if not bad:
        return rewritten, {}
    return rewritten, {at: bad[index] for at, index in enumerate(encoded.indices.to_pylist()) if index in bad}


def matches(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def number_matches(cells: pa.Array, pattern: str) -> pa.Array:
    """For a pattern that treats the digits 1 to 9 alike: few distinct cells are left to be matched."""
    validity, offsets, data = cells.buffers()
    if data is None or data.size > 64 * len(cells):  # a small part of a large array, or no numbers
        return matches(cells, pattern)
    buffers = [validity, offsets, pa.py_buffer(data.to_pybytes().translate(_ALL_NINES))]
    outlines = pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset).dictionary_encode()
    return matches(outlines.dictionary, pattern).take(outlines.indices)


def positions(mask: pa.Array) -> list[int]:
    found: list[int] = pc.indices_nonzero(mask).to_pylist()
    return found


def shown(text: str) -> str:
    if len(text) > _MOST_SHOWN:
        text = f"{text[:_MOST_SHOWN]}..."
    return repr(text)
