"""What earlier imports into a table decided, from their reports."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bridge.core.previous import Earlier
from bridge.tables import names


@dataclass(frozen=True)
class Memory:
    earlier: Sequence[Earlier] = ()  # newest first
    sources: Mapping[str, str] = field(default_factory=dict)  # today's columns, by their new names
    decisions: Mapping[str, Any] = field(default_factory=dict)  # of today's reader

    def beside(self, sources: Mapping[str, str], decisions: Mapping[str, Any]) -> "Memory":
        return dataclasses.replace(self, sources=sources, decisions=decisions)

    def settled(self, name: str, option: str, *, by_any_source: bool = False) -> dict[str, str]:
        """Each value that `option` had for this column, with the import that settled it."""
        ways: dict[str, str] = {}
        for each in self.earlier:
            # A file of rejects is read with options from our own advice.
            if not each.landed or "rejects_file" in each.decisions:
                continue
            told = self._told_of(name, each)
            if option in told and "assumed" not in told and (by_any_source or self._is_alike(each)):
                ways.setdefault(told[option], told.get("remembered_from", each.id))
        return ways

    def guessed_types(self) -> set[tuple[str, str]]:
        """Each column whose type an import guessed, with that type. Every report hands them on."""
        guesses: set[tuple[str, str]] = set()
        for each in self.earlier:
            if each.emptied:  # the user may have made the table anew
                break
            guesses.update(each.decisions.get("guessed_types", {}).items())
            if each.landed:
                break
        return guesses

    def _told_of(self, name: str, earlier: Earlier) -> Mapping[str, str]:
        columns: dict[str, dict[str, str]] = earlier.decisions.get("table_columns", {})
        by_column = {told["column"]: told for told in columns.values()}
        if found := names.find(self.sources.get(name, name), columns):
            return columns[found]
        return by_column.get(names.find(name, by_column) or "", {})

    def _is_alike(self, earlier: Earlier) -> bool:
        """Another vendor may fill the same table, and write its numbers another way."""
        told = earlier.decisions
        is_same_form = told.get("delimiter") == self.decisions.get("delimiter")
        if not (is_same_form or "rejects_file" in self.decisions):
            return False
        theirs = set(map(names.loose, [*told.get("table_columns", ()), *told.get("columns_left_out", ())]))
        ours = set(map(names.loose, self.sources.values()))
        if "transform" in told:  # its report has only the columns that the table has too
            return theirs <= ours
        return theirs == ours
