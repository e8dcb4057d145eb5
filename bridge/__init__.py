"""Cut a file into chunks, and load each exactly once on local processes, Celery or Airflow."""

from typing import TYPE_CHECKING

from bridge.core.errors import BridgeError, ImportFailed, ServiceError, SourceError, UsageError
from bridge.core.handler_errors import AbortImport, PermanentError, RetryLater
from bridge.core.lazy import lazy_names

if TYPE_CHECKING:
    from bridge.api import get_import, poll, schedule_tasks
    from bridge.client.import_handle import Import
    from bridge.core.report import Reject, Report, RowResult
    from bridge.destinations.chunk import Chunk
    from bridge.sources.parts.listing import files

__all__ = [
    "AbortImport",
    "BridgeError",
    "Chunk",
    "Import",
    "ImportFailed",
    "PermanentError",
    "Reject",
    "Report",
    "RetryLater",
    "RowResult",
    "ServiceError",
    "SourceError",
    "UsageError",
    "files",
    "get_import",
    "poll",
    "schedule_tasks",
]

# Imported on first use, so that `fanout --help` and DAG files do not pay for Arrow and SQLAlchemy.
_HOMES = {
    "Chunk": "destinations.chunk",
    "Import": "client.import_handle",
    "Reject": "core.report",
    "Report": "core.report",
    "RowResult": "core.report",
    "files": "sources.parts.listing",
    "get_import": "api",
    "poll": "api",
    "schedule_tasks": "api",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
