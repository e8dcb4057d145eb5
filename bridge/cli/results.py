"""`fanout results`: what a handler returned, streamed as JSON Lines, CSV or Parquet."""

import base64
import csv
import datetime as dt
import itertools
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from bridge.cli.output import Output
from bridge.core.errors import UsageError
from bridge.core.settings import Settings
from bridge.core.wording import counted
from bridge.ledger import results as stored
from bridge.ledger.ledger import Ledger
from bridge.sources.rejects_file import guard_cell

Record = dict[str, Any]
Reader = Callable[[], Iterator[Record]]  # a format with columns reads twice: for those, and then to write

_BATCH_RECORDS = 1000
_TYPES = {
    type(None): pa.null(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    bytes: pa.binary(),
    dt.date: pa.date32(),
}
_TOO_LONG_FOR_FLOAT = pa.uint64()  # only a marker: such a column is int64 too


def results(output: Output, import_id: str, path: str | None, **settings: Any) -> int:
    ledger = Ledger(Settings.load(**settings))
    if ledger.read(import_id).pruned:
        raise UsageError(f"the details of import {import_id} were pruned")
    if ledger.job(import_id).handler is None:
        raise UsageError(f"import {import_id} called no handler, so it has no results")
    if path is None:
        _print(output, _records(ledger, import_id))
        return 0
    write = _WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise UsageError(f"the name of the output gives its format: end it with {', '.join(_WRITERS)}")
    try:
        count = write(Path(path), lambda: _records(ledger, import_id))
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from None
    output.result({"path": path, "results": count}, f"wrote {counted(count, 'result')} to {path}")
    return 0


def _records(ledger: Ledger, import_id: str) -> Iterator[Record]:
    if not ledger.job(import_id).each_row:
        for number, result in stored.of_chunks(ledger, import_id):
            yield {"chunk": number, "result": result}
        return
    for row in stored.of_rows(ledger, import_id):
        if row.file is None:
            yield {"line": row.line, "result": row.result}
        else:
            yield {"file": row.file, "line": row.line, "result": row.result}


def _print(output: Output, records: Iterable[Record]) -> None:
    if not output.as_json:
        _write_lines(output.stream, records)
        return
    output.stream.write("[")
    separator = ""
    for record in records:
        output.stream.write(f"{separator}\n  {json.dumps(_plain(record))}")
        separator = ","
    print("\n]", file=output.stream, flush=True)


def _write_lines(file: TextIO, records: Iterable[Record]) -> int:
    count = 0
    for record in records:
        print(json.dumps(_plain(record)), file=file)
        count += 1
    return count


def _write_jsonl(path: Path, read: Reader) -> int:
    with path.open("w", encoding="utf-8") as file:
        return _write_lines(file, read())


def _write_csv(path: Path, read: Reader) -> int:
    names: dict[str, None] = {}
    count = 0
    for record in read():
        names.update(dict.fromkeys(_cells(record)))
        count += 1
    # As in a file of rejects: the mark tells Excel that it is UTF-8, and no text can become a formula.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(names or ["result"])
        for cells in map(_cells, read()):
            writer.writerow(_csv_cell(cells.get(name)) for name in names)
    return count


def _csv_cell(value: Any) -> Any:
    if isinstance(value, int | float | Decimal):
        return value
    return guard_cell(_text(value) or "")


def _write_parquet(path: Path, read: Reader) -> int:
    import pyarrow.parquet as pq

    found: defaultdict[str, set[pa.DataType]] = defaultdict(set)
    count = 0
    for record in read():
        for name, value in _cells(record).items():
            found[name].add(_type_of(value))
        count += 1
    types = {name: _common_type(each) for name, each in found.items()} or {"result": pa.string()}
    with pq.ParquetWriter(path, pa.schema(types)) as writer:
        all_cells = map(_cells, read())
        while batch := list(itertools.islice(all_cells, _BATCH_RECORDS)):
            columns = {name: [cells.get(name) for cells in batch] for name in types}
            for name in types:
                if types[name] == pa.string():
                    columns[name] = list(map(_text, columns[name]))
            writer.write_table(pa.table(columns, writer.schema))
    return count


def _type_of(value: Any) -> pa.DataType:
    """Text stands in wherever another type could lose something."""
    if type(value) is int and abs(value) >= 2**63:
        return pa.string()
    if type(value) is int and abs(value) > 2**53:
        return _TOO_LONG_FOR_FLOAT
    if isinstance(value, dt.datetime):
        zone = "UTC" if value.tzinfo else None
        return pa.timestamp("us", zone)
    return _TYPES.get(type(value), pa.string())


def _common_type(types: set[pa.DataType]) -> pa.DataType:
    types = types - {pa.null()}
    if types and types <= {pa.int64(), _TOO_LONG_FOR_FLOAT}:
        return pa.int64()
    if types == {pa.int64(), pa.float64()}:
        return pa.float64()
    if len(types) == 1:
        return types.pop()
    return pa.string()


def _cells(record: Record) -> Record:
    """A result that is a dict gives a column for each key, such as `result.id`."""
    cells = dict(record)
    result = cells.pop("result")
    if isinstance(result, dict) and result and all(isinstance(key, str) for key in result):
        cells.update((f"result.{key}", value) for key, value in result.items())
    elif result is not None:
        cells["result"] = result
    return cells


def _text(value: Any) -> str | None:
    plain = _plain(value)
    if plain is None:
        return None
    if isinstance(plain, str):
        return plain.encode(errors="backslashreplace").decode()
    return json.dumps(plain)


def _plain(value: Any) -> Any:
    """With text for all that JSON lacks."""
    match value:
        case float() if not math.isfinite(value):
            return str(value)
        case None | str() | int() | float():
            return value
        case dict():
            return {_text(key): _plain(item) for key, item in value.items()}
        case list() | tuple() | set() | frozenset():
            return list(map(_plain, value))
        case bytes():
            return base64.b64encode(value).decode()
        case dt.date() | dt.time():
            return value.isoformat()
    return str(value)


_WRITERS = {".jsonl": _write_jsonl, ".ndjson": _write_jsonl, ".csv": _write_csv, ".parquet": _write_parquet}
