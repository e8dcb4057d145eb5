"""Whether a source's columns and the options suit a table."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import structs

from bridge.core.errors import SourceError, UsageError
from bridge.sources.options import named
from bridge.tables import names
from bridge.tables.columns import Column, Family, Table
from bridge.tables.decisions import family_of
from bridge.tables.names import NameRules, Shape
from bridge.tables.options import ColumnOptions

_MOST_LISTED = 12


class Fit(NamedTuple):
    matched: dict[str, Column]  # by the source's names
    warnings: list[str]


def listed(found: Iterable[str]) -> str:
    shown = [repr(name) for name in found]
    if len(shown) == 1:
        return f"column {shown[0]}"
    text = f"columns {', '.join(shown[:_MOST_LISTED])}"
    if len(shown) > _MOST_LISTED:
        text += f" and {len(shown) - _MOST_LISTED} more"
    return text


def fit(table: Table, shape: Shape, found: list[str], options: ColumnOptions, rules: NameRules) -> Fit:
    matched = names.match(table, shape, found, rules)
    generated = [name for name, column in matched.items() if column.generated]
    unknown = [name for name in found if name not in matched]
    matched = {name: column for name, column in matched.items() if not column.generated}
    if not matched:
        theirs = f"rows of {shape} cells" if isinstance(shape, int) else listed(found)
        ours = listed(column.name for column in table.columns)
        raise SourceError(
            f"nothing of the source's {theirs} fits the table {table.name!r}, which has {ours}"
            + _likely_cause(table, shape, found)
        )
    filled = {column.name for column in matched.values()}
    if options.lineage:
        filled.update(column.name for column in table.lineage)
    needed = [c.name for c in table.columns if c.required and not (c.has_default or c.generated)]
    missing = [name for name in needed if name not in filled]
    if missing and not (table.rewrites_rows or _is_list_of_deletes(table, matched, options)):
        raise SourceError(
            f"the table {table.name!r} requires {listed(missing)}, and the source has only {listed(found)}"
        )
    warnings = _overruled_types(table, matched, options)
    if unknown:
        warnings.append(f"left out {listed(unknown)}, which the table {table.name!r} does not have")
    if generated:
        warnings.append(f"left out {listed(generated)}, which the table {table.name!r} generates")
    return Fit(matched, warnings)


def _is_list_of_deletes(table: Table, matched: dict[str, Column], options: ColumnOptions) -> bool:
    """Whether the source has only the columns that a delete needs."""
    if not options.delete_when:
        return False
    named_by_options = [*(options.key or table.primary_key), *options.delete_when, options.order_by or ""]
    needed = set(map(names.loose, named_by_options))
    return all(names.loose(column.name) in needed for column in matched.values())


def _likely_cause(table: Table, shape: Shape, found: list[str]) -> str:
    if shape != names.NAMED:
        if found == ["line"]:
            return f"; if each line holds several fields, set {named('format')} to csv"
        return ""
    if names.are_positions(found) and len(found) > 1:
        return (
            f"; with no header, fields go by position, and {len(found)} cannot fill {len(table.columns)} "
            f"columns; name each one's column with {named('rename')}, as in column_1={table.columns[0].name}"
        )
    if len(found) == 1 < len(table.columns):
        return f"; if each line holds several fields, set {named('delimiter')}"
    return f"; if the file has no header, set {named('header_line')} to 0 to load it by position"


def _column_meant(role: str, name: str, table: Table, matched: dict[str, Column]) -> str:
    """An option may give the table's name for a column, or the source's."""
    by_name = {source: column.name for source, column in matched.items()}
    by_name |= {column: column for column in by_name.values()}
    meant = names.find(name, by_name.values()) or names.find(name, by_name)
    if meant is None:
        raise SourceError(
            f"the {role} column {name!r} must be in both the source and the table {table.name!r}"
        )
    return by_name[meant]


def find_order(table: Table, matched: dict[str, Column], options: ColumnOptions) -> str | None:
    if options.order_by is None or not matched:
        return None
    name = _column_meant("order_by", options.order_by, table, matched)
    column = next(column for column in matched.values() if column.name == name)
    if column.family in ("json", "array"):
        raise UsageError(f"order_by cannot go by the {column.sql} column {name!r}")
    return name


def find_key(table: Table, matched: dict[str, Column], options: ColumnOptions) -> list[str]:
    key = [_column_meant("key", name, table, matched) for name in options.key or table.primary_key]
    if not table.key_needs_index:
        return list(dict.fromkeys(key))
    for unique in table.unique_keys:
        if set(unique) == set(key):
            return unique
    raise UsageError(
        f"matching rows by key needs a primary key or a plain unique index on {listed(key)} "
        f"of the table {table.name!r}"
    )


def _overruled_types(table: Table, matched: dict[str, Column], options: ColumnOptions) -> list[str]:
    warnings = []
    for name, type_name in (options.types or {}).items():
        column = matched.get(names.find(name, matched) or "")
        if column and column.family != family_of(type_name):
            warnings.append(
                f"types is only for a new table: column {column.name!r} of {table.name!r} stays {column.sql}"
            )
    return warnings


def with_types(table: Table, seen: dict[str, set[str]]) -> Table:
    """Let a SQLite column that has no type keep numbers and bytes as they come."""
    families: dict[Family, set[str]] = {
        "integer": {"bigint", "long", "boolean"},
        "float": {"bigint", "double"},
        "text": {"utf8"},
        "binary": {"binary", "utf8"},
    }

    def typed(column: Column) -> Column:
        types = seen.get(column.name)
        if column.sql or not types:
            return column
        family = next((family for family, held in families.items() if types <= held), column.family)
        return structs.replace(column, family=family)

    return structs.replace(table, columns=list(map(typed, table.columns)))
