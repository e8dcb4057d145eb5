"""DAGs, their edges, schedules and settings, as the SDK would send them."""

from pathlib import Path

import pytest

from tests.dolphin import migrate

HEAD = """
import pendulum
from datetime import datetime, timedelta, timezone
from airflow import DAG
from airflow.decorators import dag, task, task_group
from airflow.models.baseoperator import BaseOperator, chain, cross_downstream
from airflow.operators.bash import BashOperator
from airflow.operators.empty import EmptyOperator as E
from airflow.utils.task_group import TaskGroup
"""


def edges(text):
    return {tuple(edge.split(">")) for edge in text.split()}


def dag_with(arguments, state="converted", version=2, task=""):
    return migrate(f"{HEAD}with DAG('d', {arguments}):\n    E(task_id='a', {task})\n", state, version)


@pytest.mark.parametrize(
    "source",
    [
        HEAD + "with DAG('d', schedule=None): E(task_id='a') >> E(task_id='b')",
        HEAD
        + "d = DAG(dag_id='d', schedule=None)\nE(task_id='b', dag=d).set_upstream(E(task_id='a', dag=d))",
        HEAD
        + "d = DAG('d', schedule=None)\nwith d, open(__file__) as f:\n    E(task_id='b') << E(task_id='a')",
        HEAD + "@dag(schedule=None)\ndef d():\n    E(task_id='a') >> E(task_id='b')\nd()",
        HEAD + "@dag('d', schedule=None)\ndef f(n=1):\n    E(task_id='a') >> E(task_id='b')\nf().test()",
        HEAD + "def f(n):\n    with DAG(n, schedule=None):\n        E(task_id='a') >> E(task_id='b')\nf('d')",
        HEAD
        + "Shell = Workflow = submit = 1\nwith DAG('d', schedule=None): E(task_id='a') >> E(task_id='b')",
        """
        import airflow, os
        from airflow.operators import dummy_operator as ops
        with airflow.models.DAG("d", schedule_interval=None) as dag:
            ops.DummyOperator(task_id="a") >> ops.DummyOperator(task_id="b")
        """,
        """
        try:
            from airflow.sdk import DAG as Flow
        except ImportError:
            from airflow.models.dag import DAG as Flow
        from airflow.operators.empty import *
        with Flow("d"):
            é = EmptyOperator(task_id="a"); é >> EmptyOperator(task_id="b")
        """,
    ],
)
def test_each_way_to_write_a_dag(source):
    done = migrate(source)
    assert done.workflows["d"].edges == edges("a>b")
    assert "from airflow" not in done.text


def test_lists_chains_loops_and_groups():
    sent = migrate(
        HEAD
        + """
@task
def t(n=0): pass

@task_group
def pair():
    t() >> t()

with DAG("d", schedule=None):
    a, b, c, d, e = [E(task_id=name) for name in "abcde"]
    chain(a, [b, c], [d, e])
    with TaskGroup("g") as g:
        with TaskGroup("in") as inner:
            for n in range(2):
                E(task_id=f"x{n}")
        with TaskGroup("flat", prefix_group_id=False) as flat:
            E(task_id="y")
        inner >> flat
    [d, e] >> g >> pair()
    cross_downstream([a], [t.override(task_id="z")(1), t(2)])
    pair()
"""
    ).only
    assert sent.edges == edges(
        "a>b a>c b>d c>e d>g.in.x0 d>g.in.x1 e>g.in.x0 e>g.in.x1 g.in.x0>y g.in.x1>y y>pair.t "
        "pair.t>pair.t__1 a>z a>t pair__1.t>pair__1.t__1"
    )


def test_comments_and_layout_stay():
    done = migrate(
        """\
        # Licence
        from airflow import DAG  # the core
        # Operators
        from airflow.operators.bash import (
            BashOperator,  # for scripts
        )
        from airflow.operators.empty import EmptyOperator  # last

        with DAG(
            "d",  # name
            schedule_interval="@daily",  # nightly
            catchup=False  # none
        ):
            for n in (1,   2):  # two
                EmptyOperator( task_id=f"é{n}" ) >> BashOperator(task_id=f"b{n}", bash_command="date")
        """
    )
    assert done.text.startswith(
        "# Licence\nfrom bridge.dolphin.sdk import Shell, Workflow, submit  # the core\n"
    )
    assert "# Operators\n# for scripts\n# last\n\nwith" in done.text
    assert '    catchup=False,  # none\n    timezone="UTC",\n    online_schedule=False\n):\n' in done.text
    assert 'for n in (1,   2):  # two\n        Shell( name=f"é{n}", command="true" ) >>' in done.text


