"""What each kind of task sends. Shell and Python bodies are run."""

import textwrap
from pathlib import Path

import pytest
import sqlalchemy

from tests.dolphin import code_of, migrate

HEAD = """
import logging, os
from datetime import datetime, timedelta
from airflow import DAG
from airflow.decorators import task
from airflow.exceptions import AirflowException, AirflowSkipException
from airflow.models import Variable
from airflow.operators.bash import BashOperator
from airflow.operators.python import PythonOperator
from airflow.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.mysql.hooks.mysql import MySqlHook
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.sensors.external_task import ExternalTaskSensor
"""


def in_dag(body, state="converted", *, before="", version=2, schedule="30 2 * * *", dag=""):
    block = f"with DAG('d', schedule={schedule!r}, params={{'table': 'orders', 'rows': 5}}, {dag}) as dag:\n"
    body = textwrap.indent(textwrap.dedent(body), "    ")
    return migrate(f"{HEAD}{textwrap.dedent(before)}\n{block}{body}", state, version)


def bash(command, state="converted", more="", **options):
    return in_dag(f"BashOperator(task_id='t', bash_command={command!r}, {more})", state, **options)


@pytest.mark.parametrize(
    ("macro", "version", "schedule", "value"),
    [
        ("ds", 2, "30 2 * * *", "2025-02-28"),
        ("ds", 1, "30 2 * * *", "2025-02-28"),
        ("ds", 3, "30 2 * * *", "2025-03-01"),
        ("ds", None, None, "2025-03-01"),
        ("ds_nodash", 2, "30 2 * * 6", "20250222"),
        ("ds", 2, "30 2 1 * *", "2025-02-01"),
        ("ts", 2, "30 * * * *", "2025-03-01T01:30:00+00:00"),
        ("ts_nodash", 2, "*/15 * * * *", "20250301T021500"),
        ("next_ds", 2, "30 2 * * 1-6", "2025-03-01"),
        ("prev_ds", 2, "30 2 * * *", "2025-02-27"),
        ("macros.ds_add(ds, 7)", 3, "30 2 * * *", "2025-03-08"),
        ("macros.ds_add('2015-01-06', -5)", None, "30 2 * * 1-5", "2015-01-01"),
        ("macros.ds_format(macros.ds_add('2015-01-06', 1), '%Y-%m-%d', '%d.%m.')", 2, None, "07.01."),
        ("data_interval_end | ds", None, "30 2 * * *", "2025-03-01"),
        (
            "(logical_date - macros.timedelta(hours=3)).strftime('%Y/%m/%d at %H')",
            3,
            None,
            "2025/02/28 at 23",
        ),
        ("task_instance_key_str", 3, None, "d__t__20250301"),
        ("params.table", 2, None, "orders"),
    ],
)
def test_macros(macro, version, schedule, value):
    assert bash(f'echo "{{{{ {macro} }}}}"', version=version, schedule=schedule).only.output("t") == value


def test_a_date_that_depends_on_the_version_asks_for_it():
    assert bash("echo {{ ds }}", "partial", version=None).said("--airflow-version")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo {{ run_id }}", "run_id"),
        ("echo {{ ti.xcom_pull('a') }}", "XCom"),
        ("{% if 1 %}date{% endif %}", "Jinja"),
        ("echo {{ params.other }}", "params.other"),
        ("echo {{ ds }}", "no fixed period"),
        ("table=x; echo ${table}", "would replace"),
        ("echo $[1+2]", "would replace"),
        ("exit 99", "skip"),
        ("ls $AIRFLOW_HOME", "AIRFLOW_HOME"),
        ("missing.sh", "beside the DAG"),
    ],
)
def test_a_command_that_does_not_convert_fails(command, words):
    done = bash(command, "partial", schedule="0 0 * * 1-5")
    assert done.said(words)
    ran = done.only.run("t")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "not converted" in ran.stderr


def test_a_macro_is_found_however_the_command_is_put_together():
    done = in_dag(
        """
        def step(name, text):
            return BashOperator(task_id=name, bash_command=f"echo {text}")
        for name, text in {"good": "{{ ds }}", "bad": RUN}.items():
            step(name, text)
        """,
        "partial",
        before="RUN = '{{ run_id }}'",
    )
    assert done.said("run_id") == ["RUN = '{{ run_id }}'"]
    assert (done.only.output("good"), done.only.is_placeholder("bad")) == ("2025-02-28", True)


@pytest.mark.parametrize(("append", "kept"), [(False, ""), (True, "yes")])
def test_env_replaces_the_environment_unless_appended(append, kept):
    more = "env={'A': \"it's $(id) {{ ds }}\", 'B': '{{ params.table }}'}"
    more += f", append_env={append}, cwd='/'"
    sent = bash('echo "$A|${B}|$KEPT|$PWD"', more=more).only
    assert sent.output("t", table="other") == f"it's $(id) 2025-02-28|other|{kept}|/"


