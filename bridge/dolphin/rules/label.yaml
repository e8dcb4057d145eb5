name: Label
description: An edge passes through its label.

migration:
  module:
    - action: replace
      src: airflow.*.Label
      dest: bridge.dolphin.sdk.Label

examples:
  plain:
    src: |
      from airflow.operators.empty import EmptyOperator
      from airflow.utils.edgemodifier import Label

      EmptyOperator(task_id="a") >> Label("then") >> EmptyOperator(task_id="b")
    dest: |
      from bridge.dolphin.sdk import Label, Shell

      Shell(name="a", command="true") >> Label("then") >> Shell(name="b", command="true")
