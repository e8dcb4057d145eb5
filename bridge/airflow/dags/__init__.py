"""Builders of the DAGs in `dags/`.

Airflow parses a DAG's file again for every task, so each is imported only when asked for.
"""

from bridge._lazy import lazy_names

_HOMES = {
    "chunk_dag": "chunk",
    "daily_import_dag": "daily",
    "healing_dag": "healing",
}

__getattr__ = lazy_names(__name__, _HOMES)
