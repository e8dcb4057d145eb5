"""`fanout poll`: loads what is new in each feed."""

import contextlib
import json
from collections.abc import Iterable
from typing import Any

from bridge.cli import feed_reports
from bridge.cli.output import Output
from bridge.core.errors import UsageError
from bridge.core.options import require_seconds
from bridge.feeds import state
from bridge.feeds.config import Config
from bridge.feeds.polling import Polling
from bridge.feeds.results import PollResult
from bridge.feeds.watching import Watching
from bridge.ledger.ledger import Ledger

FAILED = 1


def poll(
    output: Output,
    names: list[str],
    feed: str | None,
    config: str | None,
    watch: bool,
    every: float,
    dry_run: bool,
    try_again: str | None,
    give_up: str | None,
    **settings: Any,
) -> int:
    require_seconds("--every", every)
    if feed is not None:
        names = [*names, feed]
    polling = Polling(Config(config, overrides=settings), dry_run)
    for file, change in ((give_up, state.give_up), (try_again, _try_again)):
        if file is None:
            continue
        chosen = polling.config.choose(names)
        if len(chosen) != 1 or dry_run:
            raise UsageError("--try-again and --give-up need the name of one feed, and no --dry-run")
        change(polling.ledger_of(chosen[0]), chosen[0], file)
    if watch:
        watching = Watching(polling, names, every)
        with contextlib.closing(watching.results()) as results:
            _print_news(output, watching, results)
    found = []
    with contextlib.closing(polling.once(names)) as results:
        for result in results:
            found.append(result)
            if not output.as_json:
                output.result(None, feed_reports.poll_line(result, polling.config))
    output.result([result.as_dict() for result in found], "" if found else "nothing is new")
    return FAILED if any(result.failed for result in found) else 0


def _try_again(ledger: Ledger, feed: str, file: str) -> None:
    files = [file] if file else [each.name for each in state.feed_files(ledger, feed, ["broken"])]
    for name in files:
        state.try_again(ledger, feed, name)


def _print_news(output: Output, watching: Watching, results: Iterable[PollResult]) -> None:
    """A watch has no end, so its JSON is an object to a line."""
    for result in results:
        if not result.is_new:
            continue
        if output.as_json:
            print(json.dumps(result.as_dict()), file=output.stream, flush=True)
        else:
            output.result(None, feed_reports.poll_line(result, watching.config))
