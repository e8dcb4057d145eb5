"""A refused source is a failed import."""

from datetime import UTC, datetime
from pathlib import Path

import pytest

from bridge import SourceError, UsageError, get_import
from bridge.coordination import pruning
from bridge.core.settings import Settings
from bridge.ledger import listings
from bridge.ledger.ledger import Ledger
from tests.sites import numbers_file

heard = []


def tell(report):
    heard.append(report)


def fail_to_tell(report):
    raise OSError("no mail server")


def reports(site, **wanted):
    rows = listings.newest(Ledger(Settings.load(**site.settings)), 10, listings.Filter(**wanted))
    return [get_import(row.id, **site.settings).status() for row in rows]


def test_it_is_on_record_and_told_and_does_not_block_the_mended_file(local_on_each_database):
    site, began = local_on_each_database, datetime.now(UTC)
    heard.clear()
    path, table = numbers_file(30), site.new_table()
    whole = path.read_text()
    path.write_text(whole + '"open\n')
    with pytest.raises(SourceError) as refusal:
        site.schedule(path, 10, table=table, on_failure=tell, params={"day": "Monday"})

    [report] = reports(site, tables=[table], state="failed")
    assert heard == [report]
    assert (report.error, report.params, report.rows_done) == (str(refusal.value), {"day": "Monday"}, 0)
    assert began <= report.created_at <= report.finished_at <= datetime.now(UTC)
    assert site.sql(f"SELECT count(*) FROM bridge_payloads WHERE import_id = '{report.id}'") == [(0,)]
    with pytest.raises(UsageError, match="run its source again"):
        get_import(report.id, **site.settings).resume()

    path.write_text(whole)
    site.schedule(path, 10, table=table).wait()
    assert site.numbers(table) == list(range(30))
    pruning.prune(Ledger(Settings.load(**site.settings)), 0)
    assert [each.state for each in reports(site, tables=[table])] == ["succeeded", "failed"]


def test_a_source_that_cannot_be_opened_is_on_record_without_its_secrets(local, web):
    with pytest.raises(SourceError, match="404"):
        local.schedule(f"{web.url}/orders.csv?token=hunter2", table="orders", on_failure=fail_to_tell)
    [report] = reports(local)
    assert (report.state, "orders.csv" in report.source) == ("failed", True)
    assert report.warnings == ["on_failure failed too: OSError: no mail server"]
    assert "hunter2" not in str(report)


def test_status_shows_it_with_its_time_and_filters(local):
    Path("cut.csv").write_text('n\n"1\n')
    local.fanout("run", "cut.csv", "--table", "cut", expect=2)
    local.schedule(numbers_file(3), table="numbers").wait()
    local.sql("UPDATE bridge_imports SET created_at = 86400, finished_at = 86490 WHERE table_name = 'cut'")

    _, line, reason = local.fanout("status", "--state", "failed", "--table", "cut").stdout.splitlines()
    assert "failed  1970-01-02 00:00:00 UTC  1 min 30 s" in line
    assert "cut.csv, line 2" in reason
    [recent] = local.fanout("status", "--since", "24h", "--json")
    assert recent["destination"] == "table numbers"
    assert datetime.fromisoformat(recent["created_at"]) <= datetime.fromisoformat(recent["finished_at"])
    assert "such as 24h" in local.fanout("status", "--since", "yesterday", expect=2).stderr
