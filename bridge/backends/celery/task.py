"""The Celery task that runs tickets, for our app or the user's own."""

import dataclasses
import logging
import os
import re
import signal
from typing import Any

from billiard.einfo import ExceptionInfo
from billiard.process import current_process
from celery import current_task, signals
from celery.exceptions import WorkerLostError
from celery.worker.request import Request

from bridge.backends.celery.polling import add_poll_task
from bridge.backends.celery.sending import DEFAULT_QUEUE, TASK_NAME, CeleryBackend
from bridge.backends.celery.sweeper import Sweeper, sweeper_step
from bridge.core import telemetry, watch
from bridge.core.options import refuse_unknown, take
from bridge.core.settings import Settings
from bridge.core.tickets import Ticket
from bridge.worker.runner import Runner

log = logging.getLogger("bridge")


def register(app: Any, **settings: Any) -> None:
    """Have the workers of a Celery `app` run chunks, and this process send them through its broker.

    `settings` are such as `queue` and `database_url`; the rest come from the environment.
    """
    given = take(Settings, settings)
    refuse_unknown(settings, Settings)
    chosen = Settings.load(**given)
    CeleryBackend.registered = app, chosen.queue or DEFAULT_QUEUE
    sweeper = Sweeper(app, chosen)
    runners: dict[tuple[int, str], Runner] = {}

    def run_ticket(import_id: str, chunk: int, delivery: int, chunks: list[int], queue: str) -> None:
        key = (os.getpid(), queue)
        if key not in runners:
            backend = CeleryBackend(dataclasses.replace(chosen, queue=queue), app)
            runners[key] = Runner(chosen, backend, disposable=current_process().name != "MainProcess")
        runners[key].run(Ticket(import_id, chunk, delivery, tuple(chunks)))

    class TicketRequest(Request):  # type: ignore[misc]
        """Lives in the worker's main process, which alone learns how a child died."""

        def on_failure(self, exc_info: Any, *args: Any, **kwargs: Any) -> Any:
            error = getattr(exc_info.exception, "exc", exc_info.exception)
            if isinstance(error, WorkerLostError) and self.worker_pid:
                sweeper.report_death(self.args[0], self.args[-1], self.worker_pid, _cause(error))
            return super().on_failure(exc_info, *args, **kwargs)

    app.task(
        run_ticket,
        name=TASK_NAME,
        shared=False,
        Request=TicketRequest,
        ignore_result=True,
        # Late, so that a busy process reserves no ticket that an idle one could run.
        acks_late=True,
        acks_on_failure_or_timeout=True,
        reject_on_worker_lost=False,
    )
    telemetry.failure_listeners.add(_send_task_failure)
    add_poll_task(app, given)
    app.steps["worker"].add(sweeper_step(sweeper, chosen.queue or DEFAULT_QUEUE))


def _send_task_failure(error: BaseException, about: telemetry.About) -> None:
    """The job itself succeeds, since the ledger does the retrying, so Celery would not send the signal."""
    if not current_task or current_task.name != TASK_NAME:
        return
    signals.task_failure.send(
        sender=current_task._get_current_object(),
        task_id=current_task.request.id,
        exception=error,
        args=current_task.request.args,
        kwargs=dict(about),
        traceback=error.__traceback__,
        einfo=ExceptionInfo((type(error), error, error.__traceback__)),
    )


def _cause(error: Exception) -> str:
    """Billiard gives the exit status only inside its message."""
    if found := re.search(r"(signal|exitcode) (\d+)", str(error)):
        number = int(found[2])
        return watch.cause_of_death(
            -number if found[1] == "signal" and number in signal.valid_signals() else number
        )
    return watch.cause_of_death(None)
