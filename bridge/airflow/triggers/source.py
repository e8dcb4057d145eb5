"""Waits for a file."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from bridge.airflow.triggers.polling import PollingTrigger

if TYPE_CHECKING:
    from bridge.feeds.awaiting import Awaited, Sighting


class SourceTrigger(PollingTrigger):
    def __init__(
        self,
        *,
        source: str,
        conn_id: str | None,
        settle_seconds: float,
        every: float,
        until: float,
        marker: str | None = None,
        glob: str | None = None,
        kept: Any = None,
    ) -> None:
        self._place = {"source": source, "conn_id": conn_id, "marker": marker, "glob": glob}
        super().__init__(**self._place, settle_seconds=settle_seconds, every=every, until=until, kept=kept)
        self._settle_seconds = settle_seconds

    def look(self) -> str | None:
        awaited, seen = self._watch
        reason = awaited.why_not_ready(self._settle_seconds, seen)
        return reason and f"waiting for {reason}"

    @cached_property
    def _watch(self) -> tuple["Awaited", "Sighting"]:
        # Imported in the trigger's thread: it would hold up every other trigger.
        from bridge.airflow.addresses import address_of
        from bridge.feeds.awaiting import Awaited, Sighting

        place = self._place
        address = address_of(str(place["source"]), place["conn_id"])
        return Awaited(*address, place["marker"], place["glob"]), Sighting()
