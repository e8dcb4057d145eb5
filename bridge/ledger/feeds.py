"""The feeds, their leases, and the record of each file that a poll has seen."""

import contextlib
import dataclasses
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from bridge.core.identity import digest
from bridge.database.clock import NOW
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import Step
from bridge.ledger.schema import Row, chunks, feed_files, feeds, imports

FileState = Literal["waiting", "loading", "loaded", "broken", "skipped", "given_up"]
UNFINISHED = ("waiting", "loading", "broken")


class LeaseTaken(Exception):
    """Another poll holds the feed's lease."""


@dataclass
class FileRecord:
    """A file of a feed, or the files that share a marker. `schema.py` explains the fields."""

    name: str
    parts: dict[str, str]
    state: FileState = "waiting"
    reason: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    marker_version: str | None = None
    checked_with: str | None = None
    import_id: str | None = None
    origin: dict[str, Any] | None = None
    landed_by: str | None = None
    to_announce: list[str] | None = None
    seen_at: float = 0.0
    updated_at: float = 0.0

    @property
    def has_landed(self) -> bool:
        return self.landed_by is not None


_FILE_COLUMNS = [feed_files.c[each.name] for each in dataclasses.fields(FileRecord)]
_VERSIONS = sa.type_coerce(feed_files.c.versions, sa.Text)
_NAMES_AT_ONCE = 500


def now(ledger: Ledger) -> float:
    with ledger.database.transaction(reading=True) as connection:
        return connection.execute(sa.select(NOW)).scalar_one()


def register(ledger: Ledger, name: str, **description: str | None) -> None:
    """Keep what the pages and the metrics show, so that they need no settings file."""
    with ledger.database.transaction() as connection:
        if connection.execute(feeds.update().where(feeds.c.name == name).values(description)).rowcount:
            return
    with ledger.database.transaction() as connection, contextlib.suppress(sa.exc.IntegrityError):
        connection.execute(feeds.insert().values(name=name, lease_ends_at=0, **description))


def retire_others(ledger: Ledger, config: str, names: Collection[str]) -> None:
    """Stop showing the feeds that this settings file no longer has. Their files stay known."""
    dropped = feeds.update().where(feeds.c.config == config, feeds.c.name.not_in(names))
    with ledger.database.transaction() as connection:
        connection.execute(dropped.values(config=None))


def all_feeds(ledger: Ledger) -> Sequence[Row]:
    query = sa.select(feeds).where(feeds.c.config.is_not(None)).order_by(feeds.c.name)
    with ledger.database.transaction(reading=True) as connection:
        return connection.execute(query).all()


def count_files(ledger: Ledger) -> dict[tuple[str, str], int]:
    """By feed and state."""
    columns = feed_files.c.feed, feed_files.c.state
    with ledger.database.transaction(reading=True) as connection:
        rows = connection.execute(sa.select(*columns, sa.func.count()).group_by(*columns))
        return {(feed, state): count for feed, state, count in rows}


def read_files(
    ledger: Ledger, feed: str, states: Collection[str] = (), *, to_announce: bool = False
) -> dict[str, FileRecord]:
    query = sa.select(*_FILE_COLUMNS).where(feed_files.c.feed == feed)
    if states:
        query = query.where(feed_files.c.state.in_(states))
    if to_announce:
        query = query.where(feed_files.c.to_announce.is_not(None))
    with ledger.database.transaction(reading=True) as connection:
        return {row.name: FileRecord(*row) for row in connection.execute(query)}


def read_named(ledger: Ledger, feed: str, names: Sequence[str]) -> dict[str, FileRecord]:
    found: dict[str, FileRecord] = {}
    with ledger.database.transaction(reading=True) as connection:
        for start in range(0, len(names), _NAMES_AT_ONCE):
            digests = [digest(name) for name in names[start : start + _NAMES_AT_ONCE]]
            query = sa.select(*_FILE_COLUMNS).where(
                feed_files.c.feed == feed, feed_files.c.name_digest.in_(digests)
            )
            found |= {row.name: FileRecord(*row) for row in connection.execute(query)}
    return found


def read_unarchived(ledger: Ledger, feed: str) -> dict[str, FileRecord]:
    query = sa.select(*_FILE_COLUMNS).where(
        feed_files.c.feed == feed, feed_files.c.state == "loaded", _VERSIONS != "{}"
    )
    with ledger.database.transaction(reading=True) as connection:
        return {row.name: FileRecord(*row) for row in connection.execute(query)}


def read_landed(ledger: Ledger, feed: str) -> list[FileRecord]:
    """With only their names and parts."""
    query = sa.select(feed_files.c.name, feed_files.c.parts).where(
        feed_files.c.feed == feed, feed_files.c.landed_by.is_not(None)
    )
    with ledger.database.transaction(reading=True) as connection:
        return [FileRecord(*row) for row in connection.execute(query)]


