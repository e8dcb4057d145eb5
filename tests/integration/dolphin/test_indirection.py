"""Values that reach a DAG or a task by a detour, and what a file does while it loads."""

from pathlib import Path

import pytest

from tests.dolphin import code_of, migrate

HEAD = """
import os, pendulum
from datetime import datetime
from airflow.sdk import DAG, Label, TaskGroup, Variable, dag, task
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator as B
from airflow.providers.standard.operators.python import PythonOperator as P
def step(name): return B(task_id=name, bash_command="true")
"""


def run(code, state="converted"):
    return migrate(HEAD + code, state)


@pytest.mark.parametrize(
    "code",
    [
        "C = {'schedule': '@hourly'}\nDAG('d', **C)",
        "C = dict(dag_id='d', schedule='@hourly', start_date=datetime(2024, 1, 1))\nDAG(**C)",
        "C = dict(dag_id='d', schedule='@hourly')\n@dag(**C)\ndef f(): pass\nf()",
        "WHEN = '@hourly'\nDAG('d', schedule=WHEN)",
        "DAG('d', schedule='@hourly', start_date=pendulum.today('UTC').add(days=-1))",
    ],
)
def test_a_schedule_by_a_detour(code):
    sent = run(code).workflows["d"]
    assert (sent.schedule["crontab"], sent.schedule["timezoneId"]) == ("0 0 * * * ? *", "UTC")
    assert not sent.online


def test_a_function_that_may_return_nothing_gives_no_schedule():
    done = run(
        "def when():\n    if os.getenv('UNSET'): return '@daily'\nDAG('d', schedule=when())", "partial"
    )
    assert done.only.schedule is None


def test_a_schedule_that_is_changed_under_another_name():
    code = "C = {'a': {'at': '@daily'}}\nc = C['a']\nc['at'] = '@hourly'\nDAG('d', schedule=C['a']['at'])"
    assert run(code, "partial").only.schedule["crontab"] == "0 0 * * * ? *"


def test_the_name_of_a_template_file_serves_for_more():
    for name in "ab":
        Path(f"{name}.sh").write_text(f"echo {name} {{{{ ds }}}}\n")
    sent = run("with DAG('d'):\n    for f in ['a.sh', 'b.sh']: B(task_id=f[:-3], bash_command=f)").only
    assert {name: sent.output(name) for name in sent.tasks} == {"a": "a 2025-03-01", "b": "b 2025-03-01"}


def test_a_function_sees_what_it_would_in_airflow():
    sent = run("""
READERS, names = {}, []
def register(function): READERS[function.__name__] = function

@register
def csv(): return "read"

def show(keys): print(READERS["csv"](), names, list(keys))

@dag
def d():
    P(task_id="show", python_callable=show, op_kwargs={"keys": {"k": 1}.keys(), "unused": 2})
    for n in (1, 2):
        @task
        def late(): print(n, limit)
        names.append(n)
        late()
    limit = 3
d()
""").only
    assert [sent.output("show"), sent.output("late")] == ["read [1, 2] ['k']", "2 3"]


def test_a_task_may_fill_a_global():
    code = "S = {}\ndef note(into): into['a'] = 1\n@task\ndef t(): note(S); print(S)\nwith DAG('d'): t()"
    assert run(code).only.output("t") == "{'a': 1}"


def test_a_helper_takes_each_dags_own_connection():
    done = run("""
from airflow.providers.postgres.operators.postgres import PostgresOperator
def load(): PostgresOperator(task_id="a", sql="SELECT 1")
with DAG("d", default_args={"postgres_conn_id": "shop"}): load()
with DAG("e"): load()
""")
    sources = [sent.tasks["a"]["taskParams"]["datasource"] for sent in done.workflows.values()]
    assert sources == [code_of("shop"), code_of("postgres_default")]


def test_submitting_does_not_run_the_files_main_block():
    run("with DAG('d'): step('a')\nif __name__ == '__main__':\n    open('ran', 'w').close()")
    assert not Path("ran").exists()


