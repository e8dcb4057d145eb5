"""The commands, as a user with a settings file types them."""

import json
import os
import re
import shlex
from pathlib import Path

import bridge
from tests.feeds import deliver, poll, write_settings
from tests.forked import run_fanout


def fanout(line, expect=0):
    ended = run_fanout(shlex.split(line), os.environ)
    assert ended.returncode == expect, ended.stdout + ended.stderr
    return json.loads(ended.stdout) if "--json" in line else ended.stdout + ended.stderr


def test_every_command_finds_the_ledger_and_the_advice_works():
    Path("etc").mkdir()
    keys = {"source": "../in", "files": "day {n}.csv", "table": "t", "mode": "replace", "due": "0 0 1 1 *"}
    write_settings({"database_url": "sqlite:///own.sqlite"}, "etc/feeds.yaml", f=keys)
    deliver("in/day 1.csv", 'n\n"1')
    deliver("in/day 2.csv", "n\n2\n")
    assert 'fanout_feed_overdue{feed="f"} 1.0' in fanout("metrics --config etc/feeds.yaml")
    said = fanout("poll --config etc/feeds.yaml", expect=1)
    [feed] = fanout("status --feeds --config etc/feeds.yaml --json")
    assert (feed["overdue"], [file["state"] for file in feed["files"]]) == (True, ["broken", "waiting"])

    [loaded] = fanout(said.split("`")[-2].removeprefix("fanout") + " --json")
    assert (loaded["file"], loaded["outcome"], loaded["rows_done"]) == ("day 2.csv", "loaded", 1)
    feeds, imports = fanout("status --config etc/feeds.yaml").split("\n\n")
    assert "broken" not in feeds
    assert loaded["import_id"] in imports
    assert not Path("bridge.sqlite").exists()


def test_preview_prints_a_feed_that_loads_and_takes_a_feeds_settings():
    deliver("in/orders_20260105.csv", "id;v\n1;a\n")
    printed = fanout("preview in/orders_20260105.csv --table orders --set day={day} --as-feed")
    assert "files: orders_{day:%Y%m%d}.csv" in printed
    Path("fanout.yaml").write_text(printed)
    assert poll() == {"orders_20260105.csv": "loaded"}
    assert fanout("preview in/orders_20260105.csv --feed orders --json")["already_loaded"]
    deliver("other.csv", "id;v\n2;b\n")
    assert "give constants yourself" in fanout("run other.csv --feed orders", expect=2)
    assert fanout("run other.csv --feed orders --set day=2026-01-06 --json")["rows_done"] == 1


def test_the_advice_loads_a_broken_folder_and_then_its_rejects_with_the_feeds_settings(shop):
    shop.sql("CREATE TABLE t (n integer, v text)")
    keys = {"source": "in", "files": "{day}/*", "marker": "READY", "delimiter": "|", "table": "t"}
    write_settings(path="feeds.yaml", f=keys | {"mode": "replace", "if_changed": "replace", "format": "csv"})
    deliver("in/1/a.csv", "n|v\n1|a\n")
    deliver("in/1/b.csv", "n|v\nx|b\n")
    deliver("in/1/READY", "two files")
    by_hand = fanout("poll --config feeds.yaml", expect=1).split("`")[-4].removeprefix("fanout")
    import_id = fanout(f"{by_hand} --max-rejects 1 --json")["id"]
    mending = fanout(f"rejects {import_id} --output rejects.csv").split("`")[1]
    assert mending == f"fanout run rejects.csv --feed f --config {Path.cwd()}/feeds.yaml"
    mended = Path("rejects.csv").read_text().replace('"x"', '"2"')
    bridge.schedule_tasks(deliver("rejects.csv", mended), feed="f", config="feeds.yaml").wait()
    assert (poll(config="feeds.yaml"), shop.numbers("t")) == ({"1/READY": "loaded"}, [1, 2])

    deliver("in/2/rejects.csv", mended.replace(",", "|"))
    deliver("in/2/READY")
    [refused] = bridge.poll(config="feeds.yaml")
    assert ("is a file of rejects" in refused.reason, shop.numbers("t")) == (True, [1, 2])


def test_the_advice_tries_every_broken_file_again_once_the_table_is_mended(shop):
    shop.sql("CREATE TABLE t (n integer, needed text NOT NULL)")
    write_settings(f={"source": "in", "table": "t"})
    deliver("in/a.csv", "n,more\n1,x\n")
    deliver(os.fsdecode(b"in/b\xff.csv"), "n\n2\n")
    deliver("in/c\nf: d.csv", "n\n3\n")
    said = fanout("poll", expect=1)
    assert "f: 'c\\nf: d.csv': broken: its name has a line break" in said
    shop.sql("DROP TABLE t")
    shop.sql("CREATE TABLE t (n integer)")
    said = fanout(re.search("`fanout (poll f --try-again)`", said)[1], expect=1)
    assert re.search(r"a\.csv: loaded 1 row .*\n  warning: .*more", said)
    assert shop.numbers("t") == [1, 2]


def test_a_file_that_is_sent_again_leaves_its_mended_rejects_in_place(shop):
    shop.sql("CREATE TABLE t (n integer)")
    keys = {"source": "in", "files": "{day}.csv", "table": "t", "mode": "replace", "max_rejects": 1}
    write_settings(f=keys | {"if_changed": "replace"})
    deliver("in/1.csv", "n\n1\nx\n")
    [loaded] = bridge.poll()
    deliver("rejects.csv", f"reject_line,reject_reason,n\n3,[import {loaded.import_id}],2\n")
    bridge.schedule_tasks("rejects.csv", feed="f").wait()
    deliver("in/1.csv", "n\n1\nx\n")
    assert (poll(), shop.numbers("t")) == ({"1.csv": "already_loaded"}, [1, 2])


def test_a_prune_takes_the_cell_out_of_a_broken_files_reason(shop):
    shop.sql("CREATE TABLE t (n integer)")
    Path("in").mkdir()
    Path("in/a.csv").write_text("n\nann@example.com\n")
    Path("fanout.yaml").write_text("feeds: {a: {source: in, files: a.csv, settle: 0, table: t}}")
    shop.fanout("poll", expect=1)
    [(import_id, reason)] = shop.sql("SELECT import_id, reason FROM bridge_feed_files")
    assert "ann@" in reason
    shop.fanout("prune", import_id)
    assert shop.sql("SELECT state, reason FROM bridge_feed_files") == [("broken", "its reason was pruned")]
