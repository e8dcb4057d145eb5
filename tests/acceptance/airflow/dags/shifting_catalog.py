"""A catalog whose snapshot a test changes while Airflow runs its DAG."""

import os
import time
from pathlib import Path

from airflow.sdk import BaseOperator

from bridge.airflow.dags import catalog


class Step(BaseOperator):
    def execute(self, context):
        while self.task_id == "gate" and not Path(os.environ["AIRFLOW_HOME"], "gate_is_open").exists():
            time.sleep(0.2)


def add_step(entry):
    step = Step(task_id=entry["name"])
    if "after" in entry:
        step.dag.get_task(entry["after"]) >> step


catalog.catalog_dag("shifting_catalog", catalog.File("unused.json"), add_step)
