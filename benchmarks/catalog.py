"""How long Airflow takes to parse `daily_incremental` with 1,000 entries: `python -m benchmarks.catalog`.

Each parse is a fork of a process that has imported Airflow and nothing of ours, as in the DAG processor.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parent.parent / "dags/daily_incremental.py"
TARGET_ENTRIES = 1000
TARGET_SECONDS = 2.0

PLAIN = """
from airflow.sdk import DAG, BaseOperator

with DAG("daily_incremental", schedule="@daily"):
    for number in range({entries}):
        BaseOperator(task_id=f"task_{{number}}")
"""


def parse(path: Path, tasks: int) -> tuple[float, float, float]:
    """Seconds to load the file, to load and serialise it, and the CPU's share of the latter."""
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    began, cpu_began = time.perf_counter(), time.process_time()
    bag = DagBag(path)
    loaded = time.perf_counter()
    if bag.import_errors or len(bag.dags["daily_incremental"].tasks) != tasks:
        raise RuntimeError(f"{path} did not give {tasks} tasks: {bag.import_errors}")
    for dag in bag.dags.values():
        DagSerialization.to_dict(dag)
    return loaded - began, time.perf_counter() - began, time.process_time() - cpu_began


def measure(home: Path, entries: int, rounds: int) -> dict[str, list[float]]:
    listed = [{"namespace": f"team.{n // 20}", "pipeline": f"pipeline_{n}"} for n in range(entries)]
    (home / "daily_incremental.json").write_text(json.dumps({"version": 1, "entries": listed}))
    (home / "plain.py").write_text(PLAIN.format(entries=entries))
    os.environ |= {
        "AIRFLOW_HOME": str(home),
        "BRIDGE_CATALOG_URL": str(home),
        "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR",
    }
    import airflow.dag_processing.dagbag
    import airflow.serialization.serialized_objects  # noqa: F401

    files = {"catalog": (EXAMPLE, entries + 1), "plain loop": (home / "plain.py", entries)}
    samples: dict[str, list[tuple[float, float, float]]] = {name: [] for name in files}
    for _ in range(rounds):
        for name, arguments in files.items():
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                samples[name].append(pool.submit(parse, *arguments).result())
    return {
        name: [statistics.median(column) for column in zip(*rows, strict=True)]
        for name, rows in samples.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.catalog", description=__doc__)
    parser.add_argument("--entries", type=int, default=TARGET_ENTRIES)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        medians = measure(Path(home), options.entries, options.rounds)
    print(f"{options.entries:,} entries, medians of {options.rounds}, load average {os.getloadavg()[0]:.1f}")
    for name, (loaded, whole, cpu) in medians.items():
        print(f"{name:<11} loaded in {loaded:.2f} s, serialised too in {whole:.2f} s ({cpu:.2f} s of CPU)")
    seconds = medians["catalog"][1]
    print(f"the catalog takes {seconds / medians['plain loop'][1]:.2f} times as long as the plain loop")
    if options.entries != TARGET_ENTRIES:
        return
    print(f"target, under {TARGET_SECONDS:g} s: {'met' if seconds < TARGET_SECONDS else 'MISSED'}")


if __name__ == "__main__":
    main()
