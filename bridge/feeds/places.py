"""A feed's source and archive. Each is opened when it is first needed."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from bridge.core.errors import UsageError
from bridge.feeds.feed import Feed
from bridge.feeds.folder import Folder
from bridge.sources.locations import is_sftp
from bridge.sources.parts.listing import is_url
from bridge.sources.versions import Entry

# From a source and a Connection's id to a URL and fsspec's options.
Connect = Callable[[str, str], tuple[str, dict[str, Any]]]


class Places:
    def __init__(self, feed: Feed, connect: Connect | None) -> None:
        self._feed = feed
        self._connect = connect
        self._opened: list[Folder] = []

    def close(self) -> None:
        for folder in self._opened:
            folder.close()

    @cached_property
    def source(self) -> Folder:
        url, access = self._address_of(self._feed.options.source)
        return self._open(url, access | self._feed.import_options.get("storage_options", {}))

    @cached_property
    def archive(self) -> Folder:
        url, source = self._archive_url, self.source
        # The source's login is for its own server only.
        if is_url(source.url) and server_of(url) != server_of(source.url):
            return self._open(url, {})
        return self._open(url, source.storage_options if is_url(url) else {})

    def list_source(self) -> dict[str, Entry]:
        within = f"{self.source.url}/"
        leave_out = None
        if self._feed.options.archive and self._archive_url.startswith(within):
            leave_out = self._archive_url.removeprefix(within).rstrip("/")
        return self.source.list(self._feed.naming.depth, leave_out)

    @cached_property
    def _archive_url(self) -> str:
        url = str(self._feed.options.archive)
        if not is_url(url):
            return self._address_of(url)[0]
        return with_login_of(self.source.url, url)

    def _address_of(self, folder: str) -> tuple[str, dict[str, Any]]:
        conn_id = self._feed.options.conn_id
        if conn_id is None:
            return folder, {}
        if self._connect is None:
            raise UsageError("conn_id names an Airflow Connection, so only `feed_dags()` can poll this feed")
        return self._connect(folder, conn_id)

    def _open(self, url: str, storage_options: Mapping[str, Any]) -> Folder:
        self._opened.append(Folder(url, storage_options))
        return self._opened[-1]


def with_login_of(source: str, url: str) -> str:
    """A URL on the source's SFTP server need not repeat its login."""
    if is_sftp(url) and server_of(url) == server_of(source) and "@" not in url.split("/")[2]:
        return "/".join(source.split("/")[:3] + url.split("/")[3:])
    return url


def server_of(url: str) -> str:
    """Buckets of one kind count as one server."""
    scheme, _, rest = url.partition("://")
    if not is_sftp(url):
        return scheme
    return "sftp://" + rest.partition("/")[0].rpartition("@")[2]
