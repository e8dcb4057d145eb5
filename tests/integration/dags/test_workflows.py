"""Workflow classes, in files that Airflow's own parser reads."""

import shutil
import textwrap

import pytest

from devstack.airflow import REPOSITORY
from tests.fixtures.catalog import DagFolder

pytestmark = pytest.mark.xdist_group("workflows")

HEADER = """
from bridge.airflow.dags import workflows
from bridge.airflow.dags.workflows import EmptyOperator as Empty, Task, Workflow
from airflow.providers.standard.operators.bash import BashOperator
"""

GOOD = {
    "family": """
        class Team(Workflow):
            class Meta:
                abstract = True
                schedule_interval = "@daily"
                concurrency = 3
                tags = ["team"]
                default_args = {"owner": "data", "retries": 1}
                extra = {"channel": "#data", "region": "eu"}

        class Parent(Team):
            class Meta:
                dag_id = "named"
            extract = Empty()
            clean = workflows.BashOperator(bash_command="clean", env={"mode": "plain"})
            load = Empty(task_id="load.all")

        class Child(Parent):
            class Meta:
                schedule = None
                default_args = {"retries": 5}
                extra = {"region": "us"}
            report = Empty()
            extract = Task(BashOperator, bash_command="fetch")
            load = None

            @classmethod
            def dependencies(cls, operators):
                super().dependencies(operators)
                operators.clean.env["mode"] = "{channel} {region}".format(**cls.Meta.extra)

        class Sibling(Parent):
            pass

        class Restored(Child):
            load = Empty()

        assert Team.dag is None
        assert Parent.dag.get_task("clean") is not Sibling.dag.get_task("clean")

        def make_workflow(name):
            class Made(Team):
                class Meta:
                    dag_id = name
                only = Empty()
    """,
    "importer": """
        from family import *

        class Grandchild(Parent):
            last = Empty()

        for name in ("made_a", "made_b"):
            make_workflow(name)
    """,
    "mixins": """
        class Base(Workflow):
            class Meta:
                abstract = True
                description = "base"
                max_active_runs = 1
            begin = Empty()

        class Extract(Base):
            class Meta(Base.Meta):
                abstract = True
                default_args = {"owner": "extract"}
            extract = Empty()

        class Load(Base):
            class Meta:
                abstract = True
                description = "load"
                default_args = {"owner": "load", "retries": 2}
            load = Empty()

        class Plain:
            notify = Empty()

        class S3ToHTTPSync(Extract, Load, Plain):
            class Meta(Extract.Meta):
                pass

        class Unlisted(Base):
            class Meta:
                auto_register = False
    """,
    "shapes": """
        from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

        class Diamond(Workflow):
            start = Empty()
            copy = Empty(task_id="left")
            query = Task(SQLExecuteQueryOperator, conn_id="db", sql="select 1")
            end = Empty()

            @classmethod
            def dependencies(cls, operators):
                assert list(operators) == ["start", "copy", "query", "end"]
                operators["start"] >> [operators.copy, operators.query] >> operators.end

        class Orders(Workflow):
            wait = workflows.SourceSensor(source="orders.csv")
            load = workflows.ImportOperator(source="orders.csv", table="orders")

        for name in workflows._HOMES:
            getattr(workflows, name)()
    """,
}

BAD = {
    "misspelt": ("class Meta:\n  shedule = None", "Bad.Meta has no option shedule. Did you mean schedule?"),
    "own_value": ("class Meta:\n  zzz = 1", "no option zzz. Your own values go in Meta.extra"),
    "task_argument": ("class Meta:\n  retries = 1", "put it in Meta.default_args"),
    "abstract_misspelt": ("class Meta:\n  abstract = True\n  catchupp = 1", "Did you mean catchup?"),
    "both_names": ("class Meta:\n  schedule = schedule_interval = None", "both schedule_interval and"),
    "no_dict": ("class Meta:\n  default_args = [1]", "Bad.Meta.default_args must be a dict"),
    "lower_case": ("class meta:\n  schedule = None", "must be spelt Meta"),
    "made": ("a = BashOperator(task_id='a', bash_command='x')", "Bad.a is already made"),
    "mapped": ("a = BashOperator.partial(task_id='a').expand(bash_command=['x'])", "Bad.a is already made"),
    "comma": ("a = Empty(),", "Bad.a is a tuple"),
    "listed": ("a = [Empty(), Empty()]", "Bad.a holds tasks"),
    "uncalled": ("a = workflows.EmptyOperator", "Bad.a is no task yet"),
    "reserved": ("dag = Empty()", "Bad.dag cannot be a task"),
    "same_id": ("a = Empty()\nb = Empty(task_id='a')", "Bad.b: Task id 'a' has already been added"),
    "argument": ("a = workflows.BashOperator()", "Bad.a: missing keyword argument 'bash_command'"),
    "unknown_operator": ("a = workflows.S3Operator()", "workflows.Task(S3Operator, ...)"),
    "no_class": ("a = Task(print)", "takes an operator's class"),
    "no_classmethod": ("def dependencies(cls, operators): pass", "must be a @classmethod"),
    "unknown_task": (
        "a = Empty()\n@classmethod\ndef dependencies(cls, operators): operators.b",
        "there is no task b; the tasks are a",
    ),
}
BAD_FILES = {
    name: (f"class Bad(Workflow):\n{textwrap.indent(body, '    ')}", cause)
    for name, (body, cause) in BAD.items()
} | {
    "hidden": (
        "class A(Workflow):\n  load = Empty()\nclass B(A):\n  def load(self): pass",
        "B.load hides the task A.load",
    ),
    "twice": ("class MyEtl(Workflow): pass\nclass MyETL(Workflow): pass", "second DAG 'my_etl'"),
}


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = DagFolder(tmp_path_factory.mktemp("workflows"))
    shutil.copy(REPOSITORY / "dags/example_workflow.py", folder.path)
    for name, text in (GOOD | {name: text for name, (text, _) in BAD_FILES.items()}).items():
        (folder.path / f"{name}.py").write_text(HEADER + textwrap.dedent(text))
    return folder.parse()


