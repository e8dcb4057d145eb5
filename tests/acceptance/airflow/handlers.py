"""Each writes its rows, which are numbers, to the table that `params` names."""

import os
import signal
import time
from pathlib import Path

import sqlalchemy as sa


def insert(rows, chunk):
    table = sa.table(chunk.params["table"], sa.column("n"))
    chunk.connection.execute(table.insert(), [{"n": n} for n in rows])


def raise_in_second_chunk(rows, chunk):
    insert(rows, chunk)
    if chunk.index == 1:
        raise ValueError("no such customer")


def die_in_second_chunk(rows, chunk):
    insert(rows, chunk)
    if chunk.index == 1:
        os.kill(os.getpid(), signal.SIGKILL)


def insert_variable(rows, chunk):
    from airflow.sdk import Variable

    insert([int(Variable.get(chunk.params["table"]))], chunk)


def hold_first_attempt(rows, chunk):
    """The first chunk writes its task's process id and its own to `held`, and waits until that goes."""
    insert(rows, chunk)
    held = Path(chunk.params["held"])
    tried = held.with_suffix(".tried")
    if chunk.index == 0 and not tried.exists():
        tried.touch()
        held.write_text(f"{os.getppid()} {os.getpid()}")
        while held.exists():
            time.sleep(0.05)


def insert_once_mended(rows, chunk):
    """Notes each attempt in a file. The second chunk fails until there is a file `mended`."""
    folder = Path(chunk.params["folder"])
    with (folder / "attempts").open("a") as attempts:
        print(chunk.params["day"], chunk.index, file=attempts)
    chunk.connection.execute(sa.text("INSERT INTO daily_one_slot VALUES (CAST(:n AS integer))"), rows)
    if chunk.index == 1 and not (folder / "mended").exists():
        raise ValueError("no such customer")
