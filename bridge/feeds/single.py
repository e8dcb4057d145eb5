"""One source with a feed's settings, as in `fanout run FILE --feed orders`."""

import os
from collections.abc import Mapping
from typing import Any

from bridge.client.import_handle import Import
from bridge.client.request import make_request
from bridge.client.submitting import submit
from bridge.core.errors import UsageError
from bridge.core.options import take
from bridge.core.settings import Settings
from bridge.feeds import deliveries
from bridge.feeds.config import Config
from bridge.feeds.deliveries import Delivery
from bridge.feeds.feed import TAKES_PARTS, Feed
from bridge.feeds.folder import Entry
from bridge.feeds.patterns import placeholders_in
from bridge.feeds.places import server_of, with_login_of
from bridge.feeds.records import register
from bridge.ledger import feeds
from bridge.ledger.feeds import FileRecord
from bridge.ledger.ledger import Ledger
from bridge.sources.parts.listing import Files, is_url, list_files

# With any of these given, the rows go somewhere else than the feed's.
_PLACE = ("table", "handler", "each_row", "schema", "target", "where")


class FeedSource:
    def __init__(
        self, source: object, feed: str, config: str | os.PathLike[str] | None, given: Mapping[str, Any]
    ) -> None:
        """What is `given` wins over the feed's settings."""
        self._feed = Config(config).feed(feed)
        self._given = {name: value for name, value in given.items() if value is not None}
        if isinstance(source, str):
            source = with_login_of(self._feed.options.source, source)
        self._access = {}
        if _is_on_feeds_server(self._feed, source):
            self._access = self._feed.import_options.get("storage_options", {})
        self._delivery = _delivery_of(self._feed, _paths_of(source, self._access))
        self.source = source
        self.options = self._options()

    def submit(self) -> Import:
        started = submit(self.source, make_request(**self.options))
        self._record(started)
        return started

    def _record(self, started: Import) -> None:
        """Tell the feed, so that a file which was mended this way no longer holds up the others."""
        feed, delivery = self._feed, self._delivery
        if delivery is None or self._given.keys() & _PLACE:
            return
        ledger = Ledger(Settings.load(**take(Settings, dict(self.options))))
        register(ledger, feed)
        with feeds.changing(ledger, feed.name) as changes:
            record = changes.read(delivery.name) or FileRecord(delivery.name, delivery.parts)
            if record.import_id != started.id or record.state != "loaded":
                record.state, record.reason, record.import_id = "loading", None, started.id
                changes.save(record)

    def _options(self) -> dict[str, Any]:
        feed = self._feed
        if self._delivery is not None:
            options = feed.options_for(self._delivery.name, self._delivery.parts, without=self._given)
        else:
            for key in TAKES_PARTS:
                if key not in self._given and placeholders_in(feed.import_options.get(key)):
                    raise UsageError(
                        f"the feed {feed.name!r} fills {key} from a file's name, and this source is not "
                        f"named as {feed.options.files!r}; name it so, or give {key} yourself"
                    )
            options = feed.options_for("", {}, without=self._given)
        return options | {"storage_options": self._access} | self._given


def _delivery_of(feed: Feed, paths: list[str]) -> Delivery | None:
    """What a poll would take it for, going by the end of its path."""
    depth = feed.naming.files.depth
    within = f"{feed.options.source.rstrip('/')}/"
    listing = {}
    for path in paths:
        if depth is not None:
            path = "/".join(path.split("/")[-depth:])
        listing[path.removeprefix(within)] = Entry("", None)
    found = list(deliveries.find_deliveries(feed, listing).values())
    if len(found) != 1 or found[0].problem is not None:
        return None
    return found[0]


def _paths_of(source: object, access: Mapping[str, Any]) -> list[str]:
    if isinstance(source, Files):
        return list(list_files(source, access).sizes)
    if not isinstance(source, str | os.PathLike):
        return []
    path = os.fsdecode(source)
    return [path if is_url(path) else os.path.abspath(path)]  # noqa: PTH100


def _is_on_feeds_server(feed: Feed, source: object) -> bool:
    """The feed's login is for its own server only."""
    server = server_of(feed.options.source)
    if isinstance(source, Files):
        return all(server_of(str(path)) == server for path in source.paths or [source.glob])
    return isinstance(source, str) and server_of(source) == server
