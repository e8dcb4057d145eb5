name: TriggerDagRunOperator
description: Triggering a DAG becomes a sub-workflow.

migration:
  module:
    - action: replace
      src: airflow.*.TriggerDagRunOperator
      dest: bridge.dolphin.sdk.SubWorkflow
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: trigger_dag_id, dest: workflow_name}

examples:
  plain:
    src: |
      from airflow.operators.trigger_dagrun import TriggerDagRunOperator

      TriggerDagRunOperator(task_id="step", trigger_dag_id="other", wait_for_completion=True)
    dest: |
      from bridge.dolphin.sdk import SubWorkflow

      SubWorkflow(name="step", workflow_name="other", wait_for_completion=True)
