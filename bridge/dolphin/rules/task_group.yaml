name: TaskGroup
description: A task group becomes a prefix of names.

migration:
  module:
    - action: replace
      src: airflow.*.TaskGroup
      dest: bridge.dolphin.sdk.Group
  parameter:
    - {action: replace, src: dag, dest: workflow}

examples:
  plain:
    src: |
      from airflow.operators.empty import EmptyOperator
      from airflow.utils.task_group import TaskGroup

      with TaskGroup("load"):
          EmptyOperator(task_id="step")
    dest: |
      from bridge.dolphin.sdk import Group, Shell

      with Group("load"):
          Shell(name="step", command="true")
