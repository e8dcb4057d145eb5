"""What all pages share: templates, addresses, posted fields, and threads of their own."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, ParamSpec
from urllib.parse import parse_qsl, quote, urlencode

import anyio
import jinja2
from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup, escape

from bridge.core.times import show_duration, show_moment
from bridge.core.wording import counted
from bridge.ledger.record import label

P = ParamSpec("P")

_MOST_POSTED_BYTES = 2**20
_COMMAND_OR_IMPORT = re.compile(r"`([^`\n]+)`|(?<=[Ii]mport )([0-9a-f]{32})\b")
_GROUPED_COUNT = re.compile(r"[-+]?[1-9]\d{0,2}([,'_\s])\d{3}(?:\1\d{3})*")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'self'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
# Not the host's threads, on which Airflow's running tasks depend: a ledger that hangs would use them up.
_THREADS = anyio.CapacityLimiter(8)


def in_thread(route: Callable[P, Response]) -> Callable[P, Awaitable[Response]]:
    @functools.wraps(route)
    async def run(*args: P.args, **kwargs: P.kwargs) -> Response:
        return await anyio.to_thread.run_sync(functools.partial(route, *args, **kwargs), limiter=_THREADS)

    # FastAPI looks through `__wrapped__` to decide whether to await; it should see only the arguments.
    run.__signature__ = inspect.signature(route)  # type: ignore[attr-defined]
    del run.__wrapped__
    return run


async def _posted(request: Request) -> dict[str, str]:
    body = b""
    async for part in request.stream():
        body += part
        if len(body) > _MOST_POSTED_BYTES:
            raise HTTPException(413, "A form may hold 1 MiB at most.")
    if body and not request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        raise HTTPException(415, "Post the fields as application/x-www-form-urlencoded.")
    try:
        return dict(parse_qsl(body.decode(), errors="strict"))
    except UnicodeDecodeError:
        raise HTTPException(400, "The form's text is not UTF-8.") from None


Posted = Annotated[dict[str, str], Depends(_posted)]


def ungrouped(typed: str) -> str:
    """A count such as 1,334 or 1 334 as plain digits. Any other text is left as it is."""
    found = _GROUPED_COUNT.fullmatch(typed)
    return typed.replace(found[1], "") if found else typed


def address(root: str, *parts: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value}
    path = "/".join(quote(part, safe="") for part in parts)
    return f"{root.rstrip('/')}/{path}" + (f"?{urlencode(given)}" if given else "")


def url(request: Request, *parts: str, **query: object) -> str:
    """Holds wherever the app is mounted."""
    return address(request.scope.get("root_path", ""), *parts, **query)


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> Response:
    shared = {"url": functools.partial(url, request), "visitor": getattr(request.state, "visitor", None)}
    page = request.app.state.templates.get_template(template).render(values, request=request, **shared)
    return HTMLResponse(page.encode(errors="backslashreplace"), status, _HEADERS)


def redirect(request: Request, *parts: str) -> Response:
    return RedirectResponse(url(request, *parts), 303)


def templates(title: str, package: str | None) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, "bridge.web") if name]),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(host_title=title, can_log_out=False)
    environment.filters.update(
        number="{:,}".format,
        counted=counted,
        moment=show_moment,
        duration=show_duration,
        chunk_label=label,
        message=_message,
    )
    return environment


@jinja2.pass_context
def _message(context: jinja2.runtime.Context, text: str) -> Markup:
    """One of the product's messages, with its commands as code and its imports as links."""

    def marked(found: re.Match[str]) -> str:
        if found[1]:
            return f"<code>{found[1]}</code>"
        return f'<a href="{escape(context["url"]("imports", found[2]))}">{found[2][:8]}</a>'

    text = re.sub(r"^(?=[a-z]+ )[a-z]", lambda first: first[0].upper(), text)
    return Markup(_COMMAND_OR_IMPORT.sub(marked, str(escape(text))))
