"""Taking an import up again, with no need for its source."""

import dataclasses
from typing import Any

import sqlalchemy as sa
from msgspec import structs

from bridge.coordination import checking, turns
from bridge.coordination.backend import Backend
from bridge.core import functions
from bridge.core.errors import UsageError
from bridge.core.function_versions import version_of
from bridge.core.interruptions import Blocked
from bridge.destinations.kinds import check_row_concurrency, destination_of
from bridge.imports.questions import ResumeRequest
from bridge.imports.rules import decide
from bridge.imports.verdicts import Refuse, Resume
from bridge.ledger import history, lifecycle
from bridge.ledger.job import Job
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord

_UNSEALED = "import {} cannot be resumed, as its source was not read to the end; run its source again"


def resume(
    ledger: Ledger, import_id: str, backend: Backend, limits: dict[str, Any], *, force: bool = False
) -> None:
    record = ledger.read(import_id)
    if record.state == "succeeded":
        return
    if record.sealed_at is None:
        raise UsageError(_UNSEALED.format(import_id))
    with ledger.database.transaction(reading=True) as connection:
        job = job_of(connection, import_id)
        key = history.destination_key(connection, import_id) or ""
    destination = destination_of(job)
    check_row_concurrency(limits.get("row_concurrency", 1), destination.commit, each_row=job.each_row)
    for name in filter(None, (*destination.functions, record.on_success, record.on_failure)):
        if functions.is_in_script(name):
            _require_own_script(name, backend)
        elif backend.needs_caller:
            functions.load(name)
    backend.check()
    try:
        with ledger.database.exclusive(key) as connection:
            turns.notice_changes(ledger, connection, key, destination)
            record = ledger.lock(connection, import_id)
            if record.state == "succeeded":
                return
            entries, own = history.entries_for_import(connection, import_id)
            job = job_of(connection, import_id)
            edited = find_edited_transform(job)
            verdict = decide(entries, ResumeRequest(own, force, edited))
            if isinstance(verdict, Resume):
                if verdict.is_forced:
                    history.move_to_end(connection, import_id)
                if edited:
                    record.update(connection, job=with_transform_version(job))
                turns.refresh_plan(connection, record, force=force, runs_on=record.active)
                record.update(connection, limits=dataclasses.replace(record.limits, **limits))
                reopen(ledger, connection, record, backend)
    except Blocked as blocked:
        raise UsageError(
            f"import {import_id} would wait for {blocked}; resume it once that is gone"
        ) from None
    if isinstance(verdict, Refuse):  # after the commit, which keeps what was noticed
        raise UsageError(verdict.reason)


def refusal(ledger: Ledger, import_id: str) -> Refuse | None:
    """What a resume would be told, without a look at the destination."""
    with ledger.database.transaction(reading=True) as connection:
        if history.destination_key(connection, import_id) is None:
            return Refuse(_UNSEALED.format(import_id))
        entries, own = history.entries_for_import(connection, import_id)
        edited = find_edited_transform(job_of(connection, import_id))
    verdict = decide(entries, ResumeRequest(own, edited_transform=edited))
    if isinstance(verdict, Refuse):
        return verdict
    return None


def with_transform_version(job: Job) -> Job:
    """So that two versions of a transform are not mixed in one import."""
    if not (job.table and job.table.transform):
        return job
    return structs.replace(job, transform_version=version_of(job.table.transform.function))


def find_edited_transform(job: Job) -> str | None:
    """Its name, if this process can read it and finds it changed."""
    if not (job.table and job.table.transform and job.transform_version):
        return None
    name = job.table.transform.function
    if version_of(name) in (None, job.transform_version):
        return None
    return name


def reopen(ledger: Ledger, connection: sa.Connection, record: ImportRecord, backend: Backend) -> None:
    """The destination's history is locked."""
    checking.check_if_required(ledger, connection, record)
    lifecycle.reopen(
        connection,
        record,
        backend.name,
        backend.route,
        needs_caller=backend.needs_caller,
        lease_seconds=backend.settings.lease_seconds,
    )
    if record.state == "running":
        turns.take_turn(ledger, connection, record)


def _require_own_script(name: str, backend: Backend) -> None:
    try:
        if backend.needs_caller:
            functions.load(name)
            return
    except UsageError:
        pass
    raise UsageError(
        f"{name} is a script's own function: only that script can resume it, on the local backend"
    )
