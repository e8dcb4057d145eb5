"""Nothing wrong is submitted: what does not convert fails in its place, and no secret is sent."""

import json

import pytest

from tests.dolphin import migrate, migrate_folder, submit

HEAD = """
import base64, os
from urllib.parse import quote
from airflow.sdk import DAG, Variable, dag, task
from airflow.configuration import conf
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.standard.operators.bash import BashOperator as B
from airflow.providers.standard.operators.python import PythonOperator as P
def step(name, command="true"): return B(task_id=name, bash_command=command)
"""
SECRET = "hunter2"


def in_dag(code, state, before=""):
    return migrate(f"{HEAD}{before}\nwith DAG('d'):\n    {code}", state)


@pytest.mark.parametrize(
    ("before", "middle", "name"),
    [
        ("from cosmos import DbtTaskGroup", "DbtTaskGroup(group_id='dbt')", "dbt"),
        ("from cosmos import DbtTaskGroup", "DbtTaskGroup(project_config=1)", "DbtTaskGroup"),
        ("from company import LoadGroup", "LoadGroup(group_id='load')", "load"),
        ("from cosmos import DbtTaskGroup\nclass Mine(DbtTaskGroup): pass", "Mine('dbt')", "dbt"),
        ("from astro import sql", "sql.load_file('a')", "load_file"),
    ],
)
def test_one_placeholder_stands_for_the_tasks_of_a_library(before, middle, name):
    sent = in_dag(f"step('first') >> {middle} >> step('last')", "partial", before).only
    assert (sent.edges, sent.run(name).returncode) == ({("first", name), (name, "last")}, 1)


def test_what_is_given_an_id_and_is_no_task():
    before = "from airflow.providers.google.cloud.hooks.dataproc import DataProcJobBuilder\n"
    before += "class Spec:\n    def __init__(self, task_id): pass"
    done = in_dag(
        "DataProcJobBuilder(task_id='t'); Spec(task_id='t'); B(task_id='t', bash_command='id')",
        "partial",
        before,
    )
    assert (done.said("two tasks"), done.only.state("t"), list(done.only.tasks)) == ([], "converted", ["t"])


@pytest.mark.parametrize(
    "arguments",
    [
        "bash_command='echo {{ params.p }}', params={'p': conf.get('a')}",
        "bash_command=f'echo {conf.get(1)}'.upper()",
        "bash_command='echo ' + quote(str(conf.get('a')))",
        "bash_command='id', env={conf.get('a'): 'b'}",
    ],
)
def test_the_text_of_a_stand_in_is_never_sent(arguments):
    done = in_dag(f"for n in 'ab': B(task_id=n, {arguments})", "partial")
    assert done.only.is_placeholder("a")


@pytest.mark.parametrize("value", ["int(conf.get('a'))", "int(Variable.get('n'))", "list(conf.get('a'))"])
def test_a_stand_in_that_leaves_no_text_still_fails_its_task(value):
    assert in_dag(f'B(task_id="t", bash_command=f"echo {{{value}}}")', "partial").only.is_placeholder("t")


@pytest.mark.parametrize(
    ("before", "code", "printed"),
    [
        ("", "B(task_id='t', bash_command='echo $T', env={'T': os.environ['KEPT']})", "yes"),
        ("", """step('t', f"echo '{os.getenv('KEPT')}'")""", "yes"),
        ("", """step('t', 'echo "%s"' % os.environ.get('UNSET', "it's"))""", "it's"),
        ("", "B(task_id='t', bash_command='echo $KEPT$A', env={**os.environ, 'A': '!'})", "yes!"),
        ("E = os.environ.copy()\nE['A'] = '!'", "B(task_id='t', bash_command='echo $KEPT$A', env=E)", "yes!"),
        ("E = {}\nE['A'] = os.environ['KEPT']", "B(task_id='t', bash_command='echo $A', env=E)", "yes"),
        ("def token(): return 'echo ' + os.environ['KEPT']", "step('t', token())", "yes"),
        ("T = os.getenv('KEPT', '')\nLOUD = T.upper()", "step('t', f'echo {T}')", "yes"),
        ("C = {'t': os.getenv('KEPT'), 'n': 't'}", "step(C['n'], 'echo ' + C['t'])", "yes"),
        (
            "",
            "P(task_id='t', python_callable=print, op_args=[os.environ['KEPT'], os.getenv('UNSET')])",
            "yes None",
        ),
        ("T = os.environ['KEPT']\n@task\ndef t(a): print(T, a)", "t(f'<{T}>')", "yes <yes>"),
        (
            "def make():\n    s = os.environ['KEPT']\n    P(task_id='t', python_callable=lambda: print(s))",
            "make()",
            "yes",
        ),
    ],
)
def test_the_environment_is_read_where_the_task_runs(before, code, printed, monkeypatch):
    monkeypatch.setenv("KEPT", SECRET)
    sent = in_dag(code, "converted", before).only
    assert (SECRET in json.dumps(sent.tasks), sent.output("t")) == (False, printed)


