"""Each destination's history: what every import did to it, in order. `bridge.imports` says what follows.

A change is written in the transaction that made it. Reads go by an index, however long the history is.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from bridge import modes
from bridge.core.effects import Effect
from bridge.core.identity import Identity, digest
from bridge.core.previous import Earlier, Previous
from bridge.database.clock import NOW
from bridge.imports.entries import EMPTIED, LOST, UNDONE, Entry
from bridge.imports.questions import Arrival
from bridge.imports.verdicts import Load
from bridge.ledger.schema import ROWS_LANDED, Row, history, imports
from bridge.ledger.sketches import in_batches

_MOST_ALIKE = 20
_MOST_STOPPED = 10
_MOST_REMEMBERED = 100
_PROGRESS = ("state", "finished_at", "caller_due_at", "needs_publish", "published", "pruned", "chunks")
_COUNTS = ("chunks_done", "rows", "rows_done", "rows_rejected", "rows_skipped")
# A job may be large, and only these can have `needs_source`.
_JOB = sa.case((imports.c.state != "succeeded", imports.c.job)).label("job")
_ENTRIES = sa.select(
    history,
    *(imports.c[name] for name in _PROGRESS + _COUNTS),
    _JOB,
    ROWS_LANDED.label("rows_landed"),
    NOW.label("now"),
).join(imports, imports.c.id == history.c.import_id)


def effect_of(mode: str | None) -> Effect:
    """A handler has no mode."""
    if mode is None:
        return Effect()
    return modes.named(mode).effect


def append(
    connection: sa.Connection, destination: str, new: Arrival, load: Load, *, mode: str | None, lineage: bool
) -> None:
    insert = history.insert().values(
        import_id=new.id,
        destination=destination,
        fingerprint=new.identity.fingerprint,
        content=new.identity.content,
        name=new.identity.name,
        mode=mode,
        landed=False,
        open=True,
        superseded=False,
        lineage=lineage,
        has_sketch=True,
        continues=load.continues,
        reloads=list(load.reloads),
        **_slice(new.slice),
    )
    connection.execute(insert)


def move_to_end(connection: sa.Connection, import_id: str) -> None:
    """The user has said that it is to land now, over whatever came since."""
    row = connection.execute(history.select().where(history.c.import_id == import_id)).one()._asdict()
    connection.execute(history.delete().where(history.c.position == row.pop("position")))
    connection.execute(history.insert(), row | {"doubt": None})


def update(connection: sa.Connection, import_id: str, **changes: Any) -> None:
    connection.execute(history.update().where(history.c.import_id == import_id).values(**changes))


def mark_landed(connection: sa.Connection, import_id: str) -> None:
    own = connection.execute(history.select().where(history.c.import_id == import_id)).one()
    if effect_of(own.mode).clears:
        covered = history.c.slice_key == own.slice_key if own.slice else sa.true()
        older = history.update().where(_is_in(own.destination), history.c.position < own.position)
        connection.execute(older.where(covered).values(removed_by=import_id))
    update(connection, import_id, landed=True)


def with_rows(connection: sa.Connection, destination: str, where: Mapping[str, str] = {}) -> list[Row]:
    """`import_id` and `open` of each import whose rows the destination, or this slice of it, should hold."""
    query = _ENTRIES.with_only_columns(history.c.import_id, history.c.open, imports.c.rows_done)
    within = history.c.slice_key == _slice(where)["slice_key"] if where else sa.true()
    found = connection.execute(query.where(_is_in(destination), within)).all()
    # One that emptied its slice goes with the others, or undoing it would bring their rows back.
    if any(row.rows_done for row in found):
        return list(found)
    return []


def mark_emptied(connection: sa.Connection, import_ids: Collection[str]) -> None:
    one = history.update().where(history.c.import_id == sa.bindparam("id")).values(removed_by=EMPTIED)
    connection.execute(one, [{"id": import_id} for import_id in import_ids])


def destination_key(connection: sa.Connection, import_id: str) -> str | None:
    """None for an import whose source was not read to the end."""
    key: str | None = connection.scalar(
        sa.select(history.c.destination).where(history.c.import_id == import_id)
    )
    return key


def entries_for_source(
    connection: sa.Connection, destination: str, new: Arrival, also: Collection[str] = ()
) -> list[Entry]:
    """All the entries that the rules could need, oldest first, with those of the imports in `also`."""
    identity = new.identity
    rows = _unfinished(connection, destination) + _by_id(connection, also)
    if new.last_version:
        rows += [row for row in _by_id(connection, [new.last_version]) if row.destination == destination]
    if identity.fingerprint:
        by_name = history.c.name == identity.name
        if not new.if_changed:
            by_name &= history.c.open == sa.true()
        for alike in (
            history.c.fingerprint.in_(identity.digests),
            history.c.content == identity.content,
            by_name,
        ):
            rows += _latest(connection, _MOST_ALIKE, alike, ~history.c.superseded)
    if rows:  # advice depends on whether the destination holds other imports' rows
        rows += connection.execute(_ENTRIES.where(_is_in(destination)).limit(2))
    return _with_later(connection, destination, rows, new.slice)


def replaced_slices(
    connection: sa.Connection, destination: str, after: int, where: Mapping[str, str]
) -> dict[int, Row]:
    """By position: `import_id` and `slice` of each later import that cleared a slice."""
    clearing = [mode for mode in modes.NAMES if effect_of(mode).clears]
    query = sa.select(history.c.position, history.c.import_id, history.c.slice).where(
        *_landed_after(destination, after, where),
        history.c.mode.in_(clearing),
        history.c.slice_key != "",
        sa.func.coalesce(history.c.removed_by, "").not_in((UNDONE, LOST)),
    )
    return {row.position: row for row in connection.execute(query)}


def slice_values(connection: sa.Connection, destination: str, column: str) -> Iterator[str]:
    """Those that this column has in the destination's slices."""
    query = sa.select(history.c.slice).where(history.c.destination == destination, history.c.slice_key != "")
    for where in connection.scalars(query.distinct()).all():
        if column in where:
            yield where[column]


