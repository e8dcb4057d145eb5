"""Builders of the DAGs in `dags/`.

Airflow parses a DAG's file again for every task, so each is imported only when asked for.
"""

from typing import TYPE_CHECKING

from bridge.core.lazy import lazy_names

if TYPE_CHECKING:
    from bridge.airflow.dags.chunk import chunk_dag
    from bridge.airflow.dags.daily import daily_import_dag
    from bridge.airflow.dags.feeds import feed_dags
    from bridge.airflow.dags.healing import healing_dag

__all__ = ["chunk_dag", "daily_import_dag", "feed_dags", "healing_dag"]

_HOMES = {
    "chunk_dag": "chunk",
    "daily_import_dag": "daily",
    "feed_dags": "feeds",
    "healing_dag": "healing",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__, _HOMES)
