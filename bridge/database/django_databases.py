"""The target `django.default` is the entry "default" of a Django project's `DATABASES`."""

import os
from typing import Any

import sqlalchemy as sa

from bridge.core import django_project
from bridge.core.errors import UsageError

PREFIX = "django."


def connection_of(alias: str) -> Any:
    django_project.set_up()
    if not django_project.is_set_up():
        raise UsageError(
            f"this process does not know Django's database {alias!r}: set DJANGO_SETTINGS_MODULE"
        )
    from django.db import connections

    if alias not in connections:
        raise UsageError(f"the Django project has no database {alias!r} in DATABASES")
    return connections[alias]


def url_of(name: str) -> str | None:
    """None for another name, and for settings that a URL of our drivers cannot carry."""
    if not name.startswith(PREFIX):
        return None
    connection = connection_of(name.removeprefix(PREFIX))
    given = connection.get_connection_params()
    if connection.vendor == "sqlite":
        file = None if connection.is_in_memory_db() else str(given["database"])
        return sa.URL.create("sqlite", database=file).render_as_string()
    if connection.vendor == "postgresql":
        plain = (str, int, os.PathLike)  # the rest are objects of Django's own, such as its cursor class
        query = {key: str(value) for key, value in given.items() if isinstance(value, plain)}
        query.pop("prepare_threshold", None)
        if role := connection.settings_dict["OPTIONS"].get("assume_role"):
            query["options"] = f"{query.get('options', '')} -c role={role}".strip()
    elif connection.vendor == "mysql" and "ssl_mode" not in given:
        kept = ("user", "password", "host", "port", "database", "unix_socket", "read_default_file")
        query = {key: str(value) for key, value in given.items() if key in kept or key.startswith("ssl_")}
        query |= {f"ssl_{key}": str(value) for key, value in (given.get("ssl") or {}).items()}
    else:
        return None
    is_plain_host = not {"/", ","} & set(query.get("host", "") + query.get("port", ""))
    host, port = (query.pop(key, None) if is_plain_host else None for key in ("host", "port"))
    user, password = query.pop("user", ""), query.pop("password", None)
    database = query.pop("dbname", None) or query.pop("database", None)
    url = sa.URL.create(connection.vendor, user, password, host, int(port) if port else None, database, query)
    return url.render_as_string(hide_password=False)
