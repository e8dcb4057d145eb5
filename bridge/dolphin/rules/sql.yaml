name: SQLExecuteQueryOperator
description: SQL runs on the datasource that is named like its connection.

migration:
  module:
    - action: replace
      src: airflow.*.SQLExecuteQueryOperator
      dest: bridge.dolphin.sdk.Sql
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: conn_id, dest: datasource_name}

examples:
  plain:
    src: |
      from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

      SQLExecuteQueryOperator(task_id="step", conn_id="shop", sql="SELECT 1")
    dest: |
      from bridge.dolphin.sdk import Sql

      Sql(name="step", datasource_name="shop", sql="SELECT 1")