@pytest.mark.parametrize(
    ("arguments", "crontab", "zone", "start"),
    [
        ("schedule_interval='30 2 * * *', start_date=datetime(2024, 1, 1)", "0 30 2 * * ? *", "UTC", "00:00"),
        (
            "schedule='@hourly', "
            "default_args={'start_date': pendulum.datetime(2024, 1, 1, 5, tz='Asia/Tokyo')}",
            *("0 0 * * * ? *", "Asia/Tokyo", "05:00"),
        ),
        (
            "schedule='0 0 * * 1-5', start_date=datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=2)))",
            *("0 0 0 ? * MON-FRI *", "GMT+02:00", "00:00"),
        ),
        (
            "schedule=timedelta(hours=6), start_date=pendulum.datetime(2024, 1, 1, 10, 15, tz='Asia/Tokyo')",
            *("0 15 1/6 * * ? *", "UTC", "01:15"),
        ),
        ("schedule='@daily', default_args={'start_date': '2024-01-01'}", "0 0 0 * * ? *", "UTC", "00:00"),
        ("default_args={'start_date': '2024-1-1 07:00'}", "0 0 7 * * ? *", "UTC", "07:00"),
        (
            "schedule='@daily', default_args={'start_date': '2024-01-01T03:00:00+02:00'}",
            *("0 0 0 * * ? *", "GMT+02:00", "03:00"),
        ),
        ("start_date=datetime(2024, 1, 1, 7)", "0 0 7 * * ? *", "UTC", "07:00"),
    ],
)
def test_schedules_keep_their_zone_and_start_offline(arguments, crontab, zone, start):
    sent = dag_with(arguments).only
    assert (sent.schedule["crontab"], sent.schedule["timezoneId"], sent.online) == (crontab, zone, False)
    assert sent.schedule["startTime"] == f"2024-01-01 {start}:00"


def test_no_schedule_stays_none():
    assert dag_with("schedule=None").only.schedule is None
    assert dag_with("", version=3).only.schedule is None
    assert dag_with("start_date=datetime(2024, 1, 1)", "partial", version=None).said("--airflow-version")


def test_each_dag_of_a_loop_has_its_own_schedule():
    done = migrate(
        HEAD + "for name, cron in [('a', '@daily'), ('b', '5 * * * *')]:\n"
        "    with DAG(name, schedule=cron):\n        E(task_id='t')"
    )
    assert [sent.schedule["crontab"] for sent in done.workflows.values()] == [
        "0 0 0 * * ? *",
        "0 5 * * * ? *",
    ]


@pytest.mark.parametrize("schedule", ["'@once'", "'0 0 1 * 1'", "timedelta(hours=5)", "[BaseOperator]"])
def test_a_schedule_that_does_not_convert_is_reported_and_left_out(schedule):
    done = dag_with(f"schedule={schedule}, start_date=datetime(2024, 1, 1)", "partial")
    assert done.said("the schedule is not converted")
    assert done.only.schedule is None


def test_a_start_that_cannot_be_read_gives_no_schedule():
    done = dag_with("schedule='@daily', default_args={'start_date': 'next May'}", "partial")
    assert (bool(done.said("YYYY-MM-DD")), done.only.schedule) == (True, None)


def test_retries_delays_and_timeouts_are_inherited():
    sent = migrate(
        HEAD
        + """
ARGS = dict(owner="me", retries=2, retry_delay=timedelta(minutes=10), depends_on_past=False)
with DAG("d", schedule=None, default_args=ARGS, dagrun_timeout=timedelta(hours=2), max_active_runs=1):
    E(task_id="plain")
    E(task_id="own", retries=0, retry_delay=120, execution_timeout=timedelta(hours=1))
    with TaskGroup("g", default_args={"retries": 5}):
        E(task_id="in")
"""
    ).only
    keys = ("failRetryTimes", "failRetryInterval", "timeout", "timeoutNotifyStrategy")
    assert {name: [task[key] for key in keys] for name, task in sent.tasks.items()} == {
        "plain": [2, 10, 0, None],
        "own": [0, 2, 60, "FAILED"],
        "g.in": [5, 10, 0, None],
    }
    assert (sent.timeout, sent.execution_type) == (120, "SERIAL_WAIT")


