"""Tasks that Airflow's own command runs. The last tests run those commands on the real Airflow."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.dolphin import migrate_folder, submit

HEAD = """
from datetime import datetime, timedelta
from airflow.sdk import DAG, BaseOperator, TaskGroup, task, task_group
from airflow.providers.http.sensors.http import HttpSensor
from airflow.providers.standard.operators.bash import BashOperator as B
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import BranchPythonOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

@task
def a(): return [1]

@task
def b(n=0): pass
"""
HOOK = "from airflow.providers.x import Hook"
POD = "from airflow.providers.cncf.kubernetes.operators.pod import KubernetesPodOperator as Pod"


def with_fallback(code, before="", **modules):
    """The file's report, its workflow, and who runs each task, on which both must agree."""
    texts = {f"{name}.py": text for name, text in modules.items()}
    texts["d.py"] = f"{HEAD}{before}\nwith DAG('d'):\n    {code}"
    report = migrate_folder(texts, "--output=out", "--fallback=airflow")["d.py"]
    sent = submit("out/d.py")["d"]
    states = {name.rpartition(".")[2]: sent.state(name) for name in sent.tasks}
    assert {one["name"]: one["state"] for one in report["tasks"]} == states
    return report, sent, states


def test_it_keeps_its_retries_timeout_and_edges():
    report, sent, states = with_fallback(
        "a() >> HttpSensor(task_id='s', retries=2, execution_timeout=timedelta(hours=1)) >> b()"
    )
    assert (report["state"], report["findings"]) == ("fallback", [])
    assert states == {"a": "converted", "s": "fallback", "b": "converted"}
    task = sent.tasks["s"]
    assert (task["taskType"], task["failRetryTimes"], task["timeout"]) == ("SHELL", 2, 60)
    assert sent.edges == {("a", "s"), ("s", "b")}
    again = migrate_folder({}, "--inplace", "--fallback=airflow", path="out")
    assert [one["state"] for name, one in again.items() if name != "summary"] == ["fallback"]


@pytest.mark.parametrize(
    ("code", "before"),
    [
        ("B(task_id='t', bash_command='echo {{ run_id }}')", ""),
        ("B(task_id='t', bash_command=f'echo {datetime.now()}')", ""),
        ("B(task_id='t', bash_command='id', run_as_user='etl')", ""),
        ("t = B(task_id='t', bash_command='id'); t.bash_command = 'date'", ""),
        ("Mine(task_id='t')", "class Mine(BaseOperator): pass"),
        ("Mine(task_id='t')", "class Mine(B): pass"),
        ("b.override(task_id='t').expand(n=list(range(3)))", ""),
        ("B.partial(task_id='t').expand(bash_command='id;date'.split(';'))", ""),
        ("HttpSensor.partial(task_id='t').expand(endpoint=['a'])", ""),
        ("g.expand(n=[1])", "@task_group\ndef g(n): B(task_id='t', bash_command='id')"),
        ("t()", "@task.virtualenv\ndef t(): pass"),
        ("t()", "from airflow.providers.x import Hook\n@task\ndef t(): Hook().run()"),
        ("t()", "from lib import NAME\n@task\ndef t(): print(NAME)"),
        ("job('{{ run_id }}')", "from lib import job"),
        ("B(task_id='t', bash_command=json.dumps([Hook.name]))", f"import json\n{HOOK}"),
        ("B(task_id='t', bash_command=' '.join(['ls', Hook.name.upper()]))", HOOK),
        ("B(task_id='t', bash_command='ls {{ params.p }}', params={'p': Hook.name})", HOOK),
        ("Wait(task_id='t')", "from functools import partial\nWait = partial(HttpSensor, endpoint='a')"),
        ("{'x': HttpSensor}['x'](task_id='t')", ""),
        (
            "MwaaTriggerDagRunOperator(task_id='t')",
            "from airflow.providers.x import MwaaTriggerDagRunOperator",
        ),
        ("with TaskGroup('g'): Pod(task_id='t', image='a')\n    pass", POD),
        ("g()", f"{POD}\n@task_group\ndef g(): Pod(task_id='t', image='a')"),
    ],
)
def test_whatever_holds_a_task_back_hands_it_over(code, before):
    module = HEAD + "NAME = 1\ndef job(text): B(task_id='t', bash_command=text)"
    report, _, states = with_fallback(f"{code}; a()", before, lib=module)
    assert (report["state"], states) == ("fallback", {"t": "fallback", "a": "converted"})


