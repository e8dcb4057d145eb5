"""What a team writes by hand: rows in Celery messages. `python usual_loop.py insert|total FILE`."""

import csv
import os
import sys
from decimal import Decimal

import sqlalchemy as sa
from celery import Celery

CHUNK_SIZE = 3000

app = Celery("usual_loop", broker=os.environ["LOOP_BROKER_URL"], backend=os.environ["LOOP_BROKER_URL"])
engine = sa.create_engine(os.environ["LOOP_DATABASE_URL"].replace("://", "+psycopg://", 1))


@app.task(name="insert")
def insert(rows):
    orders = sa.table("orders", *map(sa.column, rows[0]))
    with engine.begin() as connection:
        connection.execute(orders.insert(), [{name: cell or None for name, cell in r.items()} for r in rows])
    return len(rows)


@app.task(name="total")
def total(rows):
    return int(100 * sum(Decimal(row["amount"]) for row in rows))


if __name__ == "__main__":
    handle_rows = app.tasks[sys.argv[1]]
    with open(sys.argv[2], newline="", encoding="utf-8") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    jobs = [handle_rows.delay(rows[at : at + CHUNK_SIZE]) for at in range(0, len(rows), CHUNK_SIZE)]
    print(sum(job.get() for job in jobs))
