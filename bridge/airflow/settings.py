"""Our settings inside Airflow: from `BRIDGE_` variables, and from a Connection."""

import dataclasses
import os
from typing import Any
from urllib.parse import quote, urlsplit

import sqlalchemy as sa
from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from bridge.airflow.provider import CONN_ID, CONN_TYPE
from bridge.core.errors import UsageError
from bridge.core.settings import Settings
from bridge.database import targets

_DIALECTS = {"mysql": "mariadb", "mariadb": "mariadb", "sqlite": "sqlite"}
_DATABASE_TYPES = (*_DIALECTS, "postgres", "postgresql", CONN_TYPE)
_targets_found: dict[str, tuple[int, str]] = {}  # by which process, and the URL


def load_settings() -> Settings:
    """Each setting from its variable, or else from the Connection `fanout_bridge_default`."""
    try:
        stored = settings_in(Connection.get(CONN_ID))
    except AirflowNotFoundException:
        stored = {}
    # The usual default, a file in the working folder, would differ between Airflow's processes.
    if not (stored.get("database_url") or os.environ.get("BRIDGE_DATABASE_URL")):
        raise UsageError(
            f"Airflow does not know the ledger's database: add the Connection {CONN_ID!r}, "
            "or set BRIDGE_DATABASE_URL"
        )
    return Settings.load(
        **{name: value for name, value in stored.items() if not os.environ.get(f"BRIDGE_{name.upper()}")}
    )


def target_url(name: str) -> str | None:
    """From the Connection of that name."""
    finder, url = _targets_found.get(name, (os.getpid(), ""))
    if finder != os.getpid():  # a task's local pool, which is cut off from Airflow
        return url
    try:
        connection = Connection.get(name)
    except AirflowNotFoundException:
        return None
    is_database = connection.conn_type in _DATABASE_TYPES or connection.extra_dejson.get("database_url")
    if is_database and (url := str(settings_in(connection).get("database_url") or "")):
        _targets_found[name] = os.getpid(), url
        return url
    raise UsageError(
        f"the Connection {name!r} names no database: give it the type postgres, mysql or sqlite and a host, "
        "or the extra database_url"
    )


# Whatever runs imports inside Airflow loads this module.
targets.LOOKUPS.append(target_url)


def settings_in(connection: Connection) -> dict[str, Any]:
    """Its own fields name the database. Its extras are other settings, or else the driver's options."""
    # Airflow's form stores the fields that were left empty too.
    extras = {name: str(value) for name, value in connection.extra_dejson.items() if value not in (None, "")}
    settings: dict[str, Any] = {}
    for field in dataclasses.fields(Settings):
        if text := extras.pop(field.name, None):
            try:
                settings[field.name] = field.metadata["parse"](text)
            except ValueError:
                raise UsageError(
                    f"{field.name} in the Connection {connection.conn_id!r} must be a number, not {text!r}"
                ) from None
    # Apart from its URL, since Airflow hides an extra by its name.
    if (password := extras.pop("broker_password", None)) and "broker_url" in settings:
        settings["broker_url"] = _with_password(settings["broker_url"], password)
    if connection.host or connection.schema:
        settings.setdefault("database_url", _database_url(connection, extras))
    return settings


def _database_url(connection: Connection, extras: dict[str, str]) -> str:
    dialect = extras.pop("dialect", None) or _DIALECTS.get(connection.conn_type or "", "postgresql")
    if dialect == "sqlite":
        return f"sqlite:///{connection.host or connection.schema}"
    return sa.URL.create(
        dialect,
        connection.login or None,
        connection.password or None,
        connection.host or None,
        connection.port,
        connection.schema or None,
        extras,
    ).render_as_string(hide_password=False)


def _with_password(broker_url: str, password: str) -> str:
    url = urlsplit(broker_url)
    server = url.netloc.rpartition("@")[2]
    return url._replace(netloc=f"{url.username or ''}:{quote(password, safe='')}@{server}").geturl()
