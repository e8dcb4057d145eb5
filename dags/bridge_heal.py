"""Every minute, Airflow sends again the chunks whose task or DagRun was lost."""

from bridge.airflow.dags import healing_dag

dag = healing_dag("bridge_heal", chunk_dag_id="bridge_chunk")
