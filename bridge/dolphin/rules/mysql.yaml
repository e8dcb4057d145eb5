name: MySqlOperator
description: SQL for MySQL runs on a datasource.

migration:
  module:
    - action: replace
      src: airflow.*.MySqlOperator
      dest: bridge.dolphin.sdk.Sql
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: mysql_conn_id, dest: datasource_name}
    - {action: add, arg: datasource_name, default: {type: str, value: "mysql_default"}}

examples:
  plain:
    src: |
      from airflow.operators.mysql_operator import MySqlOperator

      MySqlOperator(task_id="step", mysql_conn_id="shop", sql="SELECT 1")
    dest: |
      from bridge.dolphin.sdk import Sql

      Sql(name="step", datasource_name="shop", sql="SELECT 1")
