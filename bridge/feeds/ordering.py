"""Keeps a feed's files in order, where its mode makes the order matter."""

from collections.abc import Iterable

from bridge.feeds.deliveries import order_of
from bridge.feeds.feed import Feed
from bridge.ledger.feeds import UNFINISHED, FileRecord


class Ordering:
    """Tell it about each file in order. Files of different slices never hold each other up."""

    def __init__(self, feed: Feed, records: Iterable[FileRecord]) -> None:
        self._feed = feed
        self._newest: dict[str, FileRecord] = {}  # by slice, of those that have landed
        self._first_unfinished: dict[str, FileRecord] = {}
        for record in records:
            if record.has_landed:
                self._note_landed(record)

    def newer_than(self, record: FileRecord) -> FileRecord | None:
        """A later file that has landed, and that this one would be applied over."""
        newest = self._newest.get(self._slice_of(record) or "")
        if newest is not None and order_of(newest) > order_of(record):
            return newest
        return None

    def holding_up(self, record: FileRecord) -> FileRecord | None:
        return self._first_unfinished.get(self._slice_of(record) or "")

    def note(self, record: FileRecord) -> None:
        if record.has_landed:
            self._note_landed(record)
        slice = self._slice_of(record)
        if slice and record.state in UNFINISHED and not self.newer_than(record):
            self._first_unfinished.setdefault(slice, record)

    def _note_landed(self, record: FileRecord) -> None:
        slice = self._slice_of(record)
        if slice and not self.newer_than(record):
            self._newest[slice] = record

    def _slice_of(self, record: FileRecord) -> str | None:
        """None where order does not matter, or the file's name does not fit today's `files`."""
        if not self._feed.order_matters or list(record.parts) != self._feed.naming.shared_parts:
            return None
        try:
            return self._feed.slice_of(record.name, record.parts)
        except ValueError:  # a part that has since become a date
            return None
