"""A target on each database, and a worker that runs tickets in this process when the test says so."""

import contextlib
import uuid
from unittest import mock

import pytest
import sqlalchemy as sa

from bridge import schedule_tasks
from bridge.cli.doctor import doctor
from bridge.client.previewing import Sample, foresee
from bridge.client.request import make_request
from bridge.coordination import backend, pruning
from bridge.ledger.ledger import Ledger
from bridge.runner import Runner, Settings
from bridge.sources.opening import open_source
from tests.machine.backend import QUEUES, ByHand
from tests.machine.backups import Backup
from tests.sites import Site, eventually


class Warehouse(Site):
    def __init__(self, folder, url):
        super().__init__("local", folder, database_url=url)
        self.url, self.table = url, self.new_table()
        self.use_ledger(f"sqlite:///{folder}/ledger.sqlite")

    def use_ledger(self, url):
        self.of_ledger = {"database_url": url, "queue": uuid.uuid4().hex}
        known = Settings.load(**self.of_ledger)
        self.ledger, self.tickets = Ledger(known), QUEUES[known.queue]
        self.worker = lambda: Runner(known, ByHand(known))

    def start(self, source, chunk_size=2, **options):
        return schedule_tasks(source, chunk_size, **self._options(options))

    def preview(self, source, **options):
        request = make_request(2, **self._options(options))
        return foresee(request, Sample(open_source(source, request.reading), 1))

    def _options(self, options):
        where = {} if "handler" in options else {"table": self.table}
        return {"target": "warehouse", "backend": ByHand.name, **where, **self.of_ledger, **options}

    def work(self, tickets=1):
        for _ in range(tickets):
            self.worker().run(self.tickets.pop(0))

    def finish(self, run):
        worker = self.worker()

        def has_ended():
            worker.heal()
            while self.tickets:
                worker.run(self.tickets.pop(0))
            return run.status().state != "running"

        eventually(has_ended)
        return run.status()

    def load(self, source, **options):
        return self.finish(self.start(source, **options))

    def stall(self, run):
        """As when its caller is frozen."""
        with self.ledger.locked(run.id) as (connection, record):
            record.update(connection, caller_due_at=0)

    def found(self):
        return self.numbers(self.table)

    def own_tables(self):
        return sorted(sa.inspect(self.database.engine).get_table_names())

    def back_up(self):
        return Backup(self.database)

    def prune(self, import_id=None):
        return (
            pruning.give_up(self.ledger, import_id) if import_id else pruning.prune(self.ledger, 0)
        ).imports

    def doctor(self, **options):
        output = mock.Mock()
        doctor(output, **{"backend": None, "table": None, "target": None} | options, **self.of_ledger)
        return {check["name"]: check for check in output.result.call_args.args[0]["checks"]}


@pytest.fixture
def warehouse_at(tmp_path, monkeypatch):
    monkeypatch.setitem(backend._OURS, ByHand.name, "tests.machine.backend:ByHand")
    with contextlib.ExitStack() as stack:

        def at(url):
            monkeypatch.setenv("BRIDGE_TARGET_WAREHOUSE", url)
            return stack.enter_context(Warehouse(tmp_path, url))

        yield at


@pytest.fixture
def warehouse(warehouse_at, database_url):
    return warehouse_at(database_url)


@pytest.fixture
def sqlite_warehouse(warehouse_at, sqlite_url):
    return warehouse_at(sqlite_url)
