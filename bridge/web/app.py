"""Puts the pages together for a host."""

from collections.abc import Callable
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException as AnyHTTPException

from bridge.core.errors import BridgeError, UsageError
from bridge.web import feed_pages, import_pages, list_pages, upload_pages
from bridge.web.pages import render, templates

_STATIC = Path(__file__).parent / "static"


def add_pages(
    app: FastAPI, admit: Callable[..., object], *routers: APIRouter, title: str, package: str | None = None
) -> FastAPI:
    """`admit` is the dependency that makes the `Visitor`. The templates of `package` come before ours."""
    app.state.templates = templates(title, package)
    # The page that asks for a login has a style too, and a link that needs the script.
    app.get("/static/pages.css")(lambda: _static("pages.css"))
    app.get("/static/pages.js")(lambda: _static("pages.js"))
    guarded = APIRouter(dependencies=[Depends(admit)])
    guarded.get("/static/{name}")(_static)
    for router in (feed_pages.router, list_pages.router, import_pages.router, upload_pages.router, *routers):
        guarded.include_router(router)
    app.include_router(guarded)
    for kind in (AnyHTTPException, RequestValidationError, BridgeError):
        app.add_exception_handler(kind, _explain)
    return app


def _static(name: str) -> Response:
    if name not in {path.name for path in _STATIC.iterdir()}:
        raise HTTPException(404)
    return FileResponse(_STATIC / name, headers={"Cache-Control": "private, max-age=300"})


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, AnyHTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, message = 400, f"The {error.errors()[0]['loc'][-1]} in this address cannot be used."
    else:
        status, message = 400 if isinstance(error, UsageError) else 503, str(error)
    return render(request, "login.html" if status == 401 else "problem.html", status, message=message)
