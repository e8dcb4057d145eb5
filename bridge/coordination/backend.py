"""The interface of a backend. It only delivers tickets; the ledger decides everything else."""

import abc
import os
from collections.abc import Collection, Sequence
from importlib.metadata import EntryPoint, entry_points
from multiprocessing.process import BaseProcess
from typing import ClassVar

from bridge.core.errors import UsageError, missing_extra
from bridge.core.redact import describe
from bridge.core.settings import Settings
from bridge.core.tickets import Ticket

_GROUP = "bridge.backends"
_OURS = {
    "local": "bridge.backends.local:LocalBackend",
    "celery": "bridge.backends.celery:CeleryBackend",
    "airflow": "bridge.backends.airflow:AirflowBackend",
}


class Backend(abc.ABC):
    """Hands each ticket to a process that calls `bridge.runner.Runner.run` with it."""

    name: ClassVar[str]
    # Tickets that an import keeps waiting in the backend: enough to feed idle workers, and so few
    # that a later import does not queue behind all of this one.
    tickets_ahead: int = 8
    needs_caller: ClassVar[bool] = False  # its workers live and die with the calling process

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def route(self) -> str:
        """Where tickets go, such as a queue or a DAG. It is kept in the ledger, so it holds no secret."""
        return ""

    def follow(self, route: str) -> None:  # noqa: B027
        """Send to the `route` that an import recorded, unless the settings name one."""

    @abc.abstractmethod
    def check(self) -> None:
        """Raise `ServiceError` or `UsageError`, within seconds, unless tickets can be sent."""

    def begin(self, import_id: str) -> BaseProcess | None:
        """Called once an import is ready to run. A backend that `needs_caller` returns what runs it."""
        return None

    def explain_silence(self, workers_alive: bool) -> str | None:
        """Why no ticket is being taken, if that can be told. `workers_alive` is the ledger's view."""
        return None

    @abc.abstractmethod
    def send(self, tickets: Sequence[Ticket]) -> None:
        """Raise `ServiceError`, within seconds, if any might not have gone."""

    @abc.abstractmethod
    def find_lost(self, overdue: Sequence[Ticket], overtaken: Collection[Ticket]) -> Sequence[Ticket]:
        """Which of the tickets unclaimed for a lease or more will never arrive.

        `overtaken` are those among them that were sent before a ticket which has since been claimed.
        """

    def close(self) -> None:  # noqa: B027
        """Let go of connections. The backend may be used again afterwards."""


def backend_names() -> list[str]:
    return [*_OURS, *sorted(entry_points(group=_GROUP).names)]


def load_backend(name: str | None, settings: Settings) -> Backend:
    """Ours are found by name, and others through an entry point."""
    name = name or os.environ.get("BRIDGE_BACKEND") or "local"
    if name in _OURS:
        point = EntryPoint(name, _OURS[name], _GROUP)
    else:
        others = entry_points(group=_GROUP)
        if name not in others.names:
            known = ", ".join(backend_names())
            raise UsageError(f"there is no backend {name!r}; use one of {known}")
        point = others[name]
    try:
        backend: Backend = point.load()(settings)
    except ImportError as error:
        if name in _OURS:
            raise missing_extra(f"the {name} backend", name) from error
        raise UsageError(f"cannot import the backend {name!r}: {describe(error)}") from error
    return backend
