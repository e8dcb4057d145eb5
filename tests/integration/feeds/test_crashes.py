"""A poll that dies at any step loses and doubles nothing, and an archive overwrites nothing."""

import contextlib
import itertools

import pytest

from bridge.core.settings import Settings
from bridge.feeds.config import Config
from bridge.feeds.folder import Folder
from bridge.feeds.records import Records, holding_lease, register
from bridge.ledger import feeds
from bridge.ledger.ledger import Ledger
from tests.feeds import deliver, files_in, poll, write_settings

FOLDERS = {"source": "in", "files": "{day}/*.csv", "marker": "_SUCCESS", "archive": "in/done", "table": "t"}


class Crash(BaseException):
    pass


@contextlib.contextmanager
def crashing_at(step):
    """Before the `step`th write to a file's record or move of a file."""
    steps = itertools.count(1)

    def guarded(function):
        def call(*arguments):
            if next(steps) == step:
                raise Crash
            return function(*arguments)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Records, "save", guarded(Records.save))
        patch.setattr(Folder, "rename", guarded(Folder.rename))
        with pytest.raises(Crash):
            yield


def test_a_folder_lands_and_is_archived_once_whichever_step_is_the_last(shop):
    write_settings(f=FOLDERS | {"constants": {"day": "{day}"}})
    expected = {}
    for step in range(1, 8):
        files = {f"{step}/a.csv": "n\n1\n", f"{step}/b.csv": "n\n2\n", f"{step}/_SUCCESS": ""}
        for name, content in files.items():
            deliver(f"in/{name}", content)
        with crashing_at(step):
            poll()
        assert set(poll().values()) <= {"loaded"}
        expected |= {f"done/{name}": content for name, content in files.items()}
    assert poll() == {}
    assert shop.sql("SELECT day, count(*), sum(n) FROM t GROUP BY day") == [
        (day, 2, 3) for day in range(1, 8)
    ]
    assert files_in("in") == expected


def test_an_archive_keeps_each_version_and_no_broken_file(shop):
    write_settings(f={"source": "in", "files": "now.csv", "archive": "done", "table": "t"})
    for content in ("n\n1\n", "n\n2\n", "n\n2\n", 'n\n"3'):
        deliver("in/now.csv", content)
        poll()
    assert files_in("done") == {"now.csv": "n\n1\n", "now.1.csv": "n\n2\n"}
    assert (files_in("in"), shop.numbers("t")) == ({"now.csv": 'n\n"3'}, [1, 2])


def test_an_archive_that_fails_is_tried_again_without_loading_again(shop):
    write_settings(f={"source": "in", "archive": "done", "table": "t"})
    deliver("in/a.csv", "n\n1\n")
    in_the_way = deliver("done")
    assert poll() == poll() == {"a.csv": "error!"}
    in_the_way.unlink()
    assert (poll(), files_in("done"), shop.numbers("t")) == ({}, {"a.csv": "n\n1\n"}, [1])


def test_a_poll_leaves_a_feed_to_a_live_poll_and_takes_it_from_a_dead_one(shop):
    write_settings(f={"source": "in", "table": "t"})
    deliver("in/a.csv", "n\n1\n")
    ledger = Ledger(Settings.load(lease_seconds=2))
    register(ledger, Config().feed("f"))
    with holding_lease(ledger, "f"):
        assert poll() == {"f": "busy"}
    assert feeds.take_lease(Ledger(Settings.load(lease_seconds=0.3)), "f", "dead") is None
    assert poll() == {"a.csv": "loaded"}
    with pytest.raises(feeds.LeaseTaken):
        Records(ledger, "f", "dead").save(feeds.FileRecord("a.csv", {}))
