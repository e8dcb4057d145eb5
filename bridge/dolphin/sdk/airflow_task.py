"""Runs one task of a DAG with Airflow's own command, and exits with 1 unless it succeeded.

The source of this file is the body of each task on the fallback, so workers need only Airflow.
"""

import importlib
import os
import sys
import time
from pathlib import Path
from typing import Any

EVENTS = ("execute", "success", "retry", "failure", "skipped")


def load(module: str) -> Any:
    """Airflow reads its settings when it is imported, and its releases differ in what they hold."""
    return importlib.import_module("airflow." + module)


def open_run(path: str, dag_id: str, firing: str, run_id: str, is_old: bool) -> Any:
    """The DAG, its stored form and its run. The tasks of a firing share the run, and so their XCom."""
    cli = load("utils.cli")
    dag = cli.get_dag(path, dag_id) if is_old else cli.get_bagged_dag(None, dag_id, path)
    stored = dag if is_old else cli.get_db_dag(None, dag_id)
    fired = importlib.import_module("pendulum").parse(firing)
    # Left to itself, the command would give the interval before this one.
    interval = stored.timetable.infer_manual_data_interval(run_after=fired)
    date = {"execution_date" if is_old else "logical_date": interval.start}
    find = load("models.dagrun").DagRun.find
    if found := find(dag_id=dag_id, run_id=run_id) or find(dag_id=dag_id, **date):
        return dag, stored, found[0]
    types = load("utils.types")
    more = {} if is_old else {"run_after": fired, "triggered_by": types.DagRunTriggeredByType.CLI}
    # A finished run, so that no scheduler takes it up.
    state = load("utils.state").DagRunState.SUCCESS
    return (
        dag,
        stored,
        stored.create_dagrun(
            run_id=run_id,
            run_type=types.DagRunType.MANUAL,
            state=state,
            data_interval=interval,
            **date,
            **more,
        ),
    )


def adapt(task: Any) -> None:
    """Take from the task what only a scheduler could serve."""
    settings = getattr(task, "partial_kwargs", None)  # A mapped task keeps its arguments there.
    if settings is None:
        settings = vars(task)
    # Nothing would wake a task that gives up its worker.
    for name, waiting, staying in (("mode", "reschedule", "poke"), ("deferrable", True, False)):
        if settings.get(name) == waiting:
            settings[name] = staying
    # Airflow does not know which try this is, so it would tell of a retry where the task has failed for good.
    for name in ("email", *(f"on_{event}_callback" for event in EVENTS)):
        if settings.get(name):
            print(f"{name} of {task.task_id} is left out on the fallback")
            settings[name] = []


def expand(task: Any, run: Any, is_old: bool) -> None:
    """Make the instances of a mapped task, as a scheduler does once their input is there."""
    with load("utils.session").create_session() as session:
        if is_old:
            task.expand_mapped_task(run.run_id, session=session)
        else:
            load("models.taskmap").TaskMap.expand_mapped_task(task, run.run_id, session=session)


def main(
    folder: str, file: str, dag_id: str, task_id: str, firing: str, instance: str, index: str, *helpers: str
) -> None:
    """An `index` of -1 stands for all instances of the task."""
    root = Path(os.environ.get("BRIDGE_AIRFLOW_DAGS") or folder).absolute()
    path = root / file
    if not path.is_file():
        sys.exit(f"{path} is missing: copy the DAG folder to this worker, and name it in BRIDGE_AIRFLOW_DAGS")
    os.environ.update(AIRFLOW__CORE__DAGS_FOLDER=str(root), AIRFLOW__CORE__LOAD_EXAMPLES="False")
    # Or a file that reads a Variable while it loads would not find those in the database.
    os.environ["_AIRFLOW_PROCESS_CONTEXT"] = "server"
    sys.path += map(str, (root, path.parent, root.parent, *(root / one for one in helpers)))
    is_old = load("version").version.startswith("2.")
    load("utils.db").check_and_run_migrations()
    # In a run that was started by hand, each task is given another time.
    run_id = "dolphin__" + (instance if instance.isdigit() else firing)
    for last in (False, False, True):
        try:
            dag, stored, run = open_run(str(path), dag_id, firing, run_id, is_old)
            break
        except importlib.import_module("sqlalchemy.exc").DBAPIError:  # Another task got there first.
            if last:
                raise
            time.sleep(1)
    task = dag.get_task(task_id)
    adapt(task)

    def instances(*names: str) -> list[Any]:
        found = [one for one in run.get_task_instances() if one.task_id in names]
        return [one for one in found if one.task_id != task_id or int(index) in (-1, one.map_index)]

    # A retry goes on with the instances that did not succeed. Any other state is left from an earlier try.
    failed = [one for one in instances(task_id) if one.state != "success"]
    for one in (*(failed or instances(task_id)), *instances(*task.downstream_task_ids)):
        if one.state:
            one.set_state(None)
    if index == "-1" and task.get_needs_expansion():
        expand(stored.get_task(task_id), run, is_old)
    words = ["tasks", "run", "--raw", "--interactive"] if is_old else ["tasks", "test"]
    for number in sorted(one.map_index for one in instances(task_id) if not one.state):
        given = [*words, f"--map-index={number}", dag_id, task_id, run.run_id]
        args = load("cli.cli_parser").get_parser().parse_args(given)
        args.func(args, dag=dag)
    states = {one.state for one in instances(task_id)} - {"removed"}
    if not states or states - {"success", "skipped"}:
        sys.exit(f"{task_id} did not succeed: {', '.join(sorted(map(str, states)))}")
    after = {one.state for one in instances(*task.downstream_task_ids)}
    if after and "skipped" in states | after:
        sys.exit(f"Airflow would skip tasks after {task_id}, and DolphinScheduler cannot skip")


if __name__ == "__main__":
    main(*sys.argv[1:])
