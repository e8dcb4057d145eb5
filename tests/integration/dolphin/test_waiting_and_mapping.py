"""Sensors for other DAGs, latest-only operators and mapped tasks."""

import pytest

from tests.dolphin import migrate, migrate_folder, submit

HEAD = """
from datetime import timedelta
from airflow import DAG
from airflow.decorators import task
from airflow.operators.bash import BashOperator as B
from airflow.operators.latest_only import LatestOnlyOperator
from airflow.operators.python import PythonOperator
from airflow.sensors.external_task import ExternalTaskSensor

@task
def add(a, b=0): print(a + b)
"""


def waiting(schedule, delta):
    sensor = f"ExternalTaskSensor(task_id='t', external_dag_id='e', execution_delta=timedelta({delta}))"
    return f"{HEAD}with DAG('d', schedule={schedule!r}): {sensor}"


@pytest.mark.parametrize(
    ("schedule", "delta", "window"),
    [
        ("0 6 * * *", "hours=2", "today"),
        ("0 6 * * *", "hours=6", "today"),
        ("0 6 * * *", "hours=-1", "today"),
        ("0 1 * * *", "hours=2", "last1Days"),
        ("0 6 * * *", "days=2", "last2Days"),
        ("0 6 * * 3", "0", "today"),
        ("0 6 5 * *", "days=1", "last1Days"),
        ("30 * * * *", "minutes=20", "currentHour"),
        ("30 */4 * * *", "minutes=40", "last1Hour"),
        ("0 6 * * *", "days=5", None),
        ("0 6 * * *", "days=-1", None),
        ("0 6 * * 3", "days=7", None),
        ("*/15 * * * *", "minutes=5", None),
    ],
)
def test_a_delta_chooses_the_day_or_hour_of_the_awaited_run(schedule, delta, window):
    done = migrate(waiting(schedule, delta), "converted" if window else "partial", 2)
    if window is None:
        assert done.only.is_placeholder("t")
        return
    (item,) = done.only.tasks["t"]["taskParams"]["dependence"]["dependTaskList"][0]["dependItemList"]
    assert (item["dateValue"], f"{window!r}, not for one of" in done.text) == (window, True)


@pytest.mark.parametrize(
    ("other", "version", "is_safe"),
    [
        ("0 4 * * *", 2, True),
        ("@hourly", 3, False),
        (None, 3, False),
        ("0 4 * * 1", 2, False),
        ("0 4 * * 1", 3, True),
    ],
)
def test_the_schedule_in_another_file_tells_whether_a_wrong_run_could_satisfy(other, version, is_safe):
    texts = {"d.py": waiting("0 6 * * *", "hours=2"), "e.py": f"{HEAD}DAG('e', schedule={other!r})"}
    report = migrate_folder(texts, "--inplace", f"--airflow-version={version}")["d.py"]
    assert ["a wrong run" in one["message"] for one in report["findings"]] == ([] if is_safe else [True])


def test_a_delta_from_pendulum():
    text = "import pendulum" + waiting("0 1 * * *", "hours=2").replace("timedelta(", "pendulum.duration(")
    assert "last1Days" in str(migrate(text, version=2).only.tasks)


def test_latest_only_lets_every_run_through_and_says_so():
    done = migrate(f"{HEAD}with DAG('d', schedule=None): LatestOnlyOperator(task_id='t') >> add(1)")
    assert (done.only.output("t"), done.only.edges, "a backfill" in done.text) == ("", {("t", "add")}, True)


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("add.expand(a=[1, 2], b=(10, 20))", ["11", "21", "12", "22"]),
        ("add.partial(b=5).expand(a=NUMBERS)", ["6", "7"]),
        ("add.expand_kwargs([{'a': 1}, {'a': 1, 'b': 2}])", ["1", "3"]),
        ("B.partial(task_id='add').expand(bash_command=['echo a', 'echo {{ ds }}'])", ["a", "2025-03-01"]),
        ("B.partial(task_id='add').expand_kwargs([{'bash_command': 'echo $A', 'env': {'A': 'a'}}])", ["a"]),
        (
            "PythonOperator.partial(task_id='add', python_callable=show).expand(op_args=[[1], [2], [3]])",
            [*"123"],
        ),
    ],
)
def test_a_literal_list_gives_a_task_for_each_instance(code, printed):
    steps = f"B(task_id='first', bash_command='id') >> {code} >> B(task_id='last', bash_command='id')"
    text = f"{HEAD}NUMBERS = [1, 2]\ndef show(n): print(n)\nwith DAG('d', schedule=None): {steps}"
    report = migrate_folder({"d.py": text}, "--output=out")["d.py"]
    sent, names = submit("out/d.py")["d"], [f"add-{number}" for number in range(len(printed))]
    assert (report["state"], {one["name"] for one in report["tasks"]}) == ("converted", set(sent.tasks))
    assert [sent.output(name) for name in names] == printed
    assert sent.edges == {edge for name in names for edge in (("first", name), (name, "last"))}


def test_on_the_fallback_each_instance_keeps_its_id_and_index():
    text = f"{HEAD}with DAG('d', schedule=None): add(0); add(add.expand(a=[1, 2]))"
    migrate_folder({"d.py": text}, "--output=out", "--fallback=airflow")
    sent = submit("out/d.py")["d"]
    words = sent.body("add__1-1").partition(" <<")[0].split()
    assert (words[-4], words[-1]) == ("add__1", "1")
    assert sent.edges == {("add__1-0", "add__2"), ("add__1-1", "add__2")}
