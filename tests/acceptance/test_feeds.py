"""Three vendors by cron, by `--watch` and by Celery beat, while the poller is killed at random."""

import sys
import time
from pathlib import Path

import pytest

from bridge.core.settings import Settings
from bridge.feeds import state
from bridge.ledger.ledger import Ledger
from tests.feeds import write_settings
from tests.month import DAYS, FEEDS, Month
from tests.sites import FANOUT, Site, eventually

pytestmark = pytest.mark.timeout(120 * DAYS)

APP = """
import os
from celery import Celery
from bridge.backends.celery import register

app = Celery("shop", broker=os.environ["BRIDGE_BROKER_URL"])
app.conf.beat_schedule = {"feeds": {"task": "bridge.poll", "schedule": 0.5, "options": {"expires": 1}}}
register(app)
"""


@pytest.fixture
def month(sftp_server, s3_server, s3_url, tmp_path):
    sftp_server.start()
    month = Month(tmp_path, s3_server, s3_server.create_bucket())
    places = {
        "orders": {
            "source": sftp_server.url(tmp_path / "orders"),
            "archive": sftp_server.url(tmp_path / "done"),
            "storage_options": sftp_server.storage_options(),
        },
        "prices": {"source": f"{month.bucket}/in", "archive": f"{month.bucket}/done"},
        "events": {"source": "events", "archive": "events/done", "backend": "local"},
    }
    # A kill costs each chunk in hand an attempt.
    defaults = {"chunk_size": 2, "retries": 20}
    write_settings(defaults, **{name: FEEDS[name] | places[name] | {"table": name} for name in FEEDS})
    return month


def live_through(month, site, start_poller):
    """Every second day, the poller is killed a moment after it has begun an import."""
    ledger = Ledger(Settings.load(database_url=site.settings["database_url"]))

    def wait_for_a_whole_poll():
        for _ in range(2):  # the first may have begun before the files came
            since = time.time()
            eventually(lambda since=since: has_polled_since(since))

    def has_polled_since(since):
        feeds = state.feed_states(ledger)
        is_idle = [(feed.last_poll_at or 0) > since and not feed.files["loading"] for feed in feeds]
        return is_idle == [True] * len(FEEDS)

    poller = start_poller()
    for day in range(1, DAYS + 2):
        month.pass_day(day)
        if day % 2 == 1 and day <= DAYS:
            eventually(lambda: any(feed.files["loading"] for feed in state.feed_states(ledger)))
            time.sleep(month.random.uniform(0, 0.5))
            poller.kill()
            poller = start_poller()
        wait_for_a_whole_poll()
    eventually(month.is_archived)
    month.assert_tables_equal_the_model(site)
    refusals = site.sql("SELECT DISTINCT table_name FROM bridge_imports WHERE error LIKE '%quote%'")
    assert len(refusals) == len(FEEDS)
    assert [state.feed_files(ledger, name, ["waiting", "broken", "skipped"]) for name in FEEDS] == [
        [],
        [],
        [],
    ]


def test_by_cron_and_a_watch_at_once(month, postgres_url, tmp_path):
    with Site("local", tmp_path, database_url=postgres_url, lease_seconds=1.5) as site:
        site.spawn("sh", "-c", 'while sleep 2; do "$0" poll; done', *FANOUT)
        live_through(month, site, lambda: site.spawn(*FANOUT, "poll", "--watch", "--every", 0.2))


def test_by_celery_beat(month, postgres_url, redis_url, tmp_path):
    Path("shop.py").write_text(APP)
    celery = [sys.executable, "-m", "celery", "--app", "shop"]
    worker = [
        *celery,
        "worker",
        "--concurrency",
        2,
        "--without-mingle",
        "--without-gossip",
        "--loglevel",
        "info",
    ]
    with Site("celery", tmp_path, database_url=postgres_url, broker_url=redis_url, lease_seconds=1.5) as site:
        site.spawn(*celery, "beat")
        live_through(month, site, lambda: site.spawn(*worker, env={"C_FORCE_ROOT": "1"}))
        assert site.sql("SELECT DISTINCT backend FROM bridge_imports ORDER BY 1") == [("celery",), ("local",)]
