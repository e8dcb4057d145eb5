"""What the pages ask of their host: who is there, what they may do, and where a resumed import can go."""

import abc
import enum
from collections.abc import Collection
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from bridge.coordination.backend import Backend
from bridge.ledger.ledger import Ledger
from bridge.web.records import Record


class Right(enum.Enum):
    SEE = enum.auto()  # sources, counts and figures
    READ_ROWS = enum.auto()  # rejects, and the errors and warnings that quote rows
    CHANGE = enum.auto()


class Visitor(abc.ABC):
    """Whoever sent one request. A host's subclass is a FastAPI dependency, and refuses strangers."""

    def __init__(self, request: Request, public_hosts: Collection[str] = ()) -> None:
        require_own_site(request, public_hosts)
        self.request = request
        request.state.visitor = self

    @property
    @abc.abstractmethod
    def ledger(self) -> Ledger: ...

    @abc.abstractmethod
    def lacks(self, right: Right, record: Record | None) -> str | None:
        """What completes "You need ...", or None if allowed. With no `record`, for the whole ledger."""

    @abc.abstractmethod
    def backend_for(self, record: Record) -> Backend:
        """One that runs no chunk in this process. Where there is none, a `UsageError` says what to do."""

    @abc.abstractmethod
    def run_url(self, dag_id: str, run_id: str) -> str | None: ...

    @abc.abstractmethod
    def audit(self, event: str, record: Record | None, **details: object) -> None: ...

    def chunk_dag_fault(self, dag_id: str) -> str | None:
        """Why its runs would not start, where that can be told at once."""
        return None

    def may_see(self, record: Record) -> bool:
        return not self.lacks(Right.SEE, record)

    def may_read_rows(self, record: Record) -> bool:
        return not self.lacks(Right.READ_ROWS, record)

    def require(self, right: Right, record: Record | None) -> None:
        if needed := self.lacks(right, record):
            raise HTTPException(403, f"You need {needed}.")


async def _admitted(request: Request) -> Visitor:
    visitor: Visitor = request.state.visitor
    return visitor


VisitorDep = Annotated[Visitor, Depends(_admitted)]


def require_own_site(request: Request, public_hosts: Collection[str]) -> None:
    if request.method != "GET" and not _is_from_this_site(request, public_hosts):
        raise HTTPException(403, "This request did not come from one of these pages.")


def _is_from_this_site(request: Request, public_hosts: Collection[str]) -> bool:
    """A browser sends the login cookie on another site's behalf too, but says so in these headers."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Over plain HTTP browsers send only this one. Behind a proxy, Host may not be the public name.
    if origin := request.headers.get("origin"):
        return origin.partition("://")[2] in {request.headers.get("host"), *public_hosts} - {None, ""}
    return request.headers.get("authorization", "").lower().startswith("bearer ")
