name: Variable
description: A variable comes from a parameter.

migration:
  module:
    - action: replace
      src: airflow.*.Variable
      dest: bridge.dolphin.portable.Variable

examples:
  plain:
    src: |
      from airflow.operators.python import PythonOperator
      from airflow.models import Variable

      def work():
          print(Variable.get("region"))

      PythonOperator(task_id="step", python_callable=work)
    dest: |
      from bridge.dolphin.sdk import Python
      from bridge.dolphin.portable import Variable

      def work():
          # NOTE(fanout migrate): the variable comes from the DolphinScheduler parameter region
          print(Variable.get("region"))

      Python(name="step", definition=work)
