"""Bad settings, bad confs and servers that are not Airflow. None of this needs Airflow to run."""

import http.server
import subprocess
import sys
import threading

import httpx
import pytest

from bridge.backends.airflow import AirflowBackend
from bridge.backends.airflow.tickets import conf_of, ticket_from
from bridge.core.errors import ServiceError, UsageError
from bridge.core.settings import Settings
from bridge.core.tickets import Ticket
from devstack.process import HOST, free_port

TICKET = Ticket("0a1b-2c", 6, 2, (6, 7))


def refusal(kind, **settings):
    with pytest.raises(kind) as caught:
        AirflowBackend(Settings.load(**settings)).check()
    message = str(caught.value)
    assert "\n" not in message
    assert "hunter2" not in message
    return message


@pytest.fixture
def serve():
    """Starts a server that gives one answer to everything, or none if `status` is None."""
    servers = []

    def start(status, body=b""):
        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                request = self.rfile.read(int(self.headers["Content-Length"]))
                if status is None:
                    self.rfile.read()
                    return
                self.send_response_only(status)
                self.end_headers()
                self.wfile.write(body or b'{"detail": %s}' % request)

        server = http.server.HTTPServer((HOST, 0), Handler)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return f"http://{HOST}:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_no_url():
    assert "set BRIDGE_AIRFLOW_URL" in refusal(UsageError)


@pytest.mark.parametrize(
    "url", ["airflow:8080", "ftp://airflow", "http://", "http://airflow:port", "http://airflow:99999"]
)
def test_a_malformed_url(url):
    assert "BRIDGE_AIRFLOW_URL must be like" in refusal(UsageError, airflow_url=url)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"airflow_url": f"http://admin:hunter2@{HOST}:{free_port()}"}, "may hold no login"),
        ({"airflow_token": "hunter2\nhunter2"}, "BRIDGE_AIRFLOW_TOKEN holds"),
        ({"airflow_username": "admin"}, "BRIDGE_AIRFLOW_PASSWORD is not"),
        ({"airflow_dag_id": "../pools"}, "airflow_dag_id must be"),
        ({"airflow_dag_id": ".."}, "airflow_dag_id must be"),
    ],
)
def test_an_unusable_setting(settings, cause):
    assert cause in refusal(UsageError, **{"airflow_url": f"http://{HOST}:{free_port()}"} | settings)


def test_nothing_listens():
    url = f"http://{HOST}:{free_port()}"
    assert f"cannot reach Airflow at {url}: " in refusal(ServiceError, airflow_url=url)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (None, b"", "timed out"),
        (200, b"<html>", "did not answer as Airflow 3's API does (200 OK)"),
        (422, b"", "did not answer as Airflow 3's API does (422 "),
        (503, b"[]", "answered 503 Service Unavailable"),
    ],
)
def test_a_server_that_answers_badly(serve, monkeypatch, status, body, cause):
    if status is None:
        monkeypatch.setattr("bridge.backends.airflow.rest._CHECK_TIMEOUT", httpx.Timeout(0.2))
    login = {"airflow_username": "admin", "airflow_password": "hunter2"}
    assert cause in refusal(ServiceError, airflow_url=serve(status, body), **login)


def test_without_httpx_the_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "bridge.backends.airflow.rest", raising=False)
    monkeypatch.setitem(sys.modules, "httpx", None)
    assert 'pip install ".[airflow]"' in refusal(UsageError, airflow_url=f"http://{HOST}:{free_port()}")


@pytest.mark.parametrize(
    "name", ["dags.daily_import_dag", "operators.ImportOperator", "sensors.SourceSensor"]
)
def test_without_airflow_the_extra_is_named(name):
    package, attribute = name.split(".")
    script = f"import sys; sys.modules['airflow'] = None; from bridge.airflow.{package} import {attribute}"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f"{name} needs the 'airflow' extra" in ended.stderr
    assert 'pip install ".[airflow]"' in ended.stderr


@pytest.mark.parametrize(("named", "route"), [(None, "recorded"), ("named", "named")])
def test_a_recorded_dag_is_followed_unless_one_is_named(named, route):
    backend = AirflowBackend(Settings.load(airflow_dag_id=named))
    backend.follow("recorded")
    assert backend.route == route


def test_a_conf_gives_its_ticket_back():
    assert ticket_from(conf_of(TICKET)) == TICKET


@pytest.mark.parametrize(
    "change",
    [
        {"import_id": "a\0b"},
        {"import_id": 7},
        {"chunk": "6"},
        {"chunk": True},
        {"delivery": 2**70},
        {"chunks": []},
        {"chunks": "67"},
        {"chunks": [6.0]},
        {"handler": "os:system"},
    ],
    ids=repr,
)
def test_a_conf_that_is_not_a_ticket(change):
    with pytest.raises(UsageError, match="conf is not a ticket"):
        ticket_from(conf_of(TICKET) | change)
