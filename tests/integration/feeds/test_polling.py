"""What a poll does with new, changed, broken and late files."""

import hashlib
from pathlib import Path

import pytest

import bridge
from bridge.core.settings import Settings
from bridge.feeds import state
from bridge.feeds.folder import Folder
from bridge.ledger.ledger import Ledger
from bridge.sources.locations import LocalFile
from bridge.web.metrics import Metrics
from tests.feeds import deliver, poll, write_settings

BROKEN = 'id,v\n3,"cut'
DAYS = {"source": "in", "files": "{day}.csv", "table": "t"}
SLICES = DAYS | {"mode": "replace", "where": {"day": "{day}"}}
UPSERT = DAYS | {"mode": "upsert", "key": "id"}


def rows(shop):
    return [value for (value,) in shop.sql("SELECT v FROM t ORDER BY v")]


def forbid_opening(monkeypatch):
    for owner in (LocalFile, Folder):
        monkeypatch.setattr(owner, "open", lambda *_: pytest.fail("a file was opened"))


def test_slices_go_on_past_a_broken_day_which_alerts_once(local_on_each_database, monkeypatch):
    shop = local_on_each_database
    write_settings({"database_url": shop.settings["database_url"]}, f=SLICES | {"if_changed": "replace"})
    deliver("in/1.csv", "id,v\n1,a\n")
    deliver("in/2.csv", BROKEN)
    deliver("in/10.csv", "id,v\n4,d\n")
    assert list(poll().items()) == [("1.csv", "loaded"), ("2.csv", "broken!"), ("10.csv", "loaded")]
    with monkeypatch.context() as patch:
        forbid_opening(patch)
        assert poll() == {"2.csv": "broken"}
    deliver("in/2.csv", "id,v\n3,c\n")
    deliver("in/1.csv", "id,v\n1,b\n")
    assert poll() == {"1.csv": "loaded", "2.csv": "loaded"}
    assert (poll(), rows(shop)) == ({}, ["b", "c", "d"])


def test_a_correction_is_refused_until_if_changed_allows_it_and_a_repeat_is_no_correction(shop):
    write_settings(f=SLICES | {"on_failure": "tests.feeds:note_alert"})
    deliver("in/1.csv", "id,v\n1,a\n")
    assert poll() == {"1.csv": "loaded"}
    deliver("in/1.csv", "id,v\n1,a\n")
    assert poll() == {"1.csv": "already_loaded"}
    deliver("in/1.csv", "id,v\n1,b\n")
    assert "other rows under its name are refused" in bridge.poll(dry_run=True)[0].reason
    assert (poll(), poll(), rows(shop)) == ({"1.csv": "broken!"}, {"1.csv": "broken"}, ["a"])
    assert Path("alerts").read_text().count("set if_changed to 'replace'") == 1
    write_settings(f=SLICES | {"if_changed": "replace"})
    assert (poll(), rows(shop)) == ({"1.csv": "loaded"}, ["b"])


def test_a_correction_is_known_although_the_settings_have_changed(shop):
    write_settings(f=DAYS | {"constants": {"shop": "north"}})
    deliver("in/1.csv", "id,v\n1,a\n2,b\n")
    assert poll() == {"1.csv": "loaded"}
    write_settings(f=DAYS | {"constants": {"shop": "south"}})
    deliver("in/1.csv", "id,v\n3,c\n")
    [refused] = bridge.poll()
    assert "set if_changed to 'load' to load it on top of those 2 rows" in refused.reason
    write_settings(f=DAYS | {"constants": {"shop": "south"}, "if_changed": "load"})
    assert (poll(), rows(shop)) == ({"1.csv": "loaded"}, ["a", "b", "c"])
    deliver("in/1.csv", "id,v\n3,c\n4,d\n")
    assert (poll(), rows(shop)) == ({"1.csv": "loaded"}, ["a", "b", "c", "d"])
    deliver("in/2.csv", "id,v\n4,d\n5,e\n")  # if_changed is not about a new name
    assert poll() == {"2.csv": "broken!"}


