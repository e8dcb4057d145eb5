"""Every error that the product raises on purpose. A message is one line and names its cause."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bridge.core.report import Report


class BridgeError(Exception):
    """The root of our errors."""


class UsageError(BridgeError, ValueError):
    """An argument, setting, handler or table cannot be used as given."""


class SourceError(BridgeError):
    """The source was refused, and nothing of it was loaded."""


class ServiceError(BridgeError):
    """The database, store, broker or Airflow could not be reached, or refused."""


class ImportFailed(BridgeError):
    """The import ended without succeeding; `report` says how far it came."""

    def __init__(self, message: str, report: Report) -> None:
        super().__init__(message, report)
        self.report = report

    def __str__(self) -> str:
        return str(self.args[0])


def missing_extra(feature: str, extra: str) -> UsageError:
    # The package is on no index, so installing it by name could fetch a stranger's code.
    command = f'pip install ".[{extra}]"'
    return UsageError(f"{feature} needs the '{extra}' extra: in a clone of fanout-bridge, run {command}")
