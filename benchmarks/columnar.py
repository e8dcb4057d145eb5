"""A million rows into DuckDB and Delta Lake, beside each library's own load of the file."""

import functools
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import COLUMNS, Bench, Figure, at_most, require
from devstack.command import FANOUT

_CONNECT = "import duckdb, sys; c = duckdb.connect({}, config={{'autoinstall_known_extensions': False}})"
_TYPED = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
_DIGEST = f"print(c.execute('SELECT count(*), sum(hash({', '.join(COLUMNS)})) FROM orders').fetchall())"
_DUCKDB = _CONNECT.format("sys.argv[1] + '/a.duckdb'")
_DELTA = """
import sys, deltalake, pyarrow as pa
table, text = sys.argv[1] + "/orders", pa.string()
types = pa.int64(), text, text, text, pa.date32(), pa.int32(), pa.decimal128(12, 2), text
schema = pa.schema(zip(sys.argv[3:], types))
"""
_LIMITS = {"DuckDB": 2.5, "Delta Lake": 3}
# For each library: its target, and scripts that create the table, load it, and print its digest.
LIBRARIES = {
    "DuckDB": (
        "duckdb:///{}/a.duckdb",
        f"{_DUCKDB}; c.execute('CREATE TABLE orders ({_TYPED})')",
        f"{_DUCKDB}; c.execute('COPY orders FROM ? (HEADER)', [sys.argv[2]]); c.close()",
        f"{_DUCKDB}; {_DIGEST}",
    ),
    "Delta Lake": (
        "delta+file://{}",
        f"{_DELTA}deltalake.DeltaTable.create(table, schema)",
        f"""{_DELTA}from pyarrow import csv
cells = csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True)
rows = csv.open_csv(sys.argv[2], None, csv.ParseOptions(newlines_in_values=True), cells)
deltalake.write_deltalake(table, rows, mode="append")""",
        f"""{_DELTA}rows = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(table))
orders = pa.table(rows.execute("SELECT * FROM t").read_all())
{_CONNECT.format("':memory:'")}; {_DIGEST}""",
    ),
}


def columnar(bench: Bench) -> Iterator[Figure]:
    path = bench.orders(bench.scaled(10**6))
    bench.start_worker(FANOUT, "worker", "--concurrency", 2)
    for library in LIBRARIES:
        digests: set[str] = set()
        _load(bench, library, bench.orders(30_000), set(), ours=True)
        load = functools.partial(_load, bench, library, path, digests)
        ours, theirs = bench.medians(
            {"fanout": functools.partial(load, ours=True), library: functools.partial(load, ours=False)}
        )
        require(f"the number of different tables in {library}", len(digests), 1)
        yield at_most(f"1M rows into {library}, beside its own load", ours, theirs, _LIMITS[library])


def _load(bench: Bench, library: str, path: Path, digests: set[str], *, ours: bool) -> float:
    target, create, load, digest = LIBRARIES[library]
    folder = bench.folder / "columnar"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()

    def script(code: str) -> tuple[float, str]:
        return bench.timed(sys.executable, "-c", code, folder, path, *COLUMNS)

    script(create)
    seconds = bench.load(path, "--target", target.format(folder)) if ours else script(load)[0]
    digests.add(script(digest)[1])
    return seconds
