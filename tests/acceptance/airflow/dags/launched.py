"""The DAG that launch forms start. It stays paused: its runs are only looked at."""

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Param

with DAG("launched", schedule=None, params={"count": Param(1, type="number", maximum=100)}):
    EmptyOperator(task_id="nothing")
