"""One source with a feed's settings, as in `fanout run FILE --feed orders`."""

import contextlib
import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bridge.client import mending
from bridge.client.import_handle import Import
from bridge.client.request import make_request
from bridge.client.submitting import submit
from bridge.core.errors import BridgeError, UsageError
from bridge.core.limits import Limits
from bridge.core.options import take
from bridge.core.settings import Settings
from bridge.feeds import deliveries
from bridge.feeds.deliveries import Delivery
from bridge.feeds.feed import TAKES_PARTS, Feed
from bridge.feeds.folder import Folder
from bridge.feeds.keys import declared_keys
from bridge.feeds.patterns import placeholders_in
from bridge.feeds.places import Places, server_of, with_login_of
from bridge.feeds.records import register
from bridge.ledger import feeds, queries
from bridge.ledger.feeds import FileRecord
from bridge.ledger.ledger import Ledger
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from bridge.sources.parts.listing import Files, is_url, is_web, list_files
from bridge.sources.versions import Entry

# With any of these given, the rows go somewhere else than the feed's.
_PLACE = ("table", "handler", "each_row", "schema", "target", "where")
# A file of rejects is read and lands as its import says. These are all that it takes from the feed.
_FOR_REJECTS = ("backend", "chunk_size", "on_success", "on_failure", "target")


class FeedSource:
    def __init__(self, source: object, feed: Feed, given: Mapping[str, Any]) -> None:
        """What is `given` wins over the feed's settings."""
        self._feed = feed
        self._given = {name: value for name, value in given.items() if value is not None}
        if isinstance(source, str):
            source = with_login_of(feed.options.source, source)
        access = self._given.pop("storage_options", {})
        if _is_on_feeds_server(feed, source):
            access = feed.import_options.get("storage_options", {}) | access
        self.source = source
        self.origin: dict[str, Any] = {}
        self._delivery = None
        self._versions: dict[str, str] = {}
        rejects_of = _import_of_rejects(source, access)
        if rejects_of is not None:
            options = self._options_for_rejects(rejects_of)
            self.origin = {"mends_feed": feed.name}
        else:
            paths = _paths_of(feed, source, access)
            self._delivery = _delivery_of(feed, paths)
            if self._delivery is not None and feed.naming.groups_files:
                self.source = _without_companions(source, paths, self._delivery)
            options = self._options()
            if self._delivery is not None and not self._given.keys() & _PLACE:
                self.origin = {"feed": feed.name, "file": self._delivery.name}
                self._versions = _versions_in_folder(feed, self._delivery, paths, access)
        self.options = options | {"storage_options": access} | self._given

    def submit(self) -> Import:
        request = dataclasses.replace(make_request(**self.options), origin=self.origin or None)
        started = submit(self.source, request)
        self.record(started)
        return started

    def record(self, started: Import) -> None:
        """Tell the feed, so that a file which was mended this way no longer holds up the others."""
        feed, delivery = self._feed, self._delivery
        if delivery is None or not self.origin:
            return
        ledger = self._ledger()
        register(ledger, feed)
        with feeds.changing(ledger, feed.name) as changes:
            record = changes.read(delivery.name) or FileRecord(delivery.name, delivery.parts)
            if record.import_id != started.id or record.state != "loaded":
                record.state, record.reason, record.import_id = "loading", None, started.id
                record.versions = self._versions or record.versions
                changes.save(record)

    def _ledger(self) -> Ledger:
        return Ledger(Settings.load(**take(Settings, self._feed.import_options | self._given)))

    def _options_for_rejects(self, import_id: str) -> dict[str, Any]:
        """The feed's own mode could put these few rows in the place of all that landed."""
        ledger, keys = self._ledger(), declared_keys()
        params = queries.report(ledger, import_id).params
        options = mending.options_for_rejects(ledger, import_id) | {"params": params}
        for name, value in self._feed.import_options.items():
            if name in _FOR_REJECTS or keys[name].group in (Settings, Limits):
                options[name] = value
        return options

    def _options(self) -> dict[str, Any]:
        feed = self._feed
        if self._delivery is not None:
            return feed.options_for(self._delivery.name, self._delivery.parts, without=self._given)
        for key in TAKES_PARTS:
            if key not in self._given and placeholders_in(feed.import_options.get(key)):
                raise UsageError(
                    f"the feed {feed.name!r} fills {key} from a file's name, and this source is not "
                    f"named as {feed.options.files!r}; name it so, or give {key} yourself"
                )
        return feed.options_for("", {}, without=self._given)


def _import_of_rejects(source: object, access: Mapping[str, Any]) -> str | None:
    """For a file of rejects, the import that it names first."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = os.fsdecode(source)
    if is_web(path) or not (is_url(path) or Path(path).is_file()):  # it may be readable only once
        return None
    decisions = {}
    with contextlib.suppress(BridgeError):  # it may need the feed's options to be read
        opened = open_source(path, ReadOptions(), access)
        decisions = opened.decisions
        if decisions.get("format") in ("csv", "tsv"):
            with contextlib.closing(opened.read()) as items:  # type: ignore[type-var]
                next(items, None)
    if "rejects_file" not in decisions:
        return None
    if not decisions.get("rejects_of"):
        raise UsageError(
            "this file of rejects names no import, so it cannot join one of the feed's; "
            "keep its column reject_reason as it was written"
        )
    return str(decisions["rejects_of"][0])


def _without_companions(source: object, paths: list[str], delivery: Delivery) -> object:
    """A folder or a marker stands for the delivery's files. Files that were named are all loaded."""
    names = {name.rpartition("/")[2] for name in delivery.versions}
    if isinstance(source, Files) and len(source.paths) > 1:
        return source
    return Files(tuple(path for path in paths if path.rpartition("/")[2] in names))


def _versions_in_folder(
    feed: Feed, delivery: Delivery, paths: list[str], access: Mapping[str, Any]
) -> dict[str, str]:
    """Of the very files that a poll will find, so that it does not open them again. A copy has none."""
    within = feed.options.source.rstrip("/")
    if not {f"{within}/{name}" for name in delivery.versions} <= set(paths):
        return {}
    folder = Folder(within, access)
    entries = {name: folder.look(name) for name in delivery.versions}
    return {name: entry.version for name, entry in entries.items() if entry is not None}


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


def _paths_of(feed: Feed, source: object, access: Mapping[str, Any]) -> list[str]:
    if isinstance(source, Files):
        return list(list_files(source, access).sizes)
    if not isinstance(source, str | os.PathLike):
        return []
    path = os.fsdecode(source)
    if not is_url(path):
        path = os.path.abspath(path)  # noqa: PTH100
    name = path.removeprefix(f"{feed.options.source.rstrip('/')}/")
    if name == path or not feed.naming.groups_files or feed.naming.parts_of(name) is not None:
        return [path]
    with contextlib.closing(Places(feed, None)) as places:  # a marker stands for its files
        delivery = deliveries.find_deliveries(feed, places.list_source()).get(name)
        if delivery is None:
            return [path]
        return list(map(places.source.url_of, delivery.versions))


def _is_on_feeds_server(feed: Feed, source: object) -> bool:
    """The feed's login is for its own server only."""
    server = server_of(feed.options.source)
    if isinstance(source, Files):
        return all(server_of(str(path)) == server for path in source.paths or [source.glob])
    return isinstance(source, str) and server_of(source) == server
