"""Which of a source's rows lie in slices that were replaced."""

import collections
import re
from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.rows import Rows
from bridge.sketches.hashing import Shaping, hash_columns, shaped_columns
from bridge.sketches.spelling import Speller


def count_in_slices(
    chunks: Iterable[Rows],
    slices: Mapping[int, Mapping[str, str]],
    respellings: Mapping[str, Mapping[str, str]],
    shaping: Shaping,
    speller: Speller,
) -> collections.Counter[int] | None:
    """A row counts for the highest number whose slice holds it. None if the rows lack those columns.

    `respellings` has, for each column, the slices' own spelling of a cell that is written another way.
    """
    by_columns: dict[frozenset[str], dict[int, int]] = collections.defaultdict(dict)
    for number, where in sorted(slices.items()):
        for values in (where, {name: without_date_dashes(text) for name, text in where.items()}):
            cells = {name: pa.array([text]) for name, text in values.items()}
            by_columns[frozenset(where)][hash_columns(cells, 1, speller)[0].as_py()] = number
    counts: collections.Counter[int] = collections.Counter()
    for rows in chunks:
        columns, found = shaped_columns(rows, shaping), []
        for names, numbers in by_columns.items():
            if columns is None or not names <= columns.keys():
                return None
            cells = {name: _respelled(columns[name], respellings[name]) for name in names}
            hashes = hash_columns(cells, len(rows), speller)
            which = pc.index_in(hashes, pa.array(numbers, pa.uint64()))
            found.append(pa.array(numbers.values(), pa.int64()).take(which))
        counts.update(pc.max_element_wise(*found).drop_null().to_pylist())
    return counts


def values_of(chunks: Iterable[Rows], name: str, shaping: Shaping) -> Iterator[str]:
    """The distinct cells of one column."""
    found: set[str] = set()
    for rows in chunks:
        columns = shaped_columns(rows, shaping) or {}
        if name in columns:
            found.update(columns[name].unique().drop_null().to_pylist())
    yield from found


def _respelled(cells: pa.Array, respellings: Mapping[str, str]) -> pa.Array:
    if not respellings:
        return cells
    which = pc.index_in(cells, pa.array(respellings, cells.type))
    return pc.coalesce(pa.array(respellings.values(), cells.type).take(which), cells)


def without_date_dashes(text: str) -> str:
    """A date column takes 20260105 for 2026-01-05."""
    return re.sub(r"^(\d{4})-(\d\d)-(\d\d)$", r"\1\2\3", text)
