name: SparkSqlOperator
description: Spark SQL runs on a datasource.

migration:
  module:
    - action: replace
      src: airflow.*.SparkSqlOperator
      dest: bridge.dolphin.sdk.Sql
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: conn_id, dest: datasource_name}
    - {action: add, arg: datasource_name, default: {type: str, value: "spark_sql_default"}}

examples:
  plain:
    src: |
      from airflow.contrib.operators.spark_sql_operator import SparkSqlOperator

      SparkSqlOperator(task_id="step", sql="SELECT 1")
    dest: |
      from bridge.dolphin.sdk import Sql

      Sql(name="step", sql="SELECT 1", datasource_name="spark_sql_default")