@pytest.mark.parametrize(
    ("code", "before", "words"),
    [
        ("BranchPythonOperator(task_id='t', python_callable=print)", "", "branching"),
        ("Mine(task_id='t')", "class Mine(BranchPythonOperator): pass", "branching"),
        ("t()", "@task.branch\ndef t(): pass", "task.branch"),
        ("HttpSensor(task_id='t', trigger_rule='one_failed')", "", "trigger_rule"),
        ("ExternalTaskSensor(task_id='t', external_dag_id='e', execution_delta=timedelta(1))", "", "delta"),
        ("DbtTaskGroup(group_id='t')", "from cosmos import DbtTaskGroup", "group"),
        (
            "g()",
            "@task_group(default_args={'trigger_rule': 'one_failed'})\ndef g(): HttpSensor(task_id='t')",
            "rule",
        ),
    ],
)
def test_what_needs_a_scheduler_stays_a_finding(code, before, words):
    report, _, states = with_fallback(code, before)
    assert (report["state"], states) == ("partial", {"t": "left"})
    assert words in str(report["findings"])


@pytest.mark.parametrize(
    ("code", "other"),
    [
        ("b(a())", "converted"),
        ("b.expand(n=a())", "converted"),
        ("B.partial(task_id='b').expand(bash_command=a().map(str))", "converted"),
        ("B(task_id='b', bash_command=f'echo {a()}')", "converted"),
        ("a() >> B(task_id='b', bash_command='echo {{ ti.xcom_pull() }}')", "fallback"),
    ],
)
def test_both_ends_of_xcom_go_to_airflow_with_a_finding(code, other):
    report, _, states = with_fallback(
        f"{code}; B(task_id='other', bash_command='id'); EmptyOperator(task_id='e')"
    )
    assert states == {"a": "fallback", "b": "fallback", "other": other, "e": "converted"}
    assert ["XCom" in one["message"] for one in report["findings"]] == [True]


@pytest.mark.parametrize(
    ("code", "before", "words"),
    [
        ("HttpSensor(task_id='t', pool='db')", "", "pool is not converted"),
        ("HttpSensor(task_id='t', soft_fail=True)", "", "would skip"),
        ("HttpSensor(task_id='t', default_args={'on_retry_callback': print})", "", "on_retry_callback"),
        (
            "Mine(task_id='t')",
            "class Mine(BaseOperator):\n"
            "    def __init__(self, **k): super().__init__(on_failure_callback=print, **k)",
            "on_failure_callback",
        ),
        ("t()", "@task.short_circuit\ndef t(): pass", "would skip"),
        (
            "HttpSensor(task_id='t', retries=N, timeout=N)",
            "from airflow.sdk import Variable\nN = Variable.get('n', 1)",
            "AIRFLOW_VAR_N",
        ),
    ],
)
def test_what_the_fallback_does_not_mend_is_still_reported(code, before, words):
    report, _, states = with_fallback(code, before)
    assert (states, words in report["findings"][0]["message"]) == ({"t": "fallback"}, True)


@pytest.mark.parametrize(("name", "state"), [("load_orders", "fallback"), ("load-orders", "converted")])
def test_a_pod_goes_to_airflow_if_kubernetes_would_refuse_its_name(name, state):
    module = f"{POD}\ndef pod(name): Pod(task_id=name, image='a')"
    report, _, states = with_fallback(f"pod('{name}')", "from lib import pod", lib=module)
    assert (report["state"], states) == (state, {name: state})


def test_a_modules_task_that_airflow_is_not_given_is_not_listed_on_the_fallback():
    texts = {
        "lib.py": HEAD + "def job(text): B(task_id='t', bash_command=text)",
        "d.py": HEAD + "from lib import job\nwith DAG('d'): job(f'echo {datetime.now()}')",
    }
    report = migrate_folder(texts, "--output=out", "--fallback=airflow")["d.py"]
    assert not submit("out/d.py")["d"].is_on_fallback("t")
    assert (report["state"], [one["state"] for one in report["tasks"]]) == ("partial", ["left"])


