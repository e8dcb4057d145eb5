"""Programs and commands that follow the manual of the release 65f0e2c."""

import json
import re
import shlex
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

import bridge
from bridge.testing import run_handler
from tests.releases import imports, shop
from tests.releases.checkout import FANOUT, TODAY

fanout = TODAY.fanout
TOKEN, VIEWER_TOKEN = "a" * 16, "v" * 16


def write_parts():
    Path("export").mkdir()
    Path("export/part-1.csv").write_text("id,Full Name\n1,a\n2,b\n")
    Path("export/part-2.csv").write_text("id,Full Name\n3,c\nfour,d\n")


def test_flags_of_a_feed_take_their_values_as_they_did(has_fields, sqlite_url, monkeypatch):
    monkeypatch.setenv("BRIDGE_TARGET_WAREHOUSE", sqlite_url)
    shop.sql(sqlite_url, "CREATE TABLE orders (id integer, name text, shop text, day text)")
    shop.sql(sqlite_url, "INSERT INTO orders VALUES (8, 'old', 'north', 'mon'), (9, 'old', 'north', 'tue')")
    before = shop.sql(sqlite_url, "SELECT * FROM orders ORDER BY id")
    write_parts()
    flags = shlex.split("""
        export --glob 'part-*.csv' --table orders --target warehouse --mode replace --where day=tue --lineage
        --rename 'Full Name=name' --set shop=south --new-columns add --missing-columns default --escape none
        --expect-rows 4 --min-rows 70% --max-rejects 1 --chunk-size 2 --workers 1 --log-format json
    """)
    preview = fanout("preview", *flags)
    assert has_fields(preview, "table_preview")
    assert has_fields(preview["columns"], "preview_columns")
    assert (preview["outcome"], preview["already_loaded"], preview["rows_replaced"]) == ("load", False, 1)

    with TODAY.start(*FANOUT, "run", *flags) as run:
        run.wait_for_success()
    logged = [json.loads(line) for line in run.output().splitlines() if line.startswith("{")]
    assert all(has_fields(line, "log_line") for line in logged)
    assert {0, 1, -1} <= {line["chunk"] for line in logged}
    [report] = fanout("status", "--table", "orders", "--state", "succeeded", "--since", "24h")
    landed = shop.sql(
        sqlite_url, "SELECT id, name, shop, day, _line, _source FROM orders WHERE id < 8 ORDER BY id"
    )
    assert [(*row, Path(source).name) for *row, source in landed] == [
        (1, "a", "south", "tue", 2, "part-1.csv"),
        (2, "b", "south", "tue", 3, "part-1.csv"),
        (3, "c", "south", "tue", 2, "part-2.csv"),
    ]

    for dry_run in (["--dry-run"], []):
        undone = fanout("undo", report["id"], *dry_run)
        assert has_fields(undone, "undone")
        assert (undone["rows_removed"], undone["rows_restored"]) == (3, 1)
    assert shop.sql(sqlite_url, "SELECT id, name, shop, day FROM orders ORDER BY id") == before
    assert fanout("doctor", "--target", "warehouse", "--table", "orders", "--mode", "replace")["ok"]


def test_keywords_of_a_feed_take_their_values_as_they_did(sqlite_url):
    shop.create_table(sqlite_url, "orders")
    write_parts()
    source = bridge.files("export", glob="part-*.csv")
    options = {"table": "orders", "target": sqlite_url, "rename": {"Full Name": "name"}, "workers": 1}
    options |= {"new_columns": "refuse", "missing_columns": "refuse", "escape": "none", "lineage": True}
    for count in ({"expect_rows": 5}, {"min_rows": 5}):
        with pytest.raises(bridge.SourceError):
            bridge.schedule_tasks(source, 2, **options, **count)

    started = bridge.schedule_tasks(source, 2, **options, expect_rows=4, min_rows=4)
    with pytest.raises(bridge.ImportFailed):
        started.wait()
    report = started.resume(force=True, max_rejects=1).wait()
    assert report.created_at <= report.finished_at
    assert (report.rows_done, report.rows_skipped, report.waiting_for, report.params) == (3, 0, None, {})
    assert [(Path(reject.file).name, reject.line) for reject in started.rejects()] == [("part-2.csv", 3)]
    undone = started.undo(dry_run=True)
    assert (undone.rows_removed, undone.rows_restored) == (3, 0)
    assert shop.rows_of(sqlite_url, "orders") == [(1, "a"), (2, "b"), (3, "c")]


