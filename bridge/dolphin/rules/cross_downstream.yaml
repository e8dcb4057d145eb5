name: cross_downstream
description: Edges from all of one list to all of another.

migration:
  module:
    - action: replace
      src: airflow.*.cross_downstream
      dest: bridge.dolphin.sdk.cross_downstream

examples:
  plain:
    src: |
      from airflow.operators.empty import EmptyOperator
      from airflow.sdk import cross_downstream

      cross_downstream([EmptyOperator(task_id="a")], [EmptyOperator(task_id="b")])
    dest: |
      from bridge.dolphin.sdk import Shell, cross_downstream

      cross_downstream([Shell(name="a", command="true")], [Shell(name="b", command="true")])
