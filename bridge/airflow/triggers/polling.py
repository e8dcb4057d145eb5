"""A trigger only says when its task should look again. The task gives the verdict.

So a triggerer that cannot see the folder or the ledger makes a wait slower, and never wrong.
"""

import abc
import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from bridge.airflow.triggers.firing import outlast_the_executors_report
from bridge.core.errors import BridgeError

_SECONDS_BETWEEN_LINES = 5


class PollingTrigger(BaseTrigger):
    def __init__(self, *, every: float, until: float, kept: Any = None, **subject: Any) -> None:
        """`kept` comes back to the task in the event. `airflow dags test` drops a deferral's own `kwargs`."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.every = every
        self.until = until  # seconds since the epoch
        self._kept = kept
        self._subject = subject

    def serialize(self) -> tuple[str, dict[str, Any]]:
        path = f"{type(self).__module__}.{type(self).__name__}"
        return path, {"every": self.every, "until": self.until, "kept": self._kept, **self._subject}

    @abc.abstractmethod
    def look(self) -> str | None:
        """How things stand, or None to wake the task. It runs in a thread, so it may block."""

    async def run(self) -> AsyncIterator[TriggerEvent]:
        began, said, quiet_until = time.monotonic(), "", 0.0
        while time.time() < self.until and (news := await asyncio.to_thread(self._look_or_explain)):
            if news != said and time.monotonic() >= quiet_until:
                said, quiet_until = news, time.monotonic() + _SECONDS_BETWEEN_LINES
                self.log.info("%s", news)
            await asyncio.sleep(min(self.every, self.until - time.time()))
        await outlast_the_executors_report(began)
        yield TriggerEvent({"kept": self._kept})  # type: ignore[no-untyped-call]

    def _look_or_explain(self) -> str | None:
        try:
            return self.look()
        except BridgeError as error:
            return f"the triggerer cannot look: {error}"
