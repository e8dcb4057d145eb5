"""Feeds for the daily DAG, and a user's own Airflow DAG over its operator and sensors."""

import sys

import pendulum
from airflow.sdk import DAG, task

from bridge.airflow.dags import chunk_dag, daily_import_dag
from bridge.airflow.operators import ImportOperator
from bridge.airflow.sensors import ImportSensor, SourceSensor

HANDLERS = "tests.acceptance.airflow.handlers"


def feed(dag_id, source="{{ ds }}.csv", conn_id="test_web", **given):
    usual = {"schedule": None, "is_paused_upon_creation": False, "poke_interval": 1, "chunk_size": 5}
    target = {} if "handler" in given else {"table": dag_id}
    return daily_import_dag(dag_id, source=source, conn_id=conn_id, **usual | target | given)


web = feed("daily_web")
impatient = feed("daily_impatient", timeout=4)
stranger = feed("daily_stranger", conn_id="test_wrong_login")
# Paused, so that `airflow dags test` has its run to itself.
tried = feed("daily_tried", "tried.csv", "month_folder", backend="local", is_paused_upon_creation=True)
bucket = feed(
    "daily_bucket", "{{ var.value.test_bucket }}/{{ day.year }}/{{ ds_nodash }}.csv", conn_id="test_s3"
)
# Its days are all past, so only a backfill runs it. They begin the evening before, in UTC.
backfilled = feed(
    "daily_backfilled",
    schedule="@daily",
    start_date=pendulum.datetime(2025, 3, 1, tz="Asia/Tokyo"),
    end_date=pendulum.datetime(2025, 3, 31, tz="Asia/Tokyo"),
)

# The feed's tasks and its chunks share a pool of one slot.
one_slot_chunk = chunk_dag("one_slot_chunk", default_args={"pool": "one_slot"})
one_slot = feed(
    "daily_one_slot",
    conn_id="test_folder",
    handler=f"{HANDLERS}:insert_once_mended",
    handler_params={"folder": "{{ var.value.test_folder }}"},
    options={"airflow_dag_id": "one_slot_chunk", "retries": 0},
    default_args={"pool": "one_slot"},
)

with DAG("own_import", is_paused_upon_creation=False):

    @task
    def numbers(ti):
        ti.xcom_push("preloaded", "pyarrow" in sys.modules)
        return [{"n": n} for n in range(4)]

    start = ImportOperator(task_id="start", source=numbers(), table="own_import", wait=False)
    ImportSensor(task_id="wait", import_id=start.output["import_id"])

    @task
    def load_here():
        from bridge import schedule_tasks

        return schedule_tasks([{"n": n} for n in range(4)], 2, table="own_local", workers=1).id

    load_here()

    SourceSensor(task_id="optional", source="never.csv", conn_id="test_folder", timeout=0, soft_fail=True)

with DAG("own_secret", is_paused_upon_creation=False):
    # Airflow masks a Variable only if its name tells that it is a secret.
    link = "{{ var.value.test_link }}"
    SourceSensor(task_id="wait", source=link, do_xcom_push=False)
    ImportOperator.partial(task_id="load", table="own_secret", backend="local").expand(source=[link])
