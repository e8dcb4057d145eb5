"""Fault tests rely on servers that come back on the same port, with the same data."""

import ipaddress
import subprocess
import sys

import kombu
import psutil
import pytest

from bridge.database.engine import Database
from devstack.process import port_is_open


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_database_keeps_its_rows_over_a_restart(request, kind, ending):
    server = request.getfixturevalue(f"{kind}_server")
    url = request.getfixturevalue(f"{kind}_url")
    with Database(url).transaction() as connection:
        connection.exec_driver_sql("CREATE TABLE kept AS SELECT 7 AS number")

    getattr(server, ending)()
    assert not port_is_open(server.port)
    server.start()

    with Database(url).transaction() as connection:
        assert connection.exec_driver_sql("SELECT number FROM kept").all() == [(7,)]


def test_redis_comes_back_empty(redis_server, redis_url):
    with redis_server.client() as client:
        client.set("lost", 1)
    redis_server.restart()
    with redis_server.client() as client:
        assert client.keys() == []


def test_rabbitmq_keeps_a_message_over_a_restart(rabbitmq_server, rabbitmq_url):
    with kombu.Connection(rabbitmq_url) as connection, connection.SimpleQueue("kept") as queue:
        queue.put("ticket")
    rabbitmq_server.restart()
    with kombu.Connection(rabbitmq_url) as connection, connection.SimpleQueue("kept") as queue:
        assert queue.get(timeout=10).payload == "ticket"


def test_a_subprocess_finds_the_bucket(s3_url):
    script = """
import fsspec, sys
files, path = fsspec.url_to_fs(sys.argv[1])
files.pipe(path, b"rows")
assert files.cat(path) == b"rows"
"""
    subprocess.run([sys.executable, "-c", script, f"{s3_url}/file"], check=True)


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "redis", "rabbitmq", "s3"])
def test_a_server_listens_on_loopback_only(request, kind):
    server = request.getfixturevalue(f"{kind}_server")
    server.start()
    addresses = [
        connection.laddr.ip
        for process in psutil.Process().children(recursive=True)
        if working_folder(process).startswith(str(server.folder.resolve()))
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert addresses
    assert all(ipaddress.ip_address(address).is_loopback for address in addresses)


def working_folder(process):
    try:
        return process.cwd()
    except psutil.Error:
        return ""
