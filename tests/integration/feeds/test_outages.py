"""Which failures of a handler are a service that was away, by the errors that real clients raise."""

import contextlib
import socket
import urllib.request

import httpx
import psycopg
import pymysql
import pytest
import redis
import requests
import sqlalchemy as sa

from bridge.worker.outages import is_outage
from devstack.process import HOST


def error_of(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return error
    pytest.fail("nothing was raised")


def answer(status):
    httpx.Response(status, request=httpx.Request("GET", f"http://{HOST}")).raise_for_status()


@pytest.mark.parametrize(
    "connect",
    [
        lambda port: urllib.request.urlopen(f"http://{HOST}:{port}"),
        lambda port: requests.get(f"http://{HOST}:{port}"),
        lambda port: httpx.get(f"http://{HOST}:{port}"),
        lambda port: redis.Redis(HOST, port, retry=None).ping(),
        lambda port: pymysql.connect(host=HOST, port=port),
        lambda port: sa.create_engine(f"postgresql+psycopg://{HOST}:{port}").connect(),
        lambda _: answer(503),
    ],
)
def test_a_server_that_is_away(connect):
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        assert is_outage(error_of(connect, deaf.getsockname()[1]))


def test_what_a_message_says_does_not_count(postgres_url):
    assert not is_outage(ValueError("no such status: connection refused (ConnectionError)"))
    assert not is_outage(error_of(answer, 422))
    with contextlib.closing(psycopg.connect(postgres_url, autocommit=True)) as connection:
        assert not is_outage(error_of(connection.execute, "SELECT 'lost connection'::int"))
        assert is_outage(error_of(connection.execute, "SELECT pg_terminate_backend(pg_backend_pid())"))
