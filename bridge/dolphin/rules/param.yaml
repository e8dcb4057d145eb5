name: Param
description: A parameter is its default.

migration:
  module:
    - action: replace
      src: airflow.*.Param
      dest: bridge.dolphin.sdk.Param

examples:
  plain:
    src: |
      from airflow import DAG
      from airflow.models.param import Param

      DAG("report", params={"rows": Param(5)}, schedule=None)
    dest: |
      from bridge.dolphin.sdk import Param, Workflow, submit

      Workflow("report", param={"rows": Param(5)}, schedule=None)


      if __name__ == "__main__":
          submit()
