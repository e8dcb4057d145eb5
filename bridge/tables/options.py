"""Options about a table's columns and how their cells are read."""

import datetime as dt
import re
import uuid
import zoneinfo
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from bridge.core import functions
from bridge.core.errors import UsageError
from bridge.core.options import option
from bridge.tables.cells import patterns
from bridge.tables.names import loose

_TYPE_NAMES = "text bigint integer numeric double boolean date time timestamp timestamptz json uuid binary"
_TYPE = re.compile(
    _TYPE_NAMES.replace(" ", "|") + r"|varchar\([1-9]\d{0,4}\)|numeric\([1-9]\d?,\d\d?\)", re.A
)
_TYPE_ALIASES = {"int": "integer", "float": "double", "doubleprecision": "double", "jsonb": "json"}


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",")]


def _pairs(text: str) -> dict[str, str]:
    # The comma inside numeric(12,2) separates nothing.
    pairs = [part.rpartition("=") for part in re.split(r",(?!\s*\d+\s*\))", text)]
    if not all(name.strip() for name, _, _ in pairs):
        raise UsageError(f"types must look like zip=text,amount=numeric(12,2), not {text!r}")
    return {name.strip(): spelled for name, _, spelled in pairs}


@dataclass(frozen=True)
class ColumnOptions:
    key: Sequence[str] | None = option(
        None, "the columns by which rows are matched, as a,b (default: the primary key)", _split
    )
    where: Mapping[str, Any] | None = option(None, "change only this slice, as day=2026-01-06", dict)
    delete_when: Mapping[str, Any] | None = option(
        None, "a row with these values deletes its key, as op=D", dict
    )
    order_by: str | None = option(
        None, "of the rows with one key, the greatest in this column wins", word="COLUMN"
    )
    lineage: bool = option(False, "add _import_id, _source and _line to each row, which allows undo", bool)
    types: Mapping[str, str] | None = option(None, "types for a new table, as zip=text,day=date", _pairs)
    date_order: str | None = option(None, "dmy or mdy: how to read a date such as 01/02/2026")
    decimal: str | None = option(None, "the decimal mark, '.' or ',': how to read a number such as 1,234")
    timezone: str | None = option(None, "the zone of times that name none, as Europe/Berlin", word="ZONE")
    formats: Mapping[str, str] | None = option(
        None, "a column's spelling, as day=%m%d%Y: strptime's, epoch_s, epoch_ms or percent", dict
    )
    nulls: Sequence[str] | None = option(
        None, "cells that mean NULL besides the empty one, as NA,n/a", _split
    )
    allow_lossy: bool = option(False, "round, cut or strip a value to fit its column; do not reject it", bool)
    rename: Mapping[str, str] | None = option(None, "load a column under another name, as E-Mail=email", dict)
    constants: Mapping[str, Any] | None = option(
        None, "one value for a column in every row, as shop=north", dict, flag="--set"
    )
    transform: Any = option(
        None, "a Pydantic model, or a function from a row to a row or None", word="MODULE:NAME"
    )
    new_columns: str | None = option(None, "ignore, add or refuse a column that the table lacks")
    new_types: str | None = option(
        None, "widen or reject: for a value that needs a wider type (default: widen only a guessed type)"
    )
    missing_columns: str | None = option(None, "default or refuse: for a column that the source lacks")

    def __post_init__(self) -> None:
        self._require_one_of("date_order", "dmy", "mdy", None)
        self._require_one_of("decimal", ".", ",", None)
        self._require_one_of("new_columns", "ignore", "add", "refuse", None)
        self._require_one_of("new_types", "widen", "reject", None)
        if self.new_types == "widen" and self.transform is not None:
            raise UsageError("new_types cannot widen for a transform, whose values only the workers see")
        self._require_one_of("missing_columns", "default", "refuse", None)
        for name in ("allow_lossy", "lineage"):
            self._require_one_of(name, True, False)
        object.__setattr__(self, "key", _texts("key", self.key))
        object.__setattr__(self, "nulls", _texts("nulls", self.nulls))
        object.__setattr__(self, "types", _types(self.types))
        object.__setattr__(self, "formats", _formats(self.formats))
        object.__setattr__(self, "rename", _renames(self.rename))
        object.__setattr__(self, "constants", cell_texts("constants", self.constants))
        object.__setattr__(self, "where", cell_texts("where", self.where))
        object.__setattr__(self, "delete_when", cell_texts("delete_when", self.delete_when))
        for name, text in (self.delete_when or {}).items():
            if text is None:
                raise UsageError(f"delete_when gives {name!r} no value")
        if self.order_by is not None and not _is_name(self.order_by):
            raise UsageError(f"order_by must be the name of a column, not {self.order_by!r}")
        if self.transform is not None:
            object.__setattr__(self, "transform", functions.name_of(self.transform, "transform"))
        if self.timezone is not None:
            check_timezone(self.timezone)
        self._check_where()

    def _check_where(self) -> None:
        taken = [loose(name) for name in (*(self.constants or ()), *(self.where or ()))]
        for name, text in (self.where or {}).items():
            if text is None:
                raise UsageError(f"where gives {name!r} no value")
            if taken.count(loose(name)) > 1:
                raise UsageError(f"where and constants together name {name!r} twice; give it once, in where")

    def _require_one_of(self, name: str, *choices: object) -> None:
        value = getattr(self, name)
        if value not in choices:
            listed = " or ".join(repr(choice) for choice in choices if choice is not None)
            raise UsageError(f"{name} must be {listed}, not {value!r}")


