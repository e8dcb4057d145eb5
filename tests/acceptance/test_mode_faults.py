"""Each way of loading, with a worker's process killed while its writes are made and not yet committed."""

import os
import signal
import sys
from pathlib import Path

from bridge import files
from tests.sites import eventually, numbers_file
from tests.transforms import odd_doubled

# A worker that stops for good after its first load, and its first publishing, of each table.
HALTING_WORKER = """
import os, runpy, time
from bridge.destinations.table import SqlTable

def halting(step):
    def run(self, *arguments):
        result = step(self, *arguments)
        try:
            os.symlink(str(os.getpid()), f"{self._table.name}.{step.__name__}")
        except FileExistsError:
            return result
        time.sleep(600)
    return run

SqlTable.write, SqlTable.publish = halting(SqlTable.write), halting(SqlTable.publish)
runpy.run_module("bridge.cli", run_name="__main__")
"""
DYING_UNDO = """
import os, runpy
from bridge.ledger import undoing

undoing.record_undone = lambda *arguments: os.kill(os.getpid(), 9)
runpy.run_module("bridge.cli", run_name="__main__")
"""
OLD = [(1, "old"), (99, "old")]
NEW = [(n, "new") for n in range(2, 30)]
WAYS = {
    "append": ({"max_rejects": 3}, [*OLD, *NEW]),
    "atomic": ({"max_rejects": 3, "atomic": True}, [*OLD, *NEW]),
    "upsert": ({"max_rejects": 1, "mode": "upsert"}, [(1, "last"), OLD[1], *NEW]),
    "replace": ({"max_rejects": 2, "mode": "replace"}, [(1, "first"), *NEW]),
}


def test_a_kill_while_loading_and_another_while_publishing(celery_on, database_url):
    site = celery_on(database_url)
    site.spawn(sys.executable, "-c", HALTING_WORKER, "worker", "--concurrency", 2)
    lines = ["n,v", "1,first", "x,bad", *(f"{n},{v}" for n, v in NEW), "1,last"]
    Path("in.csv").write_text("\n".join(lines))
    for table, (options, expected) in WAYS.items():
        site.sql(f"CREATE TABLE {table}_t (n bigint PRIMARY KEY, v text)")
        site.sql(f"INSERT INTO {table}_t VALUES (1, 'old'), (99, 'old')")
        query = f"SELECT n, v FROM {table}_t ORDER BY n"
        run = site.schedule("in.csv", 10, table=f"{table}_t", **options)
        for step in ("write",) if table == "append" else ("write", "publish"):
            halted = Path(f"{table}_t.{step}")
            eventually(halted.is_symlink)
            assert table == "append" or site.sql(query) == OLD
            os.kill(int(halted.readlink().name), signal.SIGKILL)
        report = run.wait(timeout=120)
        assert site.sql(query) == sorted(expected)
        assert (report.rows_done, report.rows_rejected) == (
            31 - options["max_rejects"],
            options["max_rejects"],
        )


def test_a_kill_in_a_transform_and_another_once_a_column_is_added(celery_on, database_url):
    site = celery_on(database_url)
    site.spawn(sys.executable, "-c", HALTING_WORKER, "worker", "--concurrency", 2)
    site.sql("CREATE TABLE t (shop text)")
    site.sql("INSERT INTO t VALUES ('old')")
    Path("t.write").touch()  # so that it halts only when publishing
    fuse = Path("fuse").resolve()
    fuse.touch()
    Path("a.csv").write_text(f"n,fuse\n1,\n2,\n3,{fuse}\n")
    Path("b.csv").write_text("fuse,n\n,x\n,5\n")
    shaping = {"rename": {"n": "twice"}, "constants": {"shop": "new"}, "types": {"twice": "bigint"}}
    run = site.schedule(
        files("a.csv", "b.csv"),
        2,
        table="t",
        transform=odd_doubled,
        new_columns="add",
        max_rejects=1,
        **shaping,
    )
    eventually(Path("t.publish").is_symlink)
    os.kill(int(Path("t.publish").readlink().name), signal.SIGKILL)
    report = run.wait(timeout=120)
    assert not fuse.exists()
    assert (report.rows, report.rows_done, report.rows_rejected, report.rows_skipped) == (5, 3, 1, 1)
    assert site.sql("SELECT * FROM t ORDER BY 1, 2") == [("new", 2), ("new", 6), ("new", 10), ("old", None)]


def test_kills_in_a_slices_correction_and_in_its_undo(celery_on, database_url):
    site = celery_on(database_url)
    site.spawn(sys.executable, "-c", HALTING_WORKER, "worker", "--concurrency", 2)
    site.sql("CREATE TABLE t (n bigint PRIMARY KEY, day bigint)")
    site.sql("INSERT INTO t VALUES (1, 5), (2, 6), (3, 6)")
    run = site.schedule(
        numbers_file(4, start=3), 2, table="t", mode="replace", where={"day": 6}, lineage=True
    )
    for halted in map(Path, ("t.write", "t.publish")):
        eventually(halted.is_symlink)
        os.kill(int(halted.readlink().name), signal.SIGKILL)
    run.wait(timeout=120)
    corrected = [(1, None), (3, 2), (4, 3), (5, 4), (6, 5)]
    assert site.sql("SELECT n, _line FROM t ORDER BY n") == corrected

    assert site.spawn(sys.executable, "-c", DYING_UNDO, "undo", run.id).wait(120) == -signal.SIGKILL
    assert site.sql("SELECT n, _line FROM t ORDER BY n") == corrected
    site.fanout("undo", run.id)
    assert site.sql("SELECT n, day, _line FROM t ORDER BY n") == [(1, 5, None), (2, 6, None), (3, 6, None)]
