"""What came of a launch: the run, why it failed, and what it loaded."""

import contextlib
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Response

from bridge.airflow.ui.advice import in_words_of_form
from bridge.airflow.ui.airflow_api import Json, find_dag, import_ids_of
from bridge.airflow.ui.forms import read_forms
from bridge.airflow.ui.launch_pages import RUN_PREFIX, DagId
from bridge.airflow.ui.visitor import AirflowVisitor, AirflowVisitorDep
from bridge.core.errors import BridgeError, UsageError
from bridge.ledger import listings
from bridge.web.pages import Posted, in_thread, redirect, render
from bridge.web.records import Record, loaded_in_its_place, note_emptied, page_of
from bridge.web.visitor import Right

router = APIRouter(prefix="/launch")

RunId = Annotated[str, Path(pattern=rf"^{RUN_PREFIX}[0-9a-f]+$", max_length=250)]

_CLOCK_SLACK_SECONDS = 3600  # between Airflow's and the ledger's
_MOST_TASKS = 5
_AT_WORK = ("running", "deferred", "up_for_retry", "up_for_reschedule")
_LOGGED_WHILE_WAITING = ("waiting for ", "its folder has these near names: ")  # by `SourceSensor`


@router.get("/{dag_id}/{run_id}")
@in_thread
def show_run(visitor: AirflowVisitorDep, dag_id: DagId, run_id: RunId) -> Response:
    visitor.require_on(Right.SEE, dag_id)
    run = visitor.api.run(dag_id, run_id)
    imports: list[Record] = []
    with contextlib.suppress(BridgeError):  # forms are of use without a ledger
        imports = _imports_of(visitor, run)
    own = [record for record in imports if record.origin.get("run_id") == run_id]
    # A run that failed has lost its import to the later one that finished it.
    loaded = [r for r in imports if r not in own and r.state == "succeeded" and run["state"] != "failed"]
    latest = {record.origin.get("task_id"): record for record in reversed(own)}
    labels = {name: field.label or name for name, field in read_forms().forms.get(dag_id, {}).items()}
    tasks = _notable_tasks(visitor, run, latest, labels)
    failed = [task for task in tasks if task["state"] == "failed"]
    is_overtaken = run["state"] == "failed" and bool(failed) and all(task["is_overtaken"] for task in failed)
    successors = filter(None, (loaded_in_its_place(visitor.ledger, record) for record in latest.values()))
    return render(
        visitor.request,
        "run.html",
        dag_id=dag_id,
        dag=find_dag(dag_id),
        run=run,
        state=_state_of(run, list(latest.values()), is_overtaken),
        # Its task would load the file again, over whatever took its place.
        can_finish=is_overtaken and not any(record.removed for record in latest.values()),
        labels=labels,
        tasks=[task for task in tasks if not task["is_overtaken"]],
        imports=[record for record in imports if record not in loaded],
        loaded_before=loaded,
        successors=list(filter(visitor.may_see, successors)),
        warnings=[
            in_words_of_form(warning.replace(record.report.source, record.file_name), labels)
            for record in filter(visitor.may_read_rows, latest.values())
            if not (record.replaced_nothing and any(task["details"] for task in failed))  # which say the same
            for warning in record.report.warnings
        ],
        may_trigger=visitor.may(Right.CHANGE, dag_id),
    )


@router.post("/{dag_id}/{run_id}")
@in_thread
def change_run(visitor: AirflowVisitorDep, dag_id: DagId, run_id: RunId, posted: Posted) -> Response:
    """Airflow asks for its own rights as well."""
    visitor.require_on(Right.CHANGE, dag_id)
    match posted.get("do"):
        case "finish":
            visitor.api.clear_failed_tasks(dag_id, run_id)
        case "stop":
            if visitor.api.run(dag_id, run_id)["state"] not in ("success", "failed"):
                visitor.api.fail_run(dag_id, run_id)
        case _:
            raise HTTPException(400, "Post do=finish or do=stop.")
    return redirect(visitor.request, "launch", dag_id, run_id)


def _state_of(run: Json, own: list[Record], is_overtaken: bool) -> str:
    """Airflow's, unless the run's imports show that to mislead."""
    state: str = run["state"]
    if any(record.replaced_nothing for record in own):
        return "nothing loaded"
    if state != "success" and not is_overtaken:
        return state
    for record in own:
        if record.state != "succeeded":
            return record.state
        if record.removed:
            return record.removed
    if own and not any(record.report.rows for record in own):
        return "empty"
    return "loaded" if is_overtaken else state


def _imports_of(visitor: AirflowVisitor, run: Json) -> list[Record]:
    """Those that it began, and older ones that it found loaded or took up again."""
    began = datetime.fromisoformat(run["run_after"]).timestamp() - _CLOCK_SLACK_SECONDS
    found, _ = page_of(
        visitor.ledger, visitor.may_see, listings.Filter(search=run["dag_run_id"], since=began)
    )
    older = set(import_ids_of(run["dag_id"], run["dag_run_id"])) - {record.id for record in found}
    found += filter(visitor.may_see, map(Record, listings.by_id(visitor.ledger, *older)))
    note_emptied(visitor.ledger, found)
    return found


def _notable_tasks(
    visitor: AirflowVisitor, run: Json, imports: dict[str | None, Record], labels: dict[str, str]
) -> list[Json]:
    """Those that failed or are at work. `imports` has each task's latest."""
    tasks: list[Json] = []
    if run["state"] != "success":
        with contextlib.suppress(UsageError):  # the visitor may not see tasks
            found = visitor.api.tasks(run["dag_id"], run["dag_run_id"])
            tasks = [task for task in found if task["state"] in ("failed", *_AT_WORK)][:_MOST_TASKS]
    for task in tasks:
        record = task["import"] = imports.get(task["task_id"])
        task["is_overtaken"] = task["state"] == "failed" and record is not None and _was_resumed(record)
        task["details"] = []
        with contextlib.suppress(UsageError):  # nor their logs
            task["details"] = [in_words_of_form(text, labels) for text in _details(visitor, task, record)]
    return tasks


def _was_resumed(record: Record) -> bool:
    """For the import of a task that has failed."""
    return record.state in ("running", "succeeded") and not record.replaced_nothing


def _details(visitor: AirflowVisitor, task: Json, record: Record | None) -> list[str]:
    """Why it failed, or what it waits for. That is read from its log, unless its import tells it."""
    if task["state"] in ("deferred", "up_for_reschedule") and record is None:
        return visitor.api.last_said(task, *_LOGGED_WHILE_WAITING)
    if task["state"] not in ("failed", "up_for_retry") or task["is_overtaken"]:
        return []
    if record and record.error and visitor.may_read_rows(record):
        return [record.error]
    failure = visitor.api.failure_of(task)
    if failure:
        return [failure]
    return visitor.api.last_said(task, *_LOGGED_WHILE_WAITING)  # it was stopped
