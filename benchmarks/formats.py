"""The same orders in other kinds of file, each beside `psql \\copy` of their CSV."""

import csv
import functools
import gzip
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.bench import COLUMNS, Bench, Figure, at_most

_ORDERS_TO_A_WIDE_ROW = 25
_TYPES = {"postcode": pa.string(), "amount": pa.decimal128(12, 2)}


def json_lines(bench: Bench) -> Iterator[Figure]:
    plain = bench.orders(bench.scaled(10**6))
    path = bench.input(f"{plain.stem}.jsonl", functools.partial(_write_json_lines, plain))
    bench.warm_worker()
    yield _beside_copy(bench, "JSON Lines, 1M rows", path, plain, limit=4)


def formats(bench: Bench) -> Iterator[Figure]:
    def copy_from_gzip(path: Path) -> float:
        return bench.psql(rf"\copy orders FROM PROGRAM 'gzip -dc {path}.gz' CSV HEADER")

    million = bench.orders(bench.scaled(10**6))
    bench.warm_worker()
    yield _beside_copy(bench, "gzip, 1M rows", _gzip(million), million, copy_from_gzip)
    yield _beside_copy(bench, "Parquet, 1M rows", _parquet(million), million)
    bench.columns = {
        f"{name}_{number}": kind for number in range(_ORDERS_TO_A_WIDE_ROW) for name, kind in COLUMNS.items()
    }
    wide = _wide(million, list(bench.columns))
    yield _beside_copy(bench, "200 columns, 40,000 rows", wide, wide)


def _beside_copy(
    bench: Bench,
    work: str,
    path: Path,
    plain: Path,
    copy: Callable[[Path], float] | None = None,
    limit: float | None = None,
) -> Figure:
    ours, theirs = bench.medians(
        {
            path.name: lambda: bench.into_table(plain, lambda _: bench.load(path)),
            "psql \\copy": lambda: bench.into_table(plain, copy or bench.copy),
        }
    )
    return at_most(f"{work}, beside one `psql \\copy`", ours, theirs, limit)


def _gzip(path: Path) -> Path:
    packed = path.with_suffix(".csv.gz")
    packed.write_bytes(gzip.compress(path.read_bytes(), compresslevel=6))
    return packed


def _typed(path: Path) -> pa.Table:
    return pyarrow.csv.read_csv(
        path,
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(column_types=_TYPES, strings_can_be_null=True),
    )


def _parquet(path: Path) -> Path:
    pq.write_table(_typed(path), typed := path.with_suffix(".parquet"))
    return typed


def _write_json_lines(plain: Path, path: Path) -> None:
    with path.open("w") as file:
        for batch in _typed(plain).to_batches():
            for row in batch.to_pylist():
                print(json.dumps(row | {"amount": float(row["amount"])}, default=str), file=file)


def _wide(path: Path, names: list[str]) -> Path:
    with path.open(newline="") as narrow, path.with_stem("wide").open("w", newline="") as file:
        rows, out = csv.reader(narrow), csv.writer(file, lineterminator="\n")
        next(rows)
        out.writerow(names)
        for orders in zip(*[rows] * _ORDERS_TO_A_WIDE_ROW, strict=False):
            out.writerow([cell for order in orders for cell in order])
    return Path(file.name)
