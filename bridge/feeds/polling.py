"""Polls several feeds, so that one's trouble or long import does not hold up the others."""

import contextlib
import logging
from collections.abc import Generator, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bridge.client.request import make_request
from bridge.core.errors import BridgeError
from bridge.core.options import take
from bridge.core.redact import describe
from bridge.core.settings import Settings
from bridge.feeds.config import Config
from bridge.feeds.feed import Feed
from bridge.feeds.loading import Pause
from bridge.feeds.places import Connect, Places
from bridge.feeds.poller import Poller
from bridge.feeds.records import holding_lease, register
from bridge.feeds.results import PollResult
from bridge.ledger import feeds
from bridge.ledger.feeds import LeaseTaken
from bridge.ledger.ledger import Ledger

log = logging.getLogger("bridge")

FeedSteps = Generator[PollResult | Pause, None, None]


@dataclass(frozen=True)
class Polling:
    """The one implementation behind the command, the Celery task and the DAGs."""

    config: Config
    dry_run: bool = False
    wait: bool = True  # False leaves a long import to its workers, and the rest of its feed to the next poll
    task: Mapping[str, Any] = field(default_factory=dict)  # the Airflow task that polls
    connect: Connect | None = None

    def once(self, names: Iterable[str] = ()) -> Generator[PollResult, None, None]:
        with contextlib.ExitStack() as stack:
            running = [
                stack.enter_context(contextlib.closing(self.steps_of(name)))
                for name in self.config.choose(names)
            ]
            while running:
                for steps in list(running):
                    is_over = yield from self.take_turn(steps)
                    if is_over:
                        running.remove(steps)

    def ledger_of(self, name: str) -> Ledger:
        return Ledger(Settings.load(**take(Settings, self.config.server_settings(name))))

    def take_turn(self, steps: FeedSteps) -> Generator[PollResult, None, bool]:
        """Returns whether the feed's poll is over."""
        for step in steps:
            if isinstance(step, PollResult):
                yield step
            elif self.wait or step.needs_this_process:
                return False
            else:
                steps.close()
                yield step.result
        return True

    def steps_of(self, name: str) -> FeedSteps:
        ledger, error = None, None
        try:
            ledger = self.ledger_of(name)
            yield from self._poll_feed(self.config.feed(name), ledger)
        except LeaseTaken:
            yield PollResult(name, None, "busy", "another poll is at work on it", is_new=False)
            return
        except BridgeError as trouble:
            error = str(trouble)
        except Exception as trouble:  # whatever it is, the other feeds go on
            log.exception("the poll of %s failed", name)
            error = f"unexpected {type(trouble).__name__}: {describe(trouble)}"
        if ledger is not None and not self.dry_run:
            with contextlib.suppress(BridgeError):
                feeds.note_poll(ledger, name, error)
        if error is not None:
            yield PollResult(name, None, "error", error)

    def _poll_feed(self, feed: Feed, ledger: Ledger) -> FeedSteps:
        with contextlib.ExitStack() as stack:
            token = None
            if not self.dry_run:
                register(ledger, feed)
                feeds.retire_others(ledger, str(feed.config), self.config.names)
                self._check_options(feed)
                token = stack.enter_context(holding_lease(ledger, feed.name))
            places = stack.enter_context(contextlib.closing(Places(feed, self.connect)))
            yield from Poller(feed, ledger, places, token, self.task).run()

    def _check_options(self, feed: Feed) -> None:
        """A function that cannot be imported is the feed's trouble, and no file's."""
        parts = dict.fromkeys(feed.naming.shared_parts, "2000-01-01")
        with self.config.locating_errors(feed.name):
            request = make_request(**feed.options_for("any", parts, without=["expect_rows"]))
        with contextlib.closing(request.backend):
            request.backend.check()