def entries_for_import(connection: sa.Connection, import_id: str) -> tuple[list[Entry], Entry]:
    """The same for an import that has its entry, and that entry."""
    own = connection.execute(_ENTRIES.where(history.c.import_id == import_id)).one()
    rows = [*_unfinished(connection, own.destination), own]
    return _with_later(connection, own.destination, rows, own.slice), _entry(own)


def entry_of(connection: sa.Connection, import_id: str) -> Entry | None:
    """None for an import whose source was not read to the end."""
    row = connection.execute(_ENTRIES.where(history.c.import_id == import_id)).first()
    if row is None:
        return None
    return _entry(row)


def previous(connection: sa.Connection, destination: str) -> Previous | None:
    """The last import that succeeded with rows. A file of mended rejects is no measure for the next."""
    done = _ENTRIES.with_only_columns(history.c.position, imports.c.id, imports.c.rows).where(
        history.c.destination == destination,
        history.c.open == sa.false(),
        history.c.landed,
        sa.func.coalesce(history.c.removed_by, "").not_in((UNDONE, LOST)),
        imports.c.state == "succeeded",
        imports.c.rows > 0,
    )
    for row in connection.execute(done.order_by(history.c.position.desc()).limit(_MOST_ALIKE)).all():
        told = sa.select(imports.c.job, imports.c.decisions).where(imports.c.id == row.id)
        job, decisions = connection.execute(told).one()
        if "rejects_file" not in decisions:
            return Previous(row.id, row.rows, job.columns, decisions)
    return None


def earlier(connection: sa.Connection, destination: str) -> list[Earlier]:
    """The latest imports, newest first, back to the one that created the table."""
    query = _ENTRIES.with_only_columns(
        history.c.position, imports.c.id, imports.c.decisions, history.c.landed, history.c.removed_by
    )
    query = query.where(history.c.destination == destination).order_by(history.c.position.desc())
    rows: list[Row] = []
    for is_open in (sa.true(), sa.false()):  # apart, as the index has each kind in order
        rows += connection.execute(query.where(history.c.open == is_open).limit(_MOST_REMEMBERED))
    found = []
    for row in sorted(rows, key=lambda row: -row.position)[:_MOST_REMEMBERED]:
        landed = row.landed and row.removed_by not in (UNDONE, LOST)
        found.append(Earlier(row.id, row.decisions or {}, landed, emptied=row.removed_by == EMPTIED))
        if found[-1].decisions.get("table_created"):
            break
    return found


