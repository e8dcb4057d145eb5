"""The calls that users make."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bridge.client.import_handle import Import
from bridge.client.request import make_request
from bridge.client.submitting import submit
from bridge.core.options import refuse_unknown, take
from bridge.core.settings import Settings
from bridge.ledger.ledger import Ledger

if TYPE_CHECKING:
    from bridge.feeds.results import PollResult

Function = Callable[..., Any] | str


def schedule_tasks(
    source: object,
    chunk_size: int | None = None,
    *,
    handler: Function | None = None,
    table: str | None = None,
    backend: str | None = None,
    feed: str | None = None,
    config: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Import:
    """Cut `source` into chunks, stage them, and start them on their way to `handler` or `table`.

    `source` is a path, an fsspec URL, `files(...)`, any iterable of rows, or Arrow data. `options` are the
    flags of `fanout run` with underscores, such as `encoding`, `mode`, `max_rejects` and `database_url`.
    With `feed`, those that are not given come from that feed in the settings file `config`.
    """
    options |= {"chunk_size": chunk_size, "handler": handler, "table": table, "backend": backend}
    if feed is None:
        return submit(source, make_request(**options))
    from bridge.feeds.config import Config
    from bridge.feeds.single import FeedSource

    return FeedSource(source, Config(config).feed(feed), options).submit()


def poll(
    *names: str, config: str | os.PathLike[str] | None = None, dry_run: bool = False, **settings: Any
) -> "list[PollResult]":
    """Load what is new in these feeds, or in all of the settings file. `settings` are such as `database_url`.

    A broken file or a server that is away raises nothing: its result has `failed`.
    """
    from bridge.feeds.config import Config
    from bridge.feeds.polling import Polling

    given = take(Settings, settings)
    refuse_unknown(settings, Settings)
    return list(Polling(Config(config, overrides=given), dry_run).once(names))


def get_import(import_id: str, **settings: Any) -> Import:
    """The handle on an import that any process began. `settings` are such as `database_url`."""
    given = take(Settings, settings)
    refuse_unknown(settings, Settings)
    ledger = Ledger(Settings.load(**given))
    return Import(ledger, ledger.read(import_id).id)
