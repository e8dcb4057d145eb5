name: BashOperator
description: A Bash operator becomes a shell task.

migration:
  module:
    - action: replace
      src: airflow.*.BashOperator
      dest: bridge.dolphin.sdk.Shell
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: bash_command, dest: command}

examples:
  plain:
    src: |
      from airflow.operators.bash import BashOperator

      BashOperator(task_id="step", bash_command="date")
    dest: |
      from bridge.dolphin.sdk import Shell

      Shell(name="step", command="date")
