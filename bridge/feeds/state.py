"""How each feed stands, and what a person can do about a file. All of it needs only the ledger.

Times are seconds since 1970.
"""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import get_args

from bridge.coordination.emptiness import was_emptied
from bridge.core.errors import UsageError
from bridge.feeds.deliveries import order_of
from bridge.feeds.due import Schedule
from bridge.feeds.feed import Feed
from bridge.ledger import feeds, listings
from bridge.ledger.feeds import Changes, FileRecord, FileState
from bridge.ledger.ledger import Ledger

FILE_STATES: tuple[FileState, ...] = get_args(FileState)
CAN_TRY_AGAIN = ("broken", "skipped", "given_up")
CAN_GIVE_UP = ("broken", "skipped", "waiting", "loading")
_MOST_DUE_TIMES = 10_000


class UnknownFeed(UsageError):
    """No poll has recorded this feed, or this file of it."""


@dataclass(frozen=True)
class FeedState:
    name: str
    source: str  # its folder and pattern, with no password
    destination: str
    due: str | None
    timezone: str | None
    last_poll_at: float | None
    last_success_at: float | None
    next_due_at: float | None
    overdue: bool
    error: str | None  # what stopped its latest poll
    files: dict[str, int]  # how many are in each state

    def due_times(self, start: float, end: float) -> list[float]:
        """When a file was or will be due, after `start` and up to `end`."""
        if self.due is None:
            return []
        times = itertools.takewhile(lambda time: time <= end, Schedule(self.due, self.timezone).after(start))
        return list(itertools.islice(times, _MOST_DUE_TIMES))


@dataclass(frozen=True)
class FeedFile:
    name: str  # its path in the feed's folder; for several files, that of their marker
    parts: dict[str, str]  # what `files` names, with dates in ISO form
    state: FileState
    reason: str | None  # why it waits, is broken or was skipped
    import_id: str | None  # the latest
    has_landed: bool  # this version of it, or an earlier one
    seen_at: float
    updated_at: float


def feed_states(ledger: Ledger, declared: Iterable[Feed] = ()) -> list[FeedState]:
    """By name: the feeds that have been polled, and any of `declared` that have not."""
    rows = {feed.name: feed.description for feed in declared}
    rows |= {row.name: row._asdict() for row in feeds.all_feeds(ledger)}
    counts, now = feeds.count_files(ledger), feeds.now(ledger)
    states = []
    for name, row in sorted(rows.items()):
        last_success, success_before, *_ = *_success_times(ledger, name), None, None
        next_due_at, overdue = None, False
        if row["due"] is not None:
            schedule = Schedule(row["due"], row["timezone"])
            next_due_at = next(schedule.after(now))
            overdue = schedule.is_overdue(now, last_success, success_before)
        state = FeedState(
            name=name,
            source=row["source"],
            destination=row["destination"],
            due=row["due"],
            timezone=row["timezone"],
            last_poll_at=row.get("polled_at"),
            last_success_at=last_success,
            next_due_at=next_due_at,
            overdue=overdue,
            error=row.get("error"),
            files={state: counts.get((name, state), 0) for state in FILE_STATES},
        )
        states.append(state)
    return states


def _success_times(ledger: Ledger, feed: str) -> list[float]:
    """Of its latest two imports, unless their rows were taken out again."""
    found = listings.successes(ledger, listings.of_feed(feed), 2)
    if found and was_emptied(ledger, found[0].id):
        return []
    return [row.finished_at for row in found]


def feed_state(ledger: Ledger, feed: str, declared: Iterable[Feed] = ()) -> FeedState:
    for state in feed_states(ledger, declared):
        if state.name == feed:
            return state
    raise UnknownFeed(f"no feed {feed!r} has been polled into {ledger.database.name}")


def feed_files(ledger: Ledger, feed: str, states: Collection[str] = ()) -> list[FeedFile]:
    """In the order in which they load. `states` chooses among them."""
    records = sorted(feeds.read_files(ledger, feed, states).values(), key=order_of)
    return [
        FeedFile(r.name, r.parts, r.state, r.reason, r.import_id, r.has_landed, r.seen_at, r.updated_at)
        for r in records
    ]


def try_again(ledger: Ledger, feed: str, file: str) -> None:
    """Have the next poll open the file, although neither it nor the settings have changed."""
    feed_state(ledger, feed)
    with feeds.changing(ledger, feed) as changes:
        record = _require_file(changes, feed, file, CAN_TRY_AGAIN, "tried again")
        record.state, record.reason, record.checked_with = "waiting", "the next poll tries it again", None
        changes.save(record)


def give_up(ledger: Ledger, feed: str, file: str) -> None:
    """Leave the file unloaded until it changes, and let the files behind it go on."""
    feed_state(ledger, feed)
    with feeds.changing(ledger, feed) as changes:
        record = _require_file(changes, feed, file, CAN_GIVE_UP, "given up")
        # One that is loading has a reason only while an outage has stopped its import.
        if record.state == "loading" and record.reason is None:
            raise UsageError(f"{file} is being loaded; `fanout cancel {record.import_id or 'ID'}` stops that")
        record.state, record.reason = "given_up", None
        changes.save(record)


def note_import(ledger: Ledger, feed: str, file: str, import_id: str) -> None:
    """A person has loaded something in the place of a broken file, which then holds up no other."""
    with feeds.changing(ledger, feed) as changes:
        record = changes.read(file)
        if record is not None and record.state in CAN_TRY_AGAIN:
            record.state, record.reason, record.import_id = "loading", None, import_id
            changes.save(record)


def _require_file(changes: Changes, feed: str, file: str, states: Collection[str], action: str) -> FileRecord:
    record = changes.read(file)
    if record is None:
        raise UnknownFeed(f"the feed {feed!r} has no file {file!r}; `fanout status --feed {feed}` lists them")
    if record.state not in states:
        raise UsageError(f"{file} is {record.state.replace('_', ' ')}, so it cannot be {action}")
    return record
