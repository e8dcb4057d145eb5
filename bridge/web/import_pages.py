"""An import's page with its buttons, and its rejects."""

import contextlib
import functools
import io
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Annotated

from fastapi import APIRouter, HTTPException, Path, Response
from fastapi.responses import StreamingResponse

from bridge.coordination import undoing
from bridge.core import places
from bridge.core.errors import BridgeError
from bridge.imports.entries import EMPTIED, GONE
from bridge.ledger import listings, queries
from bridge.ledger.ledger import Ledger
from bridge.sources.rejects_file import write_rejects
from bridge.web import actions, charts, mending, records, reject_groups
from bridge.web.pages import Posted, in_thread, redirect, render, ungrouped
from bridge.web.places import slice_of
from bridge.web.records import REPLACED, Record
from bridge.web.visitor import Right, Visitor, VisitorDep

router = APIRouter(prefix="/imports")

ImportId = Annotated[str, Path(pattern=r"^[A-Za-z0-9_-]+$", max_length=64)]

_BLOCK_BYTES = 2**18
_MOST_REPLACED = 10
_SHORTEST_ID, _WHOLE_ID = 4, 32


@router.get("/{import_id}")
@in_thread
def show_import(visitor: VisitorDep, import_id: ImportId) -> Response:
    if _SHORTEST_ID <= len(import_id) < _WHOLE_ID:
        rows = listings.by_start_of_id(visitor.ledger, import_id.lower(), 2)
        if len(rows) == 1 and rows[0].id != import_id and visitor.may_see(Record(rows[0])):
            return redirect(visitor.request, "imports", rows[0].id)
    return import_page(visitor, find_import(visitor, import_id))


# To the page's own address: Airflow remembers where its frame is, and a reload comes back there.
@router.post("/{import_id}")
@in_thread
def change_import(visitor: VisitorDep, import_id: ImportId, posted: Posted) -> Response:
    record = find_import(visitor, import_id)
    visitor.require(Right.CHANGE, record)
    try:
        match posted.get("do"):
            case "resume":
                actions.resume(visitor, record, ungrouped(posted.get("max_rejects", "").strip()))
            case "cancel":
                actions.cancel(visitor, record)
            case "undo" if posted.get("confirmed") == "yes":
                actions.undo(visitor, record)
            case "undo":
                undone = undoing.undo(visitor.ledger, import_id, dry_run=True)
                return render(visitor.request, "undo.html", record=record, undone=undone)
            case _:
                raise HTTPException(400, "Post do=resume, do=cancel or do=undo.")
    except BridgeError as error:
        return import_page(visitor, find_import(visitor, import_id), refusal=str(error))
    return redirect(visitor.request, "imports", import_id)


@router.get("/{import_id}/rejects.csv")
@in_thread
def download_rejects(visitor: VisitorDep, import_id: ImportId) -> Response:
    visitor.require(Right.READ_ROWS, find_import(visitor, import_id))
    job = visitor.ledger.job(import_id)
    # Written whole before any is sent, so that a failure cannot pass for a shorter file.
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        text = io.TextIOWrapper(file, encoding="utf-8-sig", newline="")
        found = queries.rejected(visitor.ledger, import_id)
        write_rejects(text, found, job.columns, job.kind, import_id, for_handler=bool(job.handler))
        text.detach()
        stack.pop_all()
    headers = {
        "Content-Disposition": f'attachment; filename="rejects-{import_id}.csv"',
        "Content-Length": str(file.tell()),
        "Cache-Control": "no-store",
    }
    return StreamingResponse(_blocks(file), media_type="text/csv", headers=headers)


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(functools.partial(file.read, _BLOCK_BYTES), b"")


def find_import(visitor: Visitor, import_id: str) -> Record:
    record = records.find(visitor.ledger, import_id)
    if record is None or not visitor.may_see(record):
        raise HTTPException(404, f"There is no import {import_id} that you may see.")
    return record


def import_page(visitor: Visitor, record: Record, refusal: str | None = None) -> Response:
    ledger, report = visitor.ledger, record.report
    records.note_emptied(ledger, [record])
    private = None
    if visitor.may_read_rows(record):
        private = {
            "line_of": _line_speller(ledger, record.id),
            "warnings": report.warnings,
            "params": report.params,
            "chunks": listings.errors(ledger, record.id),
            "rejects": listings.first_rejects(ledger, record.id),
            "groups": reject_groups.groups_of(ledger, record),
        }
    could_resume = record.stopped and not record.refused and not record.removed
    obstacle = actions.why_not_resume(visitor, record) if could_resume else None
    resumable = could_resume and not obstacle
    replaced = [Record(row) for row in listings.replaced_by(ledger, record.id, _MOST_REPLACED + 1)]
    mended = map(Record, listings.by_id(ledger, *report.decisions.get("rejects_of", ())[:_MOST_REPLACED]))
    if record.removed == REPLACED:
        successor = records.find(ledger, record.row.removed_by)
    else:
        successor = records.loaded_in_its_place(ledger, record)
    return render(
        visitor.request,
        "import.html",
        409 if refusal else 200,
        record=record,
        report=report,
        private=private,
        gone=GONE,
        offers=mending.offers_for(visitor, record) if private else {},
        most_bytes=mending.MOST_BYTES,
        slice=slice_of(record),
        refusal=refusal,
        resumable=resumable,
        undoable=record.removed != EMPTIED and actions.can_undo(ledger, record),
        obstacle=obstacle if obstacle != refusal else None,
        silence=actions.explain_silence(visitor, record) if resumable or record.cancellable else None,
        to_change=visitor.lacks(Right.CHANGE, record),
        to_read_rows=visitor.lacks(Right.READ_ROWS, record),
        replaced=list(filter(visitor.may_see, replaced[:_MOST_REPLACED])),
        mended=list(filter(visitor.may_see, mended)),
        replaced_more=len(replaced) > _MOST_REPLACED,
        successor=successor if successor and visitor.may_see(successor) else None,
        chunk_map=charts.chunk_map(ledger, record),
        plot=charts.rows_plot(ledger, record),
    )


def _line_speller(ledger: Ledger, import_id: str) -> Callable[[int], str]:
    """Gives a row's line, and its file where the import has several."""
    job = functools.cache(ledger.job)

    def spell(place: int) -> str:
        file, line = places.part_and_line(job(import_id).files, place)
        return f"{line:,} of {file.rpartition('/')[2]}" if file else f"{line:,}"

    return spell
