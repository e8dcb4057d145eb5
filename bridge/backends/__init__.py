"""Backends deliver tickets. Ours are found by name here, and others through an entry point."""

import os
from importlib.metadata import EntryPoint, entry_points

from bridge.backends.base import Backend, Ticket
from bridge.errors import UsageError, missing_extra
from bridge.redact import describe
from bridge.settings import Settings

__all__ = ["Backend", "Ticket"]

_GROUP = "bridge.backends"
_OURS = {
    "local": "bridge.backends.local:LocalBackend",
    "celery": "bridge.backends.celery:CeleryBackend",
    "airflow": "bridge.backends.airflow:AirflowBackend",
}


def load_backend(name: str | None, settings: Settings) -> Backend:
    name = name or os.environ.get("BRIDGE_BACKEND") or "local"
    if name in _OURS:
        point = EntryPoint(name, _OURS[name], _GROUP)
    else:
        others = entry_points(group=_GROUP)
        if name not in others.names:
            known = ", ".join([*_OURS, *sorted(others.names)])
            raise UsageError(f"there is no backend {name!r}; use one of {known}")
        point = others[name]
    try:
        backend: Backend = point.load()(settings)
    except ImportError as error:
        if name in _OURS:
            raise missing_extra(f"the {name} backend", name) from error
        raise UsageError(f"cannot import the backend {name!r}: {describe(error)}") from error
    return backend
