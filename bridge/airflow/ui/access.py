"""Who may do what. Airflow's auth manager decides; a plugin's routes have no guard but their own."""

import enum
from typing import Annotated
from urllib.parse import urlsplit

from airflow.api_fastapi.app import API_BASE_URL, get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails
from airflow.api_fastapi.core_api.security import GetUserDep
from airflow.models.dag import DagModel
from fastapi import Depends, HTTPException, Request


class Right(enum.Enum):
    SEE = "see the runs of", DagAccessEntity.RUN
    READ_LOGS = "read the logs of", DagAccessEntity.TASK_LOGS
    TRIGGER = "trigger", DagAccessEntity.RUN


class Visitor:
    """The logged-in user of one request."""

    def __init__(self, request: Request, user: GetUserDep) -> None:
        if request.method != "GET" and not _is_from_this_site(request):
            raise HTTPException(403, "This request did not come from a page of this Airflow.")
        self.request = request
        self.user = user
        self._answers: dict[tuple[Right, str], bool] = {}

    def may(self, right: Right, dag_id: str) -> bool:
        if (right, dag_id) not in self._answers:
            details = DagDetails(id=dag_id, team_name=DagModel.get_team_name(dag_id))
            self._answers[right, dag_id] = get_auth_manager().is_authorized_dag(
                method="POST" if right is Right.TRIGGER else "GET",
                access_entity=right.value[1],
                details=details,
                user=self.user,
            )
        return self._answers[right, dag_id]

    def require(self, right: Right, dag_id: str) -> None:
        if not self.may(right, dag_id):
            raise HTTPException(403, f"You need the right to {right.value[0]} the DAG {dag_id}.")


VisitorDep = Annotated[Visitor, Depends()]


def _is_from_this_site(request: Request) -> bool:
    """A browser sends the login cookie on another site's behalf too, but says so in these headers."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    # Over plain HTTP browsers send only this one. Behind a proxy, Host may not be the public name.
    if origin := request.headers.get("origin"):
        hosts = {request.headers.get("host"), urlsplit(API_BASE_URL).netloc} - {None, ""}
        return origin.partition("://")[2] in hosts
    return request.headers.get("authorization", "").lower().startswith("bearer ")
