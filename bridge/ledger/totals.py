"""Sums over the whole ledger, for metrics."""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from bridge.database.clock import NOW
from bridge.ledger.listings import STALLED
from bridge.ledger.schema import ROWS_LANDED, Row, chunks, imports, workers


def by_table_and_state(connection: sa.Connection) -> Sequence[Row]:
    """`imports`, `rows_done`, `rows_rejected` and the `latest` end for each `table_name` and `state`."""
    each = sa.select(
        imports.c.table_name,
        sa.case((STALLED, "stalled"), else_=imports.c.state).label("state"),
        ROWS_LANDED.label("rows_done"),
        imports.c.rows_rejected,
        sa.func.coalesce(imports.c.finished_at, imports.c.created_at).label("ended"),
    ).subquery()
    query = sa.select(
        each.c.table_name,
        each.c.state,
        sa.func.count().label("imports"),
        sa.func.sum(each.c.rows_done).label("rows_done"),
        sa.func.sum(each.c.rows_rejected).label("rows_rejected"),
        sa.func.max(each.c.ended).label("latest"),
    )
    return connection.execute(query.group_by(each.c.table_name, each.c.state)).all()


def longest_waits(connection: sa.Connection) -> dict[str, float]:
    """For each table, the seconds since the staging of its oldest chunk that is still to begin."""
    waits = sa.exists().where(chunks.c.import_id == imports.c.id, chunks.c.state.in_(("waiting", "queued")))
    query = sa.select(imports.c.table_name, sa.func.max(NOW - imports.c.sealed_at))
    query = query.where(imports.c.state == "running", waits).group_by(imports.c.table_name)
    return {table: float(seconds) for table, seconds in connection.execute(query)}


def live_workers(connection: sa.Connection, remembered_seconds: float) -> dict[str, int]:
    """By Celery queue. One with none counts while it has an unfinished or a recent import."""
    recent = imports.c.finished_at.is_(None) | (imports.c.finished_at > time.time() - remembered_seconds)
    used = sa.select(imports.c.route).where(imports.c.backend == "celery", recent).distinct()
    alive = sa.select(workers.c.route, sa.func.count()).where(workers.c.due_at > NOW)
    counts = {row[0]: row[1] for row in connection.execute(alive.group_by(workers.c.route))}
    return dict.fromkeys(connection.scalars(used), 0) | counts
