"""The hashes of all a source's rows, in order. They wait on disk, at 16 bytes a row."""

import bisect
import contextlib
import tempfile
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.errors import ServiceError
from bridge.core.places import first_place
from bridge.core.rows import Rows, concatenate
from bridge.sketches.hashing import Shaping, hash_rows
from bridge.sketches.sketch import LAST_HASH, Sampled, Sketch
from bridge.sketches.spelling import Speller

_BLOCK_ROWS = 2**16
_BATCH_BYTES = 2**20
_MEMORY_BYTES = 2**20  # of each file, before it goes to disk


class RowHashes:
    def __init__(self, shaping: Shaping, *, day_first: bool) -> None:
        self._shaping = shaping
        self.speller = Speller(day_first=day_first)
        self._hashes = _Numbers(pa.uint64())
        self._places = _Numbers(pa.int64())
        self._waiting: list[Rows] = []
        self._waiting_bytes = 0
        self._starts = [0]  # of each batch, and the end
        self._digests = [0]  # of the rows before each of those
        self.filled_columns: set[str] = set()  # those with no empty cell
        self.files: dict[int, range] = {}  # the rows of each file, by its number

    def __len__(self) -> int:
        return self._starts[-1]

    def close(self) -> None:
        self._hashes.close()
        self._places.close()

    def add(self, rows: Rows) -> None:
        """Small batches wait for more, as each costs many calls of Arrow. So end with `flush`."""
        self._waiting.append(rows)
        self._waiting_bytes += rows.data.nbytes
        if self._waiting_bytes >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        joined = concatenate(self._waiting)
        self._waiting, self._waiting_bytes = [], 0
        for start in range(0, len(joined), _BLOCK_ROWS):
            self._add_block(joined.slice(start, _BLOCK_ROWS))

    def _add_block(self, rows: Rows) -> None:
        hashes, filled = hash_rows(rows, self._shaping, self.speller)
        if len(self):
            filled &= self.filled_columns
        self.filled_columns = filled
        places = rows.places.combine_chunks()
        self._hashes.append(hashes)
        self._places.append(places)
        runs = pc.run_end_encode(pc.divide(places, first_place(1)))
        start = len(self)
        for number, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            so_far = self.files.get(number, range(start, start))
            start = len(self) + end
            self.files[number] = range(so_far.start, start)
        self._starts.append(len(self) + len(rows))
        self._digests.append((self._digests[-1] + _sum(hashes)) & LAST_HASH)

    def begins_with(self, other: Sketch) -> bool:
        """Whether its first rows are exactly those of `other`, and more follow."""
        return other.rows < len(self) and self._digest_before(other.rows) == other.digest

    def sketch(self, rows: range, size: int) -> Sketch:
        sample: dict[int, Sampled] = {}
        limit, digest = self._find_limit(rows, size), 0
        for hashes, places in self._blocks(rows):
            digest += _sum(hashes)
            is_low = _at_most(hashes, limit)
            for row_hash, times, place in _distinct(hashes.filter(is_low), places.filter(is_low)):
                before = sample.get(row_hash, Sampled(0, place))
                sample[row_hash] = Sampled(before.times + times, before.place)
        first = self._hashes.read(rows.start, rows.start + 1)[0].as_py()
        return Sketch(len(rows), digest & LAST_HASH, first, limit, dict(sorted(sample.items())))

    def _find_limit(self, rows: range, size: int) -> int:
        """The greatest of the `size` lowest distinct hashes, or `LAST_HASH` if those are all."""
        lowest, limit = pa.array([], pa.uint64()), LAST_HASH
        for hashes, _ in self._blocks(rows):
            lowest = pa.concat_arrays([lowest, hashes.filter(_at_most(hashes, limit))]).unique()
            if len(lowest) > size:
                lowest = lowest.take(pc.partition_nth_indices(lowest, pivot=size - 1)[:size])
                limit = pc.max(lowest).as_py()
        return limit

    def _digest_before(self, row: int) -> int:
        batch = bisect.bisect_right(self._starts, row) - 1
        return (self._digests[batch] + _sum(self._hashes.read(self._starts[batch], row))) & LAST_HASH

    def _blocks(self, rows: range) -> Iterator[tuple[pa.Array, pa.Array]]:
        for start in range(rows.start, rows.stop, _BLOCK_ROWS):
            stop = min(start + _BLOCK_ROWS, rows.stop)
            yield self._hashes.read(start, stop), self._places.read(start, stop)


class _Numbers:
    """A file of 64-bit numbers."""

    def __init__(self, type: pa.DataType) -> None:
        self._type = type
        self._file = tempfile.SpooledTemporaryFile(_MEMORY_BYTES)  # noqa: SIM115

    def append(self, numbers: pa.Array) -> None:
        try:
            self._file.write(numbers.buffers()[1].slice(numbers.offset * 8, len(numbers) * 8))
            self._file.flush()
        except OSError as error:
            raise ServiceError(
                f"cannot write in the temporary folder {tempfile.gettempdir()}: {error.strerror}; "
                "make room there, or set TMPDIR"
            ) from error

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a write that failed is tried again here, and has been reported
            self._file.close()

    def read(self, start: int, stop: int) -> pa.Array:
        self._file.seek(start * 8)
        data = pa.py_buffer(self._file.read((stop - start) * 8))
        return pa.Array.from_buffers(self._type, stop - start, [None, data])


def _at_most(hashes: pa.Array, limit: int) -> pa.Array:
    return pc.less_equal(hashes, pa.scalar(limit, pa.uint64()))


def _distinct(hashes: pa.Array, places: pa.Array) -> Iterator[tuple[int, int, int]]:
    """Each hash, with how often it comes and its first place."""
    distinct, times = pc.value_counts(hashes).flatten()
    first_places = places.take(pc.index_in(distinct, hashes))
    return zip(distinct.to_pylist(), times.to_pylist(), first_places.to_pylist(), strict=True)


def _sum(hashes: pa.Array) -> int:
    """Modulo 2**64."""
    return pc.sum(hashes).as_py() or 0
