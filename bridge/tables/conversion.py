"""A chunk as batches that its table can take, less the rows with a bad value."""

import itertools

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.actions import Action
from bridge.core.rows import Kind, Rows
from bridge.sources.batches import whole
from bridge.sources.json_files.flat import FlatColumn
from bridge.tables import deletes, shapes, slices
from bridge.tables.batch import Batch, counting
from bridge.tables.cells import spelling
from bridge.tables.cells.base import Converter, positions
from bridge.tables.cells.converters import converter
from bridge.tables.columns import Column
from bridge.tables.plan import ColumnPlan


class Conversion:
    def __init__(self, plan: ColumnPlan, are_equal: slices.Equality | None = None) -> None:
        """Without `are_equal`, a cell of text is in the slice only if it is spelled the same."""
        self._plan, self._are_equal = plan, are_equal
        columns = {column.name: column for column in plan.table.columns}
        self._converters = {f.source: converter(columns[f.column], f.reading) for f in plan.fields}
        self.columns = [fitter.column for fitter in self._converters.values()]
        if plan.origin:
            self.columns += plan.table.lineage
        self.clean = set(self._converters)  # the fields whose cells have all passed unchanged so far

    def convert(self, rows: Rows, found: shapes.ByShape | None = None) -> tuple[list[Batch], dict[int, str]]:
        """The batches in the order to write them, and the reason at the position of each reject.

        `found` is `shapes.records(rows)`, from a caller who has it already.
        """
        records, kept, reasons = self._records(rows, found)
        arrays, defaulted = [], {}
        deleting = set(deletes.find(self._plan, rows, records))
        without_key: set[int] = set()
        for name, fitter in self._converters.items():
            column = fitter.column
            cells, problems = self._cells(rows, records, name, fitter)
            if name not in self._plan.clean:
                converted, unfit = fitter.convert(cells)
                if converted is not cells:
                    self.clean.discard(name)
                cells, problems = converted, unfit | problems
            value = self._plan.where.get(column.name)
            if value is not None:
                absent = _rows_without(name, records)
                problems = slices.strays(column, value, cells, absent, self._are_equal) | problems
                cells = slices.filled(column, value, cells)
            if cells.null_count:
                defaulted[column.name] = self._left_to_default(cells, records, name, column)
                is_required = column.required and not self._plan.table.rewrites_rows
                if column.name in self._plan.key or (is_required and column.name != self._plan.order_by):
                    lacking = set(positions(cells.is_null())).difference(defaulted[column.name])
                    problems = (
                        dict.fromkeys(lacking, "it is empty, and the table requires a value") | problems
                    )
            if column.name == self._plan.order_by:
                unordered = set(positions(cells.is_null())) - deleting
                problems = dict.fromkeys(unordered, "it is empty, and order_by requires a value") | problems
            if column.name in self._plan.key:
                without_key.update(problems)
            for index, problem in problems.items():
                if index in deleting and column.name not in self._plan.identifying:
                    continue
                reasons.setdefault(kept[index].as_py(), f"column {name!r}: {problem}")
            arrays.append(cells)
        if origin := self._plan.origin:
            arrays += origin.cells(whole(rows.places).take(kept))
        data = pa.RecordBatch.from_arrays(arrays, names=[column.name for column in self.columns])
        batch = Batch(self.columns, data, kept)
        deleted = kept.take(pa.array(deleting, pa.int64())).to_pylist()
        batches = [part.without({*reasons, *deleted}) for part in self._by_defaults(batch, defaulted)]
        if deleted:
            batches.append(
                batch.keeping(self._plan.identifying).only(deleted).without(reasons).asking(Action.DELETE)
            )
        if reasons and self._plan.keeps_rejected_keys:
            unreadable = kept.take(pa.array(without_key, pa.int64())).to_pylist()
            batches.append(
                batch.keeping(self._plan.key).only(reasons).without(unreadable).asking(Action.KEEP)
            )
        return [part for part in batches if len(part)], reasons

    def _records(
        self, rows: Rows, found: shapes.ByShape | None
    ) -> tuple[shapes.Records | None, pa.Array, dict[int, str]]:
        if not shapes.has_records(rows):
            return None, counting(len(rows)), {}
        found = dict(found or shapes.records(rows))
        usual = found.pop(self._plan.shape, shapes.Records([], []))
        reasons = {
            position: f"the row has {shapes.describe(shape)}, not {shapes.describe(self._plan.shape)}"
            for shape, strays in found.items()
            for position in strays.positions
        }
        return usual, usual.position_array(), reasons

    def _cells(
        self, rows: Rows, records: shapes.Records | None, name: str, fitter: Converter
    ) -> tuple[pa.Array, dict[int, str]]:
        family, nulls = fitter.column.family, self._plan.nulls
        if name in self._plan.constants:
            count = len(rows) if records is None else len(records.positions)
            return pa.repeat(pa.scalar(self._plan.constants[name], pa.string()), count), {}
        if records is not None:
            if name in records.flat:
                texts = _flat_cells(records.flat[name], fitter, nulls)
                if texts is not None:
                    return texts, {}
            values = records.column(name)
            if nulls:
                values = [None if type(value) is str and value in nulls else value for value in values]
            return spelling.spell_values(values, family, fitter.reading, documents=rows.kind is Kind.VALUES)
        cells = whole(rows.data.column(name))
        if rows.kind is not Kind.TYPED:
            return shapes.nulled(shapes.as_strings(cells), nulls, empty=True), {}
        texts, problems = spelling.spell_arrow(cells, family, fitter.reading)
        return shapes.nulled(texts, nulls, empty=False), problems

    def _left_to_default(
        self, cells: pa.Array, records: shapes.Records | None, name: str, column: Column
    ) -> list[int]:
        """Where the table supplies the value: an empty id, or a key that a dict does not have."""
        if column.name in self._plan.key:
            return []
        if column.numbered:
            return positions(cells.is_null())
        # An upsert must not empty a column that a transform says nothing of.
        is_spared = self._plan.transform and self._plan.key and not column.required
        if column.has_default or is_spared:
            return _rows_without(name, records)
        return []

    def _by_defaults(self, batch: Batch, defaulted: dict[str, list[int]]) -> list[Batch]:
        """A statement has one list of columns, so rows that leave out different ones go apart."""
        if not any(defaulted.values()):
            return [batch]
        omitted: list[tuple[str, ...]] = [()] * len(batch)
        for name, indices in defaulted.items():
            for index in indices:
                omitted[index] += (name,)
        rows = list(zip(omitted, batch.positions.to_pylist(), strict=True))
        key = self._plan.key
        if not key or len(batch.last_of_each(key)) == len(batch):  # else the order decides who wins
            rows.sort()
        return [
            batch.only([position for _, position in group]).dropping(names)
            for names, group in itertools.groupby(rows, lambda row: row[0])
        ]


def _rows_without(name: str, records: shapes.Records | None) -> list[int]:
    if records is None:
        return []
    return [index for index, row in enumerate(records.rows) if name not in row]


def _flat_cells(column: FlatColumn, fitter: Converter, nulls: list[str]) -> pa.Array | None:
    """What `spell_values` would give, where that is the text as it was written."""
    family = fitter.column.family
    if family in ("json", "binary") or fitter.reading.decimal == ",":
        return None
    if column.kind == "boolean" and family in spelling.NUMERIC:
        return None
    if column.kind == "string" and nulls:
        return pc.if_else(pc.is_in(column.texts, pa.array(nulls)), None, column.texts)
    return column.texts
