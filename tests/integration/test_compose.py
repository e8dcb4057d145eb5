"""Compose validates the file with no Docker engine. Nothing here runs a container."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from devstack.programs import PROGRAMS
from tests.fixtures.missing import required

COMPOSE = Path(__file__).parents[2] / "compose"
PASSWORDS = {"POSTGRES_PASSWORD": "one", "REDIS_PASSWORD": "two"}


def config(variables):
    with required():
        compose = PROGRAMS["compose"].path()
    command = [
        compose,
        "--file",
        COMPOSE / "compose.yaml",
        "--env-file",
        os.devnull,
        "config",
        "--format=json",
    ]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    result = config(PASSWORDS)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"].values()


def test_every_service_has_a_health_check(services):
    assert all(service["healthcheck"]["test"] for service in services)


def test_ports_are_on_loopback(services):
    assert {port["host_ip"] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}


def test_images_are_pinned(services):
    images = [service["image"] for service in services if "build" not in service]
    images += re.findall(r"^FROM (\S+)", (COMPOSE / "Dockerfile").read_text(), re.MULTILINE)
    assert [image for image in images if not re.search(r":\d+\.\d+", image)] == []


@pytest.mark.parametrize("name", PASSWORDS)
def test_a_password_has_no_default(name):
    result = config({key: value for key, value in PASSWORDS.items() if key != name})
    assert result.returncode != 0
    assert name in result.stderr
