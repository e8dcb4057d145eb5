"""Builders of the DAGs in `dags/`.

Airflow parses a DAG's file again for every task, so these load the runner only once a task runs.
"""

from bridge.airflow.dags.chunk import chunk_dag
from bridge.airflow.dags.healing import healing_dag

__all__ = ["chunk_dag", "healing_dag"]
