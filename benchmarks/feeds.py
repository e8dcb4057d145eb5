"""What a feed's options cost."""

import csv
import datetime as dt
import functools
import itertools
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import fsspec

from benchmarks.bench import COLUMNS, Bench, Figure, at_most, require
from bridge import poll, schedule_tasks
from bridge.core.settings import Settings
from bridge.feeds.folder import Folder
from bridge.ledger import feeds
from bridge.ledger.ledger import Ledger

_PARTS = 5000
_FIRST_DAY = dt.date(2026, 1, 1)
_NOISE = 1.1


def lineage(bench: Bench) -> Iterator[Figure]:
    bench.warm_worker()
    path = bench.orders(bench.scaled(10**6))

    def load(*flags: str) -> float:
        return bench.into_table(path, lambda path: bench.load(path, *flags))

    for work, *flags in (("an append",), ("an atomic append", "--atomic")):
        traced, plain = bench.medians(
            {
                "lineage": functools.partial(load, *flags, "--lineage"),
                "none": functools.partial(load, *flags),
            }
        )
        yield at_most(f"{work} of 1M rows with lineage, beside one without", traced, plain, 1.15)


def slices(bench: Bench) -> Iterator[Figure]:
    bench.warm_worker()
    rows = bench.scaled(50_000)
    path = bench.orders(rows)
    days = {"crowded": 101, "alone": 1, "untraced": 1}
    settings = {"database_url": bench.url, "broker_url": bench.redis.url()}
    for table, count in days.items():
        columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
        bench.sql(f"CREATE TABLE {table} ({columns}, day date); CREATE INDEX ON {table} (day)")
        for day in (_FIRST_DAY + dt.timedelta(number) for number in range(count)):
            options = {"mode": "replace", "where": {"day": day}, "lineage": table != "untraced"}
            schedule_tasks(path, table=table, backend="celery", **options, **settings).wait()
    bench.sql("VACUUM ANALYZE")
    bench.sql("CHECKPOINT")

    def replace(table: str) -> float:
        flags = ["--table", table, "--mode", "replace", "--where", f"day={_FIRST_DAY}"]
        return bench.timed(*bench.fanout(path, *flags, *["--lineage"] * (table != "untraced")))[0]

    crowded, alone, untraced = bench.medians({table: functools.partial(replace, table) for table in days}, 7)
    for table, count in days.items():
        require(f"the rows of {table}", bench.sql(f"SELECT count(*) FROM {table}"), (count * rows,))
    yield at_most("replacing a day of 50,000 rows among 100 others, beside alone", crowded, alone, _NOISE)
    yield at_most(
        "replacing it with lineage, which keeps the old rows, beside without", alone, untraced, 1.15
    )


def polling(bench: Bench) -> Iterator[Figure]:
    """In CPU time. The old files are put on record directly, as loading them would take an hour."""
    folder, count = bench.folder / "old", bench.scaled(10_000)
    folder.mkdir()
    keys = {"source": "old", "files": "{n}.csv", "settle": 0, "table": "polled", "database_url": bench.url}
    config = bench.folder / "polling.yaml"
    config.write_text(json.dumps({"feeds": {"old": keys}}))
    poll(config=config)
    for number in range(count):
        (folder / f"{number}.csv").write_text("n\n1\n")
    with feeds.changing(Ledger(Settings.load(database_url=bench.url)), "old") as changes:
        for name, entry in Folder(str(folder), {}).list(1).items():
            changes.save(feeds.FileRecord(name, {}, "loaded", versions={name: entry.version}))
    require("the news of a poll", poll(config=config), [])
    polled, listed = bench.medians(
        {
            "a poll": lambda: _cpu_seconds(lambda: poll(config=config)),
            "a listing": lambda: _cpu_seconds(lambda: fsspec.filesystem("file").ls(folder, detail=True)),
        },
        9,
    )
    yield at_most(f"a poll of {count:,} old files, beside fsspec's listing of them", polled, listed, 1.5)


def _cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def parts(bench: Bench) -> Iterator[Figure]:
    bench.warm_worker()
    for size in (200, 20):
        yield _parts_of(bench, size)


def _parts_of(bench: Bench, size: int) -> Figure:
    whole = bench.orders(bench.scaled(_PARTS) * size)
    folder = _split(whole, size)
    many, one = bench.medians(
        {
            "parts": lambda: bench.into_table(whole, lambda _: bench.load(folder, "--glob", "part-*.csv")),
            "one file": lambda: bench.into_table(whole, lambda path: bench.load(path, "--atomic")),
        }
    )
    return at_most(f"{_PARTS:,} files of {size} rows, beside one of them all", many, one, 2)


def _split(path: Path, size: int) -> Path:
    folder = path.with_suffix("")
    folder.mkdir(exist_ok=True)
    with path.open(newline="") as whole:
        rows = csv.reader(whole)
        header = next(rows)
        for number, some in enumerate(iter(lambda: list(itertools.islice(rows, size)), [])):
            with (folder / f"part-{number:05}.csv").open("w", newline="") as part:
                csv.writer(part, lineterminator="\n").writerows([header, *some])
    return folder
