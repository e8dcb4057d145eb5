"""A delivery that is waited for by its name, as the daily DAG does, and not found by a poll."""

import difflib
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bridge.core.errors import BridgeError, ServiceError, SourceError
from bridge.core.identity import digest
from bridge.feeds.deliveries import Delivery
from bridge.feeds.folder import Folder
from bridge.feeds.readiness import why_not_complete
from bridge.ledger.feeds import FileRecord
from bridge.sources.locations import NotThere, locate
from bridge.sources.parts.listing import Files, is_web, list_files
from bridge.sources.versions import Entry


@dataclass
class Sighting:
    """When a version of the files was first seen."""

    version: str = ""
    at: float = 0.0


@dataclass(frozen=True, repr=False)
class Awaited:
    """With `marker`, `url` is a folder, and `glob` may choose among its files."""

    url: str
    access: Mapping[str, Any]
    marker: str | None = None
    glob: str | None = None

    def why_not_ready(self, settle: float, seen: Sighting) -> str | None:
        """Brings `seen` up to date. Raises for what waiting cannot mend."""
        now = time.time()
        try:
            location = locate(self._last_to_come, self.access)
            entry = location.probe()
            if entry is None:
                return None
            listing = self._files_of_folder() if self.marker else {location.name: entry}
        except (NotThere, ServiceError) as error:
            return str(error)
        if not listing:
            return None
        delivery = Delivery(location.name, {}, versions={path: listing[path].version for path in listing})
        version = digest(sorted(delivery.versions.items()))
        if version != seen.version:
            seen.version, seen.at = version, now
        record = FileRecord(delivery.name, {}, seen_at=seen.at)
        reason = why_not_complete(delivery, record, listing, settle, now)
        return reason and f"{location.name}: {reason}"

    def near_names(self) -> list[str]:
        """Of the files in its folder, in case its own name was mistyped. A web server lists no folders."""
        folder, slash, name = self._last_to_come.rpartition("/")
        if is_web(self.url) or "?" in self.url:
            return []
        try:
            listing = list_files(Files((folder + slash or ".",), "*"), self.access)
        except BridgeError:
            return []
        names = [path.rpartition("/")[2] for path in listing.sizes]
        if name in names:
            return []
        by_folded = {each.casefold(): each for each in names}
        # Under the default cutoff, a shared ".csv" is nearly enough.
        near = difflib.get_close_matches(name.casefold(), by_folded, n=5, cutoff=0.75)
        return [by_folded[each] for each in near]

    @property
    def _last_to_come(self) -> str:
        if self.marker is None:
            return self.url
        return f"{self.url.rstrip('/')}/{self.marker}"

    def _files_of_folder(self) -> dict[str, Entry]:
        try:
            chosen = list_files(Files((self.url,), self.glob, self.marker), self.access)
        except SourceError:  # the import will say why
            return {}
        pattern = self.glob or "*"
        folder = Folder(next(iter(chosen.folders), self.url), self.access)
        listing = folder.list(None if "**" in pattern else pattern.count("/") + 1)
        return {path: entry for path, entry in listing.items() if folder.url_of(path) in chosen.sizes}
