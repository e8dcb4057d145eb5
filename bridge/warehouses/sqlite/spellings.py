"""SQLite compares decimals and times as text, though one value has many spellings. We compare the values."""

import json
from decimal import Decimal, InvalidOperation
from typing import Any

from bridge.tables.columns import Column

_MOST_ZEROS = 20
_FRACTION_DIGITS = (3, 6, 9)  # as JavaScript, SQLAlchemy and pandas write a second
_UTC = "+00:00"
_REVERSED_DIGITS = str.maketrans("0123456789", "9876543210")


def has_spellings(column: Column) -> bool:
    return column.family in ("time", "timestamp") or (column.family == "decimal" and not column.as_float)


def spellings(family: str, text: str | None) -> list[str]:
    """Of a converted cell, beginning with its own."""
    if text is None:
        return []
    whole, _, fraction = text.removesuffix(_UTC).partition(".")
    fraction = fraction.rstrip("0")
    if family == "decimal":
        lengths = range(len(fraction), len(fraction) + _MOST_ZEROS + 1)
        return [text, *(f"{whole}.{fraction.ljust(n, '0')}".removesuffix(".") for n in lengths)]
    found = [f"{whole}.{fraction.ljust(n, '0')}".removesuffix(".") for n in (0, *_FRACTION_DIGITS)]
    if text.endswith(_UTC):
        found = [moment + zone for moment in found for zone in (_UTC, "Z", "")]
    return [text, *found, *(moment.replace(" ", "T") for moment in found)]


def register(driver: Any) -> None:
    driver.create_function("bridge_spellings", 2, lambda *given: json.dumps(spellings(*given)))
    driver.create_function("bridge_sortable", 1, _sortable)


def is_spelling_of(cell: str, column: Column, value: str) -> str:
    """A condition that an index serves. The connection needs `register`."""
    if not has_spellings(column):
        return f"{cell} = {value}"
    return f"{cell} IN (SELECT value FROM json_each(bridge_spellings('{column.family}', {value})))"


def shortest(cell: str) -> str:
    """SQL for a decimal's or a time's text with no zeros at the end of its fraction."""
    return f"CASE WHEN instr({cell}, '.') THEN rtrim(rtrim({cell}, '0'), '.') ELSE {cell} END"


def _sortable(value: object) -> str | None:
    """Text that sorts as the number does: its sign, its magnitude and its digits."""
    try:
        number = Decimal(str(value))
    except InvalidOperation:
        return None
    if not number.is_finite():
        return None
    if not number:
        return "o"
    key = f"{number.adjusted() + 500_000:06}" + "".join(map(str, number.as_tuple().digits)).rstrip("0")
    if number > 0:
        return f"p{key}"
    return f"n{key.translate(_REVERSED_DIGITS)}~"
