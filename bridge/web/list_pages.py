"""What spans many imports: the list, a table's history, and the metrics."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from bridge.core.report import SHOWN_STATES
from bridge.core.times import read_moment
from bridge.ledger import listings
from bridge.web import metrics
from bridge.web.pages import in_thread, render
from bridge.web.records import note_emptied, page_of
from bridge.web.recounting import recount
from bridge.web.tables import TableView
from bridge.web.visitor import Right, VisitorDep

router = APIRouter()

Text = Annotated[str, Query(max_length=255)]

_DAY_SECONDS = 86400
_MOST_BARS = 60


@router.get("/imports")
@in_thread
def list_imports(
    visitor: VisitorDep,
    search: Text = "",
    table: Text = "",
    state: Annotated[str, Query(pattern=f"^({'|'.join(SHOWN_STATES)})?$")] = "",
    since: Text = "",
    until: Text = "",
    before: Annotated[float, Query(allow_inf_nan=False)] = 0,
) -> Response:
    start = read_moment("since", since) if since else 0
    end = read_moment("until", until) + _DAY_SECONDS * _is_date(until) if until else 0
    tables = listings.names_of_table(visitor.ledger, table.strip()) if table.strip() else None
    wanted = listings.Filter(tables, state, search.strip(), start, before or end)
    imports, older = page_of(visitor.ledger, visitor.may_see, wanted)
    note_emptied(visitor.ledger, imports)
    return render(
        visitor.request,
        "imports.html",
        imports=imports,
        older=older,
        before=before,
        filters={"search": search, "table": table, "state": state, "since": since, "until": until},
        states=SHOWN_STATES,
        is_date=_is_date,
    )


def _is_date(text: str) -> bool:
    return len(text) == len("2026-01-31") and text.count("-") == 2


@router.get("/tables/{table:path}")
@in_thread
def show_table(visitor: VisitorDep, table: str) -> Response:
    view = TableView(visitor, listings.names_of_table(visitor.ledger, table))
    if not view.records:
        raise HTTPException(404, f"There is no import into {table} that you may see.")
    recount(visitor.ledger, view.parts)
    return render(visitor.request, "table.html", table=table, view=view, bars=view.records[:_MOST_BARS][::-1])


@router.get("/metrics")
@in_thread
def show_metrics(visitor: VisitorDep) -> Response:
    visitor.require(Right.SEE, None)
    text = metrics.Metrics(visitor.ledger).text()
    return Response(text, media_type=metrics.CONTENT_TYPE, headers={"Cache-Control": "no-store"})
