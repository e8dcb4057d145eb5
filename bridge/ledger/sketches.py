"""The sketches of imports' rows, and the index by which a new source finds those that it resembles."""

import bisect
import collections
import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlalchemy as sa

from bridge.imports.entries import Entry
from bridge.ledger.schema import chunks, rejects, sketch_keys, sketches
from bridge.sketches.sketch import REJECTED, WAITING, Sketch

T = TypeVar("T")

_AT_ONCE = 500
_MOST_HOLDERS = 8  # of one key; a row that comes every day tells nothing, and must not slow the look-up


@dataclass(frozen=True)
class Label:
    """How the sketched rows were read and loaded."""

    is_whole: bool  # it covers the source, and not one of its files or the rows that it added
    source_rows: int  # with those that the reader rejected, which have no hash
    constants: dict[str, str | None]
    options: dict[str, str]  # a digest of each
    guesses_date_order: bool
    malformed: int = 0  # the digest of those that the reader rejected


@dataclass(frozen=True)
class Stored:
    import_id: str
    label: Label
    sketch: Sketch


def store(connection: sa.Connection, new: Sequence[tuple[Stored, Collection[int]]]) -> None:
    """Each sketch comes with the keys that are to find it."""
    _make_room(connection, {key for _, keys in new for key in keys})
    index = []
    for stored, keys in new:
        values = {"label": dataclasses.asdict(stored.label), "data": stored.sketch.encode()}
        inserted: Any = connection.execute(sketches.insert(), {"import_id": stored.import_id, **values})
        index += [{"hash": key, "sketch_id": inserted.inserted_primary_key[0]} for key in keys]
    connection.execute(sketch_keys.insert(), index)


def _make_room(connection: sa.Connection, keys: Collection[int]) -> None:
    oldest = [
        {"old_hash": key, "old_id": sketch_id}
        for key, holders in find_holders(connection, keys).items()
        for sketch_id in sorted(holders, reverse=True)[_MOST_HOLDERS - 1 :]
    ]
    if oldest:
        one = sketch_keys.delete().filter_by(hash=sa.bindparam("old_hash"), sketch_id=sa.bindparam("old_id"))
        connection.execute(one, oldest)


def find_holders(connection: sa.Connection, keys: Collection[int]) -> dict[int, list[int]]:
    """The ids of the sketches that have each key."""
    holders = collections.defaultdict(list)
    for some in in_batches(keys):
        for key, sketch_id in connection.execute(sketch_keys.select().where(sketch_keys.c.hash.in_(some))):
            holders[key].append(sketch_id)
    return dict(holders)


def read(connection: sa.Connection, sketch_ids: Collection[int]) -> dict[int, Stored]:
    found = {}
    for some in in_batches(sketch_ids):
        for row in connection.execute(sketches.select().where(sketches.c.id.in_(some))):
            found[row.id] = Stored(row.import_id, Label(**row.label), Sketch.decode(row.data))
    return found


def with_outcomes(connection: sa.Connection, entry: Entry, sketch: Sketch) -> Sketch:
    """With a mark on each sampled row that was rejected, or is in a chunk that is not done."""
    if entry.pruned or not entry.landed or (entry.complete and not entry.rows_rejected):
        return sketch
    return sketch.marked(_outcomes(connection, entry.id, [sketch]))


def keep_outcomes(connection: sa.Connection, import_id: str) -> None:
    """For an import that has landed rows, before its chunks and rejects are pruned."""
    rows = connection.execute(sketches.select().where(sketches.c.import_id == import_id))
    by_id = {row.id: Sketch.decode(row.data) for row in rows}
    outcome_at = _outcomes(connection, import_id, by_id.values())
    for sketch_id, sketch in by_id.items():
        marked = sketch.marked(outcome_at)
        if marked != sketch:
            connection.execute(sketches.update().filter_by(id=sketch_id).values(data=marked.encode()))


def _outcomes(connection: sa.Connection, import_id: str, of: Collection[Sketch]) -> Callable[[int], int]:
    rejected: set[int] = set()
    for some in in_batches({row.place for sketch in of for row in sketch.sample.values()}):
        lines = sa.select(rejects.c.line).where(rejects.c.import_id == import_id, rejects.c.line.in_(some))
        rejected.update(connection.scalars(lines))
    query = sa.select(chunks.c.first_line, chunks.c.state).order_by(chunks.c.number)
    own = connection.execute(query.where(chunks.c.import_id == import_id, chunks.c.number >= 0)).all()
    starts = [chunk.first_line for chunk in own]

    def outcome_at(place: int) -> int:
        if place in rejected:
            return REJECTED
        number = bisect.bisect_right(starts, place) - 1
        if number >= 0 and own[number].state != "done":
            return WAITING
        return place

    return outcome_at


def in_batches(values: Collection[T]) -> Iterator[list[T]]:
    """Few enough for one `IN`."""
    listed = list(values)
    for start in range(0, len(listed), _AT_ONCE):
        yield listed[start : start + _AT_ONCE]
