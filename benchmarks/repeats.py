"""How well a sketch tells a repeated source, and what it costs the ledger."""

import contextlib
import datetime as dt
import functools
import itertools
import random
import time
from collections.abc import Iterator

import pyarrow as pa
import sqlalchemy as sa

import bridge
from benchmarks.bench import Bench, Figure, at_most, require
from bridge.client.previewing import Sample, foresee
from bridge.client.request import make_request
from bridge.database.engine import Database
from bridge.sketches.hashing import Shaping
from bridge.sketches.row_hashes import RowHashes
from bridge.sketches.sketch import count_shared
from bridge.sketches.source import Sizes
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions

_ROWS = 20_000
_SIZE_OF = {
    "PostgreSQL": "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
    " WHERE relname LIKE 'bridge_sketch%'",
    "SQLite": "SELECT sum(pgsize) FROM dbstat WHERE name LIKE 'bridge_sketch%'",
}
_NUMBERS = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
_NEW_ID = "'copy ' || n"
# For each table, the cells in which a copy of an import differs from it.
_COPIED = {
    "bridge_imports": {"id": _NEW_ID},
    "bridge_history": {"import_id": _NEW_ID, "fingerprint": _NEW_ID, "content": _NEW_ID},
    "bridge_sketches": {"import_id": _NEW_ID},
}


def sharpness(bench: Bench) -> Iterator[Figure]:
    """Each trial has other rows."""
    trials = bench.scaled(200)
    starts = range(_ROWS, (trials + 1) * _ROWS, _ROWS)
    with contextlib.closing(RowHashes(Shaping(), day_first=False)) as hashes:
        for rows in open_source(pa.table({"n": range((trials + 2) * _ROWS)}), ReadOptions()).read():
            hashes.add(rows)
        hashes.flush()

        def refused(old: int, new: int, shift: int) -> str:
            count = sum(
                _is_refused(hashes, range(s, s + old), range(s + shift, s + shift + new)) for s in starts
            )
            return f"refused in {count} of {trials} trials"

        for share in (40, 45, 50, 55, 60):
            yield Figure(
                f"{share}% of the rows in common", refused(_ROWS, _ROWS, _ROWS * (100 - share) // 100)
            )
        for share in (0.1, 0.5, 1, 2, 3, 5):
            few = round(_ROWS * share / 100)
            yield Figure(f"an excerpt of {share}%", refused(_ROWS, few, 1))
            yield Figure(f"an earlier import that is {share}% of the source", refused(few, _ROWS, -1))


def _is_refused(hashes: RowHashes, old_rows: range, new_rows: range) -> bool:
    sizes = Sizes()
    old, new = hashes.sketch(old_rows, sizes.stored), hashes.sketch(new_rows, sizes.held)
    is_found = bool(old.lowest(sizes.indexed).sample.keys() & new.lowest(sizes.searched).sample.keys())
    return is_found and 2 * count_shared(new, old) >= min(new.rows, old.rows)


def repeats(bench: Bench) -> Iterator[Figure]:
    urls = {"PostgreSQL": bench.postgres.create_database(), "SQLite": f"sqlite:///{bench.folder}/till.sqlite"}
    for name, url in urls.items():
        database, days = Database(url), bench.scaled(365)
        for day in range(days):
            report = bridge.schedule_tasks(_tills_log(bench, day), table="sales", database_url=url, workers=1)
            require("the rows of a day", report.wait().rows_done, 2000)
        yield Figure(f"{name}, a till's log", f"{days} days loaded, and none was refused")
        with database.transaction() as connection:
            size = connection.execute(sa.text(_SIZE_OF[name])).scalar_one()
        yield Figure(f"{name}, an import's sketch and its index", f"{size / days / 1000:.1f} kB")


def lookup(bench: Bench) -> Iterator[Figure]:
    """The further imports are copies of the tenth, into the same table, with other digests and keys."""
    count, path = bench.scaled(100_000), functools.partial(_tills_log, bench)
    for name in _SIZE_OF:
        urls = [f"sqlite:///{bench.folder}/{size}.sqlite" for size in ("few", "many")]
        if name == "PostgreSQL":
            urls = [bench.postgres.create_database() for _ in urls]
        for url, day in itertools.product(urls, range(10)):
            bridge.schedule_tasks(path(day), table="sales", database_url=url, workers=1).wait()
        _copy_last_import(Database(urls[1]), count)
        few, many = (functools.partial(_preview, path(10), url) for url in urls)
        seconds = bench.medians({"many": many, "few": few}, repeats=21)
        yield at_most(f"{name}, a preview after {count:,} more imports, beside ten", *seconds, limit=1.2)


def _copy_last_import(database: Database, count: int) -> None:
    with database.transaction() as connection:
        run = connection.exec_driver_sql
        last = run("SELECT import_id FROM bridge_history ORDER BY position DESC").scalar()
        for table, changed in _COPIED.items():
            names = [column["name"] for column in sa.inspect(connection).get_columns(table)]
            names = [name for name in names if name in changed or name not in ("id", "position")]
            cells = ", ".join(changed.get(name, name) for name in names)
            run(
                f"INSERT INTO {table} ({', '.join(names)}) {_NUMBERS.format(count=count)}"
                f" SELECT {cells} FROM numbers, {table} WHERE {next(iter(changed))} = '{last}'"
            )
        keys = count * Sizes().indexed
        spread = f"(n - {keys // 2}) * {2**64 // keys - 1}"
        run(f"INSERT INTO bridge_sketch_keys {_NUMBERS.format(count=keys)} SELECT {spread}, -1 FROM numbers")
        if database.is_postgresql:  # as autovacuum would
            run("ANALYZE")


def _tills_log(bench: Bench, day: int) -> str:
    """2,000 sales, of at most 600 kinds."""
    pick, date = random.Random(day), dt.date(2026, 1, 1) + dt.timedelta(day)
    lines = [
        f"{date},{pick.randint(1, 4)},item {pick.randrange(50)},{pick.randint(1, 3)}\n" for _ in range(2000)
    ]
    path = bench.folder / "till.csv"
    path.write_text("".join(["day,till,item,count\n", *lines]))
    return str(path)


def _preview(path: str, url: str) -> float:
    started = time.perf_counter()
    request = make_request(table="sales", database_url=url)
    require("the outcome", foresee(request, Sample(open_source(path, request.reading), 1)).outcome, "load")
    return time.perf_counter() - started
