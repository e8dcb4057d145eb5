"""Small helpers for building `Rows`."""

import array
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.rows import Kind, Rows
from bridge.sources.base import Source, excerpt
from bridge.sources.options import past

_SINGLE_COLUMNS = {
    Kind.LINES: ("line", pa.string()),
    Kind.JSON: ("json", pa.string()),
    Kind.VALUES: ("value", pa.binary()),
}


def integers(numbers: Iterable[int]) -> pa.Array:
    if isinstance(numbers, range) and numbers.step == 1:  # with no Python object for each
        return pc.cumulative_sum(pa.repeat(1, len(numbers)), start=numbers.start - 1)
    packed = numbers if isinstance(numbers, array.array) else array.array("q", numbers)
    return pa.Array.from_buffers(pa.int64(), len(packed), [None, pa.py_buffer(packed)])


def whole(column: pa.ChunkedArray) -> pa.Array:
    if column.num_chunks == 1:
        return column.chunk(0)
    return column.combine_chunks()


def joined(cells: pa.Array) -> bytes:
    """All the cells' bytes, in which one search costs far less than a search of each cell."""
    _, offsets, data = cells.buffers()
    if data is None or not len(cells):
        return b""
    ends = memoryview(offsets).cast("B")[cells.offset * 4 : (cells.offset + len(cells) + 1) * 4].cast("i")
    return bytes(data[ends[0] : ends[-1]])


def make_rows(kind: Kind, data: pa.Table, places: Iterable[int]) -> Rows:
    return Rows(kind, data, pa.chunked_array([integers(places)]))


def single_column(kind: Kind, cells: Sequence[str | bytes] | pa.Array, places: Iterable[int]) -> Rows:
    name, type = _SINGLE_COLUMNS[kind]
    return make_rows(kind, pa.Table.from_arrays([pa.array(cells, type)], [name]), places)


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    """Sent ahead of the others, so that the columns are known even with no rows."""
    return pa.RecordBatch.from_arrays([pa.nulls(0, type) for type in schema.types], schema=schema)


def name_columns(given: Sequence[str], source: Source) -> list[str]:
    """Sets `source.columns`, with a distinct name for each empty or repeated one."""
    if len(given) > source.options.max_columns:
        raise source.refusal(f"its {len(given):,} columns are {past(source.options, 'max_columns')}")
    taken = set(given)
    names: dict[str, None] = {}
    changes = []
    for number, name in enumerate(given, 1):
        if not name or name in names:
            stem = name or f"column_{number}"
            copy, name = 1, stem
            while name in taken:
                copy += 1
                name = f"{stem}_{copy}"
            taken.add(name)
            changes.append(f"column {number} is called {excerpt(name)}")
        names[name] = None
    if changes:
        warning = f"some column names are empty or repeated, so {', '.join(changes[:5])}"
        if len(changes) > 5:
            warning += f" and {len(changes) - 5} more"
        source.warnings.append(warning)
    source.columns = list(names)
    return source.columns
