"""Writes an import's chunks to its table, by the warehouse's writer, and publishes them by the mode."""

import abc
import contextlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import structs

from bridge import modes
from bridge.commits.base import Attempt, Commit
from bridge.core.errors import UsageError
from bridge.core.interruptions import Blocked, CheckFailed, Disturbed
from bridge.core.outcome import Outcome
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.core.spool import RejectSpool
from bridge.database.grants import naming_missing_grants
from bridge.destinations import before_commit
from bridge.destinations.base import Destination
from bridge.ledger.job import Job
from bridge.tables.columns import Table
from bridge.tables.conversion import Conversion
from bridge.tables.transform import Transform
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sql import altering, catalog_of, guard_of, writer_of
from bridge.warehouses.sql.change import Change
from bridge.warehouses.sql.displaced import DisplacedRows
from bridge.warehouses.sql.guard import Guard
from bridge.warehouses.sql.pending import PendingRows
from bridge.warehouses.sql.writer import Writer


class TableDestination(Destination):
    """What is the same for every warehouse."""

    def __init__(self, plan: LoadPlan, commit: Commit) -> None:
        self._plan, self._table = plan, plan.table
        self._mode = modes.named(plan.mode)
        self._conversion = Conversion(plan)
        self._transform: Transform | None = None
        self.commit = commit
        self.functions = []
        if plan.transform:
            self._transform = Transform(plan)
            self.functions = [plan.transform.function]
        if plan.before_commit:
            self.functions = [*self.functions, plan.before_commit]

    def options_for_rejects(self) -> dict[str, Any]:
        plan = self._plan
        options: dict[str, Any] = {"table": self._table.name, "schema": self._table.schema}
        if plan.key:
            options |= {"mode": self._mode.mode_for_rejects, "key": plan.key}
            options |= {"delete_when": plan.delete_when, "order_by": plan.order_by}
        if plan.delete_when:  # which must not reach beyond the slice
            options["where"] = plan.where
        options["before_commit"] = plan.before_commit
        is_lossy = any(field.reading.lossy for field in plan.fields)
        return options | {"nulls": plan.nulls, "allow_lossy": is_lossy, "target": self.commit.plan.target}

    def write(self, rows: Rows, attempt: Attempt) -> Outcome:
        if self._transform is None:
            return self._take(rows, attempt)
        results, lost = self._transform.apply(rows)
        outcome = Outcome()
        if len(results):
            outcome = self._take(results, attempt)
        outcome.rejects = [*lost.rejects, *outcome.rejects]
        outcome.skipped += lost.skipped
        outcome.warnings = lost.warnings + outcome.warnings
        return outcome

    @abc.abstractmethod
    def drop_if_unused(self, connection: sa.Connection, key: str) -> None:
        """Drop the table that this import made, if it is empty and unchanged. `key` is the planner's."""

    @abc.abstractmethod
    def create_if_dropped(self, connection: sa.Connection, job: Job, key: str) -> Job:
        """Make that table again, for an import that goes on."""

    @abc.abstractmethod
    def _take(self, rows: Rows, attempt: Attempt) -> Outcome:
        """Write rows that have been through any transform."""

    def _check_source(self, attempt: Attempt, keys_kept: int) -> None:
        """Before publishing. `keys_kept` of the rejected rows have a key that can be read."""
        rows = attempt.rows_pending + attempt.rows_rejected
        self._mode.check_source(rows, attempt.rows_rejected - keys_kept, allow_empty=self._plan.allow_empty)


