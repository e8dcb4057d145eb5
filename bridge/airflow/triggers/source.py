"""Waits for a file."""

import difflib
import time
from functools import cached_property
from typing import Any

from bridge.airflow.addresses import Address, address_of
from bridge.airflow.triggers.polling import PollingTrigger
from bridge.core.errors import BridgeError
from bridge.sources.locations import NotThere, locate
from bridge.sources.parts.listing import Files, list_files


class SourceTrigger(PollingTrigger):
    def __init__(
        self,
        *,
        source: str,
        conn_id: str | None,
        settle_seconds: float,
        every: float,
        until: float,
        kept: Any = None,
    ) -> None:
        super().__init__(
            source=source, conn_id=conn_id, settle_seconds=settle_seconds, every=every, until=until, kept=kept
        )
        self._source = source
        self._conn_id = conn_id
        self._settle_seconds = settle_seconds

    def look(self) -> str | None:
        reason = why_not_ready(self._address, self._settle_seconds)
        return reason and f"waiting for {reason}"

    @cached_property
    def _address(self) -> Address:
        return address_of(self._source, self._conn_id)


def why_not_ready(address: Address, settle_seconds: float) -> str | None:
    """Raises for what waiting cannot mend."""
    try:
        location = locate(*address)
        location.probe()
    except NotThere as error:
        return str(error)
    if abs(time.time() - location.modified_at) < settle_seconds:
        return f"{location.name}: it may still be being written"
    return None


def near_names(address: Address) -> list[str]:
    """Of the files in its folder, in case its own name was mistyped. A web server lists no folders."""
    folder, slash, name = address.url.rpartition("/")
    if folder.lower().startswith(("http:", "https:")) or "?" in address.url:
        return []
    try:
        listing = list_files(Files((folder + slash or ".",), "*"), address.storage_options)
    except BridgeError:
        return []
    names = [path.rpartition("/")[2] for path in listing.sizes]
    if name in names:
        return []
    by_folded = {each.casefold(): each for each in names}
    return [by_folded[each] for each in difflib.get_close_matches(name.casefold(), by_folded, n=5)]
