"""Reads back the `repr` of a Python row, which a person may have edited. It runs none of the text."""

import ast
import datetime as dt
import decimal
import uuid
import zoneinfo
from collections.abc import Callable
from typing import Any

_CONSTANTS = {
    "inf": float("inf"),
    "-inf": float("-inf"),
    "nan": float("nan"),
    "datetime.timezone.utc": dt.UTC,
}
_CLASSES: dict[str, Callable[..., Any]] = {
    "set": set,
    "frozenset": frozenset,
    "Decimal": decimal.Decimal,
    "UUID": uuid.UUID,
    "datetime.date": dt.date,
    "datetime.time": dt.time,
    "datetime.datetime": dt.datetime,
    "datetime.timedelta": dt.timedelta,
    "datetime.timezone": dt.timezone,
    "zoneinfo.ZoneInfo": zoneinfo.ZoneInfo,
}
_COLLECTIONS = {ast.List: list, ast.Tuple: tuple, ast.Set: set}


def read(text: str) -> Any:
    """Raises `ValueError` for anything but a value that a row may hold."""
    try:
        return _value(ast.parse(text.strip(), mode="eval").body)
    except Exception:  # each class refuses its arguments in its own way
        raise ValueError("it is not a Python value such as 3, 'text' or {'id': 3}") from None


def _value(node: Any) -> Any:
    if type(node) in _COLLECTIONS:
        return _COLLECTIONS[type(node)](map(_value, node.elts))
    if isinstance(node, ast.Dict):
        return dict(zip(map(_value, node.keys), map(_value, node.values), strict=True))
    if isinstance(node, ast.Call):
        keywords = {str(keyword.arg): _value(keyword.value) for keyword in node.keywords}
        return _CLASSES[ast.unparse(node.func)](*map(_value, node.args), **keywords)
    if not isinstance(node, ast.Constant) and ast.unparse(node) in _CONSTANTS:
        return _CONSTANTS[ast.unparse(node)]
    return ast.literal_eval(node)
