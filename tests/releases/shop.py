"""A user's handlers and plain SQL. Each release runs them, and so does today's code."""

import os
import time
from pathlib import Path

import sqlalchemy as sa

import bridge

_DRIVERS = {"postgresql": "postgresql+psycopg", "mariadb": "mariadb+pymysql"}


def engine_of(database_url):
    url = sa.make_url(database_url)
    url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
    return sa.create_engine(url, poolclass=sa.NullPool)


def sql(database_url, statement):
    with engine_of(database_url).begin() as connection:
        result = connection.execute(sa.text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


def create_table(database_url, name):
    sql(database_url, f"CREATE TABLE {name} (id integer, name varchar(20))")


def rows_of(database_url, table):
    return sql(database_url, f"SELECT id, name FROM {table} ORDER BY id")


def insert(rows, chunk):
    """Past its second chunk, it does what the variable TROUBLE says."""
    statement = sa.text(f"INSERT INTO {chunk.params['table']} VALUES (:id, :name)")
    trouble = os.environ.get("TROUBLE") if chunk.index >= 2 else None
    if trouble == "hang":
        Path("hanging").touch()
        time.sleep(300)
    chunk.connection.execute(statement, [{"id": int(row["id"]), "name": row["name"]} for row in rows])
    if trouble == "raise":
        raise RuntimeError("the shop is closed")
    return rows


def fail(rows):
    raise RuntimeError("the shop is closed")


def describe(rows, chunk):
    chunk.reject(rows[-1], "the last one")
    return {"index": chunk.index, "key": chunk.key, "params": chunk.params, "rows": chunk.arrow.to_pylist()}


def note(report):
    Path("noted").write_text(report.id)


def insert_summary(report, connection):
    connection.execute(sa.text("INSERT INTO summaries VALUES (:rows, 'done')"), {"rows": report.rows_done})


def shout(row):
    return row | {"name": row["name"].upper()}


def keep_good(rows, chunk):
    for row in rows:
        if not row["id"].isdigit():
            chunk.reject(row, "the id is no number")
    return [row | {"id": int(row["id"])} for row in rows if row["id"].isdigit()]


def insert_good(rows, chunk):
    good = keep_good(rows, chunk)
    statement = sa.text(f"INSERT INTO {chunk.params['table']} VALUES (:id, :name, :shop)")
    chunk.connection.execute(statement, good)
    return len(good)


def call_api(rows, chunk):
    chunk.throttle("1000/s", name="crm")
    return [chunk.import_id, chunk.place(rows[0]).line, str(chunk.place(rows[1]))]


def ask_to_wait_once(rows):
    if not Path("asked").exists():
        Path("asked").touch()
        raise bridge.RetryLater(30)


def raise_in_first_chunk(rows, chunk):
    if chunk.index == 0:
        raise getattr(bridge, chunk.params["error"])("the shop is closed")
