"""The report says what submitting will do."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from tests.dolphin import migrate_folder, submit

HEAD = """
from airflow.sdk import DAG, TaskGroup, task, teardown
from airflow.providers.standard.operators.bash import BashOperator
def step(name, **options): return BashOperator(task_id=name, bash_command="true")
"""


def test_imports_are_listed_for_their_file_and_summed_up():
    texts = {
        "a.py": f"{HEAD}import json, pendulum\nfrom no_such.sub import x\nwith DAG('a'): step('t')",
        "b.py": f"{HEAD}import lib\nwith DAG('b'): step('t')",
        "lib.py": "import no_such",
        "c.py": f"{HEAD}try: import optional\nexcept ImportError: pass\n"
        "@task\ndef t(): import on_workers\nwith DAG('c'): t()",
        "d.py": f"{HEAD}import broken\nwith DAG('d'): step('t')",
        "broken.py": "def (",
    }
    report = migrate_folder(texts, "--output=out")
    assert {
        name: (report[name]["state"], report[name]["imports"]) for name in ("a.py", "b.py", "c.py", "d.py")
    } == {
        "a.py": ("partial", ["no_such", "pendulum"]),
        "b.py": ("partial", ["no_such"]),
        "c.py": ("converted", ["on_workers"]),
        "d.py": ("partial", []),
    }
    assert [(one["line"], "--helpers" in one["message"]) for one in report["a.py"]["findings"]] == [(6, True)]
    assert report["summary"]["imports"][0] == {"module": "no_such", "files": 3}


@pytest.mark.parametrize(
    ("flags", "result"), [(["-o", "out"], "out/d.py"), ([], "dags/d_dolphin.py"), (["-i"], "dags/d.py")]
)
@pytest.mark.parametrize(
    ("folder", "module"), [("plugins", "jobs"), ("plugins", "plugins.jobs"), ("dags/plugins", "jobs")]
)
def test_a_folder_of_helpers_comes_along(flags, result, folder, module):
    texts = {
        f"../{folder}/jobs.py": HEAD,
        "d.py": f"from airflow.sdk import DAG\nfrom {module} import step\nwith DAG('d'): step('t')",
    }
    assert migrate_folder(texts, "--output=first", path="dags/d.py")["d.py"]["imports"]
    report = migrate_folder({}, *flags, f"--helpers={folder}")["d.py"]
    if "out" in flags:
        shutil.rmtree(folder)
    assert (report["state"], report["imports"], list(submit(result)["d"].tasks)) == ("converted", [], ["t"])


def test_a_folder_of_helpers_inside_another():
    dag = "from airflow.sdk import DAG\nfrom jobs import step\nwith DAG('d'): step('t')"
    migrate_folder({"../plugins/jobs.py": HEAD, "d.py": dag}, "-o", "out", "--helpers=.", "--helpers=plugins")
    assert list(submit("out/d.py")["d"].tasks) == ["t"]


@pytest.mark.parametrize(
    "texts",
    [
        {
            "dags.py": HEAD,
            "d.py": "from airflow.sdk import DAG\nfrom dags import step\nwith DAG('d'): step('t')",
        },
        {
            "lib.py": HEAD,
            "dags.py": "from airflow.sdk import DAG\nfrom dags.lib import step\nwith DAG('d'): step('t')",
        },
    ],
)
def test_a_module_that_is_named_like_its_folder(texts):
    name = list(texts)[-1]
    assert migrate_folder(texts, "--output=out")[name]["state"] == "converted"
    assert list(submit(f"out/{name}")["d"].tasks) == ["t"]


@pytest.mark.parametrize(
    ("code", "is_lower_bound"),
    [
        ("for a in 1, 2:\n        for b in range(3): step(f't{a}{b}')", False),
        ("[step(name) for name in {'a': 1, 'b': 2}]", False),
        ("for name in 'a b c'.split(): step(name)", True),
        ("list(map(step, ['a', 'b']))", True),
    ],
)
def test_a_count_is_true_or_says_that_it_is_a_lower_bound(code, is_lower_bound):
    report = migrate_folder({"d.py": f"{HEAD}with DAG('d'):\n    {code}"}, "--output=out")
    counted, submitted = len(report["d.py"]["tasks"]), len(submit("out/d.py")["d"].tasks)
    assert counted < submitted if is_lower_bound else counted == submitted
    assert report["d.py"]["lower_bound"] == ("lower bound" in report["summary"]["text"]) == is_lower_bound


@pytest.mark.parametrize(
    ("dag", "code", "state"),
    [
        ("", "BashOperator(task_id='t', bash_command='id', trigger_rule='all_done')", "left"),
        ("", "BashOperator(task_id='t', bash_command='id', trigger_rule='all_success')", "converted"),
        ("default_args={'trigger_rule': 'one_success'}", "step('t')", "left"),
        ("", "step('t').as_teardown()", "left"),
    ],
)
def test_a_task_whose_trigger_rule_is_lost_is_left(dag, code, state):
    report = migrate_folder({"d.py": f"{HEAD}with DAG('d', {dag}): {code}"}, "--output=out")["d.py"]
    assert [one["state"] for one in report["tasks"]] == [submit("out/d.py")["d"].state("t")] == [state]


def test_only_a_check_runs_the_results_and_it_counts_what_they_submit():
    mixed = """
from airflow.providers.x import XOperator
open("ran", "w").close()
with DAG("d"):
    for name in "a b c".split():
        step(name) >> XOperator(task_id=f"x{name}")
    XOperator(task_id="alarm", trigger_rule="one_failed")
    BashOperator(task_id="end", bash_command="id", trigger_rule="all_done")
"""
    texts = {"d.py": HEAD + mixed, "e.py": f"{HEAD}with DAG('e'): step(dict()['key'])"}
    flags = ("--output=out", "--fallback=airflow")
    assert (migrate_folder(texts, *flags)["e.py"]["state"], Path("ran").exists()) == ("converted", False)
    report = migrate_folder({}, *flags, "--check")
    sent = submit("out/d.py")["d"]
    assert (
        report["summary"]["tasks"]
        == Counter(map(sent.state, sent.tasks))
        == {"converted": 3, "fallback": 3, "left": 2}
    )
    assert (report["d.py"]["workflows"], report["d.py"]["lower_bound"]) == ({"d": 8}, False)
    assert [one["message"] for one in report["e.py"]["findings"]] == ["submitting fails: KeyError: 'key'"]
