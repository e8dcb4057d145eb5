"""What the buttons do. They change the ledger and send tickets: chunks are run by workers."""

import contextlib
import dataclasses
import logging
import shlex
from collections.abc import Collection, Sequence

from bridge.coordination import resuming, undoing
from bridge.coordination.backend import Backend
from bridge.coordination.dispatching import Dispatcher
from bridge.core import functions
from bridge.core.errors import BridgeError, UsageError
from bridge.core.tickets import Ticket
from bridge.destinations.kinds import destination_of
from bridge.imports.entries import UNDONE
from bridge.imports.questions import UndoRequest
from bridge.imports.rules import decide
from bridge.imports.verdicts import Undo
from bridge.ledger import history, lifecycle, presence
from bridge.ledger.ledger import Ledger
from bridge.web.records import Record
from bridge.web.visitor import Visitor

log = logging.getLogger("bridge")


def why_not_resume(visitor: Visitor, record: Record) -> str | None:
    """Why Resume could not work for this stopped import, and what to do instead."""
    if refusal := resuming.refusal(visitor.ledger, record.id):
        return refusal.reason
    names = destination_of(visitor.ledger.job(record.id)).functions
    for name in filter(functions.is_in_script, (*names, record.row.on_success, record.row.on_failure)):
        return f"{name} is a script's own function, so only that script can resume this import: run it again."
    try:
        visitor.backend_for(record).close()
    except UsageError as error:
        return str(error)
    return None


def resume(visitor: Visitor, record: Record, max_rejects: str) -> None:
    if not record.stopped:  # a second click, or someone else was first
        return
    if reason := why_not_resume(visitor, record):
        raise UsageError(reason)
    with contextlib.closing(visitor.backend_for(record)) as backend:
        resuming.resume(
            visitor.ledger, record.id, backend, {"max_rejects": max_rejects} if max_rejects else {}
        )
        visitor.audit("resume_import", record, max_rejects=max_rejects)
        send_tickets(visitor.ledger, backend, record.id)


def send_tickets(ledger: Ledger, backend: Backend, import_id: str) -> None:
    try:
        Dispatcher(ledger, backend).dispatch(import_id)
    except BridgeError as error:  # such as a visitor who may not trigger the chunk DAG itself
        log.warning("import %s is left for healing to send: %s", import_id, error)


def cancel(visitor: Visitor, record: Record) -> None:
    with visitor.ledger.locked(record.id) as (connection, locked):
        lifecycle.cancel(connection, locked)
    if locked.state != "cancelled":
        raise UsageError(f"This import has already {locked.state}, so there is nothing to cancel.")
    visitor.audit("cancel_import", record)


def can_undo(ledger: Ledger, record: Record) -> bool:
    """As far as its own record tells. Whether a later import is in the way takes a look at the table."""
    with ledger.database.transaction(reading=True) as connection:
        entry = history.entry_of(connection, record.id)
    return entry is not None and isinstance(decide([entry], UndoRequest(entry)), Undo)


def undo(visitor: Visitor, record: Record) -> None:
    if record.removed != UNDONE:  # or else a second click, or someone else was first
        undone = undoing.undo(visitor.ledger, record.id)
        visitor.audit("undo_import", record, **dataclasses.asdict(undone))


def explain_silence(visitor: Visitor, record: Record) -> str | None:
    """Why an unfinished import is not moving, or would not once resumed, where that can be told."""
    backend, route = record.row.backend, record.row.route
    if record.state == "stalled":
        return "The process that was running this import has gone."
    if record.report.waiting_for:
        return f"It is waiting for {record.report.waiting_for}."
    if backend == "celery" and record.state != "staging" and not presence.alive(visitor.ledger, route):
        command = f"fanout worker --queue {shlex.quote(route)}"
        return f"No worker is listening on the queue {route}. Start one with `{command}`."
    return visitor.chunk_dag_fault(route) if record.state == "running" and backend == "airflow" else None


class StandIn(Backend):
    """Stands for a backend whose workers look for due chunks all the time, so that we need no broker."""

    tickets_ahead = 0

    def __init__(self, ledger: Ledger, name: str, route: str) -> None:
        # The import keeps its lease, whatever this server's setting.
        super().__init__(dataclasses.replace(ledger.settings, lease_seconds=None))
        self.name = name  # type: ignore[misc]
        self._route = route

    @property
    def route(self) -> str:
        return self._route

    def check(self) -> None:
        pass

    def send(self, tickets: Sequence[Ticket]) -> None:
        pass

    def find_lost(self, overdue: Sequence[Ticket], overtaken: Collection[Ticket]) -> Sequence[Ticket]:
        return []  # healing is the real backend's work