def finished_versions(ledger: Ledger, feed: str) -> dict[str, str]:
    """By path, of the files that a poll is done with. Much quicker than reading their records."""
    query = sa.select(_VERSIONS).where(feed_files.c.feed == feed, feed_files.c.state.not_in(UNFINISHED))
    with ledger.database.transaction(reading=True) as connection:
        texts = connection.scalars(query).all()
    known: dict[str, str] = {}
    for versions in json.loads(f"[{','.join(texts)}]"):
        known |= versions
    return known


def take_lease(ledger: Ledger, feed: str, token: str) -> float | None:
    """None if the lease is now ours. Otherwise the time at which another poll's ends."""
    own = feeds.c.name == feed
    taking = feeds.update().where(own, feeds.c.lease_ends_at < NOW)
    with ledger.database.transaction() as connection:
        if connection.execute(taking.values(token=token, lease_ends_at=NOW + ledger.lease_seconds)).rowcount:
            return None
        ends_at: float = connection.execute(sa.select(feeds.c.lease_ends_at).where(own)).scalar_one()
        return ends_at


def renew_lease(ledger: Ledger, feed: str, token: str) -> None:
    with ledger.database.transaction() as connection:
        connection.execute(_as_holder(feed, token).values(lease_ends_at=NOW + ledger.lease_seconds))


def release_lease(ledger: Ledger, feed: str, token: str) -> None:
    with ledger.database.transaction() as connection:
        connection.execute(_as_holder(feed, token).values(token=None, lease_ends_at=0))


def note_poll(ledger: Ledger, feed: str, error: str | None) -> None:
    with ledger.database.transaction() as connection:
        connection.execute(feeds.update().where(feeds.c.name == feed).values(polled_at=NOW, error=error))


@contextlib.contextmanager
def changing(ledger: Ledger, feed: str, token: str | None = None) -> Iterator["Changes"]:
    """A transaction under the feed's lock. A poll gives its `token`, and must still hold the lease."""
    with ledger.database.transaction() as connection:
        ledger.limit_idling(connection, ledger.lease_seconds)
        query = sa.select(feeds, NOW.label("now")).where(feeds.c.name == feed).with_for_update()
        row = connection.execute(query).one()
        if token is not None and row.token != token:
            raise LeaseTaken
        yield Changes(connection, row)


class Changes:
    def __init__(self, connection: sa.Connection, feed: Row) -> None:
        self._connection = connection
        self._feed = feed

    def read(self, name: str) -> FileRecord | None:
        row = self._connection.execute(sa.select(*_FILE_COLUMNS).where(self._is_file(name))).first()
        if row is None:
            return None
        return FileRecord(*row)

    def save(self, record: FileRecord) -> None:
        record.updated_at = self._feed.now
        update = feed_files.update().where(self._is_file(record.name))
        if not self._connection.execute(update, vars(record)).rowcount:
            key = {"feed": self._feed.name, "name_digest": digest(record.name)}
            self._connection.execute(feed_files.insert(), vars(record) | key)

    def forget(self, name: str) -> None:
        self._connection.execute(feed_files.delete().where(self._is_file(name)))

    def _is_file(self, name: str) -> sa.ColumnElement[bool]:
        return sa.and_(feed_files.c.feed == self._feed.name, feed_files.c.name_digest == digest(name))


def note_announced(ledger: Ledger, feed: str, imports_by_file: Mapping[str, Collection[str]]) -> None:
    for name, announced in imports_by_file.items():
        with changing(ledger, feed) as changes:
            record = changes.read(name)
            if record is not None:
                record.to_announce = [
                    each for each in record.to_announce or () if each not in announced
                ] or None
                changes.save(record)


def find_import(ledger: Ledger, record: FileRecord) -> "Row | None":
    """The `id` and `sealed_at` of the import that was begun for a file since it was saved as loading."""
    is_recent = imports.c.finished_at.is_(None) | (imports.c.finished_at >= record.updated_at)
    query = sa.select(imports.c.id, imports.c.sealed_at).where(is_recent, imports.c.origin == record.origin)
    with ledger.database.transaction(reading=True) as connection:
        return connection.execute(query.order_by(imports.c.created_at.desc())).first()


def failed_in_outage(ledger: Ledger, import_id: str) -> bool:
    query = sa.select(chunks.c.number).where(
        chunks.c.import_id == import_id,
        chunks.c.state == "failed",
        chunks.c.number != int(Step.ON_FAILURE),
        chunks.c.met_outage,
    )
    with ledger.database.transaction(reading=True) as connection:
        return connection.execute(query.limit(1)).first() is not None


def _as_holder(feed: str, token: str) -> sa.Update:
    return feeds.update().where(feeds.c.name == feed, feeds.c.token == token)
