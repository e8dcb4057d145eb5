"""What a source may do whose columns are not its table's."""

import difflib
import itertools
import shlex
from collections.abc import Collection

from bridge.core.errors import SourceError
from bridge.core.previous import Previous
from bridge.sources.options import named
from bridge.tables import names
from bridge.tables.columns import Table
from bridge.tables.fitting import listed
from bridge.tables.options import ColumnOptions

_MOST_GUESSED = 50


def check(table: Table, filled: Collection[str], unknown: list[str], options: ColumnOptions) -> None:
    """`filled` are columns of the table, and `unknown` those of the source that it lacks."""
    missing = _missing(table, filled)
    if unknown and options.new_columns == "refuse":
        raise SourceError(
            f"the source has {listed(unknown)}, which the table {table.name!r} lacks; "
            f"set {named('new_columns')} to add or ignore{_or_rename(unknown, missing)}"
        )
    if missing and options.missing_columns == "refuse":
        raise SourceError(
            f"the source lacks {listed(missing)} of the table {table.name!r}; "
            f"set {named('missing_columns')} to default{_or_rename(unknown, missing)}"
        )


def _missing(table: Table, filled: Collection[str]) -> list[str]:
    return [c.name for c in table.data_columns if not (c.name in filled or c.numbered)]


def refuse_likely_renaming(
    table: Table, filled: Collection[str], unknown: list[str], options: ColumnOptions, previous: Previous
) -> None:
    if options.new_columns or options.missing_columns:
        return
    missing = _missing(table, filled)
    loaded = previous.decisions.get("table_columns", {})
    filled = {each["column"] for each in loaded.values()}
    # Rows with no header, as JSON's, show their columns only in the decisions.
    offered = [*previous.columns, *previous.decisions.get("columns_left_out", [])]
    known = {names.loose(name) for name in offered if name not in loaded}
    gone = [name for name in missing if name in filled]
    come = [name for name in unknown if names.loose(name) not in known]
    if gone and come:
        raise SourceError(
            f"the source lacks {listed(gone)}, which import {previous.id} filled in the table "
            f"{table.name!r}, and has the new {listed(come)}; if that is a new name, give "
            f"{_renames(come, gone)}; or set {named('missing_columns')} to default to load it as it is"
        )


def _or_rename(unknown: list[str], missing: list[str]) -> str:
    if not (unknown and missing):
        return ""
    return f", or if a column was renamed, give {_renames(unknown, missing)}"


def _renames(come: list[str], gone: list[str]) -> str:
    """Pairs the most alike first, and names that are nothing alike in their order."""

    def likeness(pair: tuple[str, str]) -> float:
        ratio = difflib.SequenceMatcher(None, names.loose(pair[0]), names.loose(pair[1])).ratio()
        return ratio if ratio > 0.4 else 0

    pairs: dict[str, str] = {}
    candidates = itertools.product(come[:_MOST_GUESSED], gone[:_MOST_GUESSED])
    for new, old in sorted(candidates, key=likeness, reverse=True):
        if new not in pairs and old not in pairs.values():
            pairs[new] = old
    return " ".join(f"--rename {shlex.quote(f'{new}={pairs[new]}')}" for new in come if new in pairs)
