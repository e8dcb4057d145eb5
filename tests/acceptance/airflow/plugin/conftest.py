import contextlib
import json

import httpx
import pytest

from tests.sites import Site


@pytest.fixture(scope="package")
def passwords(airflow):
    return json.loads((airflow.home / "passwords.json").read_text())


@pytest.fixture(scope="package")
def visit(airflow, passwords):
    """Gives a user's client for the pages. As a browser does, it sends the login cookie and its origin."""
    with contextlib.ExitStack() as stack:

        def client_of(user, **headers):
            client = httpx.Client(
                base_url=f"{airflow.url}/bridge",
                headers=headers or {"Origin": airflow.url},
                timeout=120,
                trust_env=False,
                verify=False,
            )
            stack.enter_context(client)
            if user:
                login = {"username": user, "password": passwords[user]}
                token = client.post(f"{airflow.url}/auth/token", json=login).json()["access_token"]
                client.cookies = {"_token": token}
            return client

        yield client_of


@pytest.fixture(scope="package")
def admin(visit):
    return visit("admin")


@pytest.fixture(scope="module")
def forms_file(airflow):
    """Where the forms are by default."""
    path = airflow.home / "plugins" / "launch_forms" / "config.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    yield path
    path.unlink(missing_ok=True)


@pytest.fixture
def site_on(airflow, tmp_path):
    """Gives a site of any backend that shares Airflow's ledger."""
    with contextlib.ExitStack() as stack:
        yield lambda backend, **settings: stack.enter_context(
            Site(backend, tmp_path, **airflow.settings, workers=1, **settings)
        )
