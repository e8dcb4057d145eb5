"""Which column a source's name means."""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable

from msgspec import Struct

from bridge.core.errors import SourceError
from bridge.tables.columns import Column, Table

# A row's cells have names, or it is a single value, or it is a list of so many.
Shape = str | int
NAMED, SINGLE = "named", "single"

MOST_BYTES = 63
_UNUSABLE = re.compile("[\0\ud800-\udfff]")


class NameRules(Struct, frozen=True, omit_defaults=True):
    """What a database takes as a column's name."""

    is_length_limited: bool = False  # to `MOST_BYTES`
    is_case_sensitive: bool = False
    unusable: str = ""  # a pattern for further characters that it refuses
    reserved: tuple[str, ...] = ()


def loose(name: str) -> str:
    """Equal for names that differ only in case and spacing."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


@functools.lru_cache(4096)
def _bare(name: str) -> str:
    """Without its punctuation either. Stored digests go by `loose`, so that one must keep it."""
    return "".join(sign for sign in loose(name) if unicodedata.category(sign)[0] not in "PS")


def _differ_in_punctuation(one: str, other: str) -> bool:
    """`Impr.` is `impr`, but `Cost ($)` is not `Cost (%)`."""
    return _bare(one) == loose(other) or loose(one) == _bare(other)


def _cut(name: str, size: int) -> str:
    return name.encode(errors="replace")[:size].decode(errors="ignore")


def column_name(name: str, rules: NameRules) -> str:
    """What a new table calls the column. It depends on no other name, so tomorrow's file finds it."""
    usable = _UNUSABLE.sub("_", name).strip() or "column"
    if rules.unusable:
        usable = re.sub(rules.unusable, "_", usable)
    if usable in rules.reserved:
        return f"{usable}_"
    if rules.is_length_limited and len(usable.encode()) > MOST_BYTES:
        return f"{_cut(usable, MOST_BYTES - 9)}_{hashlib.sha256(usable.encode()).hexdigest()[:8]}"
    return usable


def column_names(names: Iterable[str], rules: NameRules) -> dict[str, str]:
    """Distinct names for a new table's columns."""
    fold = str if rules.is_case_sensitive else str.casefold
    wanted = {name: column_name(name, rules) for name in names}
    reserved = set(map(fold, wanted.values()))
    taken: set[str] = set()
    for name, first_choice in wanted.items():
        chosen, number = first_choice, 1
        while fold(chosen) in taken or (number > 1 and fold(chosen) in reserved):
            number += 1
            chosen = f"{_cut(first_choice, MOST_BYTES - 5)}_{number}"
        taken.add(fold(chosen))
        wanted[name] = chosen
    return wanted


def find(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that an option means by `name`."""
    names = list(names)
    if name in names:
        return name
    close = [other for other in names if loose(other) == loose(name)]
    close = close or [other for other in names if _differ_in_punctuation(other, name)]
    if len(close) != 1:
        return None
    return close[0]


def are_positions(names: list[str]) -> bool:
    """Whether these are the names that a file with no header gets."""
    return names == [f"column_{number}" for number in range(1, len(names) + 1)]


def match(table: Table, shape: Shape, names: list[str], rules: NameRules) -> dict[str, Column]:
    """The column of each name that has one."""
    writable = table.data_columns
    unnumbered = [column for column in writable if not column.numbered]
    bare = [column for column in unnumbered if not column.has_default]
    matched = {}
    if not isinstance(shape, int):
        matched = _by_name(table, names, rules)
    if (shape != NAMED or are_positions(names)) and not matched:
        for columns in (writable, unnumbered, bare):
            if len(columns) == len(names):
                return dict(zip(names, columns, strict=True))
    return matched


def _by_name(table: Table, names: list[str], rules: NameRules) -> dict[str, Column]:
    given = column_names(names, rules)
    # A source's "line" is not "_line".
    apart = {column.name for column in table.lineage}.difference(names)
    free = {column.name: column for column in table.columns if column.name not in apart}
    matched: dict[str, Column] = {}
    for spell in (given.__getitem__, str):
        matched |= {
            name: free.pop(spell(name)) for name in names if name not in matched and spell(name) in free
        }
    # The third is the name that PostgreSQL kept when someone created a column with a longer one.
    rounds: list[tuple[Callable[[str], str], Callable[[str], str]]] = [
        (str, loose),
        (given.__getitem__, loose),
        (lambda name: _cut(name, MOST_BYTES), loose),
        (str, _bare),
    ]
    for respell, fold in rounds:
        columns: dict[str, list[str]] = {}
        for column in free:
            columns.setdefault(fold(column), []).append(column)
        claims: dict[str, str] = {}
        for name in (name for name in names if name not in matched):
            close = columns.get(fold(respell(name)), [])
            if fold is _bare:
                close = [column for column in close if _differ_in_punctuation(column, name)]
            if len(close) > 1:
                raise SourceError(
                    f"column {name!r} could be {close[0]!r} or {close[1]!r} of the table {table.name!r}; "
                    "spell it as the table does"
                )
            if close and claims.setdefault(close[0], name) != name:
                raise SourceError(
                    f"columns {claims[close[0]]!r} and {name!r} could both be {close[0]!r} of the table "
                    f"{table.name!r}; rename one"
                )
        matched |= {name: free.pop(column) for column, name in claims.items()}
    return {name: matched[name] for name in names if name in matched}