@pytest.mark.parametrize(
    ("task", "words", "fails"),
    [
        ("on_failure_callback=print", "on_failure_callback", False),
        ("trigger_rule='all_done'", "trigger_rule", False),
        ("trigger_rule='one_failed'", "trigger_rule", True),
        ("retry_delay=timedelta(seconds=30)", "whole minutes", False),
        ("email='me@example.com'", "email", False),
        ("run_as_user='etl'", "run_as_user", True),
        ("**{'pool': 'db'}", "pool", False),
        ("**dict(zip([], []))", "behind **", False),
    ],
)
def test_an_argument_that_does_not_convert_stays_visible(task, words, fails):
    done = dag_with("schedule=None", "partial", task=task)
    assert done.said(words) == [f"E(task_id='a', {task})"]
    assert task in done.text
    assert done.only.is_placeholder("a") == fails


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("a.retries = 3", "setting retries"),
        ("all = {}\nall['a'] = a\nall['a'].bash_command = 'id'", "setting bash_command"),
        ("import os\nDAG('e', schedule=None, params={'a': os.getenv('A')})", "not become a parameter"),
        ("for t in d.tasks: pass", ".tasks"),
        ("d.catchup = True", "setting catchup"),
        ("E(task_id='late')", "outside any DAG"),
        ("@dag(schedule=None)\ndef unused(): pass", "never calls unused"),
        ("DAG('e', schedule='@daily', catchup=True)", "catchup"),
        ("DAG('e', schedule=None, default_args={'sla': timedelta(1)})", "sla"),
        (
            "x = {}\nx['pool'] = 'db'\nDAG('e', schedule=None, default_args=x)",
            "default_args cannot be checked",
        ),
    ],
)
def test_what_else_is_reported(code, words):
    assert migrate(f"{HEAD}d = DAG('d', schedule=None)\na = E(task_id='a', dag=d)\n{code}", "partial").said(
        words
    )


@pytest.mark.parametrize(
    ("opening", "state"),
    [
        ("KW = dict(dag_id='d', schedule='@daily')\nwith DAG(**KW):", "converted"),
        ("KW = {'schedule_interval': '0 0 * * *'}\nwith DAG('d', **KW):", "converted"),
        ("Other = DAG\nwith Other('d', schedule='@daily'):", "partial"),
        ("class Mine(DAG): pass\nwith Mine(dag_id='d', schedule_interval='@daily'):", "partial"),
    ],
)
def test_arguments_that_reach_a_dag_indirectly(opening, state):
    sent = migrate(f"{HEAD}{opening}\n    E(task_id='a')", state).workflows["d"]
    assert (sent.schedule["crontab"], list(sent.tasks)) == ("0 0 0 * * ? *", ["a"])


@pytest.mark.parametrize(
    "call", ["Maker().step('{{ run_id }}')", "group.override(group_id='g')('{{ run_id }}')"]
)
def test_a_macro_is_found_through_methods_and_overrides(call):
    makers = """
class Maker:
    def step(self, text): BashOperator(task_id="a", bash_command=text)

@task_group
def group(text): BashOperator(task_id="b", bash_command=text)
"""
    done = migrate(f"{HEAD}{makers}with DAG('d', schedule=None):\n    {call}", "partial")
    assert done.said("run_id") == [call]


def test_a_dag_from_another_modules_factory_is_not_skipped():
    Path("factory.py").write_text("from airflow import DAG\n")
    assert migrate("from factory import build\nbuild('d')", "partial").said("factory.build") == ["build('d')"]


def test_unconverted_tasks_keep_their_place_and_fail():
    Path("helpers.py").write_text("from airflow.models import Variable\n")
    done = migrate(
        HEAD
        + """
from airflow.providers.ssh.operators.ssh import SSHOperator
from company.operators import LoadOperator
from helpers import notify

class Mine(BashOperator):
    def __init__(self, name, **kwargs):
        super().__init__(task_id="my_" + name, bash_command="date", **kwargs)
        self.name = name

@task
def numbers(): return [1]

@task
def use(n): pass

@task.branch
def choose(): return "ssh"

with DAG("d", schedule=None, default_args={"retries": 3}, on_failure_callback=notify):
    choose() >> SSHOperator(task_id="ssh") >> LoadOperator(task_id="load") >> Mine("own")
    found = numbers()
    use(found)
    use.expand(n=found)
    BashOperator.partial(task_id="each").expand(bash_command=found)
""",
        "partial",
    )
    sent = done.only
    assert sent.edges == edges("choose>ssh ssh>load load>my_own numbers>use numbers>use__1 numbers>each")
    assert [name for name in sent.tasks if sent.run(name).returncode == 0] == ["numbers"]
    assert sent.tasks["ssh"]["failRetryTimes"] == 3
    assert done.said("XCom") == ["use(found)"]
    assert len(done.said("mapping")) == 2
    assert all(map(done.said, ["SSHOperator", "LoadOperator", "subclass", "task.branch", "helpers.notify"]))
