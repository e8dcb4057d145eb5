"""Cut a file into chunks, and load each exactly once on local processes, Celery or Airflow."""

from typing import TYPE_CHECKING

from bridge._lazy import lazy_names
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
    __getattr__ = lazy_names(__name__, _HOMES)
