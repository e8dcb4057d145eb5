"""The columns of a whole source, each with its survey."""

import collections
from collections.abc import Callable

import pyarrow as pa

from bridge.rows import Kind, Rows
from bridge.sources.base import Source
from bridge.tables import shapes
from bridge.tables.names import NAMED, SINGLE, Shape
from bridge.tables.survey import Survey

# The family of the column that each name is bound for: None while that is open, "text" for no column.
Families = Callable[[Shape, list[str]], dict[str, str | None]]


class Census:
    def __init__(self, families: Families, nulls: list[str]) -> None:
        self._families = families
        self._nulls = nulls
        self._surveys: dict[Shape, dict[str, Survey]] = {}
        self._counts: collections.Counter[Shape] = collections.Counter()

    @property
    def rows(self) -> int:
        return self._counts.total()

    def observe(self, rows: Rows) -> None:
        if shapes.has_records(rows):
            for shape, found in shapes.records(rows).items():
                self._counts[shape] += len(found.rows)
                places = rows.places.take(pa.array(found.positions, pa.int64()))
                for name, survey in self._unfinished(shape, found.names()):
                    survey.see_values(found.column(name), places)
            return
        shape = SINGLE if rows.kind is Kind.LINES else NAMED
        self._counts[shape] += len(rows)
        for name, survey in self._unfinished(shape, rows.data.column_names):
            cells = shapes.whole(rows.data.column(name))
            if rows.kind is Kind.TEXT:
                survey.see_text(cells if cells.type == pa.string() else cells.cast(pa.string()), rows.places)
            else:
                survey.see_arrow(cells, rows.places)

    def _unfinished(self, shape: Shape, names: list[str]) -> list[tuple[str, Survey]]:
        surveys = self._surveys.setdefault(shape, {})
        if new := [name for name in names if name not in surveys]:
            families = self._families(shape, new)
            surveys.update({name: Survey(families[name], self._nulls) for name in new})
        return [(name, surveys[name]) for name in names if not surveys[name].is_done]

    def result(self, source: Source) -> tuple[Shape, dict[str, Survey]]:
        """The shape of the rows that will load, and their columns. A stray row of another is a reject."""
        if not self._counts:
            shape = SINGLE if source.kind is Kind.LINES else NAMED
            names = ["line"] if source.kind is Kind.LINES else source.columns
            return shape, {name: Survey(None, []) for name in names}
        usual = NAMED if NAMED in self._counts else self._counts.most_common(1)[0][0]
        return usual, self._surveys[usual]
