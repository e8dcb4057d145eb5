"""The keys of a feed that are not options of an import."""

from dataclasses import dataclass

from bridge.core.errors import UsageError
from bridge.core.options import option
from bridge.feeds.corrections import check_if_changed


@dataclass(frozen=True, repr=False)
class FeedOptions:
    source: str = option("", "the folder that the files come to: a path, or an fsspec URL")
    files: str = option("*", "which files: {name} matches part of the path, and {day:%Y%m%d} reads a date")
    settle: float = option(30, "seconds that a file must have been left alone (default: 30)", float)
    marker: str | None = option(None, "a file to wait for too, such as {file}.done or _SUCCESS")
    checksum: str | None = option(None, "a file with the checksum to wait for, such as {file}.sha256")
    archive: str | None = option(None, "a folder to move each file to once it has landed")
    due: str | None = option(None, "a cron expression: when a new file should have landed")
    if_changed: str = option("refuse", "refuse, load or replace: for a loaded file whose rows have changed")
    conn_id: str | None = option(None, "the Airflow Connection that has the source's login")

    def __post_init__(self) -> None:
        if not self.source:
            raise UsageError("source is missing: give the folder that the files come to")
        if self.source.lower().startswith(("http://", "https://")):
            raise UsageError("source must be a folder, and a web server cannot be asked which files it has")
        if not 0 <= self.settle <= 10**6:
            raise UsageError(f"settle must be a number of seconds from 0 to a million, not {self.settle!r}")
        check_if_changed(self.if_changed)
        if self.archive is not None and self.archive.rstrip("/") == self.source.rstrip("/"):
            raise UsageError("archive must be another folder than source")
