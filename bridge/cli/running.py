"""The commands that make chunks run: `run`, `resume` and `worker`."""

import logging
import os
from typing import Any

from bridge.api import get_import
from bridge.cli.output import Output
from bridge.cli.reports import summary
from bridge.cli.sources import source_of
from bridge.client.import_handle import Import
from bridge.client.request import make_request
from bridge.client.submitting import submit
from bridge.coordination.backend import Backend, load_backend
from bridge.core import logs
from bridge.core.errors import ImportFailed, UsageError
from bridge.core.limits import Limits
from bridge.core.options import require_count, take
from bridge.core.settings import Settings

FAILED = 1


def run(
    output: Output,
    paths: list[str],
    glob: str | None,
    no_wait: bool,
    feed: str | None,
    config: str | None,
    **options: Any,
) -> int:
    source = source_of(paths, glob)
    if feed is None:
        request = make_request(**options)
        _require_waiting(request.backend, no_wait)
        return _follow(output, submit(source, request), no_wait)
    from bridge.feeds.config import Config
    from bridge.feeds.single import FeedSource

    of_feed = FeedSource(source, Config(config).feed(feed), options)
    _require_waiting(make_request(**of_feed.options).backend, no_wait)
    return _follow(output, of_feed.submit(), no_wait)


def resume(
    output: Output, import_id: str, no_wait: bool, backend: str | None, force: bool, **options: Any
) -> int:
    limits = take(Limits, options)
    started = get_import(import_id, **options)
    _require_waiting(load_backend(backend or started.status().backend, Settings.load(**options)), no_wait)
    return _follow(output, started.resume(backend=backend, force=force, **limits), no_wait)


def worker(output: Output, concurrency: int | None, loglevel: str, **settings: Any) -> int:
    from bridge.backends.celery.worker import run_worker

    if concurrency is not None:
        require_count("concurrency", concurrency)
    # Celery warns against root for fear of pickle, which this worker refuses.
    os.environ.setdefault("C_FORCE_ROOT", "1")
    logging.captureWarnings(True)
    status = run_worker(Settings.load(**settings), concurrency, loglevel)
    output.result({"exit_status": status}, "")
    return status


def _require_waiting(backend: Backend, no_wait: bool) -> None:
    if no_wait and backend.needs_caller:
        raise UsageError(
            f"--no-wait needs another backend: {backend.name} runs the chunks inside this command"
        )


def _follow(output: Output, started: Import, no_wait: bool) -> int:
    try:
        if no_wait:
            report = started.status()
        else:
            report = started.wait(progress=not logs.are_json())
    except ImportFailed as failure:
        report = failure.report
    except KeyboardInterrupt:
        output.note(f"import {started.id} is kept; `fanout resume {started.id}` sees it to its end")
        raise
    output.result(report.as_dict(), summary(report))
    if report.state in ("failed", "cancelled") or report.stalled:
        return FAILED
    return 0
