"""Cut a file into chunks, and load each exactly once on local processes, Celery or Airflow."""

import importlib
from typing import TYPE_CHECKING, Any

from bridge.errors import BridgeError, ImportFailed, ServiceError, SourceError, UsageError

if TYPE_CHECKING:
    from bridge.api import get_import, schedule_tasks
    from bridge.chunk import Chunk
    from bridge.handle import Import
    from bridge.report import Reject, Report

__all__ = [
    "BridgeError",
    "Chunk",
    "Import",
    "ImportFailed",
    "Reject",
    "Report",
    "ServiceError",
    "SourceError",
    "UsageError",
    "get_import",
    "schedule_tasks",
]

# Imported on first use, so that `fanout --help` and DAG files do not pay for Arrow and SQLAlchemy.
_HOMES = {
    "Chunk": "chunk",
    "Import": "handle",
    "Reject": "report",
    "Report": "report",
    "get_import": "api",
    "schedule_tasks": "api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'bridge' has no attribute {name!r}")
        return getattr(importlib.import_module(f"bridge.{_HOMES[name]}"), name)
