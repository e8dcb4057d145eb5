name: HttpOperator
description: An HTTP operator becomes an HTTP task.

migration:
  module:
    - action: replace
      src:
        - airflow.*.HttpOperator
        - airflow.*.SimpleHttpOperator
      dest: bridge.dolphin.sdk.Http
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: dag, dest: workflow}
    - {action: replace, src: http_conn_id, dest: connection}

examples:
  plain:
    src: |
      from airflow.providers.http.operators.http import HttpOperator

      HttpOperator(task_id="step", http_conn_id="api", endpoint="ping")
    dest: |
      from bridge.dolphin.sdk import Http

      # NOTE(fanout migrate): put the base URL in a parameter named like the connection; only status 200 succeeds
      Http(name="step", connection="api", endpoint="ping")
