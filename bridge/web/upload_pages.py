"""An upload on an import's page: first its preview, then the load.

The file travels back and forth in the preview's form, so that no server keeps it meanwhile.
"""

import base64
import binascii
import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from starlette.datastructures import UploadFile

from bridge.core.errors import SourceError, UsageError
from bridge.sources.parts.fetching import Fetched
from bridge.web.import_pages import ImportId, find_import, import_page
from bridge.web.mending import MOST_BYTES, Upload
from bridge.web.pages import in_thread, redirect, render
from bridge.web.places import slice_of
from bridge.web.visitor import Right, VisitorDep

router = APIRouter(prefix="/imports")

_MOST_POSTED_BYTES = MOST_BYTES * 4 // 3 + 2**16  # as base64, with the other fields
_TOO_LARGE = f"An upload may have {MOST_BYTES // 2**20} MiB at most. Load a larger file with the command."


@dataclass(frozen=True)
class _Sent:
    kind: str
    name: str
    content: bytes
    is_confirmed: bool


async def _sent(request: Request) -> _Sent:
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise HTTPException(411, "An upload needs a Content-Length.")
    if int(length) > _MOST_POSTED_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    async with request.form(max_files=1, max_fields=10, max_part_size=_MOST_POSTED_BYTES) as form:
        kind, file = str(form.get("kind")), form.get("file")
        if isinstance(file, UploadFile):
            name, content = file.filename or "", await file.read()
        else:
            name, content = str(form.get("name", "")), _decoded(str(form.get("content", "")))
        is_confirmed = form.get("confirmed") == "yes"
    name = re.split(r"[/\\]", name)[-1]
    if not name or not name.isprintable():
        raise HTTPException(400, "Choose a file to upload.")
    if len(content) > MOST_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    return _Sent(kind, name, content, is_confirmed)


def _decoded(text: str) -> bytes:
    try:
        return base64.b64decode(text.encode(errors="replace"), validate=True)
    except binascii.Error:
        raise HTTPException(400, "The file was damaged on its way. Upload it again.") from None


@router.post("/{import_id}/upload")
@in_thread
def upload(visitor: VisitorDep, import_id: ImportId, sent: Annotated[_Sent, Depends(_sent)]) -> Response:
    record = find_import(visitor, import_id)
    visitor.require(Right.CHANGE, record)
    try:
        uploaded = Upload(visitor, record, sent.kind, Fetched(sent.name, sent.name, sent.content))
        if sent.is_confirmed:
            return redirect(visitor.request, "imports", uploaded.load())
        prospect, sample = uploaded.preview()
    except (SourceError, UsageError) as error:
        return import_page(visitor, record, refusal=str(error))
    content = base64.b64encode(sent.content).decode()
    return render(
        visitor.request,
        "upload.html",
        record=record,
        slice=slice_of(record),
        sent=sent,
        content=content,
        prospect=prospect,
        sample=sample,
    )
