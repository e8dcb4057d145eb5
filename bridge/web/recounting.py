"""Holds the rows that the history gives each day against the table, which others may have changed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bridge.coordination.emptiness import count_rows
from bridge.destinations import slice_counts
from bridge.ledger.ledger import Ledger
from bridge.tables.names import loose
from bridge.web.days import Part
from bridge.web.places import date_in, slice_of
from bridge.web.records import Record

Values = frozenset[tuple[str, str]]


def recount(ledger: Ledger, parts: Sequence[Part]) -> None:
    """Set `rows_counted` of each part whose rows can be told from all others by their values."""
    if sum(part.rows_imported for part in parts) > slice_counts.MOST_ROWS:
        return
    parts_with = Counter(values for part in parts for values in set(map(_values_of, part.landed)))
    by_table: dict[str, list[tuple[Part, set[Values]]]] = defaultdict(list)
    for part in parts:
        found = _find_values(part)
        tables = {record.row.destination_key for record in part.landed}
        if found and len(tables) == 1 and all(parts_with[values] == 1 for values in found):
            by_table[tables.pop()].append((part, found))
    for pairs in by_table.values():
        own = [part for part, _ in pairs]
        groups = [list(map(dict, found)) for _, found in pairs]
        for index, rows in count_rows(ledger, own[0].landed[0].id, groups).items():
            own[index].rows_counted = rows


def _find_values(part: Part) -> set[Values]:
    """Those of each of its imports; or none, if the rows of one do not say where they belong."""
    found = set()
    for record in part.landed:
        values = _values_of(record)
        says_its_place = bool(values and part.slice)
        if part.day:
            says_its_place = any(date_in(text) == part.day for _, text in values)
        if says_its_place:
            found.add(values)
        elif record.is_in_table:
            return set()
    return found


def _values_of(record: Record) -> Values:
    """What all of its rows have: its slice, or else its constants."""
    constants = record.report.decisions.get("constants") or {}
    values = slice_of(record) or {loose(name): text for name, text in constants.items() if text}
    return frozenset(values.items())
