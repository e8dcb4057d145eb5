name: AirflowException
description: Raising it fails the task.

migration:
  module:
    - action: replace
      src: airflow.*.AirflowException
      dest: bridge.dolphin.portable.AirflowException

examples:
  plain:
    src: |
      from airflow.operators.python import PythonOperator
      from airflow.exceptions import AirflowException

      def work():
          raise AirflowException("no rows")

      PythonOperator(task_id="step", python_callable=work)
    dest: |
      from bridge.dolphin.sdk import Python
      from bridge.dolphin.portable import AirflowException

      def work():
          raise AirflowException("no rows")

      Python(name="step", definition=work)
