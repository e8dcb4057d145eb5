"""Airflow DAGs that a test can pause without holding up the shipped ones."""

from datetime import timedelta

from bridge.airflow.dags import chunk_dag, healing_dag

# Never unpaused, so its runs stay queued.
idle = chunk_dag("idle_chunk", is_paused_upon_creation=True)

spare = chunk_dag("spare_chunk")
spare_healing = healing_dag(
    "spare_heal", chunk_dag_id="spare_chunk", every=timedelta(seconds=4), is_paused_upon_creation=True
)
