"""The columns of a whole source, each with its profile."""

import collections
import json
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import SourceError
from bridge.core.rows import Kind, Rows
from bridge.sources.base import Source
from bridge.sources.batches import whole
from bridge.sources.options import past
from bridge.tables import shapes
from bridge.tables.column_profile import ColumnProfile
from bridge.tables.names import NAMED, SINGLE, Shape

# The family of the column that each name is bound for: None while that is open, "text" for no column.
Families = Callable[[Shape, list[str]], dict[str, str | None]]
_LONG_JSON = 2**20


class SourceProfile:
    def __init__(self, families: Families, nulls: list[str]) -> None:
        self._families = families
        self._nulls = nulls
        self._profiles: dict[Shape, dict[str, ColumnProfile]] = {}
        self._counts: collections.Counter[Shape] = collections.Counter()

    @property
    def rows(self) -> int:
        return self._counts.total()

    def observe(self, source: Source, rows: Rows) -> shapes.ByShape:
        """Returns `shapes.records(rows)`, which is slow to make."""
        if shapes.has_records(rows):
            _check_long_documents(source, rows)
            records = shapes.records(rows)
            for shape, found in records.items():
                self._counts[shape] += len(found.positions)
                places = rows.places.take(found.position_array())
                names = self._names(source, shape, found, places)
                for name, profile in self._unfinished(source, shape, names):
                    if name in found.flat:
                        profile.see_flat(found.flat[name], places)
                    else:
                        profile.see_values(found.column(name), places)
            return records
        shape = SINGLE if rows.kind is Kind.LINES else NAMED
        self._counts[shape] += len(rows)
        for name, profile in self._unfinished(source, shape, rows.data.column_names):
            cells = whole(rows.data.column(name))
            if rows.kind is Kind.TEXT:
                profile.see_text(shapes.as_strings(cells), rows.places)
            else:
                profile.see_arrow(cells, rows.places)
        for name, column in zip(rows.data.column_names, rows.data.columns, strict=True):
            if rows.kind is Kind.TEXT or pa.types.is_floating(column.type):
                self._profiles[shape][name].see_null_words(column, rows.places)
        return {}

    def _names(
        self, source: Source, shape: Shape, found: shapes.Records, places: pa.ChunkedArray
    ) -> list[str]:
        """With no header, any row may bring the column that is one too many."""
        names, known = found.names(), set(self._profiles.get(shape, ()))
        if len(known.union(names)) > source.options.max_columns:
            for row, place in zip(found.rows, places, strict=True):
                known.update(row)
                if len(known) > source.options.max_columns:
                    raise _too_wide(source, place.as_py())
        return names

    def _unfinished(self, source: Source, shape: Shape, names: list[str]) -> list[tuple[str, ColumnProfile]]:
        profiles = self._profiles.setdefault(shape, {})
        if new := [name for name in names if name not in profiles]:
            families = self._families(shape, new)
            profiles.update(
                {name: ColumnProfile(families[name], self._nulls, source.spell_place) for name in new}
            )
        return [(name, profiles[name]) for name in names if not profiles[name].is_done]

    def result(self, source: Source) -> tuple[Shape, dict[str, ColumnProfile]]:
        """The shape of the rows that will load, and their columns. A stray row of another is a reject."""
        if not self._counts:
            if source.kind is Kind.LINES:
                return SINGLE, {"line": ColumnProfile(None, [])}
            return NAMED, {name: ColumnProfile(None, []) for name in source.columns}
        usual: Shape = NAMED
        if NAMED not in self._counts:
            usual, _ = self._counts.most_common(1)[0]
        for name, profile in self._profiles[usual].items():
            profile.has_fractions = name in source.with_fractions
            profile.has_unsure_text = name in source.with_unsure_text
        return usual, self._profiles[usual]


def _check_long_documents(source: Source, rows: Rows) -> None:
    """Keeping each number's digits takes many times the memory of a plain parse."""
    if rows.kind is Kind.JSON:
        is_long = pc.greater(pc.binary_length(rows.data.column(0)), _LONG_JSON)
        for text, place in zip(rows.data.column(0).filter(is_long), rows.places.filter(is_long), strict=True):
            row = json.loads(text.as_py())
            if isinstance(row, list | dict) and len(row) > source.options.max_columns:
                raise _too_wide(source, place.as_py())


def _too_wide(source: Source, place: int) -> SourceError:
    return source.refusal(
        f"this row's keys or items take the columns {past(source.options, 'max_columns')}", place
    )
