"""An import's row in the ledger, which is also its lock: whoever changes an import locks this row first."""

import dataclasses
import enum
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bridge.core.limits import Limits
from bridge.core.report import State
from bridge.database.clock import NOW
from bridge.ledger.schema import chunks, imports

# One of these begins the `error` of a chunk that waits and has not failed.
POSTPONED = "its handler asked to retry in"
ROWS_LEFT = "its unfinished rows go on in"


class Step(enum.IntEnum):
    """Work after the chunks. A step is leased, retried and healed as a chunk with this number."""

    PUBLISH = -1
    ON_SUCCESS = -2
    ON_FAILURE = -3


def label(number: int) -> str:
    if number < 0:
        return Step(number).name.lower()
    return f"chunk {number}"


@dataclass
class ImportRecord:
    id: str
    state: State
    backend: str
    route: str
    store: str | None
    revision: int
    limits: Limits
    lease_seconds: float
    on_success: str | None
    on_failure: str | None
    waiting_for: str | None
    needs_publish: bool
    has_receipts: bool
    published: bool
    has_landed: bool
    pruned: bool
    rows: int
    rows_done: int
    rows_rejected: int
    rows_skipped: int
    rows_inserted: int
    rows_updated: int
    rows_deleted: int
    chunks: int
    chunks_done: int
    chunks_failed: int
    sealed_at: float | None
    finished_at: float | None
    caller_due_at: float | None
    last_arrived_sent_at: float
    now: float  # the database's clock when this was read

    @property
    def stalled(self) -> bool:
        return self.finished_at is None and self.caller_due_at is not None and self.caller_due_at < self.now

    @property
    def active(self) -> bool:
        return self.finished_at is None and not self.stalled

    @property
    def own_chunks(self) -> sa.ColumnElement[bool]:
        return chunks.c.import_id == self.id

    def time_limit(self, number: int) -> float | None:
        """A step has none: publishing takes as long as many chunks."""
        if number < 0:
            return None
        return self.limits.chunk_timeout

    def update(self, connection: sa.Connection, **changes: Any) -> None:
        """Change the row, and this copy of it."""
        vars(self).update((name, value) for name, value in changes.items() if name in vars(self))
        if "limits" in changes:
            changes["limits"] = dataclasses.asdict(changes["limits"])
        connection.execute(_UPDATE, {"import_id": self.id, **changes})


_UPDATE = imports.update().where(imports.c.id == sa.bindparam("import_id"))
SELECT_RECORDS = sa.select(
    *(imports.c[field.name] for field in dataclasses.fields(ImportRecord) if field.name != "now"),
    NOW.label("now"),
)
