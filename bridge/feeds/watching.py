"""Polls for ever, and reads the settings file again as it goes."""

import dataclasses
import logging
import time
from collections.abc import Generator, Sequence

from bridge.core.errors import UsageError
from bridge.feeds.config import Config
from bridge.feeds.polling import FeedSteps, Polling
from bridge.feeds.results import PollResult

log = logging.getLogger("bridge")

_LONGEST_SLEEP_SECONDS = 1


class Watching:
    """Each feed is polled again `every` seconds after its own last poll ended."""

    def __init__(self, polling: Polling, names: Sequence[str], every: float) -> None:
        self._polling = polling
        self._names = names
        self._every = every
        self._chosen = polling.config.choose(names)
        self._running: dict[str, FeedSteps] = {}
        self._next_poll_at: dict[str, float] = {}

    @property
    def config(self) -> Config:
        return self._polling.config

    def results(self) -> Generator[PollResult, None, None]:
        try:
            while True:
                self._start_due_polls()
                if not self._running:
                    time.sleep(min(self._every, _LONGEST_SLEEP_SECONDS))
                for name, steps in list(self._running.items()):
                    is_over = yield from self._polling.take_turn(steps)
                    if is_over:
                        del self._running[name]
                        self._next_poll_at[name] = time.monotonic() + self._every
        finally:
            for steps in self._running.values():
                steps.close()

    def _start_due_polls(self) -> None:
        if any(map(self._is_due, self._chosen)):
            self._read_settings_again()
        for name in filter(self._is_due, self._chosen):
            self._running[name] = self._polling.steps_of(name)

    def _is_due(self, name: str) -> bool:
        return name not in self._running and self._next_poll_at.get(name, 0) <= time.monotonic()

    def _read_settings_again(self) -> None:
        try:
            config = self._polling.config.reload()
            self._chosen = config.choose(self._names)
        except UsageError as error:
            log.error("the settings stay as they were: %s", error)
            return
        self._polling = dataclasses.replace(self._polling, config=config)
