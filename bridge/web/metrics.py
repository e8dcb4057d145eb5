"""The ledger's figures in Prometheus's text format."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from bridge.core.report import SHOWN_STATES
from bridge.feeds.feed import Feed
from bridge.feeds.state import FeedState, feed_states
from bridge.ledger import listings, totals
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import Row
from bridge.web.records import last_success

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
MOST_TABLES = 500

_OTHERS = "(others)"
_QUEUE_REMEMBERED_SECONDS = 7 * 86400


class Metrics(Collector):
    """All are gauges, since a resume or a prune can lower any count."""

    def __init__(self, ledger: Ledger, declared: Sequence[Feed] = ()) -> None:
        """`declared` are the feeds of a settings file, which count although no poll has run."""
        self._ledger = ledger
        self._declared = declared

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._ledger.database.transaction(reading=True) as connection:
            found = totals.by_table_and_state(connection)
            longest_waits = totals.longest_waits(connection)
            workers = totals.live_workers(connection, _QUEUE_REMEMBERED_SECONDS)
        label: dict[str, str] = {}
        for rank, (table, names) in enumerate(listings.table_names(self._ledger).items()):
            label |= dict.fromkeys(names, table if rank < MOST_TABLES else _OTHERS)
        tables: dict[str, list[Row]] = defaultdict(list)
        for row in found:
            tables[label.get(row.table_name, _OTHERS)].append(row)
        waits = dict.fromkeys(tables, 0.0)
        for table, seconds in sorted(longest_waits.items(), key=lambda pair: pair[1]):
            waits[label.get(table, _OTHERS)] = seconds

        successes = {table: self._last_success_at(rows) for table, rows in tables.items()}
        meaning = "When an import last succeeded whose rows were not taken out again; 0 if none has."
        yield _gauge("last_success_timestamp_seconds", meaning, "table", successes)
        failures = {
            table: max((row.latest for row in rows if row.state == "failed"), default=0)
            for table, rows in tables.items()
        }
        meaning = "When an import last failed; 0 if none has."
        yield _gauge("last_failure_timestamp_seconds", meaning, "table", failures)
        imports = GaugeMetricFamily("fanout_imports", "Imports in the ledger.", labels=["table", "state"])
        for table, rows in sorted(tables.items()):
            counts = sum((Counter({row.state: row.imports}) for row in rows), Counter[str]())
            for state in SHOWN_STATES:
                imports.add_metric([table, state], counts[state])
        yield imports
        for name, meaning in (
            ("rows_done", "Rows that landed."),
            ("rows_rejected", "Rows that were rejected."),
        ):
            sums = {table: sum(getattr(row, name) for row in rows) for table, rows in tables.items()}
            yield _gauge(name, meaning, "table", sums)
        meaning = "How long ago the oldest chunk that is still to begin was staged."
        yield _gauge("oldest_waiting_chunk_age_seconds", meaning, "table", waits)
        yield _gauge("live_workers", "Celery workers that listen on the queue.", "queue", workers)
        yield from _feed_gauges(feed_states(self._ledger, self._declared))

    def _last_success_at(self, rows: Sequence[Row]) -> float:
        record = last_success(self._ledger, {row.table_name for row in rows})
        return record.end if record else 0


def _feed_gauges(feeds: list[FeedState]) -> Iterator[GaugeMetricFamily]:
    successes = {feed.name: feed.last_success_at or 0 for feed in feeds}
    yield _gauge(
        "feed_last_success_timestamp_seconds", "When a file last landed; 0 if none has.", "feed", successes
    )
    polls = {feed.name: feed.last_poll_at or 0 for feed in feeds}
    yield _gauge("feed_last_poll_timestamp_seconds", "When a poll last ended.", "feed", polls)
    overdue = {feed.name: feed.overdue for feed in feeds}
    yield _gauge("feed_overdue", "1 if a file that was due has not landed.", "feed", overdue)
    errors = {feed.name: feed.error is not None for feed in feeds}
    yield _gauge("feed_error", "1 if an error stopped the latest poll.", "feed", errors)
    files = GaugeMetricFamily("fanout_feed_files", "Files that polls have seen.", labels=["feed", "state"])
    for feed in feeds:
        for state, count in feed.files.items():
            files.add_metric([feed.name, state], count)
    yield files


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"fanout_{name}", meaning, labels=[label])
    for key, value in sorted(values.items()):
        gauge.add_metric([key], float(value))
    return gauge
