"""Writes a new import's chunks to the store and the ledger. Nothing runs until it is sealed."""

import dataclasses
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from bridge.commits.base import CommitPlan
from bridge.core import chunk_format
from bridge.core.errors import SourceError
from bridge.core.limits import Limits
from bridge.core.report import Reject
from bridge.core.rows import Rows, without_first
from bridge.core.threads import Stage
from bridge.database.clock import NOW
from bridge.database.engine import LEDGER
from bridge.ledger.attempts import record_rejects
from bridge.ledger.completion import NEW_CHUNK
from bridge.ledger.job import Job
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import ImportRecord
from bridge.ledger.schema import chunks, imports, rejects

_BATCH_BYTES = 4 * 2**20
_BATCH_ITEMS = 2000
_CHUNKS_WORTH_ANALYZING = 1000
# PostgreSQL takes an import that it has no statistics of for tiny, and then any index will do.
_ANALYZE = (
    f"ANALYZE (SKIP_LOCKED) {LEDGER}.bridge_chunks (import_id, state, number),"
    f" {LEDGER}.bridge_payloads (import_id, number)"
)
_ZEROS = (
    "revision",
    "rows",
    "rows_done",
    "rows_rejected",
    "chunks",
    "chunks_done",
    "chunks_failed",
    "rows_skipped",
    "rows_inserted",
    "rows_updated",
    "rows_deleted",
    "last_arrived_sent_at",
)


class Stager:
    def __init__(
        self, ledger: Ledger, limits: Limits, destination: str, commit: CommitPlan, **described: Any
    ) -> None:
        self.id = uuid.uuid4().hex
        self._ledger = ledger
        self._store = ledger.new_store()
        self._chunks = 0
        self.rows_skipped = 0
        new = imports.insert().values(
            id=self.id,
            state="staging",
            destination=f"{destination} in {commit.target}" if commit.target else destination,
            table_name=destination.partition(" ")[2],
            job=Job(commit),
            store=self._store.name,
            limits=dataclasses.asdict(limits),
            lease_seconds=ledger.settings.lease_seconds,
            warnings=[],
            decisions={},
            created_at=NOW,
            caller_due_at=NOW + ledger.lease_seconds,
            **dict.fromkeys(("needs_publish", "has_receipts", "published", "has_landed", "pruned"), False),
            **dict.fromkeys(_ZEROS, 0),
            **described,
        )
        with ledger.database.transaction() as connection:
            connection.execute(new)

    def write(self, items: Iterable[Rows | Reject]) -> None:
        """One batch is compressed and written while the next is read."""
        with Stage(self._write_batch, "bridge-staging") as writing:
            for batch in _batched(items):
                writing.put(batch)
        if self._chunks >= _CHUNKS_WORTH_ANALYZING and self._ledger.database.is_postgresql:
            with self._ledger.database.transaction() as connection:
                connection.exec_driver_sql(self._ledger.database.spell(_ANALYZE))

    def rewrite(self, change: Callable[[Iterator[Rows]], Iterable[Rows | Reject]]) -> None:
        """Stage what `change` makes of the staged chunks, in their place."""
        with tempfile.TemporaryFile() as file:
            sizes = [file.write(self._store.get(self.id, number)) for number in range(self._chunks)]
            self._store.drop_all(self.id)
            with self._ledger.locked(self.id) as (connection, record):
                connection.execute(chunks.delete().where(record.own_chunks))
                record.update(connection, chunks=0, rows=record.rows_rejected + record.rows_skipped)
            self._chunks = 0
            file.seek(0)
            self.write(change(chunk_format.decode(file.read(size)) for size in sizes))

    def skip_first(self, count: int, recut: Callable[[Iterator[Rows]], Iterable[Rows | Reject]]) -> None:
        """Leave out so many of the staged rows, and count them as skipped."""
        with self._ledger.locked(self.id) as (connection, record):
            record.update(connection, rows_skipped=record.rows_skipped + count)
        self.rewrite(lambda staged: recut(without_first(staged, count)))
        self.rows_skipped += count

    def staged(self, connection: sa.Connection | None = None) -> Iterator[Rows]:
        for number in range(self._chunks):
            yield chunk_format.decode(self._store.get(self.id, number, connection))

    def _write_batch(self, batch: list[Rows | Reject]) -> None:
        found = [item for item in batch if isinstance(item, Reject)]
        numbered = dict(enumerate((item for item in batch if isinstance(item, Rows)), self._chunks))
        encoded = {number: chunk_format.encode(rows) for number, rows in numbered.items()}
        records = [
            {
                **NEW_CHUNK,
                "import_id": self.id,
                "number": n,
                "rows": len(rows),
                "first_line": rows.places[0].as_py(),
            }
            for n, rows in numbered.items()
        ]
        self._chunks += len(numbered)
        with self._ledger.database.transaction() as connection:
            if numbered:
                self._store.put(connection, self.id, encoded)
                connection.execute(chunks.insert(), records)
            record_rejects(connection, self.id, None, found)
            record = require_staging(self._ledger.lock(connection, self.id))
            record.update(
                connection,
                chunks=self._chunks,
                rows=record.rows + sum(map(len, numbered.values())) + len(found),
                rows_rejected=record.rows_rejected + len(found),
            )


def require_staging(record: ImportRecord) -> ImportRecord:
    if record.state != "staging":
        raise SourceError(f"import {record.id} was cancelled while its source was being read")
    return record


def skip_malformed(connection: sa.Connection, record: ImportRecord, last_line: int) -> None:
    """The rejects up to this line count as skipped, since an earlier import had them."""
    early = rejects.delete().where(rejects.c.import_id == record.id, rejects.c.line <= last_line)
    count = connection.execute(early).rowcount
    record.update(
        connection, rows_rejected=record.rows_rejected - count, rows_skipped=record.rows_skipped + count
    )


def mark_refused(connection: sa.Connection, record: ImportRecord, reason: str) -> None:
    """Its counts go with its chunks: they told only how far reading came."""
    cleared = dict.fromkeys(_ZEROS, 0) | {"caller_due_at": None, "waiting_for": None}
    record.update(connection, state="failed", error=reason, finished_at=record.now, pruned=False, **cleared)


def _batched(items: Iterable[Rows | Reject]) -> Iterator[list[Rows | Reject]]:
    batch: list[Rows | Reject] = []
    size = 0
    for item in items:
        batch.append(item)
        size += item.data.nbytes if isinstance(item, Rows) else len(item.text)
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_ITEMS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
