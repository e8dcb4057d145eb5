"""A vendor's week through the daily DAG. In each step, the process that writes the table is killed once."""

import contextlib
import json
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.acceptance.airflow.runs import Run
from tests.sites import FANOUT, Site, eventually

MONDAY, TUESDAY, WEDNESDAY, THURSDAY, FRIDAY = (f"2026-01-0{n}" for n in range(5, 10))


class Feed:
    def __init__(self, airflow, site, backend):
        self.airflow, self.site, self.name = airflow, site, f"week_{backend}"
        self.folder = airflow.home / self.name
        self.expected = {}  # by day
        self._lock = zlib.crc32(self.name.encode()) >> 1
        site.sql(f"CREATE TABLE {self.name} (id bigint PRIMARY KEY, email text, day date)")
        site.sql(
            f"CREATE FUNCTION halt_{backend}() RETURNS trigger LANGUAGE plpgsql AS "
            f"$$BEGIN PERFORM pg_advisory_xact_lock_shared({self._lock}); RETURN NULL; END$$"
        )
        site.sql(f"CREATE TRIGGER halt AFTER INSERT ON {self.name} EXECUTE FUNCTION halt_{backend}()")

    def deliver(self, day, ids, name="orders.csv", header="id,email", domain="a.test"):
        """Returns the rows that the table should get."""
        path = self.folder / day / name
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (",".join(str(n) if h == "id" else f"{n}@{domain}" for h in header.split(",")) for n in ids)
        path.write_text("\n".join([header, *lines]))
        os.utime(path, (0, 0))  # a fresh file is left to settle
        (path.parent / "READY").touch()
        return [(n, f"{n}@{domain}", day, name, line) for line, n in enumerate(ids, 2)]

    def run(self, day, **conf):
        return Run(self.airflow, self.name, day=day, **conf)

    def load(self, day, rows, **conf):
        with self.killing_the_writer():
            run = self.run(day, **conf)
        self.landed(day, rows, run)

    def landed(self, day, rows, run):
        report = run.result()
        assert (report["rows_done"], report["backend"]) == (len(rows), self.name.removeprefix("week_"))
        self.expected[day] = [(*row, report["id"]) for row in rows]
        self.check()

    def refusals(self, *days):
        """The logs of their runs, which go side by side."""
        logs = [run.failure() for run in list(map(self.run, days))]
        self.check()
        return logs

    def check(self):
        found = self.site.sql(
            f"SELECT id, email, day::text, _source, _line, _import_id FROM {self.name} ORDER BY id"
        )
        found = [(*row[:3], Path(row[3]).name, *row[4:]) for row in found]
        assert found == sorted(row for rows in self.expected.values() for row in rows)

    @contextlib.contextmanager
    def killing_the_writer(self):
        """Once its rows are in, and not yet committed."""
        halted = (
            "SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid) "
            f"WHERE locktype = 'advisory' AND classid = 0 AND objid = {self._lock} AND NOT granted"
        )
        with self.site.database.transaction() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({self._lock})")
            yield
            [(port,)] = eventually(lambda: self.site.sql(halted), timeout=300)
            if self.expected:  # the first import holds the whole table, to add the lineage columns
                self.check()
            [writer] = (p for p in psutil.Process().children(recursive=True) if _has_port(p, port))
            writer.kill()
            eventually(lambda: not _has_port(writer, port))


def _has_port(process, port):
    with contextlib.suppress(psutil.Error):
        return any(connection.laddr.port == port for connection in process.net_connections("tcp"))
    return False


def play(feed):
    late = feed.run(TUESDAY)
    feed.load(MONDAY, feed.deliver(MONDAY, range(100, 110)))

    feed.airflow.eventually(lambda: late.task_state("wait_for_file") == "deferred")
    with feed.killing_the_writer():
        rows = feed.deliver(TUESDAY, range(200, 210))
    feed.landed(TUESDAY, rows, late)

    feed.deliver(WEDNESDAY, range(300, 304))
    renamed = feed.deliver(THURSDAY, range(400, 410), header="id,E-Mail Address")
    corrected = feed.deliver(TUESDAY, range(202, 211), domain="b.test")
    wednesday, thursday, tuesday = feed.refusals(WEDNESDAY, THURSDAY, TUESDAY)
    assert "has 4 rows, and min_rows (--min-rows) asks for 7" in wednesday
    assert "--rename 'E-Mail Address=email'" in thursday
    assert "set if_changed to 'replace'" in tuesday

    feed.load(WEDNESDAY, feed.deliver(WEDNESDAY, range(300, 310)), expect_rows=10)
    (feed.folder / "edited").touch()
    feed.load(THURSDAY, renamed)

    rows = feed.deliver(FRIDAY, range(500, 505), "part-0.csv", "id,E-Mail Address")
    rows += feed.deliver(FRIDAY, range(505, 510), "part-1.csv", "E-Mail Address,id")
    feed.load(FRIDAY, rows)

    original = feed.expected[TUESDAY]
    feed.load(TUESDAY, corrected, if_changed="replace")

    correction = feed.expected[TUESDAY][0][-1]
    with feed.killing_the_writer():
        feed.site.spawn(*FANOUT, "undo", correction)
    feed.check()
    undone = feed.site.fanout("undo", correction, "--json")
    assert (undone["rows_removed"], undone["rows_restored"]) == (9, 10)
    feed.expected[TUESDAY] = original
    feed.check()
    assert feed.run(FRIDAY).result()["already_loaded"]


@pytest.mark.timeout(1200)
def test_a_week_on_celery_and_on_airflow(airflow, redis_url, tmp_path):
    settings = {"database_url": airflow.settings["database_url"], "broker_url": redis_url}
    with Site("celery", tmp_path, **settings) as site:
        site.spawn_worker(1)
        broker = {"conn_type": "fanout_bridge", "extra": json.dumps({"broker_url": redis_url})}
        airflow.api("POST", "/connections", json={"connection_id": "fanout_bridge_default", **broker})
        site.callback(airflow.api, "DELETE", "/connections/fanout_bridge_default")
        airflow.wait_for_dags(["week_celery", "week_airflow"])
        with ThreadPoolExecutor(2) as both:  # most of a step is waiting
            list(both.map(play, [Feed(airflow, site, backend) for backend in ("celery", "airflow")]))
