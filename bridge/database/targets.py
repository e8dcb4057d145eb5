"""From `target` to a URL. Only the name is kept in the ledger, and each process looks it up for itself."""

import os
import re
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa

from bridge.core.errors import UsageError
from bridge.core.redact import has_secret_in_query, may_hide_password
from bridge.database import django_databases

_PREFIX = "BRIDGE_TARGET_"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")

# Asked in turn for a name that has no variable. Airflow's tasks add their Connections.
LOOKUPS: list[Callable[[str], str | None]] = []


def checked(target: object) -> str:
    """As the ledger may keep it: with no password, and meaning the same in any working folder."""
    if isinstance(target, str) and _NAME.fullmatch(target):
        return target
    if not isinstance(target, str) or not re.match(r"[a-z][\w+]*://", target):
        raise UsageError("target must be a name such as warehouse, or a URL with no password")
    try:
        url = sa.make_url(target)
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError("target is not a URL such as postgresql://user@host/name") from None
    if url.password is not None or may_hide_password(target) or has_secret_in_query(target):
        raise UsageError(
            f"target may not hold a password, as the ledger keeps it: put the URL in {_PREFIX}WAREHOUSE, "
            "for each caller and worker, and give the name warehouse"
        )
    if url.get_backend_name() in ("sqlite", "duckdb") and url.database not in (None, "", ":memory:"):
        return url.set(database=str(Path(str(url.database)).absolute())).render_as_string()
    return target


def is_url(target: str) -> bool:
    return "://" in target


def url_of(target: str) -> str:
    if is_url(target):
        return target
    found = (look_up(target) for look_up in (django_databases.url_of, *LOOKUPS))
    if url := os.environ.get(variable_of(target)) or next(filter(None, found), None):
        return url
    connection = f", or add the Airflow Connection {target!r}" if LOOKUPS else ""
    raise UsageError(
        f"this process does not know the target {target!r}: set {variable_of(target)} to its URL{connection}"
    )


def scheme_of(target: str) -> str:
    return url_of(target).partition("://")[0].lower()


def variable_of(name: str) -> str:
    return _PREFIX + re.sub(r"\W", "_", name).upper()


def in_environment() -> list[str]:
    found = (name for name, url in os.environ.items() if name.startswith(_PREFIX) and url)
    return sorted(name.removeprefix(_PREFIX).lower() for name in found)
