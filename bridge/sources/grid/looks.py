"""What cells look like, which is all that tells a header from data. No value is converted here."""

import re
from collections import Counter
from collections.abc import Sequence

from bridge.sources.grid.records import Record

_LOOKS = re.compile(
    r"(?P<year>(?:19|20)\d\d)"
    r"|(?P<date>(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?[- ][^\W\d]{3,9}[- ]\d{2,4})(?:[T ]\d\d?:\d\d.*)?)"
    r"|(?P<number>[-+(]?[$€£]?[.,]?\d[\d.,'\s]*(?:[eE][-+]?\d+)?[%$€£)]?)"
    r"|(?P<address>[^@\s]+@[^@\s]+\.\w+|https?://\S+)"
)
_DIGITS = re.compile(r"\d+")
_NO_VALUE = {"", "-", "--", "?", ".", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "unknown", "\\n"}


def look_of(cell: str) -> str | None:
    """ "year", "date", "number", "address" or "words"; None where it holds no value."""
    cell = cell[:200].strip()
    if cell.lower() in _NO_VALUE:
        return None
    match = _LOOKS.fullmatch(cell)
    if not match:
        return "words"
    return match.lastgroup


def fits_look(cell: str, look: str) -> bool:
    own = look_of(cell)
    return own == look or {own, look} == {"number", "year"}


def column_looks(records: Sequence[Record]) -> dict[int, str]:
    """By position, the look of each column whose values nearly all have one, other than words."""
    counts: dict[int, Counter[str]] = {}
    for record in records[:30]:
        for position, cell in enumerate(record.cells):
            if look := look_of(cell):
                counts.setdefault(position, Counter())[look] += 1
    looks = {}
    for position, count in counts.items():
        if count["number"] * 4 >= count["year"]:
            count["number"] += count.pop("year", 0)
        look, times = count.most_common(1)[0]
        if look != "words" and times * 3 >= count.total() * 2:
            looks[position] = look
    return looks


def strict_looks(records: Sequence[Record]) -> dict[int, str]:
    """As `column_looks`, for the columns in which no cell has words."""
    return {
        position: look
        for position, look in column_looks(records).items()
        if all(look_of("".join(record.cells[position : position + 1])) != "words" for record in records)
    }


def looks_like_data(record: Record, below: Sequence[Record]) -> bool:
    """Years or dates above a column of plain numbers are names; a number above numbers is not."""
    own = [look_of(cell) for cell in record.cells]
    if not below:
        return any(look not in (None, "words", "year") for look in own)
    looks = column_looks(below)
    return any(
        look == looks.get(position) or (look, looks.get(position)) == ("number", "year")
        for position, look in enumerate(own)
        if look
    )


def is_like_the_words_below(record: Record, below: Sequence[Record]) -> bool:
    """Whether it has one of the few words that a column repeats, or a code of the column's pattern."""
    for position, cell in enumerate(record.cells):
        column = [other.cells[position] for other in below if position < len(other.cells)]
        if look_of(cell) != "words" or len(column) < 2:
            continue
        if cell in column and len(set(column)) * 2 <= len(column) + 1:
            return True
        pattern = _DIGITS.sub("0", cell)
        if _DIGITS.search(cell) and all(_DIGITS.sub("0", other) == pattern for other in column):
            return True
    return False


def looks_like_names(cells: Sequence[str], looks: dict[int, str]) -> bool:
    """Whether it has words, and nothing else, where the columns hold numbers or dates."""
    own = [look_of(cells[position]) for position in looks if position < len(cells)]
    return "words" in own and set(own) <= {"words", None}
