"""Rule files: the built-in ones, and those written for air2phin."""

from pathlib import Path

import pytest

from bridge.dolphin.convert import convert
from bridge.dolphin.rules import Rules
from bridge.errors import UsageError
from tests.dolphin import built_in_rules, migrate, migrate_folder, submit

CUSTOM = """
name: Notebook
description: Runs a notebook.
migration:
  module:
    - action: replace
      src: [company.NotebookOperator, company.old.NotebookOperator]
      dest: pydolphinscheduler.tasks.shell.Shell
    - action: add
      module: [os.sep]
    - action: remove
      module: company.Kernel
  parameter:
    - {action: replace, src: task_id, dest: name}
    - {action: replace, src: notebook, dest: command}
    - {action: remove, arg: kernel}
    - {action: add, arg: description, default: {type: str, value: 'a "notebook"'}}
    - {action: add, arg: worker_group, default: {type: code, value: "'big' + sep"}}
"""
SOURCE = """
from airflow import DAG
from airflow.operators.bash import BashOperator
from company import Kernel, NotebookOperator

with DAG("d", schedule_interval=None, default_args={DEFAULTS}):
    first = NotebookOperator(task_id="n", kernel=Kernel(), notebook="echo run")
    first >> BashOperator(task_id="b", bash_command="id")
"""


def rules_from(text, **options):
    Path("rule.yaml").write_text(text)
    return Rules(["rule.yaml"], **options)


@pytest.mark.parametrize("rule", built_in_rules().all, ids=lambda rule: rule.name)
def test_the_examples_of_a_built_in_rule(rule):
    assert rule.examples
    for example in rule.examples.values():
        assert convert(example["src"], built_in_rules()).text == example["dest"]


@pytest.mark.parametrize(("defaults", "retries"), [("", 0), ("'retries': 2", 2)])
def test_a_custom_rule_takes_every_action(defaults, retries):
    done = migrate(SOURCE.replace("DEFAULTS", defaults), rules=rules_from(CUSTOM))
    task = done.only.tasks["n"]
    assert (task["description"], task["workerGroup"], task["failRetryTimes"]) == (
        'a "notebook"',
        "big/",
        retries,
    )
    assert (done.only.output("n"), done.only.edges) == ("run", {("n", "b")})
    assert "Kernel" not in done.text


def test_an_argument_that_the_sdk_would_ignore_is_reported():
    source = SOURCE.replace("DEFAULTS", "").replace("kernel=Kernel()", "memory=4")
    assert migrate(source, "partial", rules=rules_from(CUSTOM)).said("memory")


def test_the_same_name_overrides():
    rules = rules_from(CUSTOM.replace("name: Notebook", "name: BashOperator"))
    assert len(rules.all) == len(built_in_rules().all)
    assert migrate(SOURCE.replace("DEFAULTS", ""), "partial", rules=rules).said(
        "airflow.operators.bash.BashOperator"
    )


@pytest.mark.parametrize(
    ("imports", "operator"),
    [
        ("from utils.ops import Mine", "Mine"),
        ("from utils.ops import Mine, NAME", "Mine"),
        ("from utils import Mine", "Mine"),
        ("from utils import ops\nNAME = ops.NAME", "ops.Mine"),
        ("from dags.utils.ops import Mine as Job", "Job"),
    ],
)
def test_a_rule_wins_over_a_module_of_the_folder(imports, operator):
    rule = CUSTOM.replace("name: Notebook\n", "").replace("company.NotebookOperator", "utils.ops.Mine")
    Path("mine.yaml").write_text(rule)
    texts = {
        "utils/__init__.py": "from .ops import Mine",
        "utils/ops.py": "from airflow.sdk import BaseOperator\nNAME = 'n'\nclass Mine(BaseOperator): pass",
        "d.py": f"from airflow.sdk import DAG\n{imports}\nwith DAG('d'):\n"
        f"    {operator}(task_id='n', notebook='echo run')\n"
        f"    {operator}.partial(task_id='each').expand(notebook=['echo a', 'echo b'])",
    }
    report = migrate_folder(texts, "--output=out", "--custom-rules=mine.yaml")["d.py"]
    sent = submit("out/d.py")["d"]
    assert (report["state"], report["findings"]) == ("converted", [])
    assert {name: sent.output(name) for name in sent.tasks} == {"n": "run", "each-0": "a", "each-1": "b"}
    assert Rules(["mine.yaml"]).all[-1].name == "mine"


def test_custom_only_leaves_the_rest_and_says_so():
    rules = rules_from(CUSTOM, custom_only=True)
    done = convert(SOURCE.replace("DEFAULTS", ""), rules)
    assert done.state == "partial"
    assert "from airflow import DAG\nfrom airflow.operators.bash import BashOperator\n" in done.text
    assert 'Shell(name="n", command="echo run"' in done.text
    assert convert(done.text, rules).text == done.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not laid out as a rule"),
        ("name: [", "expected"),
        ("name: x", "'migration' is missing"),
        (CUSTOM.replace("type: code", "type: int"), "not str or code"),
        (CUSTOM.replace("'big' + sep", "1 +"), "default.value"),
        (CUSTOM.replace("action: remove", "action: drop"), "'drop'"),
        (CUSTOM.replace("pydolphinscheduler.tasks.shell.", ""), "needs its module"),
    ],
)
def test_a_bad_rule_names_its_file_and_cause(text, words):
    with pytest.raises(UsageError, match=f"rule.yaml.*{words}"):
        rules_from(text)