@pytest.mark.parametrize(("flags", "result"), [([], "dags/d_dolphin.py"), (["-i"], "dags/d.py")])
def test_the_command_names_the_original(flags, result):
    text = f"{HEAD}with DAG('d'): HttpSensor(task_id='s')"
    for texts in ({"d.py": text}, {}):
        migrate_folder(texts, "--fallback=airflow", *flags)
        words = submit(result)["d"].body("s").partition("python3 - ")[2].split()
        assert Path(*words[:2]).read_text() == text


OPERATORS = """
from pathlib import Path
from airflow.sdk import BaseOperator

class Export(BaseOperator):
    template_fields = ("query",)
    template_ext = (".sql",)

    def __init__(self, query, **options):
        super().__init__(**options)
        self.query = query

    def execute(self, context):
        if "broken" in self.query:
            raise RuntimeError("the export failed")
        return self.query
"""
REAL = """
from airflow.sdk import DAG, TaskGroup, Variable, task
from airflow.providers.http.sensors.http import HttpSensor
from operators import Export

@task
def days(): return ["a", "b"]

@task
def load(day):
    with open("loaded", "a") as file:
        file.write(day)
    assert day == "a" or open("loaded").read() == "abb"

def tell(_): open("told", "w").close()

ARGS = {"retries": 1, "on_retry_callback": tell, "on_failure_callback": tell}
with DAG("d", schedule="30 2 * * *", default_args=ARGS):
    load.expand(day=days())
    with TaskGroup("g"):
        export = Export(task_id="export", query="sql/day.sql")
    HttpSensor(task_id="tell", endpoint=export.output, mode="reschedule")
    Export(task_id="fail", query=Variable.get("query"))
"""


def test_a_teams_own_operator_needs_no_finding_and_its_files_come_along():
    texts = {
        "lib/operators.py": OPERATORS,
        "d.py": f"{HEAD}from lib.operators import Export\nwith DAG('d'): Export(task_id='t', query='q.sql')",
        "q.sql": "{% include 'parts/never_named.txt' %}",
        "parts/never_named.txt": "",
        ".env": "",
    }
    for _ in range(2):
        report = migrate_folder(texts, "--output=dags/out", "--exclude=out", "--fallback=airflow")
    assert (report["d.py"]["state"], report["lib/operators.py"]["state"]) == ("fallback", "fallback")
    assert report["summary"]["causes"] == [{"cause": "no rule converts the operator Export", "tasks": 1}]
    kept = Path("dags/out/_airflow/dags")
    assert {str(one.relative_to(kept)) for one in kept.rglob("*.*")} == texts.keys() - {".env"}


@pytest.fixture
def server():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{served.server_port}", asked
        served.shutdown()


@pytest.mark.slow
def test_on_real_airflow_with_the_input_gone(server, tmp_path):
    url, asked = server
    texts = {"../plugins/operators.py": OPERATORS, "team/sql/day.sql": "day-{{ ds }}", "team/d.py": REAL}
    migrate_folder(texts, "--output=out", "--fallback=airflow", "--helpers=plugins")
    shutil.rmtree("dags")
    shutil.rmtree("plugins")
    sent = submit("out/team/d.py")["d"]
    Path("out/_airflow").rename("worker")
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "AIRFLOW_HOME": str(tmp_path / "home"),
        "AIRFLOW_CONN_HTTP_DEFAULT": url,
    }

    def run(name):
        return subprocess.run(["bash", "-c", sent.body(name)], env=env, capture_output=True, text=True)

    missing = run("fail")
    assert (missing.returncode, "BRIDGE_AIRFLOW_DAGS" in missing.stderr) == (1, True)
    env["BRIDGE_AIRFLOW_DAGS"] = str(tmp_path / "worker/dags")
    subprocess.run(["airflow", "db", "migrate"], env=env, capture_output=True, check=True)
    with closing(sqlite3.connect("home/airflow.db")) as database, database:
        database.execute("INSERT INTO variable (key, val, is_encrypted) VALUES ('query', 'broken', 0)")
    for name in ("g.export", "tell", "days"):
        ran = run(name)
        assert ran.returncode == 0, ran.stdout + ran.stderr
    assert asked == ["/day-2025-03-01"]
    failed = run("fail")
    assert (failed.returncode, "the export failed" in failed.stdout + failed.stderr) == (1, True)
    # The second instance fails once, and the retry runs only that one.
    assert ([run("load").returncode for _ in range(2)], Path("loaded").read_text()) == ([1, 0], "abb")
    assert not Path("told").exists()
