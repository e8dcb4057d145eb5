"""Hands the tasks that did not convert to Airflow, one command each."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bridge.dolphin.problem import END_OF_PROGRAM

_PROGRAM = Path(__file__).with_name("airflow_task.py")
_FIRING = "$[yyyy-MM-dd]T$[HH:mm:ss]+00:00"


@dataclass(frozen=True)
class Airflow:
    """The original DAG: `file` in `folder`, which is given from the converted file `here`."""

    here: str
    folder: str
    file: str
    # Where a task pulls XCom by name, any other may be the one that pushed it.
    all_tasks: bool = False
    # Further folders that the DAG imports from, given from `folder`.
    helpers: Sequence[str] = ()

    def command(self, task: Any) -> str:
        folder = (Path(self.here).parent / self.folder).resolve()
        words = [
            str(folder),
            self.file,
            task.workflow.name,
            task.task_id,
            _FIRING,
            "${system.workflow.instance.id}",
            str(task.map_index),
            *self.helpers,
        ]
        return (
            "command -v airflow >/dev/null || { echo 'airflow is not on the PATH' >&2; exit 1; }\n"
            'export PATH="$(dirname "$(readlink -f "$(command -v airflow)")"):$PATH"\n'
            f"exec python3 - {shlex.join(words)} <<'{END_OF_PROGRAM}'\n"
            f"{_PROGRAM.read_text()}{END_OF_PROGRAM}\n"
        )