def test_edges_that_are_drawn_from_the_graph_so_far():
    done = run(
        """
with DAG("d") as d:
    step("a").set_downstream(task_or_task_list=step("b"))
    d.leaves >> step("c")
    [t for t in d.tasks if not t.upstream_task_ids] >> step("e")
""",
        "partial",
    )
    assert done.only.edges == {("a", "b"), ("b", "c"), ("a", "e")}


VARIABLE = "B(task_id='{}', bash_command='echo ' + Variable.get('n', '{}'))"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("f = lambda c: B(task_id='a', bash_command=c)\nwith DAG('d'): f('{{ run_id }}')", "run_id"),
        (
            "class K:\n    def f(self, c): B(task_id='a', bash_command=c)\n"
            "with DAG('d'): K().f('{{ run_id }}')",
            "run_id",
        ),
        (
            "class K:\n    def __init__(self, c): self.c = c\n"
            "    def f(self): B(task_id='a', bash_command=self.c)\n"
            "with DAG('d'): K('{{ run_id }}').f()",
            "run_id",
        ),
        (f"with DAG('d', params={{'n': 1}}): {VARIABLE.format('a', 1)}", "one parameter"),
        (f"with DAG('d'): {VARIABLE.format('a', 1)}; {VARIABLE.format('b', 2)}", "another default"),
        (f"with DAG('d'): {VARIABLE.format('a', 1)}; B(task_id='b', bash_command='echo ${{n}}')", "replace"),
        ("with DAG('d') as d: P(task_id='a', python_callable=print, op_args=[d])", "cannot be sent"),
        (
            "@dag\ndef d():\n    h = PostgresHook()\n    P(task_id='a', python_callable=lambda: h)\nd()",
            "a hook",
        ),
        ("with DAG('d'): P(task_id='a', python_callable=lambda: globals()['step'])", "through globals"),
        ("with DAG('d'): P(task_id='a', python_callable=lambda: os.getenv('AIRFLOW_HOME'))", "only Airflow"),
        ("os.environ['A'] = 'b'\nwith DAG('d'): step('a')", "process that submits"),
        (
            "@dag\ndef d():\n    os.environ['A'] = 'b'\n    P(task_id='a', python_callable=lambda: 1)\nd()",
            "submits",
        ),
        ("with DAG('d'): setattr(step('a'), 'retries', 3)", "afterwards"),
        ("with DAG('d'):\n    t = step('a')\n    t.env['A'] = t.owner", ".env"),
        ("a, b = DAG('a'), DAG('b')\nstep('a')", "outside any DAG"),
        ("def tune(a): a['pool'] = 'db'\nA = {}\ntune(A)\nDAG('d', default_args=A)", "cannot be checked"),
        (
            "C = {'a': {'run': 'echo'}}\nfor c in C.values(): c['run'] += '{{ run_id }}'\n"
            "with DAG('d'): B(task_id='a', bash_command=C['a']['run'])",
            "run_id",
        ),
        (
            "def before(day): return (day - day.resolution).to_date_string()\n"
            "with DAG('d'): P(task_id='a', python_callable=lambda logical_date: before(logical_date))",
            "plain datetimes",
        ),
        ("if __name__ == '__main__':\n    DAG('d')", "never made"),
        (
            "with DAG('d'):\n    with TaskGroup('g'): a = B(task_id='a', bash_command='true')\n"
            "    a >> Label('l') >> B(task_id='b', bash_command='true')",
            "whole group",
        ),
    ],
)
def test_what_is_reported(code, words):
    assert run(code, "partial").said(words)


def test_a_bare_date_differs_between_releases_of_airflow_2():
    head = "from airflow import DAG\nfrom airflow.operators.bash import BashOperator\n"
    code = "with DAG('d', schedule=None): BashOperator(task_id='a', bash_command='echo {{ execution_date }}')"
    assert migrate(head + code, "partial", version=2).said("add | ts")
    assert migrate(head + code, version=1).only.output("a") == "2025-03-01T02:30:00+00:00"
