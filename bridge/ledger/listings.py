"""Reading the ledger for people. Lists go by an index, and no answer grows with an import."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bridge import modes
from bridge.database.clock import NOW
from bridge.ledger.ledger import Ledger
from bridge.ledger.queries import REPORTED
from bridge.ledger.schema import Row, chunks, feed_files, history, imports, rejects

_MOST_SHOWN = 20
_MOST_CELL_CHARACTERS = 300
_REASONS_AT_ONCE = 10_000

_LISTED = REPORTED.add_columns(
    *(history.c[name] for name in ("position", "mode", "slice", "landed", "removed_by")),
    history.c.destination.label("destination_key"),
).outerjoin_from(imports, history, history.c.import_id == imports.c.id)
_NEWEST_FIRST = _LISTED.order_by(imports.c.created_at.desc())
STALLED = imports.c.state.in_(("staging", "running")) & (imports.c.caller_due_at < NOW)


@dataclass(frozen=True)
class Filter:
    tables: Collection[str] | None = None  # as their imports named them; or handlers
    state: str = ""
    search: str = ""  # has no index, so it reads all that the others let through
    since: float = 0
    before: float = 0
    feed: str = ""


def newest(ledger: Ledger, most: int, wanted: Filter) -> Sequence[Row]:
    """Imports with their entries in the history, newest first."""
    query = _NEWEST_FIRST.limit(most)
    if wanted.tables is not None:
        query = query.where(into(wanted.tables))
    if wanted.feed:
        query = query.where(of_feed(wanted.feed))
    if wanted.state == "stalled":
        query = query.where(STALLED)
    elif wanted.state:
        query = query.where(imports.c.state == wanted.state)
    if wanted.since:
        query = query.where(imports.c.created_at >= wanted.since)
    if wanted.before:
        query = query.where(imports.c.created_at < wanted.before)
    if wanted.search:
        names = ("id", "source", "destination", "origin", "idempotency_key", "options")
        texts = map(_as_text, [*(imports.c[name] for name in names), history.c.slice])
        query = query.where(sa.or_(*(text.icontains(wanted.search, autoescape=True) for text in texts)))
    return _all(ledger, query)


def by_id(ledger: Ledger, *import_ids: str) -> Sequence[Row]:
    return _all(ledger, _LISTED.where(imports.c.id.in_(import_ids)))


def by_start_of_id(ledger: Ledger, start: str, most: int) -> Sequence[Row]:
    return _all(ledger, _LISTED.where(imports.c.id.startswith(start, autoescape=True)).limit(most))


def into(tables: Collection[str]) -> sa.ColumnElement[bool]:
    return imports.c.table_name.in_(tables)


def begun_by(origin: dict[str, Any] | None) -> sa.ColumnElement[bool]:
    return imports.c.origin == origin


def of_feed(feed: str) -> sa.ColumnElement[bool]:
    """The imports that its polls began, and those that a person ran for its files."""
    start_of_origin = json.dumps({"feed": feed}).removesuffix("}") + ","
    of_files = sa.select(feed_files.c.import_id).where(feed_files.c.feed == feed)
    return _as_text(imports.c.origin).startswith(start_of_origin, autoescape=True) | imports.c.id.in_(
        of_files
    )


def successes(ledger: Ledger, which: sa.ColumnElement[bool], most: int) -> Sequence[Row]:
    """The latest first. One that was undone or emptied does not count, nor a replace that changed nothing."""
    clearing = [mode.name for mode in modes.every() if mode.effect.clears]
    successor = history.alias()
    successor_is_in_table = sa.exists().where(
        successor.c.import_id == history.c.removed_by, successor.c.removed_by.is_(None)
    )
    query = _LISTED.where(
        which,
        imports.c.state == "succeeded",
        history.c.removed_by.is_(None) | successor_is_in_table,
        history.c.landed | sa.func.coalesce(history.c.mode, "").not_in(clearing),
    )
    return _all(ledger, query.order_by(imports.c.finished_at.desc()).limit(most))


def table_names(ledger: Ledger) -> dict[str, list[str]]:
    """For each table or handler, the latest first: its shortest name, and all that its imports gave it."""
    columns = imports.c.table_name, history.c.destination
    query = sa.select(*columns).outerjoin_from(imports, history, history.c.import_id == imports.c.id)
    pairs = _all(ledger, query.group_by(*columns).order_by(sa.func.max(imports.c.created_at).desc()))
    shortest: dict[str, str] = {}  # by destination
    usual: dict[str, str] = {}  # by name
    for name, destination in sorted(pairs, key=lambda pair: (len(pair[0]), pair[0].swapcase())):
        if destination is not None:
            usual.setdefault(name, shortest.setdefault(destination, name))
    groups = defaultdict(list)
    for name in dict.fromkeys(pair[0] for pair in pairs):
        groups[usual.get(name, name)].append(name)
    return dict(groups)


def names_of_table(ledger: Ledger, table: str) -> list[str]:
    """All that its imports gave it. Case counts only where two tables differ in nothing else."""
    groups = table_names(ledger).values()
    for fold in (str, str.casefold):
        names = [name for group in groups if fold(table) in map(fold, group) for name in group]
        if names:
            return names
    return []


def replaced_by(ledger: Ledger, import_id: str, most: int) -> Sequence[Row]:
    """The imports whose rows this one took out, newest first."""
    own = history.alias()
    destination = sa.select(own.c.destination).where(own.c.import_id == import_id).scalar_subquery()
    query = _LISTED.where(history.c.destination == destination, history.c.removed_by == import_id)
    return _all(ledger, query.order_by(history.c.position.desc()).limit(most))


def chunk_states(ledger: Ledger, import_id: str, per_cell: int) -> Sequence[Row]:
    """(cell, state, count), where each cell holds `per_cell` chunks. Failed once, a chunk is retrying."""
    retrying = chunks.c.state.in_(("waiting", "queued")) & (chunks.c.attempts > 0)
    each = sa.select(
        (chunks.c.number // per_cell).label("cell"),
        sa.case((retrying, "retrying"), else_=chunks.c.state).label("state"),
    )
    states = each.where(chunks.c.import_id == import_id, chunks.c.number >= 0).subquery()
    return _all(ledger, sa.select(states, sa.func.count()).group_by(states.c.cell, states.c.state))


def rows_over_time(ledger: Ledger, import_id: str, start: float, step: float) -> Sequence[Row]:
    """(when, rows) for each `step` of seconds in which chunks were done."""
    each = sa.select(
        sa.cast((chunks.c.finished_at - start) / step, sa.Integer).label("step"),
        chunks.c.finished_at,
        (chunks.c.rows - chunks.c.rows_rejected).label("landed"),
    )
    done = each.where(
        chunks.c.import_id == import_id, chunks.c.number >= 0, chunks.c.state == "done"
    ).subquery()
    totals = sa.select(sa.func.max(done.c.finished_at), sa.func.sum(done.c.landed))
    return _all(ledger, totals.group_by(done.c.step).order_by(done.c.step))


def errors(ledger: Ledger, import_id: str) -> Sequence[Row]:
    """The first chunks and closing steps whose last attempt failed; those failed for good come first."""
    shown = ("number", "state", "first_line", "attempts", "worker", "error")
    query = sa.select(*(chunks.c[name] for name in shown)).where(
        chunks.c.import_id == import_id, chunks.c.error.is_not(None)
    )
    return _all(ledger, query.order_by(chunks.c.state != "failed", chunks.c.number).limit(_MOST_SHOWN))


def first_rejects(ledger: Ledger, import_id: str) -> Sequence[Row]:
    query = sa.select(rejects.c.line, _start_of(rejects.c.reason), _start_of(rejects.c.text))
    return _all(ledger, _in_order(query, import_id).limit(_MOST_SHOWN))


def reject_reasons(ledger: Ledger, import_id: str) -> Iterator[Row]:
    """(line, reason) of each reject, in the order of the source."""
    query = _in_order(sa.select(rejects.c.line, _start_of(rejects.c.reason)), import_id)
    after = -1
    while page := _all(ledger, query.where(rejects.c.line > after).limit(_REASONS_AT_ONCE)):
        yield from page
        after = page[-1].line


def _in_order(query: Any, import_id: str) -> Any:
    return query.where(rejects.c.import_id == import_id).order_by(rejects.c.line)


def _as_text(column: sa.Column[Any]) -> sa.ColumnElement[str]:
    return sa.type_coerce(column, imports.c.source.type)


def _start_of(column: sa.Column[str]) -> sa.Label[str]:
    return sa.func.substr(column, 1, _MOST_CELL_CHARACTERS).label(column.name)


def _all(ledger: Ledger, query: Any) -> Sequence[Row]:
    with ledger.database.transaction(reading=True) as connection:
        return connection.execute(query).all()
