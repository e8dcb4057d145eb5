name: LatestOnlyOperator
description: A latest-only operator becomes a shell task that does nothing.

migration:
  module:
    - action: replace
      src: airflow.*.LatestOnlyOperator
      dest: bridge.dolphin.sdk.Shell
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: add, arg: command, default: {type: str, value: "true"}}

examples:
  plain:
    src: |
      from airflow.operators.latest_only import LatestOnlyOperator

      LatestOnlyOperator(task_id="step")
    dest: |
      from bridge.dolphin.sdk import Shell

      # NOTE(fanout migrate): nothing is skipped: a backfill or a late run also runs the tasks after this one
      Shell(name="step", command="true")
