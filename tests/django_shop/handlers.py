import contextlib
import functools
import os
import signal
import time
from pathlib import Path

from django.db import IntegrityError, connection, transaction

from bridge import PermanentError, RetryLater
from bridge.django import atomic_handler
from tests.django_shop.models import Order


@atomic_handler
def load(rows):
    Order.objects.bulk_create(Order(**row) for row in rows)


@atomic_handler
def load_and_tell(rows, chunk):
    for row in rows:
        try:
            with transaction.atomic():
                Order.objects.create(n=row["n"], code=row["n"])
        except IntegrityError:
            chunk.reject(row, "it is there already")
    transaction.on_commit(functools.partial(_tell, chunk.index))


def _tell(index):
    if index == 1:
        raise OSError("the mail server is away")
    with Path("told").open("a") as told:
        told.write(f"{index}\n")


@atomic_handler
def swallow_errors(rows):
    for row in rows:
        with contextlib.suppress(IntegrityError):
            Order.objects.create(n=row["n"], code=0)


def end_own_session(rows):
    """As a server does to a connection that has been idle for long."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        (pid,) = cursor.fetchone()
    with contextlib.closing(connection.copy()) as other, other.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(%s, 10000)", [pid])


@atomic_handler
def load_with_faults(rows, chunk):
    """`params["faults"]` has a fault and its moment for each of the first chunks. Each strikes once."""
    folder, faults = Path(chunk.params["folder"]), chunk.params["faults"]
    mark = folder / f"struck-{chunk.index}"
    fault, moment = faults[chunk.index] if chunk.index < len(faults) and not mark.exists() else (None, None)

    def strike():
        mark.write_text(str(os.getpid()))
        if fault == "wait":
            while not (folder / f"go-{chunk.index}").exists():
                time.sleep(0.05)
        else:
            os.kill(os.getpid(), signal.Signals[fault])

    def strike_and_commit():
        del connection.commit
        strike()
        connection.commit()

    if moment == "before its rows":
        strike()
    Order.objects.bulk_create(Order(n=row["n"]) for row in rows if row["n"] != "bad")
    for row in rows:
        if row["n"] == "bad":
            chunk.reject(row, "it is no number")
    if moment == "before its receipt":
        strike()
    elif moment == "before its commit":
        connection.commit = strike_and_commit
    elif moment == "after its commit":
        transaction.on_commit(strike)


@atomic_handler
def load_row(row, chunk):
    """Row 2 always raises after its write, and row 4 asks once to be called later."""
    Order.objects.create(n=row["n"])
    if row["n"] == "2":
        raise PermanentError("it is two")
    if row["n"] == "4" and not Path("postponed").exists():
        Path("postponed").touch()
        raise RetryLater(0)
    return row["n"]
