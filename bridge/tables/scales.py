"""A decimal column here has a fixed scale, so a new one gets enough for every number in the source."""

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.rows import Rows
from bridge.sources.batches import whole
from bridge.tables import shapes
from bridge.tables.cells import forms, spelling
from bridge.tables.cells.base import number_matches
from bridge.tables.column_profile import ColumnProfile
from bridge.tables.names import Shape

MOST_DIGITS = 38
_USUAL_SCALE = 9  # which leaves room to multiply two such numbers
_FRACTION = r"(?:[.,](?P<digits>\d+))?(?:[eE]-(?P<exponent>\d{1,4}))?\D*$"


class Scales:
    def __init__(self) -> None:
        self._scales: dict[str, int] = {}

    def observe(self, rows: Rows, shape: Shape, profiles: dict[str, ColumnProfile]) -> None:
        names = [name for name, profile in profiles.items() if _may_be_numeric(profile)]
        records = None
        if names and shapes.has_records(rows):
            records = shapes.records(rows).get(shape)
        for name in names:
            if records:
                numbers = (v for v in records.column(name) if type(v) is not str)
                cells = pa.array(map(str, numbers), pa.string())
            elif name in rows.data.column_names:
                cells = spelling.unwrapped(whole(rows.data.column(name))).cast(pa.string())
            else:
                continue
            self._scales[name] = max(self._scales.get(name, 0), _longest_fraction(cells))

    def sized(self, name: str, type_name: str) -> str:
        """`name` is the source's."""
        scale = min(max(self._scales.get(name, 0), _USUAL_SCALE), forms.MOST_FRACTION_DIGITS)
        return {"numeric": f"numeric({MOST_DIGITS},{scale})", "wide": "text"}.get(type_name, type_name)


def _may_be_numeric(profile: ColumnProfile) -> bool:
    seen = profile.types | {form.type for form in profile.forms}
    return not profile.is_done and "numeric" in seen


def _longest_fraction(cells: pa.Array) -> int:
    long = cells.filter(number_matches(cells, r".*(?:[.,]\d{10}|[eE]-).*"))
    if not len(long):
        return 0
    digits, exponents = pc.extract_regex(long, _FRACTION).flatten()
    shifts = pc.utf8_lpad(exponents, 1, "0").cast(pa.int32())
    return int(pc.max(pc.add(pc.binary_length(digits), shifts)).as_py() or 0)
