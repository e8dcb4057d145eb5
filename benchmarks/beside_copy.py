"""A million rows in each mode, beside what `psql` does for the same work."""

import functools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bench import COLUMNS, Bench, Figure, at_most, require
from benchmarks.floor import FLOOR, floor_contender

COPY = "one `psql \\copy`"
_KEY = "ALTER TABLE orders ADD PRIMARY KEY (order_id)"
_VALUES = [name for name in COLUMNS if name != "order_id"]


class Turns:
    """Makes contenders that load one file, and keeps the share of our time that workers cannot shorten."""

    def __init__(self, bench: Bench, path: Path) -> None:
        self._bench, self._path = bench, path
        self._serial_shares: dict[str, list[float]] = defaultdict(list)
        bench.warm_worker()

    def copy(self) -> dict[str, Callable[[], float]]:
        return {COPY: functools.partial(self._bench.into_table_by_copy, self._path)}

    def of(self, name: str, load: Callable[[Path], float], *before: str) -> dict[str, Callable[[], float]]:
        return {name: lambda: self._bench.into_table(self._path, load, prepare=";".join(before))}

    def ours(self, name: str, flags: str, *before: str) -> dict[str, Callable[[], float]]:
        def load(path: Path) -> float:
            seconds = self._bench.load(path, *flags.split())
            self._serial_shares[name].append(1 - self._bench.seconds_in_chunks() / seconds)
            return seconds

        return self.of(name, load, *before)

    def serial_shares(self) -> Iterator[Figure]:
        for name, shares in self._serial_shares.items():
            yield Figure(f"the serial share of {name}", f"{statistics.median(shares):.0%}")


def append(bench: Bench) -> Iterator[Figure]:
    path = bench.orders(bench.scaled(10**6))
    turns = Turns(bench, path)
    copied, ours, *floor = bench.medians(
        turns.copy() | turns.ours("append", "") | floor_contender(bench, path)
    )
    yield at_most(f"append, 1M rows, beside {COPY}", ours, copied, 1.7)
    if floor:
        yield at_most(f"{FLOOR}, beside the same", floor[0], copied)
    yield from turns.serial_shares()


def modes(bench: Bench) -> Iterator[Figure]:
    count = bench.scaled(10**6)
    turns = Turns(bench, bench.orders(count))
    fill = f"INSERT INTO orders (order_id, note) SELECT generate_series(1, {count}), 'yesterday'"
    copied, atomic, replaced, upserted, by_hand = bench.medians(
        turns.copy()
        | turns.ours("atomic", "--atomic")
        | turns.ours("replace", "--mode replace", fill)
        | turns.ours("upsert", "--mode upsert", fill, _KEY)
        | turns.of("upsert by hand", functools.partial(_upsert, bench), fill, _KEY)
    )
    yield at_most(f"atomic, 1M rows, beside {COPY}", atomic, copied, 2.3)
    yield at_most("replace of a full table, beside the same", replaced, copied, 2.8)
    yield at_most(
        "upsert of a full table, beside `\\copy` and `INSERT ... ON CONFLICT`", upserted, by_hand, 1.3
    )
    yield from turns.serial_shares()


def mirror(bench: Bench) -> Iterator[Figure]:
    """Of each 300 rows, the table has one with an older value, lacks one, and has one that the file lacks."""
    count = bench.scaled(10**6)
    path = bench.orders(count)
    turns = Turns(bench, path)
    bench.into_table_by_copy(path)
    bench.sql(
        "CREATE UNLOGGED TABLE yesterday AS SELECT * FROM orders;"
        "UPDATE yesterday SET amount = amount + 1 WHERE order_id % 300 = 1;"
        f"UPDATE yesterday SET order_id = order_id + {count} WHERE order_id % 300 = 2"
    )
    (changed,) = bench.sql("SELECT count(*) FROM orders WHERE order_id % 300 = 1")
    before = ("INSERT INTO orders SELECT * FROM yesterday", _KEY, "ANALYZE orders")
    ours, by_hand = bench.medians(
        turns.ours("mirror", "--mode mirror", *before)
        | turns.of("mirror by hand", functools.partial(_mirror, bench), *before)
    )
    require("the rows updated", bench.latest("rows_updated"), (changed,))
    yield at_most("mirror of 1M rows with 1% changed, beside `\\copy` and SQL by hand", ours, by_hand, 1.5)
    yield from turns.serial_shares()


def _upsert(bench: Bench, path: Path) -> float:
    changes = ", ".join(f"{name} = excluded.{name}" for name in _VALUES)
    upsert = f"INSERT INTO orders SELECT * FROM arrived ON CONFLICT (order_id) DO UPDATE SET {changes}"
    return _through_a_table(bench, path, upsert)


def _mirror(bench: Bench, path: Path) -> float:
    old, new = (", ".join(f"{table}.{name}" for name in _VALUES) for table in "oa")
    same_key = "a.order_id = o.order_id"
    return _through_a_table(
        bench,
        path,
        "ANALYZE arrived",
        "BEGIN",
        f"DELETE FROM orders o WHERE NOT EXISTS (SELECT FROM arrived a WHERE {same_key})",
        f"UPDATE orders o SET ({', '.join(_VALUES)}) = ({new}) FROM arrived a"
        f" WHERE {same_key} AND ({old}) IS DISTINCT FROM ({new})",
        "INSERT INTO orders SELECT * FROM arrived a"
        f" WHERE NOT EXISTS (SELECT FROM orders o WHERE {same_key})",
        "COMMIT",
    )


def _through_a_table(bench: Bench, path: Path, *statements: str) -> float:
    copy = rf"\copy arrived FROM '{path}' CSV HEADER"
    return bench.psql("CREATE TEMPORARY TABLE arrived (LIKE orders)", copy, *statements)
