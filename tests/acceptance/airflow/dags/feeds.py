"""Airflow polls the feeds of fanout.yaml, beside this file."""

from bridge.airflow.dags import feed_dags

feed_dags(poke_interval=1)
