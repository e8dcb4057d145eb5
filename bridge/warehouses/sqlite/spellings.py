"""SQLite compares decimals and times as text, though one value has many spellings. We compare the values."""

import json
from typing import Any

from bridge.tables.columns import Column

_MOST_ZEROS = 20
_FRACTION_DIGITS = (3, 6, 9)  # as JavaScript, SQLAlchemy and pandas write a second
_UTC = "+00:00"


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


def is_spelling_of(cell: str, column: Column, value: str) -> str:
    """A condition that an index serves. The connection needs `register`."""
    if not has_spellings(column):
        return f"{cell} = {value}"
    return f"{cell} IN (SELECT value FROM json_each(bridge_spellings('{column.family}', {value})))"


def shortest(cell: str) -> str:
    """SQL for a decimal's or a time's text with no zeros at the end of its fraction."""
    return f"CASE WHEN instr({cell}, '.') THEN rtrim(rtrim({cell}, '0'), '.') ELSE {cell} END"
