"""How hard to try. Limits are no part of an import's identity, and a resume may change them."""

import re
from dataclasses import dataclass
from fractions import Fraction

from bridge.core.errors import UsageError
from bridge.core.options import option, require_count, require_seconds

_MOST_CHUNKS_PER_RUN = 1000
_MOST_ROW_CONCURRENCY = 1000
_LONGEST_BACKOFF_SECONDS = 60


def backoff_seconds(failures: int) -> int:
    """How long a chunk or a row waits after that many."""
    return min(1 << min(max(failures - 1, 0), 10), _LONGEST_BACKOFF_SECONDS)


@dataclass(frozen=True)
class Limits:
    retries: int = option(
        2, "further attempts at a chunk, or with each_row a row, that fails (default: 2)", int
    )
    chunk_timeout: float | None = option(None, "seconds that one attempt may take (default: any)", float)
    max_in_flight: int | None = option(None, "most chunks running at once, over all workers", int)
    max_rejects: int | str = option(0, "bad rows to put up with: a count, or a share such as 1% (default: 0)")
    chunks_per_run: int = option(1, "chunks in one DagRun or Celery job, up to 1,000 (default: 1)", int)
    row_concurrency: int = option(1, "with each_row, rows of a chunk at once, up to 1,000 (default: 1)", int)

    def __post_init__(self) -> None:
        require_count("row_concurrency", self.row_concurrency)
        if self.row_concurrency > _MOST_ROW_CONCURRENCY:
            raise UsageError(f"row_concurrency can be {_MOST_ROW_CONCURRENCY} at most")
        require_count("retries", self.retries, minimum=0)
        require_count("chunks_per_run", self.chunks_per_run)
        if self.chunks_per_run > _MOST_CHUNKS_PER_RUN:
            raise UsageError(f"chunks_per_run can be {_MOST_CHUNKS_PER_RUN} at most")
        if self.chunk_timeout is not None:
            require_seconds("chunk_timeout", self.chunk_timeout)
        if self.max_in_flight is not None:
            require_count("max_in_flight", self.max_in_flight)
        if not re.fullmatch(r"\d{1,18}|(100|\d{1,2}(\.\d{1,9})?)%", str(self.max_rejects), re.ASCII):
            raise UsageError(f"max_rejects must be a count or a share such as '1%', not {self.max_rejects!r}")

    def allowed_rejects(self, rows: int) -> int:
        limit = str(self.max_rejects)
        return int(Fraction(limit[:-1]) * rows / 100) if limit.endswith("%") else int(limit)
