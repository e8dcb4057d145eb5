"""Programs that call the library as the first release's manual says."""

import re
from datetime import datetime
from pathlib import Path
from typing import ClassVar

import pytest

import bridge
from bridge.backends import Backend, Ticket
from bridge.runner import Runner
from bridge.testing import run_handler
from tests.releases import imports, shop

READING_LIMITS = {
    "max_row_bytes": 100_000,
    "max_columns": 9,
    "max_json_depth": 9,
    "max_unpacked_bytes": 100_000,
    "max_chunk_bytes": 100_000,
    "max_chunks": 9,
}
LIMITS = {"retries": 0, "chunk_timeout": 99, "max_in_flight": 1, "max_rejects": "50%", "chunks_per_run": 2}


def test_a_handler_gets_its_chunk_and_the_caller_its_report(surface):
    imports.write_csv("rows.csv", imports.ROWS[:4])
    started = bridge.schedule_tasks(
        source="rows.csv",
        chunk_size=2,
        handler=shop.describe,
        backend="local",
        params={"day": "Monday"},
        idempotency_key="monday",
        force=True,
        on_success=shop.note,
        on_failure=shop.note,
        storage_options={},
        store_url="store",
        lease_seconds=20,
        workers=1,
        queue="imports",
        **LIMITS,
        **READING_LIMITS,
    )
    report = started.wait(200, progress=False)
    assert (type(started), type(report)) == (bridge.Import, bridge.Report)
    assert re.fullmatch("[0-9a-f]{32}", started.id)
    for field in surface["fields"]["report"]:
        value = getattr(report, field)
        assert report.as_dict()[field] == (value.isoformat() if isinstance(value, datetime) else value)
    assert (report.rows, report.rows_done, report.rows_rejected, report.chunks_done) == (4, 2, 2, 2)
    assert Path("noted").read_text() == started.id

    found = bridge.get_import(import_id=started.id)
    first, second = found.results()
    assert first.pop("key") != second["key"]
    rows = [{"id": "1", "name": "né 1"}, {"id": "2", "name": "né 2"}]
    assert first == {"index": 0, "params": {"day": "Monday"}, "rows": rows}
    reject, _ = found.rejects()
    assert reject == bridge.Reject(3, reject.text, "the last one", rows[1])
    assert found.cancel().state == "succeeded"


def test_errors_keep_their_classes(monkeypatch):
    monkeypatch.setenv("BRIDGE_HANDLER", "tests.releases.shop:fail")
    started = bridge.schedule_tasks(["row"], 1, retries=0, workers=1, on_failure=shop.note)
    with pytest.raises(bridge.ImportFailed) as failure:
        started.wait()
    assert (failure.value.report.chunks_failed, Path("noted").read_text()) == (1, started.id)
    with pytest.raises(bridge.ImportFailed):
        started.resume(backend="local", workers=1, **LIMITS).wait()
    with pytest.raises(bridge.SourceError):
        bridge.schedule_tasks("absent.csv", table="orders")
    with pytest.raises(bridge.UsageError):
        bridge.schedule_tasks(["row"], misspelt=1)
    for error in (bridge.UsageError, bridge.SourceError, bridge.ServiceError, bridge.ImportFailed):
        assert issubclass(error, bridge.BridgeError)


def test_run_handler(sqlite_url):
    handled = run_handler(shop.describe, imports.RECORDS, chunk_size=4, params={"day": "Monday"})
    assert (handled.rows_done, len(handled.results), handled.rejects[0].reason) == (6, 2, "the last one")
    imports.write_untidy()
    shop.create_table(sqlite_url, "orders")
    options = {"params": {"table": "orders"}, "database_url": sqlite_url, **imports.READING}
    run_handler(shop.insert, "untidy.dat", 3, **options)
    assert shop.rows_of(sqlite_url, "orders") == imports.ROWS


class ListBackend(Backend):
    """It has only the methods that the manual asks for, and carries only a ticket's four fields."""

    name = "list"
    sent: ClassVar = []

    def check(self):
        pass

    def send(self, tickets):
        self.sent.extend((self, (one.import_id, one.chunk, one.delivery, one.chunks)) for one in tickets)

    def find_lost(self, overdue, overtaken):
        return []


def test_a_backend_from_an_entry_point_runs_an_import(sqlite_url, tmp_path, monkeypatch):
    installed = tmp_path / "list_backend-1.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text("Name: list-backend\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(f"[bridge.backends]\nlist = {__name__}:ListBackend\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("BRIDGE_BACKEND", "list")

    started = imports.start("orders", imports.RECORDS, sqlite_url, chunk_size=2, atomic=True)
    with pytest.raises(TimeoutError):
        started.wait(timeout=0)
    while ListBackend.sent:
        backend, fields = ListBackend.sent.pop(0)
        runner = Runner(backend.settings, backend)
        runner.run(Ticket(*fields))
        runner.heal()
    assert (started.status().state, started.status().backend) == ("succeeded", "list")
    assert ListBackend.needs_caller is False
    assert shop.rows_of(sqlite_url, "orders") == imports.ROWS
