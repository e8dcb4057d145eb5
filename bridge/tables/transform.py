"""Runs the user's function on each row. Its results go on as rows from Python do."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pyarrow as pa
from msgspec import structs

from bridge.core import functions, values
from bridge.core.errors import SourceError
from bridge.core.handler_errors import AbortImport, RetryLater
from bridge.core.outcome import Outcome
from bridge.core.redact import describe
from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.tables import deletes, models, names, shapes
from bridge.tables.fitting import listed
from bridge.tables.plan import ColumnPlan
from bridge.tables.shaping import Naming

_POINTED = re.compile(r"-?\d+\.\d+")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Results(Rows):
    """A reject has the text that the source had."""

    original: Rows

    @classmethod
    def of(cls, rows: Rows, packed: Mapping[int, bytes]) -> "Results":
        """`packed` has the result at each position that has one, in order."""
        kept = pa.array(packed, pa.int64())
        original = Rows(rows.kind, rows.data.take(kept), rows.places.take(kept))
        data = pa.table({"value": pa.array(packed.values(), pa.binary())})
        return cls(Kind.VALUES, data, original.places, original)

    def rejects(self, reasons: Mapping[int, str]) -> list[Reject]:
        return self.original.rejects(reasons)


def _reason_of(error: Exception) -> str:
    reason = f"the transform raised {type(error).__name__}"
    if str(error):
        reason += f": {describe(error)}"
    return reason[:500]


def _describe_result(shape: names.Shape, found: list[str]) -> str:
    if not found:
        return "no cells"
    if shape == names.NAMED:
        return listed(found)
    return shapes.describe(shape)


class Transform:
    def __init__(self, plan: ColumnPlan) -> None:
        assert plan.transform
        self._rules = plan.transform
        self._table = plan.table
        self._where = plan.where
        self._nulls = plan.nulls
        self._delete_when = plan.delete_when
        fields = [field for field in plan.fields if field.source not in plan.constants]
        self._sources = {field.column: field.source for field in fields}
        self._fillable = structs.replace(
            plan.table, columns=[column for column in plan.table.columns if column.name in self._sources]
        )
        self._with_commas: list[str] = []
        if self._rules.decimal != ",":
            self._with_commas = [field.source for field in fields if field.reading.decimal == ","]
        self.filled: set[str] = set()  # the columns that any result has had
        self._matching = functools.lru_cache(1024)(self._match)

    def apply(self, rows: Rows) -> tuple[Results, Outcome]:
        """The outcome is that of the rows with no result."""
        function = functions.load(self._rules.function, "transform")
        if functions.is_model(function):
            nulls = list(self._nulls)
            if rows.kind is Kind.TEXT:
                nulls.append("")
            function = models.Validator(function, nulls)
        packed, reasons = {}, {}
        unknown: dict[str, None] = {}
        for position, row in enumerate(rows.to_list()):
            before = []
            if self._with_commas and isinstance(row, dict):
                before = list(row.values())
            marks = {}
            if self._delete_when:
                marks = deletes.delete_when_cells(self._delete_when, row)
            try:
                result = models.as_row(function(row))
            except (AbortImport, RetryLater, MemoryError):
                raise
            except Exception as error:
                reasons[position] = models.reasons_of(error) or _reason_of(error)
                continue
            if result is not None:
                try:
                    packed[position] = values.pack(marks | self._cells(result, rows.kind, before, unknown))
                except (SourceError, TypeError, ValueError) as error:
                    reasons[position] = f"the transform's result is unfit: {error}"
        warnings = [
            f"left out the transform's column {name!r}, which the table {self._table.name!r} does not have"
            for name in list(unknown)[:_MOST_WARNINGS]
        ]
        skipped = len(rows) - len(packed) - len(reasons)
        rejects = rows.rejects(reasons) if reasons else []
        outcome = Outcome(rejects, skipped, warnings=warnings)
        return Results.of(rows, packed), outcome

    def _cells(self, result: Any, kind: Kind, before: list[Any], unknown: dict[str, None]) -> dict[str, Any]:
        """By the `source` of each field. What the table lacks is noted in `unknown`."""
        if isinstance(result, Mapping):
            result = dict(result)
        shape, given = shapes.named(result)
        sources, left_out = self._matching(shape, tuple(given))
        unknown |= left_out
        cells = {source: given[name] for name, source in sources.items()}
        if self._delete_when:  # where the result does not say, the source's row does
            cells |= deletes.delete_when_cells(self._delete_when, given)
        if kind is Kind.TEXT:  # an empty cell means what it means with no transform
            for name, cell in cells.items():
                if type(cell) is str and not cell:
                    cells[name] = None
        for name in self._with_commas:
            # The source's decimal comma says nothing of a number that the transform has written.
            cell = cells.get(name)
            if type(cell) is str and cell not in before and _POINTED.fullmatch(cell):
                if _MAY_BE_THOUSANDS.fullmatch(cell):
                    raise SourceError(f"column {name!r}: {cell!r} could be read either way; return a Decimal")
                cells[name] = Decimal(cell)
        return cells

    def _match(self, shape: names.Shape, keys: tuple[Any, ...]) -> tuple[dict[Any, str], dict[str, None]]:
        rules, table = self._rules, self._table
        by_name = {str(key): key for key in keys}
        shape, new = Naming(rules.rename, {}).apply(shape, list(by_name))
        among = table if shape == names.NAMED else self._fillable
        matched = names.match(among, shape, list(new.values()), rules.name_rules)
        columns = {name: matched[to].name for name, to in new.items() if to in matched}
        sources = {by_name[name]: self._sources[c] for name, c in columns.items() if c in self._sources}
        if not sources:
            has = _describe_result(shape, list(by_name))
            raise SourceError(f"it has {has}, and nothing for the table {table.name!r}")
        marks = {names.find(name, by_name) for name in self._delete_when}
        unknown = [name for name in by_name if name not in columns and name not in marks]
        if unknown and rules.new_columns in ("add", "refuse"):
            message = f"it has {listed(unknown)}, which the table {table.name!r} lacks"
            if rules.new_columns == "add":
                message += "; to have a column added, name it in types"
            raise SourceError(message)
        filled = {*columns.values(), *self._where}
        missing = [c.name for c in self._fillable.columns if not (c.name in filled or c.numbered)]
        if missing and rules.missing_columns == "refuse":
            raise SourceError(f"it lacks {listed(missing)} of the table {table.name!r}")
        self.filled |= filled
        return sources, dict.fromkeys(unknown)
