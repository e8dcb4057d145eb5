"""The slice of a table that a replace swaps: the rows that have one value in each of some columns."""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from bridge.core.errors import UsageError
from bridge.tables import names
from bridge.tables.cells.base import Reading, positions, shown
from bridge.tables.cells.converters import converter
from bridge.tables.columns import Column, Table
from bridge.tables.fitting import listed
from bridge.tables.options import ColumnOptions

# Asks the database whether a text column takes two texts for one value, as its collation may.
Equality = Callable[[Column, str, str], bool]
LOOKALIKES = ("e", "E", "e ", "é")  # of which a loose collation takes some for equal


def _moment(text: str) -> str:
    moment = dt.datetime.fromisoformat(text)
    if moment.tzinfo:
        moment = moment.astimezone(dt.UTC)
    return str(moment)


_ONE_SPELLING: dict[str, Callable[[str], str]] = {
    "integer": lambda text: str(int(text)),
    "decimal": lambda text: re.sub(r"(\.\d*[1-9])0+$|\.0*$", r"\1", f"{Decimal(text):f}"),
    "time": lambda text: str(dt.time.fromisoformat(text)),
    "timestamp": _moment,
}


def resolve(table: Table, options: ColumnOptions) -> dict[str, str]:
    """`where` under the table's names, with each value as the database must get it."""
    columns = {column.name: column for column in table.data_columns}
    where, formats = {}, options.formats or {}
    for name, text in (options.where or {}).items():
        column = columns.get(names.find(name, columns) or "")
        if column is None:
            raise UsageError(f"where names {name!r}, and the table {table.name!r} has {listed(columns)}")
        if column.family in ("float", "json", "binary", "array"):
            raise UsageError(f"where cannot go by the {column.sql} column {column.name!r}")
        mark = options.decimal if "," in text else "."
        reading = Reading(mark, options.date_order, timezone=options.timezone)
        cells, problems = converter(column, reading).convert(pa.array([text]))
        if problems and (formatted := names.find(column.name, formats)):
            reading = structs.replace(reading, format=formats[formatted])
            cells, problems = converter(column, reading).convert(pa.array([text]))
        if problems or cells.null_count:
            raise UsageError(f"where does not fit column {column.name!r}: {problems.get(0, 'it is empty')}")
        where[column.name] = cells[0].as_py()
    return where


def comparable(table: Table, where: Mapping[str, str], as_spelled: Mapping[str, str] = {}) -> dict[str, str]:
    """Equal for all ways to write one slice. Text, which goes by a collation, stays `as_spelled`."""
    found = {}
    for column in table.columns:
        if column.name not in where:
            continue
        name = names.loose(column.name)
        if is_collated(column) and name in as_spelled:
            found[name] = as_spelled[name]
        else:
            found[name] = _spelled(column, where[column.name])
    return found


def strays(
    column: Column, value: str, cells: pa.Array, absent: list[int], are_equal: Equality | None
) -> dict[int, str]:
    """What is wrong at each position whose converted cell is not `value`, nor `absent` from its row."""
    wanted = _spelled(column, value)
    texts = cells.unique().drop_null().to_pylist()
    same = [text for text in texts if _spelled(column, text) == wanted]
    if are_equal and is_collated(column):
        same += find_respellings(column, texts, [value], are_equal)
    others = pc.invert(pc.is_in(cells, pa.array(same, pa.string())))
    found = {}
    for position, text in zip(positions(others), cells.filter(others).to_pylist(), strict=True):
        cell = "an empty cell" if text is None else shown(text)
        found[position] = f"{cell} is outside the slice {shown(value)}"
    return {position: found[position] for position in found.keys() - absent}


def filled(column: Column, value: str, cells: pa.Array) -> pa.Array:
    """Text keeps its own spelling. Other cells get the slice's, by which SQLite must find them again."""
    if is_collated(column):
        return cells.fill_null(value)
    return pa.repeat(value, len(cells))


def is_collated(column: Column) -> bool:
    return column.family == "text" and column.labels is None


def has_respellings(column: Column, are_equal: Equality) -> bool:
    """Whether it ignores case, accents or spaces at the end."""
    return is_collated(column) and any(are_equal(column, LOOKALIKES[0], each) for each in LOOKALIKES[1:])


def find_respellings(
    column: Column, texts: Iterable[str], known: Iterable[str], are_equal: Equality
) -> dict[str, str]:
    """Those of `texts` that are not among the `known`, and that the column takes for one of them."""
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(known):
        alike.setdefault(_bare(text), []).append(text)
    found = {}
    for text in texts:
        candidates = alike.get(_bare(text), [])
        if text in candidates:
            continue
        for candidate in candidates:
            if are_equal(column, text, candidate):
                found[text] = candidate
                break
    return found


def _bare(text: str) -> str:
    """Without what a collation may ignore. Only texts that then agree are worth a query."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).rstrip(" ")


def _spelled(column: Column, text: str) -> str:
    try:
        return _ONE_SPELLING.get(column.family, str)(text)
    except (ValueError, ArithmeticError):  # such as infinity
        return text
