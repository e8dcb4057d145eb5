"""A bottom-k sketch: the rows with the lowest hashes. Two sources that share a row both sample it."""

import dataclasses
import struct
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

LAST_HASH = 2**64 - 1
REJECTED, WAITING = -1, -2  # in place of the place of a row that has not landed
_HEADER = struct.Struct("<QQQQ")
_FEWEST_MATCHES = 4  # in samples; fewer could well be chance
_MOST_WEIGHT = 8  # of one row in a sample, however often it is repeated


class Sampled(NamedTuple):
    times: int  # that the source has this row
    place: int  # of the first


@dataclass(frozen=True)
class Sketch:
    rows: int
    digest: int  # the sum of all the rows' hashes, which no order changes
    first: int  # the hash of the first row, by which a file that has grown is found
    limit: int  # `sample` has every row with a hash up to this
    sample: Mapping[int, Sampled]  # by hash, lowest first

    def has_rows_of(self, other: "Sketch") -> bool:
        return (self.rows, self.digest) == (other.rows, other.digest)

    def lowest(self, count: int) -> Self:
        if len(self.sample) <= count:
            return self
        kept = dict(list(self.sample.items())[:count])
        return dataclasses.replace(self, limit=max(kept), sample=kept)

    def marked(self, outcome_at: Callable[[int], int]) -> Self:
        """`outcome_at` gives a row's place back, or `REJECTED` or `WAITING`."""
        sample = {each: Sampled(row.times, outcome_at(row.place)) for each, row in self.sample.items()}
        return dataclasses.replace(self, sample=sample)

    def encode(self) -> bytes:
        count = len(self.sample)
        times = [row.times for row in self.sample.values()]
        places = [row.place for row in self.sample.values()]
        body = struct.pack(f"<{count}Q{2 * count}q", *self.sample, *times, *places)
        return zlib.compress(_HEADER.pack(self.rows, self.digest, self.first, self.limit) + body)

    @classmethod
    def decode(cls, data: bytes) -> Self:
        data = zlib.decompress(data)
        rows, digest, first, limit = _HEADER.unpack_from(data)
        count = (len(data) - _HEADER.size) // 24
        body = struct.unpack_from(f"<{count}Q{2 * count}q", data, _HEADER.size)
        sampled = map(Sampled, body[count : 2 * count], body[2 * count :])
        return cls(rows, digest, first, limit, dict(zip(body[:count], sampled, strict=True)))

    def count_landed(self) -> int | None:
        """None if the sample has too few landed rows to tell."""
        weights = _weights(self, self.limit)
        landed = [weight for row_hash, weight in weights.items() if self.sample[row_hash].place >= 0]
        if self.limit < LAST_HASH and len(landed) < _FEWEST_MATCHES:
            return None
        return round(self.rows * sum(landed) / sum(weights.values()))


def count_shared(new: Sketch, old: Sketch, *, landed_only: bool = False) -> int:
    """How many rows the two have in common, but for those of `old` that were rejected.

    A row that one has twice and the other five times counts twice. It is exact if both samples are whole.
    """
    limit = min(new.limit, old.limit)
    left_out = (REJECTED, WAITING) if landed_only else (REJECTED,)
    common = [each for each, row in old.sample.items() if each in new.sample and row.place not in left_out]
    if not common or (limit < LAST_HASH and len(common) < _FEWEST_MATCHES):
        return 0
    ours, theirs = _weights(new, limit), _weights(old, limit)
    matches = sum(min(ours[row_hash], theirs[row_hash]) for row_hash in common)
    if new.rows < old.rows:
        return round(new.rows * matches / sum(ours.values()))
    return round(old.rows * matches / sum(theirs.values()))


def _weights(sketch: Sketch, limit: int) -> dict[int, int]:
    most = sketch.rows if limit == LAST_HASH else _MOST_WEIGHT
    return {each: min(row.times, most) for each, row in sketch.sample.items() if each <= limit}