def test_a_handler_has_what_it_needs_to_call_an_api():
    imports.write_csv("rows.csv", imports.ROWS[:2])
    started = bridge.schedule_tasks("rows.csv", 2, handler=shop.call_api, workers=1)
    started.wait()
    [(import_id, line, place)] = started.results()
    assert (import_id, line, Path(place).name) == (started.id, 2, "rows.csv:3")
    assert run_handler(shop.call_api, "rows.csv", 2).permits == 1
    assert run_handler(shop.ask_to_wait_once, ["row"], 1).delays == [30]


@pytest.mark.parametrize(("error", "chunks_done"), [("PermanentError", 1), ("AbortImport", 0)])
def test_a_handlers_error_ends_its_chunk_or_its_import(error, chunks_done):
    options = {"handler": shop.raise_in_first_chunk, "params": {"error": error}, "max_in_flight": 1}
    with pytest.raises(bridge.ImportFailed) as failure:
        bridge.schedule_tasks(["a", "b"], 1, workers=1, **options).wait()
    assert (failure.value.report.chunks_failed, failure.value.report.chunks_done) == (1, chunks_done)


def test_the_pages_and_metrics_keep_their_addresses(surface, sqlite_url, monkeypatch):
    monkeypatch.setenv("BRIDGE_DATABASE_URL", sqlite_url)
    imports.write_csv("bad.csv", imports.BAD_ROWS)
    shop.create_table(sqlite_url, "orders")
    import_id = imports.start("orders", "bad.csv", sqlite_url, max_rejects=1, lineage=True).wait().id
    tokens = {"BRIDGE_UI_TOKEN": TOKEN, "BRIDGE_UI_VIEWER_TOKEN": VIEWER_TOKEN}
    address = re.compile(r"http://127\.0\.0\.1:\d+")
    serving = ["--host", "127.0.0.1", "--port", 0, "--allow-host", "imports.example.org"]

    with TODAY.start(*FANOUT, "ui", *serving, **tokens) as server:
        server.wait_until(lambda: address.search(server.output()))
        with httpx.Client(base_url=address.search(server.output())[0], trust_env=False, timeout=90) as pages:
            assert pages.get("/metrics").status_code == 401
            pages.headers["Authorization"] = f"Bearer {VIEWER_TOKEN}"
            page = f"/imports/{import_id}"
            found = "/imports?table=orders&state=succeeded&since=2020-01-01&until=2999-01-31&search=bad"
            for link in ("/", found, "/tables/orders", page):
                assert import_id in pages.get(link, follow_redirects=True).raise_for_status().text
            assert "five" in pages.get(f"{page}/rejects.csv").raise_for_status().text
            served = pages.get("/metrics").raise_for_status().text

            undo = {"do": "undo", "confirmed": "yes"}
            assert pages.post(page, data=undo).status_code == 403
            pages.headers["Authorization"] = f"Bearer {TOKEN}"
            assert pages.post(page, data=undo).is_redirect
    assert shop.rows_of(sqlite_url, "orders") == []

    for text in (served, TODAY.python(*FANOUT, "metrics")):
        gauges = {gauge.name: gauge.samples for gauge in text_string_to_metric_families(text)}
        assert [sample.labels["table"] for sample in gauges["fanout_rows_done"]] == ["orders"]
        for name, labels in surface["metrics"].items():
            assert all(set(sample.labels) >= set(labels) for sample in gauges[name])


def test_the_pages_mount_in_another_app(sqlite_url):
    import_id = imports.start("orders", imports.RECORDS, sqlite_url, lineage=True).wait().id
    TODAY.program("mount_pages", sqlite_url, import_id)
    assert shop.rows_of(sqlite_url, "orders") == imports.ROWS
