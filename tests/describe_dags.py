"""`python -m tests.describe_dags FOLDER OUTPUT` parses and serialises DAGs as Airflow does."""

import json
import sys
from pathlib import Path

from airflow.dag_processing.dagbag import DagBag
from airflow.serialization.serialized_objects import DagSerialization

OPTIONS = ("schedule", "catchup", "max_active_tasks", "max_active_runs", "description", "default_args")


def describe(dag):
    DagSerialization.to_dict(dag)
    return {
        "file": Path(dag.fileloc).stem,
        "tags": sorted(dag.tags),
        **{name: getattr(dag, name) for name in OPTIONS},
        "edges": {task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks},
        "tasks": {
            task.task_id: {
                "type": task.task_type,
                "retries": task.retries,
                "owner": task.owner,
                **{field: getattr(task, field, None) for field in task.template_fields},
            }
            for task in dag.tasks
        },
    }


folder, output = sys.argv[1:]
sys.path.append(folder)
bag = DagBag(folder)
parsed = {
    "dags": {dag_id: describe(dag) for dag_id, dag in bag.dags.items()},
    "errors": {Path(path).stem: text.strip().splitlines()[-1] for path, text in bag.import_errors.items()},
}
Path(output).write_text(json.dumps(parsed, default=lambda value: getattr(value, "__name__", str(value))))
