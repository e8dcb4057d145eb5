name: PostgresHook
description: The hook connects to a datasource.

migration:
  module:
    - action: replace
      src: airflow.*.PostgresHook
      dest: bridge.dolphin.portable.PostgresHook
  parameter:
    - {action: replace, src: postgres_conn_id, dest: datasource_name}
    - {action: replace, src: schema, dest: database}
    - {action: add, arg: datasource_name, default: {type: str, value: "postgres_default"}}

examples:
  plain:
    src: |
      from airflow.operators.python import PythonOperator
      from airflow.providers.postgres.hooks.postgres import PostgresHook

      def work():
          PostgresHook(postgres_conn_id="shop").run("ANALYZE")

      PythonOperator(task_id="step", python_callable=work)
    dest: |
      from bridge.dolphin.sdk import Python
      from bridge.dolphin.portable import PostgresHook

      def work():
          PostgresHook(datasource_name="shop").run("ANALYZE")

      Python(name="step", definition=work)
