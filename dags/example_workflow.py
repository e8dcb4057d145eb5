from bridge.airflow.dags import workflows


class ExampleWorkflow(workflows.Workflow):
    class Meta:
        schedule_interval = "0 9 * * *"

    do_something_useful = workflows.PythonOperator(python_callable=print)
    something_else = workflows.PythonOperator(python_callable=print)
