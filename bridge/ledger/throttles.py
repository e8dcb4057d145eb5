"""Permits, shared by every worker on the ledger. Each is booked one interval after the one before it."""

import contextlib

import sqlalchemy as sa

from bridge.core.rates import LONGEST_INTERVAL_SECONDS
from bridge.database.clock import NOW
from bridge.database.transaction import ChunkTransaction
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import throttles

_OWN = throttles.c.name == sa.bindparam("throttle")
_NEXT = throttles.c.permitted_at + sa.bindparam("interval", type_=sa.Double)
_BOOK = throttles.update().where(_OWN).values(permitted_at=sa.case((_NEXT > NOW, _NEXT), else_=NOW))
_WAIT = sa.select(throttles.c.permitted_at - NOW).where(_OWN)


def book_permit(ledger: Ledger, transaction: ChunkTransaction, name: str, interval: float) -> float:
    """Returns the seconds until the permit may be used. No lock is held while they pass."""
    values = {"throttle": name, "interval": interval}
    while True:
        with transaction.aside() as connection:
            ledger.limit_idling(connection, ledger.lease_seconds)
            if connection.execute(_BOOK, values).rowcount:
                return max(float(connection.execute(_WAIT, values).scalar_one()), 0.0)
        with transaction.aside() as connection, contextlib.suppress(sa.exc.IntegrityError):
            ledger.limit_idling(connection, ledger.lease_seconds)
            connection.execute(throttles.insert(), {"name": name, "permitted_at": 0})


def forget_idle(ledger: Ledger) -> None:
    with ledger.database.transaction() as connection:
        connection.execute(
            throttles.delete().where(throttles.c.permitted_at < NOW - LONGEST_INTERVAL_SECONDS)
        )