class SqlTable(TableDestination):
    def _take(self, rows: Rows, attempt: Attempt) -> Outcome:
        if self._plan.stage:
            return Outcome(self._put_pending(PendingRows(attempt.connect(), self._plan), rows))
        self._require_undisturbed(attempt)
        writer = writer_of(attempt.connect(), self._plan)
        try:
            with writer.refusing_cascades():
                rejects = writer.write_rows(rows, self._conversion)
        except sa.exc.DBAPIError:
            self._stop_for(self._lost_column(writer.connection), attempt)
            raise
        return self._outcome(writer, rejects, landed=len(rejects) < len(rows))

    def _put_pending(self, pending: PendingRows, rows: Rows) -> list[Reject]:
        conversion = Conversion(self._plan, pending.are_equal) if self._plan.where else self._conversion
        batches, reasons = conversion.convert(rows)
        pending.put(rows, batches, len(self._conversion.columns))
        return rows.rejects(reasons)

    def publish(self, attempt: Attempt) -> Outcome:
        if not self._table.columns:
            self._check_source(attempt, 0)
            return Outcome()
        connection = attempt.connect()
        if self._plan.added or self._plan.widened:
            altering.alter_for_publishing(connection, self._plan)
        change = Change(connection, self._plan, self._read_again(connection), attempt.staged)
        if not change.writes_chunks:
            self._require_all_pending(change, attempt)
        self._check_source(attempt, change.pending.counts.kept_keys)
        with change.writer.alone():
            outcome = self._apply_mode(change, attempt)
            if self._plan.before_commit:
                before_commit.call(self._plan.before_commit, change, attempt.report_after(outcome))
        return outcome

    def _apply_mode(self, change: Change, attempt: Attempt) -> Outcome:
        connection, table = attempt.connect(), self._table
        privileges = ("SELECT", "INSERT", *self._mode.grants)
        if self._plan.delete_when:
            privileges += ("DELETE",)
        with naming_missing_grants(connection, table.schema, table.name, privileges) as savepoint:
            if self._plan.origin and self._mode.effect.overwrites:
                change.displaced = DisplacedRows(change.table)
                change.displaced.create()
            self._mode.publish(change)
            if change.displaced:
                change.table.sql.seal_displaced(change.displaced.name)
            if len(change.rejects) == attempt.rows_pending and not self._plan.allow_empty:
                savepoint.rollback()  # nothing came, so nothing goes
                return Outcome(change.rejects)
        outcome = self._outcome(change.writer, change.rejects, landed=True)
        outcome.deleted += change.deleted
        outcome.skipped += change.skipped
        if self._mode.effect.clears and self._guard(connection).has_row_policy():
            outcome.warnings.append(
                f"any rows of {table.name!r} that row-level security hides from this role stay"
            )
        return outcome

    def _require_all_pending(self, change: Change, attempt: Attempt) -> None:
        """A crash of the server may have emptied their table, or the plan did without them in vain."""
        pending = change.pending
        if pending.counts.good == attempt.rows_pending:
            return
        for chunk in pending.find_absent(attempt.staged()):
            rows = chunk
            if self._transform:
                rows, _ = self._transform.apply(chunk)
            if len(rows):
                rejects = self._put_pending(pending, rows)
                if self._plan.skips_pending:  # otherwise their chunk has reported them
                    change.unfit.extend(rejects)
        if pending.counts.good + len(change.unfit) != attempt.rows_pending:
            raise CheckFailed(
                f"its pending rows were lost, and its chunks now give {pending.counts.good:,} good rows "
                f"where they gave {attempt.rows_pending:,}; give it up with "
                f"`fanout prune {attempt.import_id}`, and run the source again"
            )

    def is_empty(self, connection: sa.Connection) -> bool:
        with self.commit.reading(connection) as there:
            return self._guard(there).is_empty()

    def refreshed(self, connection: sa.Connection, job: Job, *, trusted: bool) -> Job:
        if not self._plan.fields:
            return job
        with self.commit.reading(connection) as there:
            guard, table = self._guard(there), self._with_planned_columns(self._read_again(there))
            plan = self._plan
            if table != self._table:
                plan = structs.replace(plan, table=table, clean=[], created={})
            if trusted or not guard.sees_truncation:
                plan = structs.replace(plan, storage=guard.storage())
        return structs.replace(job, table=plan)

    def drop_if_unused(self, connection: sa.Connection, key: str) -> None:
        with self.commit.writing(connection, key) as there:
            guard = self._guard(there)
            is_same = guard.hold() and guard.storage() == self._plan.storage
            if is_same and catalog_of(there).read(self._table.schema, self._table.name) == self._table:
                guard.drop_if_empty()

    def create_if_dropped(self, connection: sa.Connection, job: Job, key: str) -> Job:
        with self.commit.writing(connection, key) as there:
            catalog = catalog_of(there)
            if not catalog.exists(self._table.schema, self._table.name):
                catalog.create(self._table.schema, self._table.name, self._plan.created, self._plan.key)
        return job

    def _read_again(self, there: sa.Connection) -> Table:
        table = None
        if self._guard(there).hold():
            table = catalog_of(there).read(self._table.schema, self._table.name)
        if table is None:
            raise UsageError(f"the table {self._table.name!r} was dropped; run the source again")
        return table

    def _with_planned_columns(self, table: Table) -> Table:
        """With the columns still to add or widen, and the families found for columns with no type."""
        present = {column.name for column in table.columns}
        for column in self._conversion.columns:
            if column.name not in present and column.name not in self._plan.added:
                raise UsageError(
                    f"the table {table.name!r} no longer has the column {column.name!r}; add it again"
                )
        to_add = [c for c in self._table.columns if c.name in self._plan.added and c.name not in present]
        planned = {column.name: column for column in self._table.columns}
        columns, to_widen = [], []
        for column in table.columns:
            as_planned = planned.get(column.name, column)
            if column.sql or as_planned.sql:
                columns.append(column)
            else:
                columns.append(as_planned)
            widening = self._plan.widened.get(column.name)
            if widening and column.sql == widening.old_sql:
                to_widen.append(as_planned)
        return structs.replace(table, columns=columns).with_columns(to_widen + to_add)

    def _guard(self, there: sa.Connection) -> Guard:
        return guard_of(there, self._table.schema, self._table.name)

    def _require_undisturbed(self, attempt: Attempt) -> None:
        guard, storage = self._guard(attempt.connect()), self._plan.storage
        change = guard.hold_unchanged(storage)
        # Looked at again, as another chunk may have landed between the first look and the ledger's answer.
        may_be_emptied = not (change or (storage and guard.sees_truncation))
        if may_be_emptied and guard.is_empty() and attempt.has_landed() and guard.is_empty():
            change = "truncated or emptied"
        if change:
            self._stop_for(self._lost_column(guard.connection) or change, attempt)

    def _lost_column(self, there: sa.Connection) -> str | None:
        with contextlib.suppress(sa.exc.SQLAlchemyError):  # an error may have ended the transaction
            table = catalog_of(there).read(self._table.schema, self._table.name)
            present = {column.name for column in (table or self._table).columns}
            for column in self._conversion.columns:
                if column.name not in present:
                    return f"left without its column {column.name!r}"
        return None

    def _stop_for(self, change: str | None, attempt: Attempt) -> None:
        if change and attempt.has_landed():
            raise Disturbed(f"the table {self._table.name!r} was {change} while it was loaded")
        if change:  # nothing is lost, and waiting ends with a new look at the table
            raise Blocked(f"a new look at the table {self._table.name!r}, which was {change}")

    def _outcome(self, writer: Writer, rejects: Sequence[Reject] | RejectSpool, *, landed: bool) -> Outcome:
        outcome = Outcome(rejects, writer.not_kept, landed, inserted=writer.inserted, updated=writer.updated)
        outcome.deleted = writer.deleted
        if writer.not_kept:
            outcome.warnings.append(
                f"the table {self._table.name!r} did not keep some rows, as a trigger or rule of its own "
                "left them out; they are counted as skipped"
            )
        return outcome
