name: MySqlHook
description: The hook connects to a datasource.

migration:
  module:
    - action: replace
      src: airflow.*.MySqlHook
      dest: bridge.dolphin.portable.MySqlHook
  parameter:
    - {action: replace, src: mysql_conn_id, dest: datasource_name}
    - {action: replace, src: schema, dest: database}
    - {action: add, arg: datasource_name, default: {type: str, value: "mysql_default"}}

examples:
  plain:
    src: |
      from airflow.operators.python import PythonOperator
      from airflow.hooks.mysql_hook import MySqlHook

      def work():
          MySqlHook().run("SELECT 1")

      PythonOperator(task_id="step", python_callable=work)
    dest: |
      from bridge.dolphin.sdk import Python
      from bridge.dolphin.portable import MySqlHook

      def work():
          MySqlHook(datasource_name="mysql_default").run("SELECT 1")

      Python(name="step", definition=work)
