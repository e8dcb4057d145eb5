"""A DAG for each feed of a settings file. Parsing reads that file, and no feed's folder."""

import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG

from bridge.airflow.operators.feeds import AlertOperator, PollOperator
from bridge.feeds.config import Config
from bridge.feeds.locating import config_beside


def feed_dags(
    config: str | os.PathLike[str] | None = None,
    *,
    poke_interval: timedelta | float = 60,
    **dag_options: Any,
) -> list[DAG]:
    """Build the DAG `feed_NAME` for each feed. `dag_options` go to `DAG`.

    `config` is relative to the DAG's file. It defaults to BRIDGE_CONFIG, and then to `fanout.yaml` there.
    `poke_interval` is how often a waiting run lists the folder.
    """
    dag_file = Path(sys._getframe(1).f_code.co_filename)
    settings = Config(config_beside(dag_file, config))
    if isinstance(poke_interval, timedelta):
        poke_interval = poke_interval.total_seconds()
    is_continuous = dag_options.setdefault("schedule", "@continuous") == "@continuous"
    dags = []
    for name in settings.choose():
        defaults: dict[str, Any] = {
            "description": f"Loads the new files of the feed {name}.",
            "tags": ["fanout-bridge", "feed"],
            "start_date": datetime(2020, 1, 1, tzinfo=UTC),  # with none, @continuous makes only one run
            "catchup": False,
            "max_active_runs": 1,
        }
        with DAG(f"feed_{name}", **(defaults | dag_options)) as dag:
            poll = PollOperator(
                task_id="poll",
                feed=name,
                config=str(settings.path),
                poke_interval=poke_interval,
                is_continuous=is_continuous,
            )
            poll >> AlertOperator(task_id="alert", feed=name, config=str(settings.path), retries=0)
        dags.append(dag)
    return dags
