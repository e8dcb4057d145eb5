name: DAG-Context
description: A DAG becomes a workflow.

migration:
  module:
    - action: replace
      src:
        - airflow.DAG
        - airflow.*.DAG
      dest: bridge.dolphin.sdk.Workflow
  parameter:
    - {action: replace, src: dag_id, dest: name}
    - {action: replace, src: schedule_interval, dest: schedule}
    - {action: replace, src: timetable, dest: schedule}
    - {action: replace, src: start_date, dest: start_time}
    - {action: replace, src: end_date, dest: end_time}
    - {action: replace, src: params, dest: param}
    - {action: replace, src: dagrun_timeout, dest: timeout}

examples:
  plain:
    src: |
      from airflow import DAG

      with DAG(dag_id="report", schedule_interval="30 2 * * 1", catchup=False):
          pass
    dest: |
      from bridge.dolphin.sdk import Workflow, submit

      with Workflow(name="report", schedule="0 30 2 ? * MON *", catchup=False, timezone="UTC", online_schedule=False):
          pass


      if __name__ == "__main__":
          submit()
