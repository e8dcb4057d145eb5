name: chain
description: Edges from each item to the next.

migration:
  module:
    - action: replace
      src: airflow.*.chain
      dest: bridge.dolphin.sdk.chain

examples:
  plain:
    src: |
      from airflow.operators.empty import EmptyOperator
      from airflow.sdk import chain

      chain(EmptyOperator(task_id="a"), EmptyOperator(task_id="b"))
    dest: |
      from bridge.dolphin.sdk import Shell, chain

      chain(Shell(name="a", command="true"), Shell(name="b", command="true"))
