name: timezone.datetime
description: A time in UTC.

migration:
  module:
    - action: replace
      src: airflow.*.timezone.datetime
      dest: bridge.dolphin.portable.utc_datetime

examples:
  plain:
    src: |
      from airflow import DAG
      from airflow.utils import timezone

      DAG("report", start_date=timezone.datetime(2024, 1, 1), schedule=None)
    dest: |
      from bridge.dolphin.sdk import Workflow, submit
      from bridge.dolphin.portable import utc_datetime

      Workflow("report", start_time=utc_datetime(2024, 1, 1), schedule=None)


      if __name__ == "__main__":
          submit()
