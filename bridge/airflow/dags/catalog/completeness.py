"""The last task of a catalog's DAG.

When a parse drops a task, Airflow marks it `removed` in the runs in progress and lets them succeed.
"""

from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException

from bridge.airflow.dags.catalog.refreshing import Catalog

TASK_ID = "catalog_complete"

_DONE_KEY = "catalog_task_done"
_MOST_NAMED = 20


def note_done(context: Context, result: Any = None) -> None:
    """A task's `post_execute`. Airflow overwrites even `success` with `removed`, but keeps this."""
    context["ti"].xcom_push(key=_DONE_KEY, value=True)


class CatalogComplete(BaseOperator):
    def __init__(self, *, catalog: Catalog | None, **task_options: Any) -> None:
        super().__init__(**task_options)
        self.catalog = catalog

    def execute(self, context: Context) -> None:
        ti, run_id = context["ti"], context["run_id"]
        states = ti.get_task_states(dag_id=self.dag_id, run_ids=[run_id])[run_id]
        del states[self.task_id]
        if not states:
            raise AirflowFailException(f"the catalog of {self.dag_id} has no entries: refresh it first")
        missing = [
            f"{task_id} ({'its entry left the catalog' if state == 'removed' else state or 'not run'})"
            for task_id, state in sorted(states.items())
            if state not in ("success", "skipped")
            and not (state == "removed" and ti.xcom_pull(task_ids=task_id, key=_DONE_KEY))
        ]
        if missing:
            named = ", ".join(missing[:_MOST_NAMED])
            raise AirflowFailException(f"{len(missing)} of {len(states)} tasks did not succeed: {named}")
