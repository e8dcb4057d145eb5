"""A Pydantic model as a transform. Pydantic is imported only by the user's own module."""

import enum
import functools
import sys
from collections.abc import Collection
from typing import Any

from bridge.core import values
from bridge.tables import names
from bridge.tables.cells.base import shown


class Validator:
    """Calls a model with a row, whose names match its fields as they would a table's columns."""

    def __init__(self, model: Any, nulls: Collection[str]) -> None:
        """`nulls` are the cells that mean no value."""
        self._model, self._nulls = model, nulls
        self._fields = {}
        for name, field in model.model_fields.items():
            alias = field.validation_alias
            if isinstance(alias, str):
                name = alias
            self._fields[name] = field
        self._keys_for = functools.lru_cache(1024)(self._match)

    def __call__(self, row: Any) -> Any:
        if not isinstance(row, dict):
            return self._model.model_validate(row)
        given = {}
        for key, cell in zip(self._keys_for(tuple(row)), row.values(), strict=True):
            if not (isinstance(cell, str) and cell.strip() in self._nulls):
                given[key] = cell
            elif key in self._fields and self._fields[key].is_required():
                given[key] = None
        return self._model.model_validate(given)

    def _match(self, keys: tuple[Any, ...]) -> list[Any]:
        spelled = list(map(str, keys))
        unfilled = [field for field in self._fields if field not in spelled]
        candidates = [name for name in spelled if name not in self._fields]
        meant = {names.find(field, candidates): field for field in unfilled}
        return [meant.get(str(key), key) for key in keys]


def as_row(result: Any) -> Any:
    """A model's fields by their names. Any other result stays as it is."""
    pydantic = sys.modules.get("pydantic")
    if pydantic is None or not isinstance(result, pydantic.BaseModel):
        return result
    row = result.model_dump(by_alias=False)
    for name, value in row.items():
        if not _is_plain(value):  # such as an enum or a URL
            row[name] = sys.modules["pydantic_core"].to_jsonable_python(value)
    return row


def _is_plain(value: Any) -> bool:
    if isinstance(value, enum.Enum):
        return False
    if isinstance(value, str | int | float | None):
        return True
    try:
        values.pack(value)
    except TypeError:
        return False
    return True


def reasons_of(error: Exception) -> str | None:
    """Each field that a model refused, and why. None for any other error."""
    pydantic = sys.modules.get("pydantic")
    if pydantic is None or not isinstance(error, pydantic.ValidationError):
        return None
    reasons = []
    for each in error.errors():
        if not each["loc"]:
            reasons.append(each["msg"])
            continue
        reason = f"field {'.'.join(map(str, each['loc']))!r}: {each['msg']}"
        if each["input"] is None:
            reason += " (it is empty)"
        elif each["type"] != "missing":
            reason += f" (it is {shown(str(each['input']))})"
        reasons.append(reason)
    return "; ".join(reasons)
