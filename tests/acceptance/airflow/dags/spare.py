"""Airflow DAGs that a test can pause without holding up the shipped ones."""

from datetime import timedelta

from bridge.airflow.dags import chunk_dag, healing_dag

# Never unpaused, so its runs stay queued.
idle = chunk_dag("idle_chunk", is_paused_upon_creation=True)

# One run at a time, so that a test can hold the others in the queue.
spare = chunk_dag("spare_chunk", max_active_runs=1)
spare_healing = healing_dag(
    "spare_heal", chunk_dag_id="spare_chunk", every=timedelta(seconds=4), is_paused_upon_creation=True
)
