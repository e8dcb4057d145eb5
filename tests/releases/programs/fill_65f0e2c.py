"""The release 65f0e2c leaves the imports of `cases.py` in a database, and their reports in a file.

Only that commit's code runs this program, so it may reach into `Work` to stop a worker at an exact moment.
"""

import functools
import json
import multiprocessing
import os
import sys
from pathlib import Path
from unittest import mock

import django
from django.core.management import call_command

from bridge.backends import Backend
from bridge.cli.main import main
from bridge.runner import Runner
from bridge.worker.work import Work
from tests.releases import cases, imports, shop

PUBLISH = -1
kind, url = sys.argv[1:]
queue = []
do_work = Work.do


class ListBackend(Backend):
    name = "list"

    def check(self):
        pass

    def send(self, tickets):
        queue.extend((self, ticket) for ticket in tickets)

    def find_lost(self, overdue, overtaken):
        return []


def install_backend():
    installed = Path("site/list_backend-1.dist-info")
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: list-backend\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[bridge.backends]\nlist = __main__:ListBackend\n")
    sys.path.append(str(installed.parent.resolve()))


@functools.cache
def runner_of(backend):
    return Runner(backend.settings, backend)


def run_tickets(started, chunks=None):
    """Runs the queue until it is empty, or until so many chunks are done."""
    while queue and (chunks is None or started.status().chunks_done < chunks):
        backend, ticket = queue.pop(0)
        runner_of(backend).run(ticket)


def fail_third_chunk(work, record, claim, transaction):
    if claim.number == 2:
        raise RuntimeError("the disk is full")
    return do_work(work, record, claim, transaction)


def die_at(step, started, *, after_work):
    def work_and_die(work, record, claim, transaction):
        if claim.number != step:
            return do_work(work, record, claim, transaction)
        if after_work:
            do_work(work, record, claim, transaction)
        os._exit(9)

    def run():
        Work.do = work_and_die
        run_tickets(started)

    worker = multiprocessing.get_context("fork").Process(target=run)
    worker.start()
    worker.join()
    assert worker.exitcode == 9


def leave(case):
    case.write_sources()
    earlier = case.start_earlier(url, backend="list")
    run_tickets(earlier)
    assert earlier.status().state == "succeeded"

    options = {"backend": "list", "retries": 0}
    if case.moment == "rejected":
        options["max_rejects"] = 0
    if case.moment in ("unpublished", "unmarked"):
        options |= {"lease_seconds": 3, "retries": 10}
    started = case.start(url, **options)

    if case.moment == "failed":
        with mock.patch.object(Work, "do", fail_third_chunk):
            run_tickets(started)
    elif case.moment in ("queued", "cancelled"):
        run_tickets(started, chunks=2)
    elif case.moment in ("unpublished", "unmarked"):
        # The third chunk has the bad row, so its receipt holds a reject.
        die_at(PUBLISH if case.lands_at_once else 2, started, after_work=case.moment == "unmarked")
    else:
        run_tickets(started)
    queue.clear()

    if case.moment == "cancelled":
        started.cancel()
    elif case.moment == "undone":
        started.undo()
    elif case.moment == "pruned":
        assert main(["prune", started.id, "--database-url", url]) == 0
    return started.status().as_dict()


def finish(name, source, options):
    started = imports.start(name, source, url, backend="list", **options)
    run_tickets(started)
    return started.status().as_dict()


install_backend()
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.releases.django_shop"
django.setup()
call_command("migrate", verbosity=0)

reports = {case.table: leave(case) for case in cases.CASES[kind]}
imports.write_sources()
shop.create_table(url, "handled")
imports.write_csv("part-1.csv", imports.ROWS[:3])
imports.write_csv("part-2.csv", imports.ROWS[3:])
for name, (source, options) in cases.SOURCES.items():
    reports[name] = finish(name, source, options)
Path("reports.json").write_text(json.dumps(reports))
