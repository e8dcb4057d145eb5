"""Finds a source's imports under any table's name, and the imports that this ledger does not know."""

from collections.abc import Collection

import sqlalchemy as sa

from bridge.ledger.schema import Row, history, imports
from bridge.ledger.sketches import in_batches

_MOST_FOUND = 5


def find_destinations(connection: sa.Connection) -> list[str]:
    """The key of each that has a history. DISTINCT would read all of it, where this skips along an index."""
    following = sa.select(sa.func.min(history.c.destination)).where(
        history.c.destination > sa.bindparam("last")
    )
    keys = [""]
    while key := connection.scalar(following, {"last": keys[-1]}):
        keys.append(key)
    return keys[1:]


def find_landed(connection: sa.Connection, digests: Collection[str]) -> list[Row]:
    """`import_id` and `destination` of the latest imports with one of these identities, newest first."""
    query = sa.select(history.c.position, history.c.import_id, history.c.destination).where(history.c.landed)
    found: set[Row] = set()
    for some in in_batches(digests):
        for column in (history.c.content, history.c.fingerprint):
            found.update(connection.execute(query.where(column.in_(some))))
    return sorted(found, key=lambda row: -row.position)[:_MOST_FOUND]


def find_last_before(connection: sa.Connection, destination: str, position: int) -> str | None:
    query = sa.select(history.c.import_id).where(
        history.c.destination == destination, history.c.open == sa.false(), history.c.position < position
    )
    import_id: str | None = connection.scalar(query.order_by(history.c.position.desc()).limit(1))
    return import_id


def has_landed_after(connection: sa.Connection, destinations: Collection[str], position: int) -> bool:
    query = sa.select(history.c.position).where(history.c.landed, history.c.position > position).limit(1)
    return any(
        connection.scalar(query.where(history.c.destination.in_(some))) for some in in_batches(destinations)
    )


def find_unknown(connection: sa.Connection, import_ids: Collection[str]) -> set[str]:
    unknown = set(import_ids)
    for some in in_batches(import_ids):
        unknown.difference_update(connection.scalars(sa.select(imports.c.id).where(imports.c.id.in_(some))))
    return unknown