def check_timezone(name: str) -> None:
    try:
        zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, TypeError, OSError):
        raise UsageError(f"timezone must be a name such as Europe/Berlin or UTC, not {name!r}") from None


def _texts(name: str, given: object) -> list[str] | None:
    if given is None:
        return None
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise UsageError(f"{name} must be a string or a list of strings, not {given!r}")
    return list(dict.fromkeys(texts)) or None


def _formats(given: object) -> dict[str, str] | None:
    if given is None:
        return None
    if not isinstance(given, Mapping) or not all(map(_is_name, (*given, *given.values()))):
        raise UsageError(f"formats must map names to spellings, as in {{'day': '%m%d%Y'}}, not {given!r}")
    formats = {}
    for name, spelling in given.items():
        # One flag may hold several, as that of `types` does. A spelling may have commas of its own.
        formats[name], *others = re.split(r",(?=[^,%=]+=)", spelling)
        for other in others:
            other_name, _, other_spelling = other.partition("=")
            formats[other_name.strip()] = other_spelling
    for name, spelling in formats.items():
        if not patterns.is_valid(spelling):
            raise UsageError(
                f"formats gives {name!r} the spelling {spelling!r}; use epoch_s, epoch_ms, percent, or "
                "strptime's codes for a whole date or time, as %m%d%Y or %I:%M %p"
            )
    return formats or None


def _renames(given: object) -> dict[str, str] | None:
    if given is None:
        return None
    if not isinstance(given, Mapping) or not all(map(_is_name, (*given, *given.values()))):
        raise UsageError(f"rename must map names to names, as in {{'E-Mail': 'email'}}, not {given!r}")
    return dict(given) or None


def cell_texts(option: str, given: object) -> dict[str, str | None] | None:
    """Each value as a file would hold it, so that a keyword and its flag mean the same."""
    if given is None:
        return None
    if not isinstance(given, Mapping) or not all(map(_is_name, given)):
        raise UsageError(f"{option} must map column names to values, not {given!r}")
    texts = {}
    for name, value in given.items():
        if not isinstance(value, str | int | float | Decimal | dt.date | dt.time | uuid.UUID | None):
            raise UsageError(
                f"{option} gives {name!r} a {type(value).__name__}; give text, a number or a date"
            )
        if value is None:
            text = ""
        elif isinstance(value, bool):
            text = str(value).lower()
        else:
            text = str(value)
        if re.search("[\ud800-\udfff]", text):
            raise UsageError(f"{option} gives {name!r} text that is not valid Unicode")
        texts[name] = text or None
    return texts or None


def _is_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip())


def _types(given: object) -> dict[str, str] | None:
    if given is None:
        return None
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise UsageError(f"types must map column names to types, as in {{'zip': 'text'}}, not {given!r}")
    types = {}
    for name, spelled in given.items():
        tidy = "".join(str(spelled).lower().split()).replace("decimal", "numeric")
        types[name] = _TYPE_ALIASES.get(tidy, tidy)
        sizes = [int(size) for size in re.findall(r"\d{1,9}", tidy)]
        if not _TYPE.fullmatch(types[name]) or sizes != sorted(sizes, reverse=True):
            raise UsageError(
                f"types gives column {name!r} the unknown type {spelled!r}; "
                f"use {_TYPE_NAMES.replace(' ', ', ')}, varchar(N) or numeric(P,S)"
            )
    return types or None
