"""One poll of one feed: list its folder, and decide for each file whether it loads, waits or is left."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from bridge.core.errors import BridgeError
from bridge.core.identity import digest
from bridge.feeds import deliveries
from bridge.feeds.archiving import archive_file
from bridge.feeds.deliveries import Delivery
from bridge.feeds.feed import Feed
from bridge.feeds.loading import Loader, Steps, too_late_for
from bridge.feeds.ordering import Ordering
from bridge.feeds.patterns import placeholders_in
from bridge.feeds.places import Places
from bridge.feeds.readiness import why_not_complete
from bridge.feeds.records import Records
from bridge.feeds.results import PollResult
from bridge.ledger import feeds
from bridge.ledger.feeds import UNFINISHED, FileRecord
from bridge.ledger.ledger import Ledger
from bridge.sources.versions import Entry


class Poller:
    def __init__(
        self, feed: Feed, ledger: Ledger, places: Places, token: str | None, task: Mapping[str, Any]
    ) -> None:
        """`token` is that of the feed's lease. With none, this is a dry run."""
        self._feed = feed
        self._ledger = ledger
        self._places = places
        self._is_dry_run = token is None
        self._records = Records(ledger, feed.name, token)
        self._loader = Loader(feed, ledger, self._records, task)
        self._listing: dict[str, Entry] = {}
        self._listed_at = 0.0

    def run(self) -> Steps:
        # These need no source, so they go on although the sender's server is away.
        for record in list(self._records.by_name.values()):
            if self._loader.has_unfinished_import(record):
                yield from self._take_up(record)
        self._listed_at = feeds.now(self._ledger)
        self._listing = self._places.list_source()
        found = self._find_deliveries()
        self._records.read(found)
        self._forget_vanished(found)
        yield from self._archive_leftovers(found)
        ordering = Ordering(self._feed, lambda: feeds.read_landed(self._ledger, self._feed.name))
        for record in sorted(self._not_done(found), key=deliveries.order_of):
            yield from self._look_at(record, found.get(record.name), ordering)
            ordering.note(record)

    def _find_deliveries(self) -> dict[str, Delivery]:
        """Those that may need something. An old file costs little more than its place in the listing."""
        if self._feed.options.archive:
            return deliveries.find_deliveries(self._feed, self._listing)
        finished = feeds.finished_versions(self._ledger, self._feed.name)
        news = {path: entry for path, entry in self._listing.items() if finished.get(path) != entry.version}
        found = deliveries.find_deliveries(self._feed, news)
        if not (found and self._feed.naming.groups_files):
            return found
        whole = deliveries.find_deliveries(self._feed, self._listing)
        return {name: whole[name] for name in found}

    def _take_up(self, record: FileRecord) -> Steps:
        if not self._is_dry_run:
            yield from self._loader.take_up(record)
        elif record.import_id is not None and self._ledger.read(record.import_id).active:
            yield self._loader.result(record, "loading", is_new=False)
        else:
            yield self._loader.result(record, "ready")

    def _forget_vanished(self, found: Mapping[str, Delivery]) -> None:
        """A broken file stays on record, since taking it away does not say that later ones may land."""
        for record in list(self._records.by_name.values()):
            if record.name in found or record.state != "waiting":
                continue
            if record.has_landed:
                record.versions = {}
                self._loader.set_state(record, "loaded")
            else:
                self._records.forget(record)

    def _not_done(self, found: Mapping[str, Delivery]) -> list[FileRecord]:
        records = self._records.by_name
        chosen = {name: record for name, record in records.items() if record.state in UNFINISHED}
        for name, delivery in found.items():
            if name not in records:
                chosen[name] = FileRecord(name, delivery.parts)
            elif _has_changed(delivery, records[name]):
                chosen[name] = records[name]
            if name in chosen:
                chosen[name].parts = delivery.parts
        return list(chosen.values())

    def _look_at(self, record: FileRecord, delivery: Delivery | None, ordering: Ordering) -> Steps:
        has_changed = delivery is not None and _has_changed(delivery, record)
        # The next delivery under a fixed name must not take the place of one that is half loaded.
        if record.state == "loading" and (self._feed.naming.is_fixed_name or not has_changed):
            return
        is_same_case = not has_changed and record.checked_with == self._feed.settings_digest
        if delivery is None or (record.state == "broken" and is_same_case):
            yield self._loader.result(record, "broken", is_new=False)
            return
        if has_changed:
            record.versions, record.seen_at, record.checked_with = delivery.versions, self._listed_at, None
        if delivery.problem is not None:
            record.import_id = None
            yield self._loader.reject(record, delivery.problem)
            return
        newer = ordering.newer_than(record)
        reason = self._why_wait(record, delivery, None if newer else ordering.holding_up(record))
        if reason is not None:
            is_new = (record.state, record.reason) != ("waiting", reason)
            if is_new or has_changed or record.checked_with is not None:
                self._loader.set_state(record, "waiting", reason)
            yield self._loader.result(record, "waiting", is_new=is_new)
        elif self._is_dry_run:
            record.state = "loaded"
            yield PollResult(self._feed.name, record.name, "ready", self._caveat(record, newer))
        else:
            yield from self._load(record, delivery, newer)

    def _caveat(self, record: FileRecord, newer: FileRecord | None) -> str | None:
        """What a dry run can tell without opening the file."""
        if newer is not None:
            return too_late_for(newer)
        if self._loader.is_correction(record) and self._feed.options.if_changed == "refuse":
            return "it has changed since it was loaded, and other rows under its name are refused"
        return None

    def _why_wait(self, record: FileRecord, delivery: Delivery, earlier: FileRecord | None) -> str | None:
        settle = self._feed.options.settle
        reason = why_not_complete(delivery, record, self._listing, settle, self._listed_at)
        if reason is not None:
            return reason
        if earlier is not None:
            return f"it must land after {earlier.name}, which is {earlier.state}"
        reason = self._why_checksums_disagree(record, delivery)
        if reason is not None:
            return reason
        # Earlier files may have taken a long time to load.
        for path, version in delivery.versions.items():
            if not self._places.source.has_version(path, version):
                return "it has changed since the folder was listed"
        return None

    def _why_checksums_disagree(self, record: FileRecord, delivery: Delivery) -> str | None:
        """A file is not hashed again while neither it nor its checksum has changed."""
        versions = digest([self._listing[path].version for path in delivery.checksums.values()])
        if record.checked_with is not None and record.checked_with.startswith(versions):
            return record.checked_with.removeprefix(versions)
        reason = deliveries.why_checksums_disagree(delivery, self._places.source)
        if reason is not None:
            record.checked_with = versions + reason
        return reason

    def _load(self, record: FileRecord, delivery: Delivery, newer: FileRecord | None) -> Steps:
        source = self._places.source
        if delivery.marker is not None:
            record.marker_version = self._listing[delivery.marker].version
        yield from self._loader.load(record, delivery.source_in(source), source.storage_options, newer)
        if record.state == "loaded" and self._feed.options.archive:
            yield from self._archive(record, delivery)

    def _archive_leftovers(self, found: Mapping[str, Delivery]) -> Iterable[PollResult]:
        if not self._feed.options.archive or self._is_dry_run:
            return
        self._records.read_unarchived()
        for record in list(self._records.by_name.values()):
            if record.state != "loaded" or not record.versions:
                continue
            delivery = found.get(record.name) or Delivery(record.name, record.parts)
            if not _has_changed(delivery, record):
                yield from self._archive(record, delivery)
                delivery.versions = record.versions  # the listing is now out of date

    def _archive(self, record: FileRecord, delivery: Delivery) -> Iterable[PollResult]:
        source = self._places.source
        # The marker goes first. Left behind, it would call the next upload complete.
        paths = [path for path in self._own_companions(delivery) if path in self._listing]
        try:
            if not all(source.has_version(path, version) for path, version in delivery.versions.items()):
                return  # the next poll takes it for a correction
            for path in [*paths, *delivery.versions]:
                archive_file(source, self._places.archive, path, self._listing[path].version)
        except BridgeError as error:
            yield dataclasses.replace(self._loader.result(record, "error"), reason=str(error))
            return
        record.versions = {}
        self._records.save(record)

    def _own_companions(self, delivery: Delivery) -> list[str]:
        """One list of checksums may serve the whole feed."""
        if self._feed.naming.groups_files or placeholders_in(self._feed.options.checksum):
            return delivery.companions
        return [delivery.marker] if delivery.marker else []


def _has_changed(delivery: Delivery, record: FileRecord) -> bool:
    if record.state in UNFINISHED:
        return delivery.versions != record.versions
    # A crash while archiving, or a sender who clears out old files, leaves some of a folder's files.
    return not delivery.versions.items() <= record.versions.items()