def test_the_name_of_a_connection_is_no_secret(monkeypatch):
    monkeypatch.setenv("API", "shop")
    done = in_dag("HttpOperator(task_id='t', http_conn_id=os.getenv('API'))", "partial")
    assert (bool(done.said("read once")), done.only.tasks["t"]["taskParams"]["url"]) == (True, "${shop}")


def test_a_variable_that_only_workers_have_is_not_needed_to_submit_and_is_named_if_they_lack_it():
    ran = in_dag("step('t', 'echo ' + os.environ['TOKEN'])", "converted").only.run("t")
    assert (ran.returncode != 0, ran.stdout, "TOKEN" in ran.stderr) == (True, "", True)


@pytest.mark.parametrize(
    "code",
    [
        "HttpOperator(task_id='t', headers={'Authorization': os.environ['TOKEN']})",
        "step('t', 'echo ' + os.environ['TOKEN'].strip())",
        "more = {}; more['env'] = {'A': os.environ['TOKEN']}; B(task_id='t', bash_command='id', **more)",
        "step('t', os.path.expandvars('echo $TOKEN'))",
        "P(task_id='t', python_callable=print, op_args=[dict(os.environ)])",
    ],
)
def test_a_value_that_the_worker_cannot_read_is_not_sent(code, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    sent = in_dag(code, "partial").only
    assert (SECRET in json.dumps(sent.tasks), sent.is_placeholder("t")) == (False, True)


@pytest.mark.parametrize(
    "code",
    [
        "step('t', 'echo a' if os.getenv('STAGE') else 'echo b')",
        "for name in os.getenv('STAGE').split(): step(name, 'echo a # ' + name)",
    ],
)
def test_a_value_that_shapes_the_graph_is_read_once_with_a_finding(code, monkeypatch):
    monkeypatch.setenv("STAGE", "t")
    done = in_dag(code, "partial")
    assert (bool(done.said("read once")), done.only.output("t")) == (True, "a")


@pytest.mark.parametrize(
    ("code", "state"),
    [
        ("B(task_id='t', bash_command=f'echo {TOKEN}')", "converted"),
        ("job('echo ' + TOKEN)", "converted"),
        ("own()", "converted"),
        ("job('echo ' + os.environ['KEPT'].strip())", "left"),
        ("job('echo ' + TOKEN.strip())", "left"),
        ("B(task_id='t', bash_command=COMMAND)", "left"),
    ],
)
def test_no_secret_is_sent_through_a_module(code, state, monkeypatch):
    monkeypatch.setenv("KEPT", SECRET)
    head = "import os\nfrom airflow.sdk import DAG\nfrom airflow.operators.bash import BashOperator as B\n"
    texts = {
        "settings.py": "import os\nTOKEN = os.getenv('KEPT')\nCOMMAND = f'echo {TOKEN}'",
        "jobs.py": f"{head}from settings import TOKEN\ndef job(text): B(task_id='t', bash_command=text)\n"
        "def own(): B(task_id='t', bash_command='echo ' + TOKEN)",
        "d.py": f"{head}from jobs import job, own\nfrom settings import COMMAND, TOKEN\n"
        f"with DAG('d'): {code}",
    }
    report = migrate_folder(texts, "--output=out")["d.py"]
    sent = submit("out/d.py")["d"]
    assert SECRET not in json.dumps(sent.tasks)
    assert ([one["state"] for one in report["tasks"]], sent.state("t")) == ([state], state)
    assert sent.run("t").stdout == ("yes\n" if state == "converted" else "")
