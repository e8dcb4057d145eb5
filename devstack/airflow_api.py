"""Airflow's REST API, as its administrator."""

from typing import Any

import httpx

_ANSWER_SECONDS = 240


class AirflowApi:
    def __init__(self, url: str, username: str, password: str) -> None:
        self.url = url
        self.username = username
        self.password = password
        self._token = ""

    def token(self) -> str:
        login = {"username": self.username, "password": self.password}
        self._token = self._token or self._request("POST", "/auth/token", json=login)["access_token"]
        return self._token

    def api(self, method: str, path: str, **request: Any) -> Any:
        """The JSON answer to a call of `path`, which is below `/api/v2`."""
        headers = {"Authorization": f"Bearer {self.token()}"}
        return self._request(method, f"/api/v2{path}", headers=headers, **request)

    def dag_ids(self) -> set[str]:
        found: set[str] = set()
        while page := self.api("GET", "/dags", params={"limit": 100, "offset": len(found)})["dags"]:
            found |= {dag["dag_id"] for dag in page}
            if len(page) < 100:
                break
        return found

    def _request(self, method: str, path: str, **request: Any) -> Any:
        # Plain HTTP on loopback needs no proxy, nor certificates, which are slow to load.
        response = httpx.request(
            method, self.url + path, timeout=_ANSWER_SECONDS, trust_env=False, verify=False, **request
        )
        return response.raise_for_status().json() if response.status_code != 204 else None
