"""The home page, which lists the feeds, and a feed's page with its calendar and buttons."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from bridge.core.errors import UsageError
from bridge.feeds import state
from bridge.feeds.state import FeedFile, FeedState
from bridge.ledger import listings
from bridge.ledger.feeds import FileState
from bridge.ledger.ledger import Ledger
from bridge.web import calendar
from bridge.web.pages import Posted, in_thread, redirect, render
from bridge.web.records import Record
from bridge.web.recounting import recount
from bridge.web.tables import TableView
from bridge.web.visitor import Right, Visitor, VisitorDep

router = APIRouter()

Until = Annotated[date | None, Query(ge=date(1900, 1, 1), le=date(2999, 1, 1))]

_MOST_TABLES = 100
_IMPORTS_OF_EACH = 20
_NEEDING_ATTENTION = ("broken", "skipped", "waiting", "loading", "given_up")
_MOST_FILES = 100
_FILE_STATE_OF_IMPORT: dict[str, FileState] = {"succeeded": "loaded", "running": "loading"}


@dataclass(frozen=True)
class _Feed:
    state: FeedState
    latest: Record | None  # its rights are the feed's


@router.get("/")
@router.get("/feeds")
@in_thread
def list_feeds(visitor: VisitorDep) -> Response:
    ledger = visitor.ledger
    feeds = [_with_latest(visitor, each) for each in state.feed_states(ledger)]
    fed = {feed.latest.row.table_name for feed in feeds if feed.latest}
    table_names = listings.table_names(ledger)
    others = [(name, group) for name, group in table_names.items() if not fed & set(group)]
    tables = {name: TableView(visitor, group, _IMPORTS_OF_EACH) for name, group in others[:_MOST_TABLES]}
    rows = []
    for feed in feeds:
        if not visitor.lacks(Right.SEE, feed.latest):
            files = _files_of(ledger, feed.state)
            days = calendar.Calendar(visitor, feed.state, files, table_names, _IMPORTS_OF_EACH)
            rows.append((feed.state, feed.latest, Counter(file.state for file in files), days.missing_since))
    return render(
        visitor.request,
        "feeds.html",
        feeds=rows,
        tables={name: table for name, table in sorted(tables.items()) if table.records},
        has_more_tables=len(others) > _MOST_TABLES,
    )


@router.get("/feeds/{name}")
@in_thread
def show_feed(visitor: VisitorDep, name: str, until: Until = None) -> Response:
    return _feed_page(visitor, _find(visitor, name), until)


@router.post("/feeds/{name}")
@in_thread
def change_feed(visitor: VisitorDep, name: str, posted: Posted) -> Response:
    feed = _find(visitor, name)
    visitor.require(Right.CHANGE, feed.latest)
    do, file = posted.get("do", ""), posted.get("file", "")
    actions = {"try_again": state.try_again, "give_up": state.give_up}
    if do not in actions:
        raise HTTPException(400, "Post do=try_again or do=give_up, with a file.")
    try:
        actions[do](visitor.ledger, name, file)
    except UsageError as error:
        return _feed_page(visitor, feed, None, refusal=str(error))
    visitor.audit(f"{do}_file", feed.latest, feed=name, file=file)
    return redirect(visitor.request, "feeds", name)


def _with_latest(visitor: Visitor, feed: FeedState) -> _Feed:
    rows = listings.newest(visitor.ledger, 1, listings.Filter(feed=feed.name))
    return _Feed(feed, Record(rows[0]) if rows else None)


def _find(visitor: Visitor, name: str) -> _Feed:
    absent = HTTPException(404, f"There is no feed {name} that you may see.")
    try:
        feed = _with_latest(visitor, state.feed_state(visitor.ledger, name))
    except state.UnknownFeed:
        raise absent from None
    if visitor.lacks(Right.SEE, feed.latest):
        raise absent
    return feed


def _files_of(ledger: Ledger, feed: FeedState) -> list[FeedFile]:
    """As the next poll will record them, where a person has resumed or loaded one since the last."""
    files = state.feed_files(ledger, feed.name)
    open_ids = [file.import_id for file in files if file.import_id and file.state in ("broken", "loading")]
    states = {
        row.id: _FILE_STATE_OF_IMPORT.get(Record(row).state) for row in listings.by_id(ledger, *open_ids)
    }
    for index, file in enumerate(files):
        now = states.get(file.import_id)
        if now and now != file.state:
            files[index] = dataclasses.replace(file, state=now, reason=None)
    return files


def _feed_page(visitor: Visitor, feed: _Feed, until: date | None, refusal: str | None = None) -> Response:
    files = _files_of(visitor.ledger, feed.state)
    days = calendar.Calendar(visitor, feed.state, files, listings.table_names(visitor.ledger))
    recount(visitor.ledger, days.parts)
    until = until or days.today
    unloaded = [file for file in files if file.state in _NEEDING_ATTENTION]
    unloaded.sort(key=lambda file: _NEEDING_ATTENTION.index(file.state))
    return render(
        visitor.request,
        "feed.html",
        409 if refusal else 200,
        feed=feed.state,
        refusal=refusal,
        calendar=days,
        weeks=days.weeks(until),
        earlier=until - calendar.SHOWN,
        later=until + calendar.SHOWN,
        files=unloaded[:_MOST_FILES],
        file_count=len(unloaded),
        can_try_again=state.CAN_TRY_AGAIN,
        can_give_up=state.CAN_GIVE_UP,
        to_change=visitor.lacks(Right.CHANGE, feed.latest),
        to_read_rows=visitor.lacks(Right.READ_ROWS, feed.latest),
    )
