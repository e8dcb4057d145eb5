"""Waits until a poll of a feed would have something to do."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

from bridge.airflow.triggers.polling import PollingTrigger

if TYPE_CHECKING:
    from bridge.feeds.polling import Polling


class FeedTrigger(PollingTrigger):
    """With no `feed`, it only lets the time pass."""

    def __init__(self, *, config: str, feed: str | None, every: float, until: float, kept: Any) -> None:
        super().__init__(config=config, feed=feed, every=every, until=until, kept=kept)
        self._config = config
        self._feed = feed

    def look(self) -> str | None:
        if self._feed is None:
            return "pausing after an error"
        polling = dataclasses.replace(polling_in_airflow(self._config), dry_run=True)
        results = list(polling.once([self._feed]))
        for result in results:
            if result.outcome == "loading":  # the feed's other files wait for it
                return str(result)
        if any(result.is_new and result.outcome != "error" for result in results):
            return None
        return "; ".join(map(str, results)) or "waiting for a new file"


def polling_in_airflow(config: str) -> "Polling":
    # Imported in the trigger's thread: it would hold up every other trigger.
    from bridge.airflow.addresses import address_of
    from bridge.airflow.settings import load_settings
    from bridge.feeds.config import Config
    from bridge.feeds.polling import Polling

    fallbacks = {"backend": os.environ.get("BRIDGE_BACKEND") or "airflow", **vars(load_settings())}
    return Polling(Config(config, fallbacks=fallbacks), connect=address_of)
