"""TriggerMultiDagRunOperator and its sensors, on a real scheduler, API server and triggerer."""

from types import SimpleNamespace

import pytest

ENDED = ("success", "failed", "skipped", "upstream_failed")
EXAMPLES = ["example_split_rows", "example_handle_rows"]


class Run:
    def __init__(self, airflow, dag_id):
        self.airflow, self.dag_id, self.id = airflow, dag_id, airflow.trigger(dag_id)

    def states(self):
        tasks = self.airflow.api("GET", f"/dags/{self.dag_id}/dagRuns/{self.id}/taskInstances")
        return {
            task["task_id"] + (f"[{task['map_index']}]" if task["map_index"] >= 0 else ""): task["state"]
            for task in tasks["task_instances"]
        }

    def states_once_all_are(self, wanted):
        def settled():
            states = self.states()
            return all(state in wanted for state in states.values()) and states

        return self.airflow.eventually(settled, timeout=250)

    def log(self, task_id):
        folder = self.airflow.home / f"logs/dag_id={self.dag_id}/run_id={self.id}/task_id={task_id}"
        return "".join(path.read_text() for path in folder.rglob("*.log"))


def children(airflow, tag, dag_id="multi_held"):
    return [run for run in airflow.dag_runs("%", dag_id) if run["conf"]["tag"] == tag]


def path_of(run):
    return f"/dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}"


@pytest.fixture(scope="module")
def runs(airflow):
    airflow.wait_for_dags(["multi_create", "multi_wait", "multi_held", "multi_busy", *EXAMPLES])
    for dag_id in EXAMPLES:
        assert airflow.api("GET", f"/dags/{dag_id}")["is_paused"]
        airflow.set_paused(dag_id, False)
    return {dag_id: Run(airflow, dag_id) for dag_id in ("multi_create", "multi_wait", "example_split_rows")}


@pytest.fixture(scope="module")
def created(runs):
    run = runs["multi_create"]
    return SimpleNamespace(id=run.id, log=run.log, states=run.states_once_all_are(ENDED))


@pytest.fixture(scope="module")
def waited(airflow, runs):
    """The tasks' states while every child is queued, and after the children have ended."""
    run = runs["multi_wait"]
    airflow.eventually(lambda: run.states()["time_out"] in ENDED, timeout=250)
    before = run.states_once_all_are((*ENDED, "deferred"))

    good, bad, later, waits, loses, first, second = (
        children(airflow, tag) for tag in ("good", "bad", "later", "waits", "loses", "first", "second")
    )
    airflow.api("DELETE", path_of(loses[0]))
    for child in [bad[1], *second]:
        airflow.api("PATCH", path_of(child), json={"state": "failed"})
    for child in [bad[0], *good, *later, *waits, *first, *children(airflow, "busy", "multi_busy")]:
        airflow.api("PATCH", path_of(child), json={"state": "success"})
    after = run.states_once_all_are(ENDED)
    return SimpleNamespace(before=before, after=after, log=run.log, failed=bad[1], deleted=loses[0])


def test_killed_after_two_of_five_and_retried_in_another_order_it_leaves_five(airflow, created):
    assert created.states["killed"] == "success"
    assert [run["conf"]["n"] for run in children(airflow, "killed")] == [0, 1, 4, 3, 2]


def test_a_run_gets_its_name_its_conf_and_a_logical_date(airflow, created):
    runs, first = children(airflow, "named"), f"mine:1+{created.id}"

    assert {run["dag_run_id"]: run["conf"] for run in runs} == {
        first: {"tag": "named", "run_id": first, "parent": "multi_create"},
        "mine~2": {"tag": "named", "text": "Þóra {{ ds }}"},
    }
    assert all(run["logical_date"] for run in runs)
    assert "'multi_held' is paused" in created.log("named")


def test_no_items_is_logged_and_leaves_nothing_to_wait_for(created):
    assert (created.states["none"], created.states["wait_for_none"]) == ("success", "success")
    assert "No DagRun created" in created.log("none")


def test_a_wrong_item_in_a_list_fails_before_any_run(airflow, created):
    assert created.states["wrong"] == "failed"
    assert "item 3 of python_callable cannot become a DagRun: it is a NoneType" in created.log("wrong")
    assert children(airflow, "wrong") == []


def test_a_conf_at_the_limit_is_stored_and_one_past_it_is_an_error(airflow, created):
    assert created.states["largest"] == "failed"
    assert "its conf is 1,048,577 bytes" in created.log("largest")
    assert len(children(airflow, "largest", "multi_large")) == 1


def test_an_unknown_dag_is_named(created):
    assert created.states["misspelt"] == "failed"
    assert "Airflow has no DAG 'multi_hled': check the id" in created.log("misspelt")


@pytest.mark.parametrize(
    ("task", "before", "after"),
    [
        ("wait_for_good", "deferred", "success"),
        ("wait_for_bad", "deferred", "failed"),
        ("accept_bad", "deferred", "success"),
        ("wait_for_later", "deferred", "success"),
        ("time_out", "failed", "failed"),
        ("waits", "deferred", "success"),
        ("loses", "deferred", "failed"),
        ("until_idle", "deferred", "success"),
        ("until_two", "success", "success"),
        ("group.wait[0]", "deferred", "success"),
        ("group.wait[1]", "deferred", "failed"),
    ],
)
def test_a_wait_is_deferred_and_ends_as_its_own_runs_do(waited, task, before, after):
    assert (waited.before[task], waited.after[task]) == (before, after), waited.log(task.split("[")[0])


def test_the_log_shows_progress_and_names_the_run_at_fault(waited):
    assert "60 of 60 DagRuns have finished" in waited.log("wait_for_good")
    assert f"{waited.failed['dag_run_id']} failed" in waited.log("wait_for_bad")
    assert f"{waited.deleted['dag_run_id']} was deleted" in waited.log("loses")


def test_the_example_hands_every_row_to_one_run(airflow, runs):
    assert runs["example_split_rows"].states_once_all_are(ENDED) == {"fan_out": "success", "wait": "success"}

    handled = airflow.dag_runs("%", "example_handle_rows")
    assert [row["order_id"] for run in handled for row in run["conf"]["rows"]] == list(range(1, 11))
    results = [airflow.result_of(run["dag_id"], run["dag_run_id"], "handle_rows") for run in handled]
    assert [result["rows"] for result in results] == [4, 4, 2]
