"""The cheapest DagRun that reaches a worker. Airflow would not run an EmptyOperator at all."""

from airflow.sdk import DAG, BaseOperator


class Nothing(BaseOperator):
    def execute(self, context: object) -> None:
        pass


with DAG("no_op", schedule=None, is_paused_upon_creation=False):
    Nothing(task_id="nothing")
