name: TriggerRule
description: The names of trigger rules, of which only ALL_SUCCESS converts.

migration:
  module:
    - action: replace
      src: airflow.*.TriggerRule
      dest: bridge.dolphin.sdk.TriggerRule

examples:
  plain:
    src: |
      from airflow.operators.empty import EmptyOperator
      from airflow.utils.trigger_rule import TriggerRule

      EmptyOperator(task_id="step", trigger_rule=TriggerRule.ALL_SUCCESS)
    dest: |
      from bridge.dolphin.sdk import Shell, TriggerRule

      Shell(name="step", trigger_rule=TriggerRule.ALL_SUCCESS, command="true")
