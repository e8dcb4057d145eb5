"""A table in DuckDB or Delta Lake: checked chunks wait beside the ledger, and one call publishes them."""

import dataclasses

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec import structs

from bridge import modes
from bridge.commits import outcomes
from bridge.commits.base import Attempt, Commit
from bridge.commits.library import LibraryCommit, outcome_of
from bridge.core.actions import Action
from bridge.core.interruptions import Fenced
from bridge.core.outcome import Outcome
from bridge.core.rows import Rows
from bridge.core.spool import RejectSpool
from bridge.destinations.table import TableDestination
from bridge.ledger.job import Job
from bridge.tables.cells.base import positions
from bridge.warehouses.library.base import Publication, Receipt, Refusal, action_of
from bridge.warehouses.library.prepared import PreparedChunks
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sql.pending import import_id_of


class LibraryTableDestination(TableDestination):
    def __init__(self, plan: LoadPlan, commit: Commit) -> None:
        assert isinstance(commit, LibraryCommit)
        assert plan.stage
        super().__init__(plan, commit)
        self._there = commit.table
        self._import_id = import_id_of(plan.stage)
        self._prepared = PreparedChunks(plan.stage)

    def _take(self, rows: Rows, attempt: Attempt) -> Outcome:
        batches, reasons = self._conversion.convert(rows)
        reasons |= self._prepared.put(attempt.connect(), attempt.number, rows, batches)
        return Outcome(rows.rejects(reasons) if reasons else [])

    def publish(self, attempt: Attempt) -> Outcome:
        """Rows that the table refuses must be in the receipt, so a try that finds any is made again."""
        if not self._table.columns:
            self._check_source(attempt, 0)
            return Outcome()
        self._prepare_lost_chunks(attempt)
        self._check_source(attempt, self._count_keys_kept(attempt))
        refused: dict[int, str] = {}
        while True:
            outcome = Outcome(_rejects(attempt, refused))
            attempt.approve(outcome)
            asked = structs.replace(
                self._publication(attempt.token), left_out=list(refused), outcome=outcomes.pack(outcome)
            )
            chunks = self._prepared.read(attempt.look_at_ledger)
            answer = self._there.ask(Receipt | Refusal | None, "publish", asked, chunks=chunks)
            if answer is None:
                raise Fenced
            if isinstance(answer, Receipt):
                return outcome_of(answer)
            refused |= answer.reasons

    def _prepare_lost_chunks(self, attempt: Attempt) -> None:
        with attempt.look_at_ledger() as connection:
            surviving = self._prepared.find_surviving(connection)
        if surviving is None:
            return
        for number, rows in enumerate(attempt.staged()):
            if number not in surviving:
                self.write(rows, dataclasses.replace(attempt, number=number))

    def is_empty(self, connection: sa.Connection) -> bool:
        self._there.call("hold")
        return not self._there.call("count", {})

    def refreshed(self, connection: sa.Connection, job: Job, *, trusted: bool) -> Job:
        """Prepared chunks have the types of the plan, so it never changes."""
        if self._table.columns and not self._there.call("find", self._import_id):
            self._there.call("check", self._publication(""))
        return job

    def drop_if_unused(self, connection: sa.Connection, key: str) -> None:
        if self._exists():
            self._there.call("drop_if_empty", self._publication(""))

    def create_if_dropped(self, connection: sa.Connection, job: Job, key: str) -> Job:
        if not self._plan.created or self._exists():
            return job
        mark = self._there.call("begin", self._import_id, self._plan.created, self._plan.key)
        return structs.replace(job, table=structs.replace(self._plan, storage=mark))

    def _exists(self) -> bool:
        return self._there.call("read", self._mode.effect, False) is not None

    def _publication(self, token: str) -> Publication:
        return publication_of(self._plan, self._import_id, token)

    def _count_keys_kept(self, attempt: Attempt) -> int:
        if not (self._plan.keeps_rejected_keys and attempt.rows_rejected):
            return 0
        streams = (stream for chunk in self._prepared.read(attempt.look_at_ledger) for stream in chunk)
        batches = (pa.ipc.open_stream(stream).read_next_batch() for stream in streams)
        return sum(len(batch) for batch in batches if action_of(batch) is Action.KEEP)


def publication_of(plan: LoadPlan, import_id: str = "", token: str = "") -> Publication:
    filled = {field.column for field in plan.fields}
    return Publication(
        import_id=import_id,
        token=token,
        mark=plan.storage or "",
        columns=[column for column in plan.table.columns if column.name in filled],
        added=list(plan.added),
        widened={name: widening.old_sql for name, widening in plan.widened.items()},
        effect=modes.named(plan.mode).effect,
        key=plan.key,
        where=plan.where,
        allow_empty=plan.allow_empty,
        order_by=plan.order_by,
        deletes=bool(plan.delete_when),
        landings=plan.landings,
    )


def _rejects(attempt: Attempt, reasons: dict[int, str]) -> RejectSpool:
    rejects, lines = RejectSpool(), pa.array(reasons, pa.int64())
    for rows in attempt.staged() if reasons else ():
        found = positions(pc.is_in(rows.places, lines))
        rejects.extend(rows.rejects({at: reasons[rows.places[at].as_py()] for at in found}))
    return rejects