@pytest.fixture
def dags(parsed):
    assert {name: error for name, error in parsed["errors"].items() if name not in BAD_FILES} == {}
    return parsed["dags"]


def chain(*task_ids):
    return {task_id: list(task_ids[place + 1 : place + 2]) for place, task_id in enumerate(task_ids)}


def test_the_example_is_a_chain_of_two(dags):
    assert dags["example_workflow"]["schedule"] == "0 9 * * *"
    assert dags["example_workflow"]["edges"] == chain("do_something_useful", "something_else")


def test_each_workflow_belongs_to_the_file_that_defines_it_and_abstract_ones_to_none(dags):
    assert {dag_id: dag["file"] for dag_id, dag in dags.items()} == {
        "example_workflow": "example_workflow",
        **dict.fromkeys(["named", "child", "sibling", "restored"], "family"),
        **dict.fromkeys(["grandchild", "made_a", "made_b"], "importer"),
        "s3_to_http_sync": "mixins",
        **dict.fromkeys(["diamond", "orders"], "shapes"),
    }


def test_options_are_inherited_under_old_and_new_names(dags):
    parent, child = dags["named"], dags["child"]

    assert (parent["schedule"], parent["max_active_tasks"], parent["tags"]) == ("@daily", 3, ["team"])
    assert (child["schedule"], child["max_active_tasks"], child["tags"]) == (None, 3, ["team"])
    assert (child["tasks"]["clean"]["owner"], child["tasks"]["clean"]["retries"]) == ("data", 5)
    assert dags["sibling"]["default_args"] == {"owner": "data", "retries": 1}


def test_options_follow_the_mro_and_tasks_the_order_written(dags):
    dag = dags["s3_to_http_sync"]

    assert (dag["description"], dag["max_active_runs"]) == ("load", 1)
    assert dag["default_args"] == {"owner": "extract", "retries": 2}
    assert dag["edges"] == chain("begin", "extract", "load", "notify")


def test_a_subclass_adds_replaces_and_removes_tasks(dags):
    assert dags["named"]["edges"] == chain("extract", "clean", "load.all")
    assert dags["child"]["edges"] == chain("extract", "clean", "report")
    assert dags["restored"]["edges"] == chain("extract", "clean", "load", "report")
    assert dags["grandchild"]["edges"] == chain("extract", "clean", "load.all", "last")
    assert dags["child"]["tasks"]["extract"]["bash_command"] == "fetch"


def test_changing_an_operator_changes_no_other_workflow(dags):
    modes = [dags[dag_id]["tasks"]["clean"]["env"]["mode"] for dag_id in ("named", "child", "sibling")]

    assert modes == ["plain", "#data us", "plain"]


def test_dependencies_replaces_the_chain_and_any_provider_works(dags):
    edges = {"start": ["left", "query"], "left": ["end"], "query": ["end"], "end": []}

    assert dags["diamond"]["edges"] == edges
    assert dags["diamond"]["tasks"]["query"]["type"] == "SQLExecuteQueryOperator"


def test_our_own_operators_have_short_names(dags):
    assert dags["orders"]["edges"] == chain("wait", "load")
    assert dags["orders"]["tasks"]["load"]["type"] == "ImportOperator"


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_mistake_is_an_import_error_that_names_it(parsed, name):
    assert BAD_FILES[name][1] in parsed["errors"][name]
