"""What came of one attempt at a chunk or a step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bridge.core.report import Reject
from bridge.core.spool import RejectSpool

LARGE_RESULT_BYTES = 64 * 2**10  # a larger one is not kept in its chunk's own row


class Progress(NamedTuple):
    """One save of an `each_row` chunk. A row is known by its position in the chunk. Receipts store this."""

    number: int = 0  # from 1
    positions: Sequence[int] = ()  # of the rows that were done or rejected since the save before
    failures: Sequence[tuple[int, int, str]] = ()  # the position, tries and error of each row still in doubt
    leaves_rows: bool = False


@dataclass
class Outcome:
    rejects: Sequence[Reject] | RejectSpool = ()
    skipped: int = 0  # rows of the source that were left out on purpose
    landed: bool = False  # the destination has changed
    result: bytes | None = None
    warnings: list[str] = field(default_factory=list)
    # Rows of the table, as its database counted them.
    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    progress: Progress | None = None  # if it covers only some of its chunk's rows

    @property
    def leaves_rows(self) -> bool:
        return self.progress is not None and self.progress.leaves_rows

    def rows_done(self, rows_of_chunk: int) -> int:
        rows = len(self.progress.positions) if self.progress else rows_of_chunk
        return rows - len(self.rejects) - self.skipped
