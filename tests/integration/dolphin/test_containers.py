"""Pods and containers. A program that prints its arguments stands in for `docker`."""

import json
import subprocess

import pytest

from tests.dolphin import migrate

HEAD = """
import os
from airflow.sdk import DAG
from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator as Pod
from airflow.providers.docker.operators.docker import DockerOperator as Container

with DAG("d"):
    """


def test_a_pod():
    task = migrate(
        HEAD + "Pod(task_id='t', name='pod', image='etl:1', namespace='data', cmds=['run'], retries=2, "
        "arguments=['--day', '{{ ds }}'], env_vars={'A': 'b {{ ds_nodash }}'}, get_logs=True)"
    ).only.tasks["t"]
    sent = task["taskParams"]
    assert (task["taskType"], task["failRetryTimes"], sent["image"]) == ("K8S", 2, "etl:1")
    assert json.loads(sent["namespace"]) == {"name": "data", "cluster": "kubernetes_default"}
    assert (json.loads(sent["command"]), json.loads(sent["args"])) == (
        ["run"],
        ["--day", "$(FANOUT_ARGUMENT_1)"],
    )
    assert {one["prop"]: one["value"] for one in sent["localParams"]} == {
        "A": "b $[yyyyMMdd]",
        "FANOUT_ARGUMENT_1": "$[yyyy-MM-dd]",
    }


def test_a_name_that_kubernetes_refuses_is_a_finding():
    done = migrate(HEAD + "Pod(task_id='load_orders', image='etl:1')", "partial")
    assert done.said("only letters, digits and dashes")
    assert done.only.tasks["load_orders"]["taskType"] == "K8S"


def test_a_socket_carries_over_and_the_temporary_folder_does_not():
    done = migrate(
        HEAD + "Container(task_id='t', image='a', docker_url='unix://var/run/docker.sock')", "partial"
    )
    assert done.said("AIRFLOW_TMP_DIR is not mounted")
    assert done.only.body("t") == "docker --host=unix:///var/run/docker.sock run --rm a"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("command='load \"a b\" {{ ds }}'", ["etl:1", "load", "a b", "2025-03-01"]),
        ("command=\"['a', '$(id)']\"", ["etl:1", "a", "$(id)"]),
        ("entrypoint='sh -c', command=['a; b']", ["--entrypoint", "sh", "etl:1", "-c", "a; b"]),
        ("environment={'A': os.environ['KEPT']}", ["--env", "A=yes", "etl:1"]),
        ("environment={'A': \"it's {{ ds }}\"}, user=7", ["--user=7", "--env", "A=it's 2025-03-01", "etl:1"]),
    ],
)
def test_a_container(given, words, monkeypatch):
    call = f"Container(task_id='t', image='etl:1', auto_remove='force', mount_tmp_dir=False, {given})"
    body = migrate(HEAD + call).only.body("t")
    monkeypatch.setenv("KEPT", "yes")
    printed = subprocess.check_output(
        ["bash", "-c", f'docker() {{ printf "%s\\n" "$@"; }}\n{body}'], text=True
    )
    assert printed.splitlines() == ["run", "--rm", *words]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("Pod(task_id='t', image='a', volumes=['v'])", "volumes"),
        ("Pod(task_id='t', image='a', env_vars=[{'name': 'A'}])", "only as a dict"),
        ("Pod(task_id='t', pod_template_file='pod.yaml')", "no image"),
        ("Pod(task_id='t', image='a:{{ ds }}')", "cannot hold a template"),
        ("Container(task_id='t', image='a', mounts=['m'])", "mounts"),
        ("Container(task_id='t', image='a', private_environment={'KEY': 'x'})", "private_environment"),
    ],
)
def test_what_does_not_carry_over(code, words):
    done = migrate(HEAD + code, "partial")
    assert done.said(words) == [code]
    assert done.only.is_placeholder("t")
