"""Airflow imports, each day, a file for every feed in feeds.yaml."""

from pathlib import Path

from bridge.airflow.dags import catalog
from bridge.airflow.operators import ImportOperator

FOLDER = "{{ var.value.get('feeds_folder', '/data/feeds') }}"
DAY = "{{ (dag_run.logical_date or dag_run.run_after) | ds }}"  # a manual run may have no `ds`


def add_import(feed):
    name = catalog.folder_name(feed["name"])
    ImportOperator(
        task_id=name,
        source=f"{FOLDER}/{name}/{DAY}.csv",
        table=feed["table"],
        idempotency_key=f"daily_feeds/{name}/{DAY}",
        if_changed="refuse",
        options={"atomic": True, **feed.get("options", {})},
    )


feeds = catalog.File(Path(__file__).with_name("feeds.yaml"), key="feeds").read()
dag = catalog.catalog_dag(
    "daily_feeds",
    feeds,
    add_import,
    schedule="@daily",
    catchup=False,
    max_active_runs=1,
    tags=["fanout-bridge"],
)
