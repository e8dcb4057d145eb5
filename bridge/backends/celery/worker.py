"""`fanout worker`: a Celery worker that runs nothing but our tickets."""

import dataclasses
import logging
import os
from typing import Any, NoReturn

from celery.exceptions import WorkerShutdown
from celery.signals import setup_logging, worker_process_init
from celery.worker.consumer import Consumer, Tasks

from bridge.backends.celery.app import own_app
from bridge.backends.celery.sending import CeleryBackend
from bridge.backends.celery.task import register
from bridge.core import django_project, logs
from bridge.core.settings import Settings
from bridge.ledger.ledger import Ledger
from bridge.worker import forks

log = logging.getLogger("bridge")


class _TicketConsumer(Consumer):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A quorum queue refuses a prefetch limit on the channel. With one queue, the consumer's is the same.
        self.blueprint.steps[Tasks.name].qos_global = lambda _: False

    def on_unknown_task(self, body: Any, message: Any, exc: Exception) -> None:
        self._leave_to_its_owner(message, f"the task {exc}")

    def on_unknown_message(self, body: Any, message: Any) -> None:
        self._leave_to_its_owner(message, "a message that is no task")

    def on_decode_error(self, message: Any, exc: Exception) -> None:
        self._leave_to_its_owner(message, f"a message of type {message.content_type}")

    def _leave_to_its_owner(self, message: Any, what: str) -> NoReturn:
        """Celery would discard it, and then every other message of the app whose queue this is."""
        message.requeue()
        (queue,) = self.app.amqp.queues.consume_from
        log.critical(
            "stopping, as the queue %r holds %s, which is another app's and was put back: "
            "give imports a queue of their own with BRIDGE_QUEUE",
            *(queue, what),
        )
        raise WorkerShutdown(1)


def _set_level(loglevel: int, **_: object) -> None:
    """With a receiver of `setup_logging`, Celery leaves the handlers as they are."""
    logging.getLogger().setLevel(loglevel)
    log.setLevel(loglevel)
    logging.getLogger("celery.app.trace").setLevel(logging.WARNING)  # its line for a job names no import


def run_worker(settings: Settings, concurrency: int | None, loglevel: str) -> int:
    django_project.set_up()
    worker_process_init.connect(forks.forget_django_connections)
    app = own_app(settings)
    backend = CeleryBackend(settings, app)
    backend.check()
    backend.close()
    ledger = Ledger(settings)
    app.conf.update(
        # Control commands go to every worker on a broker, whichever app they are meant for.
        worker_enable_remote_control=False,
        accept_content=["json"],
        worker_prefetch_multiplier=1,
        worker_lost_wait=0.5,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_prefetch_count_reduction=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # The ledger sends lost tickets again, so Redis need not track them; nor can it when it is full.
        broker_transport_options={**app.conf.broker_transport_options, "ack_emulation": False},
    )
    register(app, **dataclasses.asdict(settings))
    logging.getLogger("celery.worker.strategy").setLevel(logging.WARNING)  # the end of a job will do
    if logs.are_json():
        setup_logging.connect(_set_level)
    print(f"fanout worker: queue {backend.route}, database {ledger.database.name}", flush=True)
    worker = app.Worker(
        hostname=f"fanout-{os.getpid()}@{os.uname().nodename}",
        queues=[backend.route],
        consumer_cls=_TicketConsumer,
        concurrency=concurrency,
        loglevel=loglevel,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
