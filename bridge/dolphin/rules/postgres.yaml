name: PostgresOperator
description: SQL for PostgreSQL runs on a datasource.

migration:
  module:
    - action: replace
      src: airflow.*.PostgresOperator
      dest: bridge.dolphin.sdk.Sql
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: postgres_conn_id, dest: datasource_name}
    - {action: add, arg: datasource_name, default: {type: str, value: "postgres_default"}}

examples:
  plain:
    src: |
      from airflow.providers.postgres.operators.postgres import PostgresOperator

      PostgresOperator(task_id="step", sql="VACUUM")
    dest: |
      from bridge.dolphin.sdk import Sql

      Sql(name="step", sql="VACUUM", datasource_name="postgres_default")
