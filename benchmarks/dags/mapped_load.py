"""The same load with Airflow's own fan-out: cut the file, then a mapped task and a COPY for each piece."""

import csv
import itertools
import os
from pathlib import Path

from airflow.sdk import DAG, task

CHUNK_SIZE = 3000


@task
def cut(params: dict[str, str] | None = None) -> list[str]:
    assert params
    pieces = []
    with Path(params["path"]).open(newline="", encoding="utf-8") as source:
        rows = itertools.islice(csv.reader(source), 1, None)
        while chunk := list(itertools.islice(rows, CHUNK_SIZE)):
            pieces.append(f"{params['path']}.{len(pieces)}")
            with Path(pieces[-1]).open("w", newline="", encoding="utf-8") as piece:
                csv.writer(piece).writerows(chunk)
    return pieces


@task
def load(piece: str) -> None:
    import psycopg

    with (
        psycopg.connect(os.environ["BRIDGE_DATABASE_URL"]) as connection,
        connection.cursor().copy("COPY orders FROM STDIN CSV") as copy,
    ):
        copy.write(Path(piece).read_bytes())


with DAG("mapped_load", schedule=None, params={"path": ""}, is_paused_upon_creation=False):
    load.expand(piece=cut())
