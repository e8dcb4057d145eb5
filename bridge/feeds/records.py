"""A poll's hold on one feed: its lease, and the records of its files."""

import contextlib
import time
import uuid
from collections.abc import Iterable, Iterator

from bridge.core import watch
from bridge.core.errors import BridgeError
from bridge.feeds.feed import Feed
from bridge.ledger import feeds
from bridge.ledger.feeds import UNFINISHED, FileRecord, LeaseTaken
from bridge.ledger.ledger import Ledger

_LOOK_SECONDS = 0.2


class Records:
    def __init__(self, ledger: Ledger, feed: str, token: str | None) -> None:
        """With no `token`, changes stay in memory."""
        self._ledger = ledger
        self._feed = feed
        self._token = token
        # A feed may have years of files, so only the records that a poll needs are read.
        self.by_name = feeds.read_files(ledger, feed, UNFINISHED)

    def read(self, names: Iterable[str]) -> None:
        missing = [name for name in names if name not in self.by_name]
        self.by_name |= feeds.read_named(self._ledger, self._feed, missing)

    def read_unarchived(self) -> None:
        self.by_name = feeds.read_unarchived(self._ledger, self._feed) | self.by_name

    def save(self, record: FileRecord) -> None:
        self.by_name[record.name] = record
        if self._token is None:
            return
        with feeds.changing(self._ledger, self._feed, self._token) as changes:
            changes.save(record)

    def forget(self, record: FileRecord) -> None:
        del self.by_name[record.name]
        if self._token is None:
            return
        with feeds.changing(self._ledger, self._feed, self._token) as changes:
            changes.forget(record.name)


def register(ledger: Ledger, feed: Feed) -> None:
    feeds.register(ledger, feed.name, config=str(feed.config), **feed.description)


@contextlib.contextmanager
def holding_lease(ledger: Ledger, feed: str) -> Iterator[str]:
    """Gives the lease's token. Raises `LeaseTaken` if another poll is alive, and outwaits one that died."""
    token = uuid.uuid4().hex
    first_seen = ends_at = feeds.take_lease(ledger, feed, token)
    while ends_at is not None:
        if ends_at != first_seen:
            raise LeaseTaken
        time.sleep(_LOOK_SECONDS)
        ends_at = feeds.take_lease(ledger, feed, token)
    try:
        with watch.renewing(lambda: feeds.renew_lease(ledger, feed, token), ledger.lease_seconds):
            yield token
    finally:
        with contextlib.suppress(BridgeError):  # it then runs out
            feeds.release_lease(ledger, feed, token)
