"""Airflow runs this DAG once for each chunk of an import."""

from bridge.airflow.dags import chunk_dag

dag = chunk_dag("bridge_chunk")
