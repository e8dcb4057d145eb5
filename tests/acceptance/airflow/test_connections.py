"""What is made of Connections and of a builder's arguments. This needs Airflow's library, and no server."""

import json
import os
import subprocess
import sys

import pytest

# Importing Airflow rearranges a process's logging, so a child evaluates every expression.
SCRIPT = """
import json, os, sys
from bridge.airflow.addresses import address_of
from bridge.airflow.dags import daily_import_dag
from bridge.airflow.dags.daily import _beside
from bridge.airflow.hook import BridgeHook
from bridge.airflow.settings import load_settings
from bridge.core.errors import UsageError
from bridge.database.targets import url_of

def given(connection, **variables):
    for name in [name for name in os.environ if name.startswith(("BRIDGE_", "AIRFLOW_CONN_"))]:
        del os.environ[name]
    os.environ.update(variables)
    if connection:
        os.environ["AIRFLOW_CONN_FANOUT_BRIDGE_DEFAULT"] = (
            connection if isinstance(connection, str) else json.dumps(connection)
        )

def settings(connection, **variables):
    given(connection, **variables)
    return load_settings()

def target(connection, **variables):
    given(connection, **variables)
    return url_of("fanout_bridge_default")

def address(source, connection):
    given(connection)
    return address_of(source, "fanout_bridge_default")

def feed(**arguments):
    return daily_import_dag("feed", source="a.csv", **arguments)

results = {}
for expression in json.loads(sys.argv[1]):
    try:
        results[expression] = eval(expression)
    except UsageError as error:
        results[expression] = f"refused: {error}"
with open("results.json", "w") as file:
    json.dump(results, file)
"""

FORM = {
    "conn_type": "fanout_bridge",
    "host": "db",
    "login": "me",
    "password": "p@ss/word",
    "schema": "shop",
    "extra": {
        "dialect": "mariadb",
        "broker_url": "redis://queue:6379/1",
        "broker_password": "a@b",
        "store_url": None,
        "lease_seconds": 20,
    },
}
VALUES = {
    f"settings({FORM}).database_url": "mariadb://me:p%40ss%2Fword@db/shop",
    f"settings({FORM}).broker_url": "redis://:a%40b@queue:6379/1",
    f"settings({FORM}).lease_seconds": 20,
    f"settings({FORM}, BRIDGE_BROKER_URL='redis://other').broker_url": "redis://other",
    "settings('postgresql://me@db:5433/shop?sslmode=require').database_url": (
        "postgresql://me@db:5433/shop?sslmode=require"
    ),
    "settings(None, BRIDGE_DATABASE_URL='sqlite:///a.db').database_url": "sqlite:///a.db",
    "target('postgres://me:pw@dw/sales')": "postgresql://me:pw@dw/sales",
    "target('mysql://dw/sales', BRIDGE_TARGET_FANOUT_BRIDGE_DEFAULT='sqlite:///a.db')": "sqlite:///a.db",
    "given({'conn_type': 'sqlite', 'host': 'a.db'}) or BridgeHook().test_connection()[0]": True,
    "given({'conn_type': 'sqlite', 'host': 'no/a.db'}) or BridgeHook().test_connection()[0]": False,
    "address('a.csv', 'https://me:pw@files.test:8443/out/orders')": [
        "https://files.test:8443/out/orders/a.csv",
        {"headers": {"Authorization": "Basic bWU6cHc="}},
    ],
    "address('a.csv', {'conn_type': 'http', 'host': 'files.test', 'schema': 'https'}).url": (
        "https://files.test/a.csv"
    ),
    "address('https://files.test/a.csv', {'conn_type': 'http', 'extra': {'X-Key': 'k', 'timeout': 3}})": [
        "https://files.test/a.csv",
        {"headers": {"X-Key": "k"}},
    ],
    "address('a.csv', {'conn_type': 'fs', 'extra': {'path': '/data/in/'}}).url": "/data/in/a.csv",
    "address('a.csv', 'sftp://me:pw@files.test:2222/out?key_file=/k')": [
        "sftp://files.test:2222/out/a.csv",
        {"port": 2222, "username": "me", "password": "pw", "key_filename": "/k"},
    ],
    "_beside('s3://feeds/in/a.csv', 'b (2).csv')": "s3://feeds/in/b (2).csv",
    "feed(table='t').get_task('load').options": {"atomic": True},
    "feed(table='t', options={'mode': 'replace'}).max_active_runs": 1,
}
REFUSALS = {
    "settings(None)": "add the Connection 'fanout_bridge_default', or set BRIDGE_DATABASE_URL",
    "settings('postgresql://db/shop?lease_seconds=soon')": "lease_seconds in the Connection",
    "target(None)": "or add the Airflow Connection",
    "target('https://files.test/out')": "names no database",
    "address('a.csv', None)": "Airflow has no Connection",
    "address('a.csv', {'conn_type': 'aws'})": "give the source as a whole URL",
    "feed()": "either a table or a handler",
    "feed(table='t', backend='cellery')": "backend must be",
    "feed(table='t', options={'max_reject': 1})": "did you mean 'max_rejects'",
    "feed(table='t', options={'force': True})": "again at each retry",
    **{
        f"_beside('/in/a.csv', {name!r})": "plain name"
        for name in ("..", "/b.csv", "b.csv\n", "*.csv", "a::b")
    },
    "_beside('https://files.test/get?day=1/2', 'b.csv')": "no plain file in a folder",
    "_beside('https://files.test', 'other.test')": "no plain file in a folder",
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    home = tmp_path_factory.mktemp("connections")
    env = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    command = [sys.executable, "-c", SCRIPT, json.dumps([*VALUES, *REFUSALS])]
    subprocess.run(command, env=env | {"AIRFLOW_HOME": str(home)}, cwd=home, check=True)
    return json.loads((home / "results.json").read_text())


pytestmark = pytest.mark.xdist_group("connections")


@pytest.mark.parametrize("expression", VALUES)
def test_a_value(results, expression):
    assert results[expression] == VALUES[expression]


@pytest.mark.parametrize("expression", REFUSALS)
def test_a_refusal(results, expression):
    assert results[expression].startswith("refused: ")
    assert REFUSALS[expression] in results[expression]
