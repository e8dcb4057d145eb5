"""The pages with no Airflow: behind a team's own login, or behind the tokens of `fanout ui`."""

import dataclasses
import logging
from collections.abc import Callable, Collection
from typing import Any
from urllib.parse import urlsplit

from fastapi import FastAPI, Request

from bridge.coordination.backend import Backend, load_backend
from bridge.core.errors import UsageError
from bridge.core.options import refuse_unknown, take
from bridge.core.settings import Settings
from bridge.ledger.ledger import Ledger
from bridge.web.actions import StandIn
from bridge.web.app import add_pages
from bridge.web.pages import address
from bridge.web.records import Record
from bridge.web.tokens import Gate
from bridge.web.visitor import Right, Visitor

log = logging.getLogger("bridge")


def create_app(*, may_change: Callable[[Request], bool] | None = None, **settings: Any) -> FastAPI:
    """The pages as an ASGI app with no login of its own, to mount behind yours.

    `may_change` says of a request whether its user may press the buttons; by default all may. `settings`
    are such as `database_url`, and the rest come from the environment.
    """
    given = take(Settings, settings)
    refuse_unknown(settings, Settings)
    return _app(Settings.load(**given), may_change or (lambda _: True))


def create_gated_app(settings: Settings, gate: Gate) -> FastAPI:
    app = _app(settings, gate.may_change, gate.public_hosts)
    app.include_router(gate.router)
    app.state.templates.globals.update(can_log_out=gate.has_tokens)
    return app


def _app(settings: Settings, may_change: Callable[[Request], bool], hosts: Collection[str] = ()) -> FastAPI:
    ledger = Ledger(settings)

    def admit(request: Request) -> None:
        _Visitor(request, hosts, ledger, may_change(request))

    return add_pages(FastAPI(openapi_url=None), admit, title="fanout-bridge")


class _Visitor(Visitor):
    def __init__(self, request: Request, hosts: Collection[str], ledger: Ledger, may_change: bool) -> None:
        super().__init__(request, hosts)
        self._ledger = ledger
        self._may_change = may_change

    @property
    def ledger(self) -> Ledger:
        return self._ledger

    def lacks(self, right: Right, record: Record | None) -> str | None:
        return "more than a viewer's login" if right is Right.CHANGE and not self._may_change else None

    def backend_for(self, record: Record) -> Backend:
        name, route, settings = record.row.backend, record.row.route, self._ledger.settings
        command = f"fanout resume {record.id}{' --max-rejects 100%' * record.too_many_rejects}"
        if record.needs_caller:
            raise UsageError(f"These pages run no chunk. To resume this import, run `{command}`.")
        if name != "airflow":
            return StandIn(self._ledger, name, route)
        if not settings.airflow_url:
            raise UsageError(
                "These pages were not given Airflow's address. Resume this import on Airflow's own Imports "
                f"page or, where BRIDGE_AIRFLOW_URL and a login are set, run `{command}`."
            )
        return load_backend(name, dataclasses.replace(settings, airflow_dag_id=route, lease_seconds=None))

    def run_url(self, dag_id: str, run_id: str) -> str | None:
        if not self._ledger.settings.airflow_url:
            return None
        airflow = urlsplit(self._ledger.settings.airflow_url)
        root = f"{airflow.scheme}://{airflow.netloc.rpartition('@')[2]}{airflow.path}"
        return address(root, "dags", dag_id, "runs", run_id)

    def audit(self, event: str, record: Record | None, **details: object) -> None:
        caller = self.request.client.host if self.request.client else "unknown"
        subject = f"import {record.id}" if record else "a feed"
        log.info("%s: %s from %s %s", subject, event, caller, details or "")
