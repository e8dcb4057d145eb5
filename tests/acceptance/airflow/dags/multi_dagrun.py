"""Airflow DAGs as users of TriggerMultiDagRunOperator write them. A conf's `tag` names its test."""

import os
import signal

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, task_group

from bridge.airflow.operators import DagRunOrder, TriggerMultiDagRunOperator
from bridge.airflow.sensors import ExternalDagsSensor, MultiDagRunSensor

# Never unpaused: their runs cost nothing, and end when and as a test says.
for dag_id in ("multi_held", "multi_busy", "multi_large"):
    with DAG(dag_id, is_paused_upon_creation=True):
        EmptyOperator(task_id="nothing")


def fan_out(task_id, function, trigger_dag_id="multi_held", **options):
    return TriggerMultiDagRunOperator(
        task_id=task_id, trigger_dag_id=trigger_dag_id, python_callable=function, **options
    )


def tagged(tag, count=2):
    return [{"tag": tag, "n": n} for n in range(count)]


def dies_after_two(ti):
    for position, conf in enumerate(tagged("killed", 5)[:: 1 if ti.try_number == 1 else -1]):
        if (ti.try_number, position) == (1, 2):
            os.kill(os.getpid(), signal.SIGKILL)
        yield DagRunOrder(payload=conf)


def named(context, word, parent):
    yield {"tag": "named", "run_id": f"{word}:1+{context['run_id']}", "parent": parent}
    yield DagRunOrder(payload={"tag": "named", "text": "Þóra {{ ds }}"}, run_id=f"{word}~2")


def largest_then_larger():
    for size in (2**20, 2**20 + 1):
        yield {"tag": "largest", "text": "x" * (size - len('{"tag":"largest","text":""}'))}


with DAG("multi_create", is_paused_upon_creation=False):
    fan_out("killed", dies_after_two, retries=1, retry_delay=0)
    fan_out("named", named, op_args=["mine"], op_kwargs={"parent": "{{ dag.dag_id }}"}, provide_context=True)
    fan_out("none", lambda: []) >> MultiDagRunSensor(task_id="wait_for_none")
    fan_out("wrong", lambda: [*tagged("wrong"), None])
    fan_out("largest", largest_then_larger, "multi_large")
    fan_out("misspelt", tagged, "multi_hled", op_args=["misspelt"])

with DAG("multi_wait", is_paused_upon_creation=False, default_args={"poke_interval": 0.5}):
    good, bad = fan_out("good", tagged, op_args=["good", 60]), fan_out("bad", tagged, op_args=["bad"])
    good >> MultiDagRunSensor(task_id="wait_for_good", never_fail=True)
    bad >> MultiDagRunSensor(task_id="wait_for_bad")
    bad >> MultiDagRunSensor(task_id="accept_bad", dagrun_finished_states=["success", "failed"])
    bad >> MultiDagRunSensor(task_id="time_out", timeout=1)
    bad >> fan_out("later", tagged, op_args=["later"]) >> MultiDagRunSensor(task_id="wait_for_later")
    fan_out("waits", tagged, op_args=["waits"], wait_for_completion=True)
    fan_out("loses", tagged, op_args=["loses"], wait_for_completion=True)

    busy = fan_out("busy", tagged, "multi_busy", op_args=["busy"])
    busy >> ExternalDagsSensor(task_id="until_idle", external_dag_id="multi_busy")
    busy >> ExternalDagsSensor(
        task_id="until_two", external_dag_id="multi_busy", instances_limit=2, deferrable=False
    )

    @task_group
    def group(tag):
        fan_out("each", tagged, op_args=[tag, 1]) >> MultiDagRunSensor(task_id="wait")

    group.expand(tag=["first", "second"])