def test_an_empty_correction_alerts_once_and_holds_up_nothing(shop):
    write_settings(f=DAYS | {"mode": "replace", "if_changed": "replace"})
    deliver("in/1.csv", "id,v\n1,a\n")
    poll()
    deliver("in/1.csv", "id,v\n")
    [empty] = bridge.poll()
    assert (empty.failed, "allow_empty" in empty.reason, poll(), rows(shop)) == (True, True, {}, ["a"])
    deliver("in/2.csv", "id,v\n2,b\n")
    assert (poll(), rows(shop)) == ({"2.csv": "loaded"}, ["b"])


def test_a_sender_who_clears_out_a_loaded_folder_corrects_nothing(shop):
    write_settings(f=SLICES | {"files": "{day}/*.csv", "marker": "OK", "if_changed": "replace"})
    first = deliver("in/1/a.csv", "id,v\n1,a\n")
    deliver("in/1/b.csv", "id,v\n2,b\n")
    deliver("in/1/OK")
    assert poll() == {"1/OK": "loaded"}
    first.unlink()
    deliver("in/2/a.csv", "id,v\n3,c\n")
    assert (poll(), rows(shop)) == ({"2/OK": "waiting"}, ["a", "b"])


def test_an_append_knows_a_repeat_under_any_name_and_one_that_was_run_by_hand(shop):
    write_settings(f=DAYS)
    shop.schedule(deliver("in/1.csv", "id,v\n1,a\n"), table="t").wait()
    deliver("in/2.csv", "id,v\n1,a\n")
    deliver("in/3.csv", "id,v\n")
    assert poll() == {"1.csv": "already_loaded", "2.csv": "already_loaded", "3.csv": "loaded"}
    deliver("in/3.csv", "id,v\n3,c\n")
    assert (poll(), rows(shop)) == ({"3.csv": "loaded"}, ["a", "c"])


def test_a_fixed_name_that_is_overwritten_is_the_next_delivery(shop):
    write_settings(f=DAYS | {"files": "now.csv", "marker": "{file}.done"})
    for text, outcome in (("1,a", "loaded"), ("2,b", "loaded"), ("2,b", "already_loaded")):
        deliver("in/now.csv", f"id,v\n{text}\n")
        assert poll() == {"now.csv": "waiting"}  # the marker is missing, or is yesterday's
        deliver("in/now.csv.done")
        assert poll() == {"now.csv": outcome}
    assert rows(shop) == ["a", "b"]


@pytest.mark.parametrize(
    "keys", [UPSERT, UPSERT | {"mode": "mirror"}, DAYS | {"mode": "replace"}], ids=lambda keys: keys["mode"]
)
def test_where_order_matters_files_wait_and_a_late_one_is_not_applied(shop, keys):
    write_settings(f=keys)
    deliver("in/1.csv", "id,v\n1,a\n")
    broken = deliver("in/3.csv", BROKEN)
    deliver("in/4.csv", "id,v\n1,d\n")
    assert poll() == {"1.csv": "loaded", "3.csv": "broken!", "4.csv": "waiting"}
    figures = Metrics(Ledger(Settings.load())).text().decode()
    for counted in ("loaded", "broken", "waiting"):
        assert f'fanout_feed_files{{feed="f",state="{counted}"}} 1.0' in figures
    broken.unlink()
    assert "4.csv: waiting: it must land after 3.csv, which is broken" in str(bridge.poll()[1])
    state.give_up(Ledger(Settings.load()), "f", "3.csv")
    assert poll() == {"4.csv": "loaded"}
    deliver("in/1.csv", "id,v\n1,a\n")
    deliver("in/2.csv", "id,v\n1,b\n")
    assert poll() == {"1.csv": "already_loaded", "2.csv": "skipped!"}
    assert (poll(), rows(shop)) == ({}, ["d"])


