"""Imports what our tasks need, in the process that Airflow forks its tasks from.

Otherwise each task imports it afresh, which costs more than the DagRun around it.
"""

import contextlib
import importlib

_MODULES = (
    "bridge.airflow.dags.chunk",
    "bridge.airflow.settings",
    "bridge.backends.airflow.supervisor",
    "bridge.backends.airflow",
    "bridge.worker.runner",
    "bridge.airflow.following",
    "bridge.feeds.awaiting",
    "bridge.feeds.polling",
    "sqlalchemy.dialects.postgresql",
    "psycopg",
    "pymysql",
)

for _name in _MODULES:
    with contextlib.suppress(ImportError):  # a driver that is not installed
        importlib.import_module(_name)
