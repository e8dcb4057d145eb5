"""Generate a file of orders, import it with `fanout run`, and check the table against the file."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bridge.database.engine import Database
from devstack.command import FANOUT, behave_as_a_command, say
from devstack.orders import ORDERS, WrongRows, check_orders, write_orders

Variables = dict[str, str]


# Each stack imports its own servers, since the local demo does not install their clients.
@contextlib.contextmanager
def local_stack(folder: Path) -> Iterator[Variables]:
    yield {"BRIDGE_DATABASE_URL": f"sqlite:///{folder / 'demo.sqlite'}"}


@contextlib.contextmanager
def celery_stack(folder: Path) -> Iterator[Variables]:
    from devstack.postgres import PostgresServer
    from devstack.process import Process, is_ready_worker
    from devstack.redis import RedisServer

    say("Starting PostgreSQL, Redis and a Celery worker")
    with PostgresServer() as postgres, RedisServer() as redis:
        variables = {"BRIDGE_DATABASE_URL": postgres.create_database(), "BRIDGE_BROKER_URL": redis.url()}
        with Process([FANOUT, "worker"], log=folder / "worker.log", env=variables, cwd=folder) as worker:
            worker.wait_until(lambda: is_ready_worker(worker))
            yield variables


STACKS = {"local": local_stack, "celery": celery_stack}


def demonstrate(backend: str, rows: int, folder: Path) -> None:
    say(f"Writing {rows:,} rows to orders.csv")
    write_orders(folder / "orders.csv", rows)
    with STACKS[backend](folder) as variables:
        database = Database(variables["BRIDGE_DATABASE_URL"])
        with database.transaction() as connection:
            ORDERS.create(connection)

        arguments = ["run", "orders.csv", "--table", ORDERS.name, "--backend", backend]
        say(f"\n$ fanout {' '.join(arguments)}")
        started = time.monotonic()
        subprocess.run([FANOUT, *arguments], env=os.environ | variables, cwd=folder, check=True)
        say(f"\nThe whole command took {time.monotonic() - started:.1f} s. Checking the table")

        with database.transaction(reading=True) as connection:
            check_orders(connection, rows)
        say(f"All {rows:,} rows are there, once each and equal to the file's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=STACKS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    behave_as_a_command()
    try:
        with tempfile.TemporaryDirectory(prefix="fanout-demo-") as folder:
            demonstrate(arguments.backend, arguments.rows, Path(folder))
    except subprocess.CalledProcessError as error:
        sys.exit(f"The demo failed: fanout exited with status {error.returncode}")
    except WrongRows as error:
        sys.exit(f"The demo failed: {error}")


if __name__ == "__main__":
    main()
