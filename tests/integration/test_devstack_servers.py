"""Fault tests rely on servers that come back on the same port, with the same data."""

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
