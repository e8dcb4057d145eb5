"""Parquet files."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from bridge.core.redact import describe
from bridge.core.rows import Rows
from bridge.sources.arrow import BATCH_BYTES, BATCH_ROWS, typed_rows
from bridge.sources.base import Source
from bridge.sources.batches import empty_batch
from bridge.sources.parquet_times import Int96Times, OldCalendar
from bridge.sources.streams import check_unpacked_size


def read_parquet(file: IO[bytes], source: Source) -> Iterator[Rows]:
    return typed_rows(_batches(file, source), source)


def _batches(file: IO[bytes], source: Source) -> Iterator[pa.RecordBatch]:
    count = 0
    try:
        metadata = pq.read_metadata(file)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_unpacked_size(source, sum(group.total_byte_size for group in groups))
        int96 = Int96Times(file, metadata, source)
        parquet = pq.ParquetFile(
            file,
            buffer_size=2**16,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96.unit,
        )
        calendar = OldCalendar(metadata, source)
        yield empty_batch(parquet.schema_arrow)
        # The stored size says little of the decoded one, so batches start small and grow while they can.
        for batch in parquet.iter_batches(1, use_threads=False):
            batch.validate(full=True)  # Parquet's reader lets text through that is not UTF-8
            count += len(batch)
            fitting = BATCH_BYTES * len(batch) // max(batch.nbytes, 1)
            parquet.reader.set_batch_size(min(fitting + 1, count * 4, BATCH_ROWS))
            yield calendar.rebased(int96.repaired(batch))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        place = f" after row {count}" if count else ""
        raise source.refusal(
            f"it is not Parquet, or is cut short or damaged{place}: {describe(error)}"
        ) from None
