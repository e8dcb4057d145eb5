"""Airflow as the pages' host. Its auth manager decides; a plugin's routes have no guard but their own."""

import functools
import json
from collections.abc import Sequence
from typing import Annotated
from urllib.parse import urlsplit

from airflow.api_fastapi.app import API_BASE_URL, API_ROOT_PATH, get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models.dag import DagModel
from airflow.models.log import Log
from airflow.utils.session import create_session
from fastapi import Depends, HTTPException, Request

from bridge.airflow.settings import load_settings
from bridge.airflow.ui.airflow_api import AirflowApi, find_dag
from bridge.backends.airflow.client import missing_dag
from bridge.backends.airflow.tickets import DEFAULT_DAG_ID, conf_of, run_id_of
from bridge.coordination.backend import Backend
from bridge.core.errors import UsageError
from bridge.core.tickets import Ticket
from bridge.ledger.ledger import Ledger
from bridge.web.actions import StandIn
from bridge.web.pages import address
from bridge.web.records import Record
from bridge.web.visitor import Right, Visitor

_RIGHTS = {
    Right.SEE: ("see the runs of", DagAccessEntity.RUN),
    Right.READ_ROWS: ("read the logs of", DagAccessEntity.TASK_LOGS),
    Right.CHANGE: ("trigger", DagAccessEntity.RUN),
}

airflow_url = functools.partial(address, API_ROOT_PATH)
_ledger_for = functools.lru_cache(maxsize=1)(Ledger)


class AirflowVisitor(Visitor):
    def __init__(self, request: Request, user: GetUserDep) -> None:
        super().__init__(request, [urlsplit(API_BASE_URL).netloc])
        self.user = user
        self.api = AirflowApi(request, user)
        self._answers: dict[tuple[Right, str], bool] = {}

    @functools.cached_property
    def ledger(self) -> Ledger:
        """The one that this Airflow's settings name now."""
        return _ledger_for(load_settings())

    def may(self, right: Right, dag_id: str) -> bool:
        if (right, dag_id) not in self._answers:
            self._answers[right, dag_id] = get_auth_manager().is_authorized_dag(
                method="POST" if right is Right.CHANGE else "GET",
                access_entity=_RIGHTS[right][1],
                details=DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id)),
                user=self.user,
            )
        return self._answers[right, dag_id]

    def require_on(self, right: Right, dag_id: str) -> None:
        if not self.may(right, dag_id):
            raise HTTPException(403, f"You need the right to {_RIGHTS[right][0]} the DAG {dag_id}.")

    def lacks(self, right: Right, record: Record | None) -> str | None:
        dag_id = self._dag_of(record)
        return None if self.may(right, dag_id) else f"the right to {_RIGHTS[right][0]} {dag_id}"

    def backend_for(self, record: Record) -> Backend:
        """Its own, unless that would run chunks in this process: then the chunk DAG."""
        if record.row.backend != "airflow" and not record.needs_caller:
            return StandIn(self.ledger, record.row.backend, record.row.route)
        if fault := self.chunk_dag_fault(self._chunk_dag_of(record)):
            raise UsageError(fault)
        return _ChunkDag(self, self._chunk_dag_of(record))

    def chunk_dag_fault(self, dag_id: str) -> str | None:
        dag = find_dag(dag_id)
        if dag is None:
            return str(missing_dag(dag_id))
        return (
            f"The DAG {dag_id} is paused, so no chunk runs until it is unpaused." if dag.is_paused else None
        )

    def run_url(self, dag_id: str, run_id: str) -> str:
        return airflow_url("dags", dag_id, "runs", run_id)

    def audit(self, event: str, record: Record | None, **details: object) -> None:
        extra = json.dumps({"import_id": record and record.id, **details})
        with create_session() as session:
            session.add(
                Log(event=event, owner=self.user.get_name(), dag_id=self._dag_of(record), extra=extra)
            )

    def _dag_of(self, record: Record | None) -> str:
        """Whose rights apply."""
        return (record and record.origin.get("dag_id")) or self._chunk_dag_of(record)

    def _chunk_dag_of(self, record: Record | None) -> str:
        if record and record.row.backend == "airflow":
            return str(record.row.route)
        return self.ledger.settings.airflow_dag_id or DEFAULT_DAG_ID


AirflowVisitorDep = Annotated[AirflowVisitor, Depends(AirflowVisitor)]


class _ChunkDag(StandIn):
    # A few runs spare the wait for the healing DAG, and the first to start creates the rest.
    tickets_ahead = 4

    def __init__(self, visitor: AirflowVisitor, dag_id: str) -> None:
        super().__init__(visitor.ledger, "airflow", dag_id)
        self._api = visitor.api

    def send(self, tickets: Sequence[Ticket]) -> None:
        for ticket in tickets:
            self._api.create_run(self.route, run_id_of(ticket), conf_of(ticket))
