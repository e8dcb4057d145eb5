"""Workers are killed and frozen while they publish to DuckDB, and to Delta Lake on S3."""

import os
import signal
import sys
from pathlib import Path

import pytest

from tests.columnar import DeltaLake, DuckDBFile
from tests.sites import eventually, numbers_file


@pytest.mark.parametrize("library", ["duckdb", "delta"])
def test_rows_land_once_or_not_at_all(celery, request, tmp_path, library):
    there = DuckDBFile(tmp_path) if library == "duckdb" else DeltaLake(request.getfixturevalue("s3_url"))
    # Nothing can go past a process that is frozen with DuckDB's lock.
    moment = "sending" if library == "duckdb" else "writing"
    command = sys.executable, "-m", "tests.publishing_faults", "worker", "--concurrency", 3
    celery.workers.append(celery.spawn(*command, env={"FAULTS_FOLDER": str(tmp_path)}))
    source = numbers_file(40)

    def struck(table):
        run = celery.schedule(source, 10, table=table, target=there.target)
        eventually(Path(f"struck-{table}").exists)
        return run

    cancelled = struck(f"cancelled_{moment}")
    assert cancelled.cancel().state == "cancelled"
    tables = [f"frozen_{moment}", "killed_sending", "killed_writing", "killed_committed"]
    for run in list(map(struck, tables)):
        assert run.wait(120).rows_done == 40
    for table in (f"cancelled_{moment}", f"frozen_{moment}"):
        for pid in Path(f"struck-{table}").read_text().split():
            os.kill(int(pid), signal.SIGCONT)
    celery.stop_workers()
    # A cancel drops the new table, unless it had to commit there to fence the frozen attempt.
    assert not there.has(f"cancelled_{moment}") or there.rows(f"cancelled_{moment}") == []
    assert [there.rows(table) for table in tables] == [[(n,) for n in range(40)]] * len(tables)
