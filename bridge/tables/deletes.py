"""Which rows of a source meet `delete_when`."""

import functools
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import SourceError
from bridge.core.rows import Kind, Rows
from bridge.sources.batches import whole
from bridge.tables import names, shapes
from bridge.tables.cells import spelling
from bridge.tables.cells.base import Reading, positions
from bridge.tables.fitting import listed
from bridge.tables.plan import ColumnPlan


def resolve(
    delete_when: Mapping[str, str], found: list[str], rename: Mapping[str, str], kind: Kind
) -> dict[str, str]:
    """By the source's names."""
    resolved = {}
    for name, text in delete_when.items():
        old_names = [old for old, new in rename.items() if names.loose(new) == names.loose(name)]
        meant = [names.find(each, found) for each in (*old_names, name)]
        source_name = next(filter(None, meant), None)
        # Objects may have the key only where they are deletes, and today there may be none.
        if source_name is None and found and kind not in (Kind.JSON, Kind.VALUES):
            raise SourceError(f"delete_when names {name!r}, which is not among the source's {listed(found)}")
        resolved[source_name or name] = text
    return resolved


def delete_when_cells(delete_when: Mapping[str, str], row: Any) -> dict[str, Any]:
    """The cells that `delete_when` asks about, under names that no column of a transform's result has."""
    cells = {str(name): cell for name, cell in shapes.named(row)[1].items()}
    meant = {name: names.find(name, cells) for name in delete_when}
    return {_mark(name): cells[found] for name, found in meant.items() if found}


def _mark(name: str) -> str:
    return f"{name} (delete_when)"


def find(plan: ColumnPlan, rows: Rows, records: shapes.Records | None) -> list[int]:
    """Their indices among `records`, or else among `rows`. Case and spaces around a cell do not matter."""
    if not plan.delete_when:
        return []
    conditions = []
    for name, text in plan.delete_when.items():
        if plan.transform:
            name = _mark(name)
        cells = _as_text(rows, records, name)
        conditions.append(pc.equal(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), text.strip().lower()))
    is_delete = functools.reduce(pc.and_, conditions)
    return positions(is_delete.fill_null(False))


def _as_text(rows: Rows, records: shapes.Records | None, name: str) -> pa.Array:
    if records is not None:
        is_python = rows.kind is Kind.VALUES
        return spelling.spell_values(records.column(name), "text", Reading(), documents=is_python)[0]
    cells = whole(rows.data.column(name))
    if rows.kind is Kind.TYPED:
        return spelling.spell_arrow(cells, "text", Reading())[0]
    return cells
