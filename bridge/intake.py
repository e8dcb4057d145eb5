"""From a request to a running import: read, cut, stage, and only then decide and dispatch."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from bridge import handlers, tidying, watch
from bridge.chunking import cut
from bridge.errors import BridgeError, UsageError
from bridge.handle import Import
from bridge.ledger import lifecycle
from bridge.ledger.entry import Entry
from bridge.ledger.identity import History, Identity, digest
from bridge.ledger.ledger import Ledger
from bridge.ledger.staging import Stager, require_staging
from bridge.report import Reject
from bridge.request import Request
from bridge.resuming import refresh_plan
from bridge.rows import Rows
from bridge.sources.opening import open_source
from bridge.tables.planner import Planner
from bridge.tables.target import Target


def submit(source: object, request: Request) -> Import:
    try:
        return _Intake(source, request).run()
    finally:
        request.backend.close()


class _Intake:
    def __init__(self, source: object, request: Request) -> None:
        self.request = request
        self.source = open_source(source, request.reading, request.storage_options)
        request.backend.check()
        self.ledger = Ledger(request.settings)
        self.planner: Planner | None = None
        if request.table is not None:
            with self.ledger.database.transaction(reading=True) as connection:
                self.planner = Planner(connection, request.table, request.table_options)

    def run(self) -> Import:
        request, ledger = self.request, self.ledger
        table = ".".join(filter(None, (request.table_options.schema, request.table)))
        stager = Stager(
            ledger,
            request.limits,
            source=self.source.name,
            destination=f"table {table}" if self.planner else f"handler {request.handler}",
            backend=request.backend.name,
            route=request.backend.route,
            origin=request.origin,
        )
        sealed = False
        try:
            lease = ledger.lease_seconds
            with watch.renewing(lambda: lifecycle.keep_caller_alive(ledger, stager.id, lease), lease):
                batches = self._observed(self.source.read())
                stager.write(
                    cut(batches, request.chunk_size, request.reading, self.source.has_more_rows_than)
                )
            with ledger.database.exclusive() as connection:
                entry, already_loaded, retired = self._decide(connection, stager.id)
            sealed = entry.id == stager.id
        finally:
            if not sealed:
                with _left_for_prune():
                    tidying.discard_unsealed(ledger, stager.id)
        for old in retired:
            with _left_for_prune():
                tidying.drop_staged(ledger, old)
        run = Import(ledger, entry.id, request.backend, already_loaded)
        if entry.finished_at is None:
            run._start()
        return run

    def _observed(self, items: Iterable[Rows | Reject]) -> Iterator[Rows | Reject]:
        for item in items:
            if self.planner and isinstance(item, Rows):
                self.planner.observe(self.source, item)
            yield item

    def _identity(self) -> Identity:
        request = self.request
        target = digest(self.planner.identity) if self.planner else None
        if not self.source.is_file and request.idempotency_key is None:
            return Identity(None, None, target)
        purpose = (target, request.handler_identity, request.params, request.idempotency_key)
        reading = (self.source.decisions, request.table_options.identity())
        lineage = digest(purpose, self.source.name)
        if request.if_changed and request.idempotency_key:
            # The key stands for one content, so a correction is noticed under any name.
            lineage = digest(target, request.handler_identity, request.idempotency_key)
        return Identity(digest(purpose, self.source.digest, reading), lineage, target)

    def _decide(self, connection: sa.Connection, staged_id: str) -> tuple[Entry, bool, list[Entry]]:
        """The import that stands for the source, whether it was loaded before, and those it retired."""
        request, planner, identity = self.request, self.planner, self._identity()
        history = History(
            self.ledger,
            connection,
            identity,
            lambda: bool(planner and planner.has_rows(connection)),
            request.if_changed,
        )
        entry = None if request.force else history.same()
        if entry and planner and not self._still_fits(connection, entry):
            history.retire(entry, "its table was dropped or changed")
            entry = None
        if entry and entry.state == "succeeded":
            return entry, True, history.retired
        if entry is None:
            history.make_way(self.source.name, staged_id, force=request.force)
            entry = self._seal(connection, staged_id, identity)
        entry.update(
            connection,
            limits=request.limits,
            on_success=request.on_success,
            on_failure=request.on_failure,
            **({"origin": request.origin} if request.origin else {}),
        )
        lifecycle.reopen(connection, entry, request.backend)
        return entry, False, history.retired

    def _still_fits(self, connection: sa.Connection, entry: Entry) -> bool:
        if entry.state == "succeeded":
            # With no rows to double it is simply done again, as it may have a table to make or empty.
            return entry.rows_done > 0
        if entry.active:
            return True
        if entry.landed_at is None and self.request.table_options.atomic and not entry.deferred:
            return False
        try:
            refresh_plan(connection, entry)
        except UsageError:
            if entry.landed_at is not None:
                raise
            return False
        return True

    def _seal(self, connection: sa.Connection, staged_id: str, identity: Identity) -> Entry:
        request, source = self.request, self.source
        job: dict[str, Any] = {"kind": source.kind, "columns": source.columns, "params": request.params}
        warnings, decisions = list(source.warnings), dict(source.decisions)
        if self.planner:
            plan = self.planner.prepare(connection, source, staged_id)
            job["table"] = plan.stored
            warnings += plan.warnings
            decisions |= plan.decisions
        elif request.handler:
            job["handler"] = request.handler
            warnings += handlers.ignored_options(request.handler)
        entry = require_staging(self.ledger.lock(connection, staged_id))
        if not entry.rows:
            warnings.append(f"{source.name} has no rows" if source.is_file else "there were no rows")
        entry.update(
            connection,
            job=job,
            warnings=warnings,
            decisions=decisions,
            mode=request.table_options.mode if self.planner else None,
            deferred="table" in job and Target(job["table"]).deferred,
            sealed_at=entry.now,
            **vars(identity),
        )
        return entry


def _left_for_prune() -> contextlib.AbstractContextManager[None]:
    return contextlib.suppress(BridgeError)
