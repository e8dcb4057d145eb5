"""The three columns by which a row leads back to its import, file and line."""

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from bridge.core import places
from bridge.core.errors import SourceError, UsageError
from bridge.tables.columns import LINEAGE_TYPES, Column, Table


class Origin(Struct, frozen=True):
    import_id: str
    files: list[str]  # see `core.places`

    def cells(self, row_places: pa.Array) -> list[pa.Array]:
        """In the order of `LINEAGE_TYPES`."""
        numbers = pc.divide(row_places, places.first_place(1)).dictionary_encode()
        files = pa.array(
            [_storable(self.files[number]) for number in numbers.dictionary.to_pylist()], "string"
        )
        lines = pc.bit_wise_and(row_places, places.first_place(1) - 1)
        return [pa.repeat(self.import_id, len(lines)), files.take(numbers.indices), lines.cast(pa.string())]


def lacking(table: Table | None, offered: list[str]) -> dict[str, str]:
    """The type of each column that the table needs yet. Refuses a table or source that has them in use."""
    if taken := [name for name in offered if name.lower() in LINEAGE_TYPES]:
        raise SourceError(f"lineage needs the name of the source's column {taken[0]!r}; rename that column")
    if table is None:
        return LINEAGE_TYPES
    present = [column for column in table.columns if column.name.lower() in LINEAGE_TYPES]
    if not present:
        return LINEAGE_TYPES
    if not (table.lineage and all(map(_has_suitable_type, present))):
        wanted = ", ".join(f"{name} {type_name}" for name, type_name in LINEAGE_TYPES.items())
        raise UsageError(
            f"lineage needs the columns {wanted}, and the table {table.name!r} has "
            f"{', '.join(f'{c.name} {c.sql}' for c in present)}; give it those three, or none of them"
        )
    return {}


def _has_suitable_type(column: Column) -> bool:
    if column.name == "_line":
        return column.family == "integer"
    return column.family == "text" and (column.length or 32) >= 32


def _storable(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