def test_script_files():
    Path("job.sh").write_text('echo "{{ ds }}" \\\n  done\n')
    assert bash("job.sh").only.output("t") == "2025-02-28 done"
    assert bash("echo run.sh").only.output("t") == "run.sh"


def test_a_function_takes_its_arguments_and_what_it_needs_of_the_file():
    sent = in_dag(
        """
        for n in (1, 2):
            PythonOperator(task_id=f"t{n}", python_callable=work, op_args=[n, "a'b"],
                           op_kwargs={"day": "{{ ds }}", "when": datetime(2024, 1, 2)})
            PythonOperator(task_id=f"l{n}", python_callable=lambda n=n: print(n))
        """,
        before="""
        log = logging.getLogger(__name__)
        SEEN = os.environ.get("KEPT", "read too early")
        SIZES = {}
        SIZES["unit"] = 10
        os.environ["SET_ABOVE"] = "set"

        class Scale:
            def of(self, n): return n * SIZES["unit"]

        def work(n: int, text, day, when, **context):
            log.info("logged")
            print(Scale().of(n), text, day, when.year, SEEN, os.environ["SET_ABOVE"])
        """,
    ).only
    assert sent.output("t2") == "20 a'b 2025-02-28 2024 yes set"
    assert "logged" in sent.run("t1").stderr
    assert [sent.output("l1"), sent.output("l2")] == ["1", "2"]


def test_decorators_and_globals_that_a_function_fills():
    sent = in_dag(
        "PythonOperator(task_id='t', python_callable=show)",
        before="""
        SETTINGS = {}

        def load(): SETTINGS["unit"] = 10
        loaded = load()

        def twice(function):
            return lambda: (function(), function())

        @twice
        def show(): print(SETTINGS)
        """,
    ).only
    assert sent.output("t") == "{'unit': 10}\n{'unit': 10}"


def test_taskflow_closures_and_context():
    sent = in_dag(
        """
        def make(name, factor):
            def scaled(n): return n * factor

            @task(task_id=name, retries=4)
            async def show(n, ds=None, logical_date=None, **context):
                print(scaled(n), ds, logical_date.hour, context["params"]["rows"] + 1)

            show(3)
        make("a", 2)
        make("b", 5)

        @dag.task
        def refuse(): raise AirflowException("no rows")
        refuse()
        """
    ).only
    assert [sent.output("a"), sent.output("b", rows="9")] == ["6 2025-02-28 2 6", "15 2025-02-28 2 10"]
    assert sent.tasks["a"]["failRetryTimes"] == 4
    assert "AirflowException: no rows" in sent.run("refuse").stderr


@pytest.mark.parametrize(("more", "value"), [("", "None"), ("provide_context=True", "2025-02-28")])
def test_airflow_1_passes_the_context_only_if_asked(more, value):
    done = in_dag(
        f"PythonOperator(task_id='t', python_callable=lambda ds=None: print(ds), {more})", version=1
    )
    assert done.only.output("t") == value


@pytest.mark.parametrize(
    ("function", "words"),
    [
        ("def f(ti): ti.xcom_push('a', 1)", "XCom"),
        ("def f(**c): print(c['dag_run'].conf)", "dag_run"),
        ("def f(**c): print(c)", "whole context"),
        ("def f(logical_date): logical_date.subtract(days=1)", "subtract"),
        ("def g(): raise AirflowSkipException\ndef f(): g()", "needs Airflow"),
        ("def f():\n    from airflow.sdk import get_current_context as c\n    c()", "needs Airflow"),
        ("def f(): print(dag.dag_id)", "needs Airflow"),
        ("def f(): print(__file__)", "__file__"),
    ],
)
def test_a_function_that_needs_airflow_fails(function, words):
    done = in_dag("PythonOperator(task_id='t', python_callable=f)", "partial", before=function)
    assert done.said(words), done.findings
    assert done.only.is_placeholder("t")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("BashOperator(task_id='t', bash_command=f'echo {datetime.now()}')", "read once"),
        ("PythonOperator(task_id='t', python_callable=print, op_args=[logging.getLogger()])", "plain data"),
        (
            "BashOperator(task_id='t', bash_command='echo', retries=int(Variable.get('n', '1')))",
            "AIRFLOW_VAR_N",
        ),
        (
            "BashOperator(task_id='t', bash_command=Variable.get('c', deserialize_json=True)['a'])",
            "AIRFLOW_VAR_C",
        ),
        ("PythonOperator(task_id='t', python_callable=lambda: Variable.set('a', 1))", "only get"),
        ("PythonOperator(task_id='t', python_callable=lambda: MySqlHook().bulk_load('a', 'b'))", "bulk_load"),
        ("SQLExecuteQueryOperator(task_id='t', conn_id='db', sql='SELECT %s', parameters=[1])", "parameters"),
        ("TriggerDagRunOperator(task_id='t', trigger_dag_id='e', conf={'a': 1})", "conf"),
        (
            "ExternalTaskSensor(task_id='t', external_dag_id='e', execution_delta=timedelta(5))",
            "execution_delta",
        ),
        ("HttpOperator(task_id='t', data={'form': 1})", "data converts"),
    ],
)
def test_what_else_is_reported(code, words):
    done = in_dag(code, "partial")
    assert done.said(words) == [code]
    assert list(done.only.tasks) == ["t"]


