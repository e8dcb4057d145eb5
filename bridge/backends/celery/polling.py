"""The Celery task `bridge.poll`, for `celery beat` to send."""

import contextlib
import logging
import multiprocessing
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bridge.core.errors import BridgeError
from bridge.feeds.config import Config
from bridge.feeds.polling import Polling

log = logging.getLogger("bridge")

TASK_NAME = "bridge.poll"
_SECONDS_BETWEEN_LOOKS = 1


def add_poll_task(app: Any, settings: Mapping[str, Any]) -> None:
    """The worker's own environment names the settings file, so a message cannot choose what runs."""

    def poll(task: Any, *names: str, following: Sequence[str] = ()) -> list[dict[str, Any]]:
        fallbacks = {"backend": os.environ.get("BRIDGE_BACKEND") or "celery", **settings}
        # It does not wait for a long import, whose chunks may need this very process.
        with _children_allowed():
            results = list(Polling(Config(fallbacks=fallbacks), wait=False).once(names))
        for result in results:
            if result.is_new:
                log.log(logging.ERROR if result.failed else logging.INFO, "%s", result)
        # Only the poll that began an import comes back for it, or each beat would add one that does.
        running = {
            result.feed: result.import_id
            for result in results
            if result.outcome == "loading" and (result.is_new or result.import_id in following)
        }
        if running:
            again = task.signature_from_request(
                args=list(running), kwargs={"following": list(running.values())}
            )
            again.apply_async(task_id=None, countdown=_SECONDS_BETWEEN_LOOKS)
        failures = [str(result) for result in results if result.failed]
        if failures:
            raise BridgeError("; ".join(failures))
        return [result.as_dict() for result in results]

    app.task(poll, name=TASK_NAME, bind=True, shared=False, throws=(BridgeError,))


@contextlib.contextmanager
def _children_allowed() -> Iterator[None]:
    """A pool's process is a daemon, which may not start the local backend. A poll outlasts its children."""
    process = multiprocessing.current_process()
    was_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = was_daemon