def entries_for_undo(connection: sa.Connection, import_id: str) -> tuple[list[Entry], Entry]:
    """With every later entry that may overlap it."""
    own = connection.execute(_ENTRIES.where(history.c.import_id == import_id)).one()
    later = _ENTRIES.where(*_landed_after(own.destination, own.position, own.slice))
    return _in_order([*_unfinished(connection, own.destination), *connection.execute(later)]), _entry(own)


def ended_before(connection: sa.Connection, seconds_ago: float) -> list[Entry]:
    """Of every destination, and not yet pruned."""
    query = _ENTRIES.where(~imports.c.pruned, imports.c.finished_at <= NOW - seconds_ago)
    return [_entry(row) for row in connection.execute(query)]


def _unfinished(connection: sa.Connection, destination: str) -> list[Row]:
    here = (history.c.destination == destination) & (history.c.open == sa.true())
    running = list(connection.execute(_ENTRIES.where(here, imports.c.finished_at.is_(None))))
    could_matter = history.c.removed_by.is_(None) & (history.c.landed | ~imports.c.pruned)
    return running + _latest(
        connection, _MOST_STOPPED, here, imports.c.finished_at.is_not(None), could_matter
    )


def _by_id(connection: sa.Connection, import_ids: Collection[str]) -> list[Row]:
    queries = [_ENTRIES.where(history.c.import_id.in_(some)) for some in in_batches(import_ids)]
    return [row for query in queries for row in connection.execute(query)]


def _with_later(
    connection: sa.Connection, destination: str, rows: list[Row], where: Mapping[str, str]
) -> list[Entry]:
    """With the latest imports of each mode that landed after any of `rows`, and may overlap `where`."""
    rows = rows + _by_id(connection, {row.continues for row in rows if row.continues})
    if rows:
        later = _landed_after(destination, min(row.position for row in rows), where)
        for mode in modes.NAMES:
            rows = rows + _latest(connection, _MOST_ALIKE, history.c.mode == mode, *later)
    return _in_order(rows)


def _landed_after(destination: str, position: int, where: Mapping[str, str]) -> list[sa.ColumnElement[bool]]:
    later = [history.c.destination == destination, history.c.position > position, history.c.landed]
    if where:
        ours = _slice(where)
        later.append((history.c.slice_key == ours["slice_key"]) | (history.c.slice_by != ours["slice_by"]))
    return later


def _in_order(rows: list[Row]) -> list[Entry]:
    return [_entry(row) for _, row in sorted({row.position: row for row in rows}.items())]


def _latest(connection: sa.Connection, most: int, *conditions: sa.ColumnElement[bool]) -> list[Row]:
    return list(
        connection.execute(_ENTRIES.where(*conditions).order_by(history.c.position.desc()).limit(most))
    )


def _is_in(destination: str) -> sa.ColumnElement[bool]:
    return (history.c.destination == destination) & history.c.removed_by.is_(None) & history.c.landed


def _slice(where: Mapping[str, str]) -> dict[str, Any]:
    keys = {"slice_key": digest(dict(where)), "slice_by": digest(sorted(where))} if where else {}
    return {"slice": dict(where), "slice_key": "", "slice_by": ""} | keys


def _entry(row: Row) -> Entry:
    ended = row.finished_at is not None
    stalled = row.caller_due_at is not None and row.caller_due_at < row.now
    return Entry(
        position=row.position,
        id=row.import_id,
        identity=Identity(row.fingerprint, row.content, row.name),
        effect=effect_of(row.mode),
        is_table=row.mode is not None,
        slice=row.slice,
        landed=row.landed,
        removed_by=row.removed_by,
        superseded=row.superseded,
        lineage=bool(row.lineage),
        doubt=row.doubt,
        state=row.state,
        active=not (ended or stalled),
        ended=ended,
        complete=row.published if row.needs_publish else row.chunks_done == row.chunks,
        pruned=row.pruned,
        needs_source=row.job.needs_source,
        rows=row.rows,
        rows_done=row.rows_landed,
        rows_rejected=row.rows_rejected,
        rows_skipped=row.rows_skipped,
        chunks_done=row.chunks_done,
        has_sketch=bool(row.has_sketch),
        continues=row.continues,
        reloads=row.reloads or (),
    )
