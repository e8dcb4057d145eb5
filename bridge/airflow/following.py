"""How a task follows an import to its end, deferred for all but a moment now and then."""

import contextlib
import dataclasses
import time
from typing import Any, NoReturn

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowSensorTimeout

from bridge.airflow.failures import failing_the_task
from bridge.airflow.settings import load_settings
from bridge.airflow.triggers.imports import ImportTrigger
from bridge.client.import_handle import Import
from bridge.coordination.backend import load_backend
from bridge.coordination.dispatching import OUTAGE_SECONDS, Dispatcher
from bridge.core import places
from bridge.core.errors import BridgeError, ImportFailed, ServiceError
from bridge.core.report import Report
from bridge.core.wording import counted
from bridge.ledger import presence, queries
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import label

_FIRST_PATIENCE_SECONDS = 30
_LONGEST_PATIENCE_SECONDS = 300
_SECONDS_BEFORE_DEFERRING = 1  # a small import on Celery ends in less time than a deferral takes
_TRACEBACKS_SHOWN = 3


@dataclasses.dataclass
class Wait:
    """What a task keeps while it is deferred. Airflow stores it, so a new field needs a default."""

    import_id: str
    deadline: float  # seconds since the epoch
    every: float
    already_loaded: bool = False
    wakings: int = 0
    ledger_away_since: float | None = None


def follow(task: BaseOperator, context: Context, wait: Wait) -> dict[str, Any]:
    """The report of an import that has succeeded. Until then, defers to the task's `look`."""
    with failing_the_task():
        try:
            report = _look(task, Ledger(load_settings()), wait)
            wait.ledger_away_since = None
        except ServiceError as error:
            wait.ledger_away_since = wait.ledger_away_since or time.time()
            if time.time() - wait.ledger_away_since > OUTAGE_SECONDS:
                raise
            task.log.warning("still waiting, though %s", error)
            report = None
    if report is None:
        _defer(task, wait)
    for warning in report.warnings:
        task.log.warning("%s", warning)
    task.log.info("%s", _counts(report))
    return announce(task, context, report)


def announce(task: BaseOperator, context: Context, report: Report) -> dict[str, Any]:
    """The report as a task's result, and as the `extra` of its Asset events."""
    result = report.as_dict()
    del result["decisions"]  # an record for each column is too much for Airflow's database
    for outlet in task.outlets:
        with contextlib.suppress(TypeError):  # an outlet need not be an Asset
            context["outlet_events"][outlet].extra.update(event_extra(report))
    return result


def event_extra(report: Report) -> dict[str, Any]:
    # These quote rows, and an Asset's events need no right to the DAG.
    left_out = ("decisions", "error", "warnings", "params")
    return {name: value for name, value in report.as_dict().items() if name not in left_out}


def _look(task: BaseOperator, ledger: Ledger, wait: Wait) -> Report | None:
    try:
        run = Import(ledger, wait.import_id, already_loaded=wait.already_loaded)
        return run.wait(timeout=0 if wait.wakings else _SECONDS_BEFORE_DEFERRING)
    except ImportFailed:
        for chunk in queries.unfinished_chunks(ledger, wait.import_id, _TRACEBACKS_SHOWN):
            if chunk["state"] == "failed":
                line = chunk["first_line"]
                start = f", from {places.spell(chunk.get('file'), line)}" if line else ""
                task.log.error("%s%s: %s", label(chunk["number"]), start, chunk["error"])
        raise
    except TimeoutError:
        if wait.wakings:
            _look_after(task, ledger, wait.import_id)
        return None


def _look_after(task: BaseOperator, ledger: Ledger, import_id: str) -> None:
    """Send again what was lost, and say why nothing moves."""
    record = ledger.read(import_id)
    task.log.info("import %s is still at %d of %d chunks", record.id, record.chunks_done, record.chunks)
    try:
        settings = dataclasses.replace(ledger.settings, queue=None, airflow_dag_id=None)
        with contextlib.closing(load_backend(record.backend, settings)) as backend:
            if backend.needs_caller:
                return
            backend.follow(record.route)
            Dispatcher(ledger, backend).heal(import_id)
            reason = backend.explain_silence(bool(presence.alive(ledger, record.route)))
    except BridgeError as error:
        reason = str(error)
    if reason := (record.waiting_for and f"waiting for {record.waiting_for}") or reason:
        task.log.warning("import %s: %s", import_id, reason)


def _defer(task: BaseOperator, wait: Wait) -> NoReturn:
    if time.time() >= wait.deadline:
        raise AirflowSensorTimeout(
            f"import {wait.import_id} has not ended in time; it goes on, "
            f"unless you stop it with `fanout cancel {wait.import_id}`"
        )
    patience = min(_FIRST_PATIENCE_SECONDS * (1 + wait.wakings), _LONGEST_PATIENCE_SECONDS)
    wait.wakings += 1
    task.defer(
        trigger=ImportTrigger(
            import_id=wait.import_id,
            patience=patience,
            every=wait.every,
            until=wait.deadline,
            kept=dataclasses.asdict(wait),
        ),
        method_name="look",
    )


def _counts(report: Report) -> str:
    outcome = "had loaded this already" if report.already_loaded else "succeeded"
    return (
        f"import {report.id} {outcome}: {counted(report.rows, 'row')} in {counted(report.chunks, 'chunk')}, "
        f"{report.rows_done:,} done, {report.rows_rejected:,} rejected"
        + (f", {report.rows_skipped:,} skipped" if report.rows_skipped else "")
    )
