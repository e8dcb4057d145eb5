"""A DAG file with each builder, operator and sensor of the releases, and all their arguments."""

from datetime import timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

from bridge import files
from bridge.airflow.dags import catalog, chunk_dag, daily_import_dag, healing_dag, workflows
from bridge.airflow.operators import DagRunOrder, ImportOperator, TriggerMultiDagRunOperator
from bridge.airflow.sensors import ExternalDagsSensor, ImportSensor, MultiDagRunSensor, SourceSensor

IMPORT = {
    "source": "orders-{{ ds }}.csv",
    "conn_id": "feed",
    "backend": "celery",
    "chunks_per_run": 2,
    "chunk_size": 10,
}
TO_TABLE = {"table": "orders", "options": {"mode": "upsert", "key": ["sku"], "max_rejects": "1%"}}
TO_HANDLER = {"handler": "shop:handle_rows", "handler_params": {"shop": "north"}}
WAITING = {"timeout": 60, "poke_interval": 2}

chunks, healing = chunk_dag(), healing_dag()
own_chunks = chunk_dag("orders_chunk", max_active_runs=64, default_args={"pool": "warehouse"})
own_healing = healing_dag("orders_heal", chunk_dag_id="orders_chunk", every=timedelta(seconds=30))
daily = daily_import_dag("orders", **IMPORT, **TO_TABLE, **WAITING, asset=Asset("orders"), tags=["shop"])
daily_handled = daily_import_dag("handled", **IMPORT, **TO_HANDLER)

FEED = {
    "table": "orders",
    "target": "warehouse",
    "lineage": True,
    "rename": {"E-Mail": "email"},
    "constants": {"shop": "{{ ds }}"},
    "transform": "shop:clean",
    "new_columns": "add",
    "missing_columns": "refuse",
    "expect_rows": 300,
    "min_rows": "70%",
    "max_rejects": "1%",
}
FOLDER = {"source": "in/{{ ds }}", "marker": "_SUCCESS", "glob": "part-*.csv"}
daily_feed = daily_import_dag("feed", **FOLDER, day_column="day", if_changed="replace", **FEED)

with DAG("own_feed") as own_feed:
    SLICE = {"mode": "replace", "where": {"day": "{{ ds }}"}, "if_changed": "replace"}
    ImportOperator(
        task_id="load", source=files("a.csv", "b.csv"), idempotency_key="{{ ds }}", **SLICE, **FEED
    )

with DAG("own") as own:
    SourceSensor(task_id="file", source="prices.csv", settle_seconds=0, soft_fail=True, **WAITING)
    SourceSensor(task_id="remote", source="prices.csv", conn_id="supplier")
    ImportOperator(task_id="load", **IMPORT, **TO_TABLE, idempotency_key="monday", if_changed="refuse")
    start = ImportOperator(task_id="start", **IMPORT, **TO_HANDLER, if_changed="load", wait=False)
    ImportSensor(task_id="loaded", import_id=start.output["import_id"], soft_fail=True, **WAITING)
    TriggerMultiDagRunOperator(
        task_id="fan_out",
        trigger_dag_id="region",
        python_callable=lambda *_, **__: [DagRunOrder(payload={"region": "north"}, run_id="north")],
        op_args=[1],
        op_kwargs={"day": "{{ ds }}"},
        wait_for_completion=True,
        allowed_states=["success", "failed"],
        deferrable=True,
        poke_interval=2,
        provide_context=True,
    ) >> MultiDagRunSensor(task_id="runs", dagrun_finished_states=["success"], deferrable=False, **WAITING)
    ExternalDagsSensor(task_id="idle", external_dag_id="region", instances_limit=1, mode="reschedule")


class Nightly(workflows.Workflow):
    class Meta:
        abstract = True
        schedule_interval = "0 9 * * *"
        concurrency = 3
        default_args = {"retries": 2}  # noqa: RUF012
        extra = {"last": "publish"}  # noqa: RUF012

    extract = workflows.PythonOperator(python_callable=print)
    check = workflows.EmptyOperator()


class NightlyPrices(Nightly):
    check = None
    publish = workflows.Task(EmptyOperator)

    @classmethod
    def dependencies(cls, operators):
        operators.extract >> operators[cls.Meta.extra["last"]]


def add_task(entry):
    EmptyOperator(task_id=catalog.folder_name(entry["pipeline"]))


PATIENCE = {"timeout": 5, "retries": 0}
LISTS = {"namespace": "namespaces", "pipeline": "ns/{namespace}/pipelines"}
PAGES = {
    "name_key": "id",
    "keep": ["owner"],
    "items_key": "items",
    "next_key": "meta.next",
    "total_timeout": 9,
}
catalog.RestApi(url="https://catalog.invalid", lists=LISTS, page_param="page")
catalog.SqlQuery("shop", "SELECT id FROM customers", **PATIENCE)

listed = catalog.catalog_dag(
    "listed", catalog.File("pipelines.json", key="pipelines", **PATIENCE), add_task, schedule="@monthly"
)
refresh = catalog.refresh_dag(listed)
named_refresh = catalog.refresh_dag(listed, dag_id="again", schedule="@daily")
plain = catalog.catalog_dag(
    "plain", catalog.File("pipelines.json", key="pipelines").read(), add_task, max_drop=1
)
backup = catalog.backup_dag(
    "backup",
    catalog.RestApi(conn_id="catalog_api", lists=LISTS, cursor_param="after", **PAGES, **PATIENCE),
    source_conn_id="from",
    target_conn_id="to",
    skip_missing=True,
    max_drop=0.5,
)
