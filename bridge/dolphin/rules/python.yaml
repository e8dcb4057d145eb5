name: PythonOperator
description: A Python operator becomes a Python task.

migration:
  module:
    - action: replace
      src: airflow.*.PythonOperator
      dest: bridge.dolphin.sdk.Python
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: python_callable, dest: definition}

examples:
  plain:
    src: |
      from airflow.operators.python import PythonOperator

      PythonOperator(task_id="step", python_callable=print, op_args=[1])
    dest: |
      from bridge.dolphin.sdk import Python

      Python(name="step", definition=print, op_args=[1])
