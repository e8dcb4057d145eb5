name: chain_linear
description: Edges from all of each item to all of the next.

migration:
  module:
    - action: replace
      src: airflow.*.chain_linear
      dest: bridge.dolphin.sdk.chain_linear

examples:
  plain:
    src: |
      from airflow.operators.empty import EmptyOperator
      from airflow.sdk import chain_linear

      chain_linear(EmptyOperator(task_id="a"), EmptyOperator(task_id="b"))
    dest: |
      from bridge.dolphin.sdk import Shell, chain_linear

      chain_linear(Shell(name="a", command="true"), Shell(name="b", command="true"))
