"""The interface of a backend. It only delivers tickets; the ledger decides everything else."""

import abc
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from typing import ClassVar

from bridge.settings import Settings


@dataclass(frozen=True)
class Ticket:
    """Leave to run some chunks, one after another. Delivering it twice, or never, does no harm."""

    import_id: str
    chunk: int  # the first chunk that it was issued for; below zero, a closing step
    delivery: int  # rises with each resend, so these three fields name one ticket for ever
    chunks: tuple[int, ...]  # one, unless `chunks_per_run` packs several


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
