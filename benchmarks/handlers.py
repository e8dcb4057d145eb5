"""What workers run in the benchmarks."""

import time
from decimal import Decimal

import sqlalchemy as sa

from bridge import Chunk

WAIT_SECONDS = 0.2


def total(rows: list[dict[str, str]]) -> int:
    return int(100 * sum(Decimal(row["amount"]) for row in rows))


def wait(rows: list[dict[str, str]]) -> int:
    time.sleep(WAIT_SECONDS)
    return len(rows)


def write_and_wait(rows: list[dict[str, str]], chunk: Chunk) -> None:
    insert = sa.text("INSERT INTO orders (order_id) SELECT unnest(CAST(:ids AS bigint[]))")
    chunk.connection.execute(insert, {"ids": [int(row["order_id"]) for row in rows]})
    wait(rows)
