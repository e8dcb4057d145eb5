"""Airflow backs up, each day, the archive of every pipeline that an API lists.

It needs the Connections catalog_api, source_bucket and target_bucket.
"""

import logging
from datetime import timedelta

from bridge.airflow.dags import catalog


def report_failure(context):
    """Put your own alert here."""
    ti = context["ti"]
    logging.getLogger(__name__).error("Backup alert: %s failed in %s", ti.task_id, ti.run_id)


dag = catalog.backup_dag(
    "daily_incremental",
    catalog.RestApi(
        conn_id="catalog_api", lists={"namespace": "namespaces", "pipeline": "ns/{namespace}/pipelines"}
    ),
    source_conn_id="source_bucket",
    target_conn_id="target_bucket",
    schedule="@daily",
    catchup=False,
    max_active_tasks=16,
    default_args={"retries": 1, "retry_delay": timedelta(minutes=10), "on_failure_callback": report_failure},
    tags=["fanout-bridge"],
)
refresh = catalog.refresh_dag(dag, schedule="@hourly")
