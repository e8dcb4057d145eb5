"""Runs `ImportOperator` as a task would, with no server, and writes what came of it to results.json."""

import collections
import json
from pathlib import Path
from types import SimpleNamespace

from airflow.sdk import DAG, Asset
from airflow.sdk.exceptions import AirflowException

from bridge import UsageError, files, get_import, poll
from bridge.airflow.dags import daily_import_dag
from bridge.airflow.operators import ImportOperator

ASSET = Asset("loaded")


def attempt(table, source, **arguments):
    if "feed" not in arguments:
        arguments |= {"table": table, "backend": "local"}
    with DAG("d") as dag:
        task = ImportOperator(task_id=table, source=source, wait=False, outlets=[ASSET], **arguments)
    dag.fileloc = str(Path("dags/d.py").absolute())
    ti = SimpleNamespace(dag_id="d", run_id="r", task_id=table, map_index=-1, xcom_push=lambda *_: None)
    events = collections.defaultdict(lambda: SimpleNamespace(extra={}))
    try:
        report = task.execute({"ti": ti, "outlet_events": events})
    except AirflowException as error:
        return {"failure": str(error)}
    ended = get_import(report["id"]).wait()
    return {
        "report": report,
        "counts": [ended.rows, ended.rows_done, ended.rows_skipped],
        "event": events[ASSET].extra,
    }


def mistake(**arguments):
    try:
        daily_import_dag("feed", source="a.csv", **arguments)
    except UsageError as error:
        return str(error)


if __name__ == "__main__":
    rows = [{"n": 1}, {"n": 2}]
    Path("ragged.csv").write_text("a,b\n1,2\n3,4,5\n")
    Path("twins.csv").write_text("a,a\n1,2\n")
    wait = daily_import_dag("feed", source="a.csv", table="t").get_task("wait_for_file")
    Path("parts").mkdir()
    for n in (1, 2):
        Path(f"parts/{n}.csv").write_text(f"n\n{n}\n")
    Path("dags/fanout.yaml").write_text(
        'defaults: {source: ../parts, files: "{part}.csv", table: fed, backend: local, settle: 0}\n'
        'feeds: {parts: {constants: {part: "{part}"}}, elsewhere: {database_url: "sqlite:///other.db"}}'
    )
    shaping = {"transform": "tests.transforms:odd_doubled", "rename": {"n": "m"}, "types": {"m": "bigint"}}
    folders = daily_import_dag("folders", source="{{ ds }}", marker="DONE", table="t", tags=["x"], **shaping)
    results = {
        "shaped": attempt("shaped", files("parts"), constants={"shop": "north"}, expect_rows=2, **shaping),
        "short": attempt("short", files(glob="parts/*.csv"), min_rows=3),
        "slices": [
            attempt("sliced", [{"n": n}], mode="replace", where={"day": "x"}, if_changed=choice)
            for n, choice in ((1, "refuse"), (2, "refuse"), (2, "replace"))
        ],
        "mistakes": [
            mistake(table="t", if_changed="replace"),
            mistake(table="t", day_column="day", if_changed="load"),
            mistake(table="t", day_column="day", mode="upsert"),
            mistake(handler="tests.handlers:echo", day_column="day"),
        ],
        "daily_options": folders.get_task("load").options,
        "daily_wait": [getattr(folders.get_task("wait_for_file"), name) for name in ("source", "marker")],
        "of_feed": attempt("of_feed", "parts/1.csv", feed="parts"),
        "polled": [(result.file, result.import_id) for result in poll("parts", config="dags/fanout.yaml")],
        "other_ledger": attempt("other_ledger", "parts/1.csv", feed="elsewhere"),
        "first": attempt("rows", rows),
        "same": attempt("rows", rows),
        "reordered": attempt("rows", rows[::-1]),
        "changed": attempt("rows", [{"n": 1}, {"n": 3}]),
        "chosen": attempt("rows", [{"n": 1}, {"n": 3}], if_changed="load"),
        "ragged": attempt("ragged", "ragged.csv"),
        "warned": attempt("twins", "twins.csv"),
        "wait_pushes_its_source": wait.do_xcom_push,
    }
    Path("results.json").write_text(json.dumps(results))
