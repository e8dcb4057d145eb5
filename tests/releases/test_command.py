"""The flags, JSON fields and exit statuses of `fanout`."""

import configparser
import csv
import os
import re
import shlex
import signal
from pathlib import Path

from tests.releases import imports, shop
from tests.releases.checkout import FANOUT, TODAY

fanout = TODAY.fanout


def test_each_command_has_its_flags(surface):
    for command, flags in surface["flags"].items():
        listed = re.findall(r"(?<![\w-])--?[\w-]+", TODAY.python(*FANOUT, command, "--help"))
        assert set(flags) - set(listed) == set(), command


def test_the_package_has_its_extras_and_entry_points(surface):
    package = configparser.ConfigParser()
    package.read(TODAY.root / "setup.cfg")
    assert set(surface["package"]["extras"]) <= set(package["options.extras_require"])
    for group, points in surface["entry_points"].items():
        assert set(points) <= set(re.findall(r"(\S+) *=", package["options.entry_points"][group]))


def test_flags_take_their_values_as_they_did(has_fields):
    imports.write_untidy()
    reading = shlex.split("""
        untidy.dat --format csv --encoding latin-1 --delimiter ';' --quote "'" --trim-spaces --header-line 2
        --header-rows 2 --footer-rows 1 --types id=integer --date-order dmy --decimal , --nulls NA
        --max-row-bytes 100000 --max-columns 9 --max-json-depth 9 --max-unpacked-bytes 100000
        --max-chunk-bytes 100000 --max-chunks 9 --allow-lossy
    """)
    loading = shlex.split("""
        --table orders --schema main --mode upsert --key id,name --chunk-size 5 --idempotency-key monday
        --force --on-success tests.releases.shop:note --backend local --retries 1 --chunk-timeout 99.5
        --max-in-flight 1 --max-rejects 1% --chunks-per-run 2 --store-url store --lease-seconds 20.5
        --workers 1
    """)
    preview = fanout("preview", *reading, "--rows", 1)
    assert has_fields(preview, "preview")
    assert (preview["rows"], len(preview["first_rows"]), preview["types"]["day"]) == (8, 1, "date")
    report = fanout("run", *reading, *loading)
    assert has_fields(report, "report")
    assert (report["state"], report["chunks"], Path("noted").read_text()) == ("succeeded", 2, report["id"])
    landed = shop.sql("sqlite:///bridge.sqlite", "SELECT id, name, price, day, note FROM orders ORDER BY id")
    assert landed == [(*row, "1.25", "2026-02-01", None) for row in imports.ROWS]


def test_a_failed_import_is_looked_after(has_fields, sqlite_url, monkeypatch):
    monkeypatch.setenv("BRIDGE_DATABASE_URL", sqlite_url)
    imports.write_csv("bad.csv", imports.BAD_ROWS)
    shop.create_table(sqlite_url, "orders")
    failed = fanout("run", "bad.csv", "--table", "orders", "--chunk-size", 2, "--workers", 1, status=1)
    assert failed["state"] == "failed"
    [listed] = fanout("status", "--limit", 1)
    assert has_fields(listed, "report")
    assert has_fields(fanout("status", failed["id"])["unfinished_chunks"][0], "unfinished_chunk")
    assert fanout("resume", failed["id"], "--max-rejects", 1)["rows_done"] == 7
    assert shop.rows_of(sqlite_url, "orders") == imports.GOOD_ROWS

    [reject] = fanout("rejects", failed["id"])
    assert has_fields(reject, "reject")
    assert has_fields(fanout("rejects", failed["id"], "-o", "rejects.csv"), "rejects_file")
    header, _ = csv.reader(Path("rejects.csv").read_text("utf-8-sig").splitlines())
    assert header == ["reject_line", "reject_reason", "id", "name"]

    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        TODAY.python(*FANOUT, "rejects", failed["id"], stdout=closed, status=141)
    assert has_fields(fanout("prune", "--older-than", "12h"), "prune")


def test_an_interrupted_import_exits_with_130_and_can_be_cancelled(redis_url):
    imports.write_csv("rows.csv", imports.ROWS)
    handled = ["rows.csv", "--handler", imports.INSERT, "--param", "table=orders", "--backend", "celery"]
    with TODAY.start(*FANOUT, "run", *handled, BRIDGE_BROKER_URL=redis_url) as run:
        run.wait_until(Path("bridge.sqlite").exists)
        run.wait_until(lambda: [report["state"] for report in fanout("status")] == ["running"])
        run.send(signal.SIGINT, group=True)
        assert run.wait(60) == 130
    [report] = fanout("status")
    assert fanout("cancel", report["id"])["state"] == "cancelled"
    assert fanout("prune", report["id"])["imports"] == 1


def test_a_refusal_exits_with_2():
    assert "absent.csv" in fanout("run", "absent.csv", "--table", "orders", status=2)["error"]


def test_doctor_exits_with_1_if_a_check_fails(has_fields):
    found = fanout("doctor", status=1, BRIDGE_HANDLER="absent:handler")
    assert has_fields(found, "doctor")
    assert all(has_fields(check, "check") for check in found["checks"])
    assert {("database", True), ("handler", False)} <= {
        (check["name"], check["ok"]) for check in found["checks"]
    }
