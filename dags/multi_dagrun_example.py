"""A pair of DAGs: the first cuts rows into chunks, and the second gets one run for each chunk.

Unpause both, then trigger `example_split_rows`.
"""

from collections.abc import Iterator
from typing import Any

from airflow.sdk import DAG, Param, task

from bridge.airflow.operators import DagRunOrder, TriggerMultiDagRunOperator
from bridge.airflow.sensors import MultiDagRunSensor


def split_rows(params: dict[str, int]) -> Iterator[DagRunOrder]:
    numbers = range(1, params["rows"] + 1)
    for start in range(0, len(numbers), params["chunk_size"]):
        rows = [{"order_id": n, "quantity": n % 5 + 1} for n in numbers[start : start + params["chunk_size"]]]
        yield DagRunOrder(payload={"rows": rows})


with DAG(
    "example_split_rows",
    params={"rows": Param(10, type="integer", minimum=0), "chunk_size": Param(4, type="integer", minimum=1)},
    tags=["fanout-bridge", "example"],
    is_paused_upon_creation=True,
):
    fan_out = TriggerMultiDagRunOperator(
        task_id="fan_out", trigger_dag_id="example_handle_rows", python_callable=split_rows
    )
    fan_out >> MultiDagRunSensor(task_id="wait")


with DAG("example_handle_rows", tags=["fanout-bridge", "example"], is_paused_upon_creation=True):

    @task
    def handle_rows(dag_run: Any = None) -> dict[str, int]:
        rows = dag_run.conf["rows"]
        return {"rows": len(rows), "quantity": sum(row["quantity"] for row in rows)}

    handle_rows()