def test_variables_are_parameters_that_are_read_when_the_task_runs():
    sent = in_dag(
        """
        BashOperator(task_id="shell", bash_command=f"echo {REGION} {Variable.get('bucket')}")
        PythonOperator(task_id="python", python_callable=show, op_args=[REGION])
        """,
        before="""
        REGION = Variable.get("region", default_var="eu")

        def show(given):
            limits = Variable.get("limits", deserialize_json=True)
            print(given, REGION, limits["rows"], Variable.get("x", None))
        """,
    ).only
    assert sent.output("shell", bucket="b") == "eu b"
    assert sent.output("python", region="us", limits='{"rows": "it\'s"}') == "us us it's None"
    for name, missing in (("shell", "bucket"), ("python", "limits")):
        ran = sent.run(name)
        assert ran.returncode == 1
        assert f"set the parameter {missing}" in ran.stderr


@pytest.mark.parametrize(("hook", "server"), [("PostgresHook", "postgres_url"), ("MySqlHook", "mariadb_url")])
def test_hooks_reach_their_datasource(hook, server, request):
    url = sqlalchemy.make_url(request.getfixturevalue(server))
    sent = in_dag(
        f"""
        @task
        def load():
            hook = {hook}("shop")
            hook.run("CREATE TABLE t (n int, s text)")
            hook.insert_rows("t", [(1, "it's"), (2, None)], target_fields=["n", "s"])
            rows = hook.get_records("SELECT s FROM t WHERE n = %s", [1])
            print(list(rows), hook.get_first("SELECT count(*) FROM t"))
        load()
        """
    ).only
    settings = {"jdbcUrl": f"jdbc:x://{url.host}:{url.port}", "database": url.database, "user": url.username}
    gateway = f"""
import json, py4j.java_gateway
from unittest import mock
server = mock.Mock(**{{"getGatewayVersion.return_value": None}})
py4j.java_gateway.JavaGateway = lambda **_: mock.Mock(entry_point=server)
from pydolphinscheduler.models.datasource import Datasource
found = Datasource(None, "shop", json.dumps({settings | {"password": url.password or ""}!r}))
server.getDatasource = lambda name, kind: {{"shop": found}}[name]
"""
    ran = sent.run("load", prelude=gateway)
    assert ran.stdout == '[("it\'s",)] (2,)\n', ran.stderr


def test_sql():
    Path("load.sql").write_text("-- Daily\nINSERT INTO {{ params.table }} SELECT '{{ ds }}'")
    sent = in_dag(
        """
        SQLExecuteQueryOperator(task_id="write", sql=["TRUNCATE t", "load.sql"])
        SQLExecuteQueryOperator(task_id="read", conn_id="other", sql="\\n  select 1;")
        """,
        dag="default_args={'conn_id': 'shop'}",
    ).only
    write, read = (sent.tasks[name]["taskParams"] for name in ("write", "read"))
    assert write["sql"] == "-- Daily\nINSERT INTO orders SELECT '$[yyyy-MM-dd-1]'"
    assert (write["preStatements"], write["sqlType"], write["datasource"]) == (
        ["TRUNCATE t"],
        "1",
        code_of("shop"),
    )
    assert (read["sqlType"], read["datasource"]) == ("0", code_of("other"))


def test_http_and_other_workflows():
    done = in_dag(
        """
        HttpOperator(task_id="post", http_conn_id="api", endpoint="/day/{{ ds }}",
                     data="{}", headers={"A": "b"})
        HttpOperator(task_id="get", method="GET", data={"q": 1})
        TriggerDagRunOperator(task_id="start", trigger_dag_id="e")
        ExternalTaskSensor(task_id="wait", external_dag_id="e", external_task_id="x", timeout=600)
        DAG("e", schedule=None)
        """
    )
    assert list(done.workflows) == ["e", "d"]
    tasks = done.workflows["d"].tasks
    post, get, start, wait = (task["taskParams"] for task in tasks.values())
    assert (post["url"], post["httpMethod"], post["httpBody"]) == ("${api}/day/$[yyyy-MM-dd-1]", "POST", "{}")
    assert post["httpParams"] == [{"prop": "A", "httpParametersType": "HEADERS", "value": "b"}]
    assert get["httpParams"] == [{"prop": "q", "httpParametersType": "PARAMETER", "value": "1"}]
    assert start["processDefinitionCode"] == code_of("e")
    (item,) = wait["dependence"]["dependTaskList"][0]["dependItemList"]
    assert (item["depTaskCode"], item["dateValue"], tasks["wait"]["timeout"]) == (
        code_of("e", "x"),
        "today",
        10,
    )