@pytest.mark.parametrize("way", ["settings", "resume", "run", "try_again"])
def test_each_way_to_mend_a_file_lets_the_next_one_go_on(shop, way):
    shop.sql("CREATE TABLE t (id integer PRIMARY KEY, v text CHECK (v <> 'x'))")
    write_settings(f=UPSERT)
    deliver("in/1.csv", "id,v\n1,a\n2,b\n3,x\n")
    deliver("in/2.csv", "id,v\n1,c\n")
    broken, waiting = bridge.poll()
    assert (broken.outcome, waiting.outcome, rows(shop)) == ("broken", "waiting", [])
    if way == "settings":
        write_settings(f=UPSERT | {"max_rejects": 1})
    elif way == "resume":
        bridge.get_import(broken.import_id).resume(max_rejects=1).wait()
    elif way == "run":
        bridge.schedule_tasks(deliver("mended/1.csv", "id,v\n1,a\n2,b\n"), feed="f").wait()
    else:
        shop.sql("DROP TABLE t")
        state.try_again(Ledger(Settings.load()), "f", "1.csv")
    assert poll() == {"1.csv": "loaded", "2.csv": "loaded"}
    assert rows(shop)[:2] == ["b", "c"]


def test_a_file_waits_until_it_has_settled_and_its_checksum_agrees(shop, monkeypatch):
    write_settings(f=DAYS | {"settle": 600, "checksum": "{file}.sum"})
    content = b"id,v\n1,a\n"

    def reason():
        [result] = bridge.poll()
        return result.reason

    deliver("in/1.csv", content[:7]).touch()
    assert reason() == "1.csv.sum has not come"
    deliver("in/1.csv.sum", f"{hashlib.sha256(content).hexdigest().upper()} *1.csv\r\n")
    assert "left alone for 600 s" in reason()
    deliver("in/1.csv", content[:7])
    assert reason() == "1.csv does not have the checksum in 1.csv.sum"
    with monkeypatch.context() as patch:
        forbid_opening(patch)
        assert reason() == "1.csv does not have the checksum in 1.csv.sum"
    deliver("in/1.csv", content)
    deliver("in/1.csv.sum", f"{'0' * 32}  11.csv\nMD5 (1.csv) = {hashlib.md5(content).hexdigest()}\n")
    assert poll(dry_run=True) == {"1.csv": "ready"}
    assert (poll(), rows(shop)) == ({"1.csv": "loaded"}, ["a"])


def test_a_target_that_was_away_is_tried_again(shop, postgres_server, postgres_url):
    write_settings(f=UPSERT | {"target": postgres_url})
    deliver("in/1.csv", "id,v\n1,a\n")
    deliver("in/2.csv", "id,v\n1,b\n")
    postgres_server.stop()
    assert poll() == {"1.csv": "error!", "2.csv": "waiting"}
    postgres_server.start()
    assert poll() == {"1.csv": "loaded", "2.csv": "loaded"}


def test_one_feeds_trouble_stops_no_other_and_is_tried_again(shop):
    write_settings(
        away=DAYS | {"source": "missing"},
        unset=DAYS | {"source": "${NOT_SET}"},
        misspelt={"source": "in", "handler": "nowhere:save"},
        api={"source": "in", "handler": "tests.feeds:fail_while_away", "retries": 0, "files": "*.csv"},
        fine=DAYS | {"files": "1.csv"},
    )
    deliver("in/1.csv", "id,v\n1,a\n")
    away = deliver("away")
    results = {result.feed: result for result in bridge.poll()}
    assert [name for name, result in results.items() if not result.failed] == ["fine"]
    assert "line 15: cannot import the handler" in results["misspelt"].reason
    assert poll("away", "api") == {"away": "error!", "1.csv": "error!"}
    away.unlink()
    Path("missing").mkdir()
    assert poll("away", "api") == {"1.csv": "loaded"}
    errors = {feed.name for feed in state.feed_states(Ledger(Settings.load())) if feed.error}
    assert errors == {"misspelt"}
