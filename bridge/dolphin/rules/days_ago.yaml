name: days_ago
description: Midnight in UTC, some days back.

migration:
  module:
    - action: replace
      src: airflow.*.days_ago
      dest: bridge.dolphin.portable.days_ago

examples:
  plain:
    src: |
      from airflow import DAG
      from airflow.utils.dates import days_ago

      DAG("report", start_date=days_ago(2), schedule=None)
    dest: |
      from bridge.dolphin.sdk import Workflow, submit
      from bridge.dolphin.portable import days_ago

      Workflow("report", start_time=days_ago(2), schedule=None)


      if __name__ == "__main__":
          submit()
