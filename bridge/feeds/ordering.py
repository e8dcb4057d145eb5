"""Keeps a feed's files in order, where its mode makes the order matter."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from bridge.feeds.deliveries import order_of
from bridge.feeds.feed import Feed
from bridge.ledger.feeds import UNFINISHED, FileRecord


class Ordering:
    """Tell it about each file in order. Files of different slices never hold each other up."""

    def __init__(self, feed: Feed, read_landed: Callable[[], Iterable[FileRecord]]) -> None:
        self._feed = feed
        self._read_landed = read_landed
        self._unfinished: defaultdict[str, list[FileRecord]] = defaultdict(list)  # by slice

    def newer_than(self, record: FileRecord) -> FileRecord | None:
        """A later file that has landed, and that this one would be applied over."""
        slice = self._slice_of(record)
        if slice is None:
            return None
        newest = self._newest.get(slice)
        if newest is not None and order_of(newest) > order_of(record):
            return newest
        return None

    def holding_up(self, record: FileRecord) -> FileRecord | None:
        for earlier in self._unfinished[self._slice_of(record) or ""]:
            if not self.newer_than(earlier):
                return earlier
        return None

    def note(self, record: FileRecord) -> None:
        slice = self._slice_of(record)
        if slice is None:
            return
        if record.state in UNFINISHED:
            self._unfinished[slice].append(record)
        elif record.has_landed and not self.newer_than(record):
            self._newest[slice] = record

    @cached_property
    def _newest(self) -> dict[str, FileRecord]:
        """By slice, of those that have landed."""
        newest: dict[str, FileRecord] = {}
        for record in self._read_landed():
            slice = self._slice_of(record)
            if slice and (slice not in newest or order_of(record) > order_of(newest[slice])):
                newest[slice] = record
        return newest

    def _slice_of(self, record: FileRecord) -> str | None:
        """None where order does not matter, or the file's name does not fit today's `files`."""
        if not self._feed.order_matters or list(record.parts) != self._feed.naming.shared_parts:
            return None
        try:
            return self._feed.slice_of(record.name, record.parts)
        except ValueError:  # a part that has since become a date
            return None
