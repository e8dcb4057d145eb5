"""The Airflow that the pages live in.

Runs are created through its public REST API, called inside this process as the visitor. Airflow then
checks the DAG's params, names the user on the run and writes its audit log, and we load no DAG.
"""

from typing import Any

import anyio.from_thread
import httpx
from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.base_user import BaseUser
from airflow.models.dag import DagModel
from airflow.models.xcom import XComModel
from airflow.utils.session import create_session
from fastapi import Request

from bridge.core.errors import ServiceError, UsageError
from bridge.core.redact import redact
from bridge.web.pages import address

ROOT_APP = "bridge.root_app"  # a key of the ASGI scope
_TOKEN_SECONDS = 60
_PAGE = 100

Json = dict[str, Any]


def find_dag(dag_id: str) -> DagModel | None:
    dag = DagModel.get_dagmodel(dag_id)
    return None if dag is None or dag.is_stale else dag


def import_ids_of(dag_id: str, run_id: str) -> list[str]:
    """The imports that a run's tasks have named. The API would take a call for each."""
    pushed = XComModel.get_many(run_id=run_id, dag_ids=dag_id, key="import_id", limit=_PAGE)
    with create_session() as session:
        values = session.scalars(pushed.with_only_columns(XComModel.value))
        return [value.strip('"') for value in values if isinstance(value, str)]


class AirflowApi:
    def __init__(self, request: Request, user: BaseUser) -> None:
        self._request = request
        self._user = user

    def create_run(self, dag_id: str, run_id: str, conf: Json) -> None:
        """A run that exists is left as it is."""
        run = {"dag_run_id": run_id, "logical_date": None, "conf": conf}
        response = self._call("POST", address("", "dags", dag_id, "dagRuns"), run)
        if response.status_code != httpx.codes.CONFLICT:
            _answer_of(response)

    def run(self, dag_id: str, run_id: str) -> Json:
        return self._get(dag_id, "dagRuns", run_id)

    def latest_runs(self, dag_id: str, pattern: str) -> list[Json]:
        return list(
            self._get(dag_id, "dagRuns", run_id_pattern=pattern, order_by="-id", limit=_PAGE)["dag_runs"]
        )

    def tasks(self, dag_id: str, run_id: str) -> list[Json]:
        return list(self._get(dag_id, "dagRuns", run_id, "taskInstances", limit=_PAGE)["task_instances"])

    def clear_failed_tasks(self, dag_id: str, run_id: str) -> None:
        clearing = {"dag_run_id": run_id, "only_failed": True, "dry_run": False}
        _answer_of(self._call("POST", address("", "dags", dag_id, "clearTaskInstances"), clearing))

    def fail_run(self, dag_id: str, run_id: str) -> None:
        _answer_of(self._call("PATCH", address("", "dags", dag_id, "dagRuns", run_id), {"state": "failed"}))

    def failure_of(self, task: Json) -> str | None:
        """The last exception in the log of the task's last try."""
        errors = [line["error_detail"][0] for line in self._log_of(task) if line.get("error_detail")]
        return redact(errors[-1]["exc_value"] or errors[-1]["exc_type"]) if errors else None

    def last_said(self, task: Json, *starts: str) -> list[str]:
        """For each of `starts`, the last line of the task's log that begins with it."""
        events = [str(line.get("event")) for line in reversed(self._log_of(task))]
        found = [next((event for event in events if event.startswith(start)), "") for start in starts]
        return [redact(event) for event in found if event]

    def _log_of(self, task: Json) -> list[Json]:
        place = (
            "dagRuns",
            task["dag_run_id"],
            "taskInstances",
            task["task_id"],
            "logs",
            str(task["try_number"]),
        )
        index = str(task["map_index"])
        lines = self._get(task["dag_id"], *place, map_index=index, full_content="true")["content"]
        return [line for line in lines if isinstance(line, dict)]

    def schemas(self, dag_id: str) -> dict[str, Json]:
        """The JSON Schema of each of the DAG's params."""
        params = self._get(dag_id, "details")["params"] or {}
        return {name: param.get("schema") or {} for name, param in params.items()}

    def _get(self, *parts: str, **query: object) -> Json:
        return _answer_of(self._call("GET", address("/dags", *parts, **query)))

    def _call(self, method: str, path: str, body: object = None) -> httpx.Response:
        base_url = self._request.base_url
        token = get_auth_manager().generate_jwt(self._user, expiration_time_in_seconds=_TOKEN_SECONDS)
        # The referer is how Airflow tells a run triggered from its UI.
        headers = {"Authorization": f"Bearer {token}", "Referer": str(base_url), "Accept": "application/json"}
        transport = httpx.ASGITransport(self._request.scope[ROOT_APP], raise_app_exceptions=False)

        async def call() -> httpx.Response:
            async with httpx.AsyncClient(transport=transport, headers=headers) as client:
                return await client.request(method, f"{base_url}api/v2{path}", json=body)

        return anyio.from_thread.run(call)


def _answer_of(response: httpx.Response) -> Json:
    if response.is_client_error:
        raise UsageError(str(response.json()["detail"]))
    if not response.is_success:
        raise ServiceError(f"Airflow's API answered {response.status_code}: see the API server's log")
    return dict(response.json())
