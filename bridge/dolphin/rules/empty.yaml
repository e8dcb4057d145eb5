name: DummyOperator
description: An Empty or Dummy operator becomes a shell task that does nothing.

migration:
  module:
    - action: replace
      src:
        - airflow.*.DummyOperator
        - airflow.*.EmptyOperator
      dest: bridge.dolphin.sdk.Shell
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: add, arg: command, default: {type: str, value: "true"}}

examples:
  plain:
    src: |
      from airflow.operators.empty import EmptyOperator

      EmptyOperator(task_id="step")
    dest: |
      from bridge.dolphin.sdk import Shell

      Shell(name="step", command="true")
