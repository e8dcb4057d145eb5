"""Whether a delivery is complete. A poll asks of what it has listed, and a sensor of what it waits for."""

from collections.abc import Iterable, Mapping

from bridge.feeds.deliveries import Delivery
from bridge.ledger.feeds import FileRecord
from bridge.sources.versions import Entry


def why_not_complete(
    delivery: Delivery, record: FileRecord, listing: Mapping[str, Entry], settle: float, now: float
) -> str | None:
    """All that the listing tells. No file is opened."""
    for path in delivery.companions:
        if path not in listing:
            return f"{path} has not come"
    last_change = _last_change((listing[path] for path in delivery.versions), record.seen_at)
    # A time in the future only says that the sender's clock is fast.
    if now - min(last_change, record.seen_at) < settle:
        return f"it may still be being written: it must be left alone for {settle:g} s"
    if delivery.marker is not None and record.has_landed:
        marker = listing[delivery.marker]
        if marker.version == record.marker_version and (marker.modified_at or 0) < last_change:
            return f"it has changed, and {delivery.marker} has not been written again"
    return None


def _last_change(entries: Iterable[Entry], seen_at: float) -> float:
    return max(seen_at if entry.modified_at is None else entry.modified_at for entry in entries)
