"""Dates and timestamps as Spark, Hive and Impala store them."""

import base64
import re
from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bridge.sources.base import Source, excerpt

_SPARK = b"org.apache.spark."
_GREGORIAN_FROM = -141_427  # 15 October 1582, in days from 1970
_STANDARD_ZONES_FROM = -25_567  # 1900
_JULIAN_MARCH_OF_YEAR_0 = -719_470
_WRAPPED = 2**64 % 1000
_IN_A_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


class Int96Times:
    """Chooses the unit of INT96 timestamps, and repairs those that pyarrow 18 wrote before 1970.

    It wrote their time of day as a negative number, which readers take for 2^64 nanoseconds more. In
    microseconds that is 584 years late. In nanoseconds it wraps around again, 616 beyond a whole microsecond.
    """

    def __init__(self, file: IO[bytes], metadata: pq.FileMetaData, source: Source) -> None:
        self._file, self._metadata = file, metadata
        columns = map(metadata.schema.column, range(metadata.num_columns))
        paths = [column.path for column in columns if column.physical_type == "INT96"]
        self._nanoseconds: dict[str, Iterator[pa.Array]] = {}  # of each column to repair
        self._unused: dict[str, pa.Array] = {}
        has_nanoseconds = is_far = False
        for path in paths:
            remainders, has_far = self._survey(path)
            if _WRAPPED in remainders and self._is_coarse_from_arrow(path, remainders):
                self._nanoseconds[path] = self._counts(path, "ns")
                is_far = True
            else:
                has_nanoseconds |= bool(remainders)
                # Arrow writes nanoseconds only from a column that holds no far year.
                is_far |= has_far and not (remainders and self._is_from_arrow)
        # Nanoseconds reach only from 1677 to 2262, so they are for files that need them and can have them.
        self.unit = "us"
        if not paths or (has_nanoseconds and not is_far):
            self.unit = "ns"
        if has_nanoseconds and is_far:
            source.warn(
                "its INT96 timestamps have nanoseconds, which cannot be kept beside years outside 1677 to "
                "2262; write the file again in microseconds",
                is_misread=True,
            )
        if nested := set(self._nanoseconds).difference(metadata.schema.to_arrow_schema().names):
            raise source.refusal(
                f"{excerpt(min(nested))} has times before 1970 that an old pyarrow stored wrongly as INT96; "
                "write the file again without INT96"
            )

    def repaired(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Takes the file's batches in order."""
        for position, name in enumerate(batch.schema.names):
            if name in self._nanoseconds:
                micro = batch[position].view(pa.int64())
                is_late = pc.equal(_remainders(micro, self._take(name, len(batch))), _WRAPPED)
                right = pc.if_else(is_late, pc.subtract(micro, 2**64 // 1000), micro)
                batch = batch.set_column(position, batch.field(position), right.view(batch[position].type))
        return batch

    @property
    def _is_from_arrow(self) -> bool:
        return str(self._metadata.created_by).startswith("parquet-cpp")

    def _is_coarse_from_arrow(self, path: str, remainders: set[int]) -> bool:
        """Whether Arrow wrote it from a column that had no nanoseconds."""
        if not self._is_from_arrow or remainders != {_WRAPPED}:
            return False
        if stored := (self._metadata.metadata or {}).get(b"ARROW:schema"):
            fields = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored)))
            return not any(each.name == path and getattr(each.type, "unit", "") == "ns" for each in fields)
        return True

    def _survey(self, path: str) -> tuple[set[int], bool]:
        """Its nanoseconds beyond whole microseconds, and whether a year is out of their range."""
        remainders, has_far = set(), False
        for micro, nano in zip(self._counts(path, "us"), self._counts(path, "ns"), strict=True):
            remainders.update(_remainders(micro, nano).unique().to_pylist())
            has_far |= bool(pc.greater_equal(pc.abs(micro), 2**63 // 1000).true_count)
        return remainders - {0, None}, has_far

    def _counts(self, path: str, unit: str) -> Iterator[pa.Array]:
        parquet = pq.ParquetFile(
            self._file,
            metadata=self._metadata,
            buffer_size=2**16,
            pre_buffer=False,
            coerce_int96_timestamp_unit=unit,
        )
        for batch in parquet.iter_batches(8192, columns=[path], use_threads=False):
            yield from (leaf.view(pa.int64()) for column in batch.columns for leaf in _moments_in(column))

    def _take(self, name: str, count: int) -> pa.Array:
        counts = self._unused.get(name, pa.array([], pa.int64()))
        while len(counts) < count:
            counts = pa.concat_arrays([counts, next(self._nanoseconds[name])])
        self._unused[name] = counts[count:]
        return counts[:count]


def _remainders(micro: pa.Array, nano: pa.Array) -> pa.Array:
    """Out of range, both sides wrap around alike."""
    return pc.subtract(nano, pc.multiply(micro, 1000))


def _moments_in(array: pa.Array) -> Iterator[pa.Array]:
    kind = array.type
    if pa.types.is_timestamp(kind) or pa.types.is_date32(kind):
        yield array
    elif pa.types.is_struct(kind):
        for field in array.flatten():
            yield from _moments_in(field)
    elif pa.types.is_nested(kind):
        yield from _moments_in(array.values)


class OldCalendar:
    """Spark 2 and Hive count days before October 1582 in the Julian calendar, and Spark 3 can be told to."""

    def __init__(self, metadata: pq.FileMetaData, source: Source) -> None:
        self._source = source
        marks = metadata.metadata or {}
        version = [int(part) for part in re.findall(rb"\d{1,9}", marks.get(_SPARK + b"version", b""))]
        is_old = _SPARK + b"legacyDateTime" in marks or marks.get(b"writer.date.proleptic") == b"false"
        is_old = is_old or [] < version < [3]
        is_old_int96 = _SPARK + b"legacyINT96" in marks or [] < version < [3, 1] or (is_old and not version)
        # The first releases of Spark left no version, and neither do programs that write for it.
        self._is_unsure = _SPARK + b"sql.parquet.row.metadata" in marks and not version and not is_old
        self._is_utc = marks.get(_SPARK + b"timeZone", b"").removeprefix(b"Etc/") in (b"UTC", b"GMT", b"Z")
        self._names: set[str] = set()
        for column in map(metadata.schema.column, range(metadata.num_columns)):
            has_old_calendar = is_old_int96 if column.physical_type == "INT96" else is_old
            if has_old_calendar or self._is_unsure:
                self._names.update((column.path, column.path.partition(".")[0]))

    def rebased(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """With the days that the writer showed."""
        for position, name in enumerate(batch.schema.names):
            if name in self._names:
                batch = batch.set_column(position, batch.field(position), self._column(batch[position], name))
        return batch

    def _column(self, column: pa.Array, name: str) -> pa.Array:
        for moments in _moments_in(column):
            is_date = pa.types.is_date32(moments.type)
            if is_date:
                counts = moments.view(pa.int32())
                day = 1
            else:
                counts = moments.view(pa.int64())
                day = _IN_A_DAY[moments.type.unit]
            earliest = (pc.min(counts).as_py() or 0) // day
            if earliest < _STANDARD_ZONES_FROM and not (is_date or self._is_utc or self._is_unsure):
                self._warn(
                    name, "timestamps before 1900, which may be minutes off unless they were written in UTC"
                )
            if earliest >= _GREGORIAN_FROM:
                continue
            if self._is_unsure or moments is not column:
                doubt = "days before October 1582, which were left as stored and may be up to 10 days off"
                self._warn(name, doubt, is_misread=not self._is_unsure)
            else:
                return _from_julian(counts.cast(pa.int64()), day).cast(counts.type).view(column.type)
        return column

    def _warn(self, name: str, doubt: str, *, is_misread: bool = False) -> None:
        warning = (
            f"column {excerpt(name)}, in Spark's old calendar, has {doubt}; "
            "write the file again with Spark's rebase modes set to CORRECTED"
        )
        if warning not in self._source.warnings:
            self._source.warn(warning, is_misread=is_misread)


def _from_julian(counts: pa.Array, day: int) -> pa.Array:
    """The calendars part by a day in three of every four centuries, and agreed in the third."""
    days = pc.divide(pc.subtract(counts, _JULIAN_MARCH_OF_YEAR_0 * day), day)
    centuries = pc.divide(pc.add(pc.multiply(days, 4), 3), 146_100)
    ahead = pc.subtract(pc.subtract(centuries, pc.divide(centuries, 4)), 2)
    return pc.if_else(
        pc.less(counts, _GREGORIAN_FROM * day), pc.subtract(counts, pc.multiply(ahead, day)), counts
    )
