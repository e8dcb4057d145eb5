"""What bad rows cost: orders with 1% bad ones into a typed PostgreSQL table, beside clean ones."""

import argparse
import collections
import csv
import itertools
import json
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import psutil
import sqlalchemy as sa

from bridge.database.engine import Database
from devstack.command import FANOUT, behave_as_a_command, say
from devstack.orders import ORDERS, WrongRows, orders
from devstack.postgres import PostgresServer

Row = tuple[object, ...]

EVERY = 100
FAULTS: dict[str, Callable[[Row], Row]] = {
    "field_count": lambda row: row[:-2],
    "bad_value": lambda row: (*row[:4], f"day {row[0]}", *row[5:]),
    "check": lambda row: (*row[:5], 0, *row[6:]),
    "duplicate_key": lambda row: (0, *row[1:]),  # the table already has it
}
CASES = {"clean": [], **{name: [name] for name in FAULTS}, "mixed": list(FAULTS)}
# Under a trigger, no query can name the bad rows. The first of these is what the others stand beside.
CASES |= {"trigger_clean": [], "trigger_one": ["check"], "trigger": ["check"]}
_TRIGGER = """
CREATE FUNCTION judge() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN IF new.quantity = 0 THEN RAISE 'nothing was ordered'; END IF; RETURN new; END $$;
CREATE TRIGGER judge BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION judge()
"""
_CONSTRAINTS = "ALTER TABLE orders ADD PRIMARY KEY (order_id), ADD CHECK (quantity > 0)"


def measure(rows: int, repeats: int, cases: Iterable[str] = CASES) -> dict[str, dict[str, float]]:
    """For each case, the median seconds and CPU seconds (the server's too), and their ratios to clean."""
    times = collections.defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="fanout-bad-rows-") as folder, PostgresServer() as server:
        chosen = dict.fromkeys(each for case in cases for each in (_clean_of(case), case))
        paths = {case: _write(Path(folder, f"{case}.csv"), rows, case) for case in chosen}
        for repeat, (case, path) in itertools.product(range(repeats), paths.items()):
            times[case].append(_load(server, path, rows, case, every_cell=not repeat))
    medians = {case: list(map(statistics.median, zip(*runs, strict=True))) for case, runs in times.items()}
    figures = {}
    for case, (wall, cpu) in medians.items():
        clean, clean_cpu = medians[_clean_of(case)]
        figures[case] = {
            "seconds": wall,
            "ratio": wall / clean,
            "cpu_seconds": cpu,
            "cpu_ratio": cpu / clean_cpu,
        }
    return figures


def _clean_of(case: str) -> str:
    return "trigger_clean" if case.startswith("trigger") else "clean"


def _write(path: Path, rows: int, case: str) -> Path:
    spoilers = itertools.cycle(FAULTS[name] for name in CASES[case])
    bad = _bad_ids(rows, case)
    spoiled = (next(spoilers)(row) if row[0] in bad else row for row in orders(rows))
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(itertools.chain([ORDERS.columns.keys()], spoiled))
    return path


def _bad_ids(rows: int, case: str) -> range:
    if not CASES[case]:
        return range(0)
    if case == "trigger_one":
        return range(rows - 1, rows)
    return range(EVERY // 2, rows + 1, EVERY)


def _load(server: PostgresServer, path: Path, rows: int, case: str, every_cell: bool) -> list[float]:
    url = server.create_database()
    database = Database(url)
    with database.transaction() as connection:
        ORDERS.create(connection)
        connection.exec_driver_sql(_CONSTRAINTS)
        connection.execute(ORDERS.insert(), {"order_id": 0})
        if case.startswith("trigger"):
            connection.exec_driver_sql(_TRIGGER)
        connection.exec_driver_sql("CHECKPOINT")
    options = ["--table", "orders", "--database-url", url, "--max-rejects", "2%", "--json"]
    before = time.perf_counter(), _cpu_seconds(server)
    run = subprocess.run([FANOUT, "run", path, *options], capture_output=True, check=True)
    taken = [time.perf_counter() - before[0], _cpu_seconds(server) - before[1]]
    bad_ids = _bad_ids(rows, case)
    report, bad = json.loads(run.stdout), len(bad_ids)
    with database.transaction() as connection:
        database.dialect.limit_idling(connection, 0)
        landed = connection.scalar(sa.select(sa.func.count()).where(ORDERS.c.order_id > 0))
        if (landed, report["rows_done"], report["rows_rejected"]) != (rows - bad, rows - bad, bad):
            raise WrongRows(f"{landed} of the {rows - bad} good rows of {path.name} landed: {report}")
        if every_cell:
            _compare(connection, (row for row in orders(rows) if row[0] not in bad_ids))
    database.engine.dispose()
    server.drop_database(url)
    return taken


def _compare(connection: sa.Connection, good: Iterator[Row]) -> None:
    query = ORDERS.select().where(ORDERS.c.order_id > 0).order_by(ORDERS.c.order_id)
    with connection.execute(query.execution_options(yield_per=10_000)) as loaded:
        for written, found in zip(good, map(tuple, loaded), strict=True):
            if written != found:
                raise WrongRows(f"the file has {written} where the table has {found}")


def _cpu_seconds(server: PostgresServer) -> float:
    """Of the commands that have ended, and of the server's sessions that have."""
    assert server.process
    commands = resource.getrusage(resource.RUSAGE_CHILDREN)
    sessions = psutil.Process(server.process.pid).cpu_times()
    return float(commands.ru_utime + commands.ru_stime + sessions.children_user + sessions.children_system)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    arguments = parser.parse_args()
    behave_as_a_command()
    for case, found in measure(**vars(arguments)).items():
        say(
            f"{case:14} {found['seconds']:6.1f} s ({found['ratio']:.2f} times clean), "
            f"{found['cpu_seconds']:6.1f} CPU s ({found['cpu_ratio']:.2f} times)"
        )


if __name__ == "__main__":
    main()
