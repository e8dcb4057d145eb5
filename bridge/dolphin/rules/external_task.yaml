name: ExternalTaskSensor
description: Waiting for another DAG becomes a dependent task.

migration:
  module:
    - action: replace
      src: airflow.*.ExternalTaskSensor
      dest: bridge.dolphin.sdk.Dependent
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: external_dag_id, dest: workflow_name}
    - {action: replace, src: external_task_id, dest: task_name}
    - {action: replace, src: external_task_ids, dest: task_names}

examples:
  plain:
    src: |
      from airflow.sensors.external_task import ExternalTaskSensor

      ExternalTaskSensor(task_id="step", external_dag_id="other")
    dest: |
      from bridge.dolphin.sdk import Dependent

      # NOTE(fanout migrate): this task waits for a run of 'today', not for one of the same logical date
      Dependent(name="step", workflow_name="other")
