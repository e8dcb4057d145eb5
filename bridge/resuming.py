"""Resuming an import by its id, with no need for its source."""

import dataclasses
from typing import Any

import sqlalchemy as sa

from bridge import handlers
from bridge.backends import Backend
from bridge.errors import UsageError
from bridge.ledger import identity, lifecycle
from bridge.ledger.entry import Entry
from bridge.ledger.ledger import Ledger, job_of
from bridge.tables.target import Target


def resume(ledger: Ledger, import_id: str, backend: Backend, limits: dict[str, Any]) -> None:
    entry = ledger.read(import_id)
    if entry.state == "succeeded":
        return
    for name in (ledger.job(import_id).get("handler"), entry.on_success, entry.on_failure):
        if name and backend.needs_caller and not handlers.is_in_script(name):
            handlers.load(name)
        elif name and handlers.is_in_script(name):
            _require_own_script(name, backend)
    backend.check()
    with ledger.locked(import_id) as (connection, entry):
        if entry.state == "succeeded":
            return
        if reason := _why_not(connection, entry):
            raise UsageError(f"import {entry.id} cannot be resumed, as {reason}; run its source again")
        refresh_plan(connection, entry)
        entry.update(connection, limits=dataclasses.replace(entry.limits, **limits))
        lifecycle.reopen(connection, entry, backend)


def refresh_plan(connection: sa.Connection, entry: Entry) -> None:
    """The table may have been mended since the import stopped."""
    job = job_of(connection, entry.id)
    if "table" in job:
        job["table"] = Target(job["table"]).refreshed(connection)
        entry.update(connection, job=job)


def _why_not(connection: sa.Connection, entry: Entry) -> str | None:
    if entry.sealed_at is None:
        return "its source was not read to the end"
    if entry.forgotten:
        return "another import took its place"
    if entry.given_up:
        return "it was given up"
    if identity.written_over(connection, entry):
        return "a later import wrote over its rows"
    plan = job_of(connection, entry.id).get("table")
    if plan and entry.landed_at is not None and entry.rows_done and not Target(plan).has_rows(connection):
        return "its table was dropped or emptied"
    return None


def _require_own_script(name: str, backend: Backend) -> None:
    try:
        if backend.needs_caller:
            handlers.load(name)
            return
    except UsageError:
        pass
    raise UsageError(
        f"{name} is a script's own function: only that script can resume it, on the local backend"
    )
