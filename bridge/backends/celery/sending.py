"""Sends tickets to a Celery queue."""

import contextlib
import os
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar, TypeVar

from celery.app.routes import Router

from bridge.backends.celery.app import broker_of, own_app, require_json, ticket_queue
from bridge.coordination.backend import Backend
from bridge.core.errors import ServiceError, missing_extra
from bridge.core.redact import describe, redact
from bridge.core.settings import Settings
from bridge.core.tickets import Ticket

TASK_NAME = "bridge.run_ticket"
DEFAULT_QUEUE = "fanout-bridge"
_TIMEOUT_SECONDS = 4
_FAIL_FAST = {
    "max_retries": 0,
    "socket_timeout": _TIMEOUT_SECONDS,
    "socket_connect_timeout": _TIMEOUT_SECONDS,
    "read_timeout": _TIMEOUT_SECONDS,
    "write_timeout": _TIMEOUT_SECONDS,
}

T = TypeVar("T")


class CeleryBackend(Backend):
    name = "celery"
    # The user's app that `register` was given in this process, and its queue.
    registered: ClassVar[tuple[Any, str] | None] = None

    def __init__(self, settings: Settings, app: Any = None) -> None:
        super().__init__(settings)
        known_app, known_queue = self.registered or (None, DEFAULT_QUEUE)
        self._app = app or (own_app(settings) if settings.broker_url or known_app is None else known_app)
        self._queue = settings.queue or known_queue
        self._turn = threading.Lock()
        self._producer: Any = None
        self._pid = os.getpid()

    @property
    def route(self) -> str:
        return self._queue

    def follow(self, route: str) -> None:
        self._queue = self.settings.queue or route

    def check(self) -> None:
        require_json(self._app)
        self._with_producer(self._depth)

    def explain_silence(self, workers_alive: bool) -> str | None:
        if workers_alive:
            return None
        return (
            f"no worker is listening on the queue {self._queue!r} with this database; "
            "start one with `fanout worker`"
        )

    def send(self, tickets: Sequence[Ticket]) -> None:
        def publish(producer: Any) -> None:
            # Straight to the queue, whatever the app's own routes and exchanges say.
            queue, router = ticket_queue(self._app, self._queue), Router(app=self._app)
            for ticket in tickets:
                args = (ticket.import_id, ticket.chunk, ticket.delivery, list(ticket.chunks), self._queue)
                self._app.send_task(
                    TASK_NAME,
                    args,
                    # Left to Celery, these three are a quarter of what a message costs.
                    argsrepr=repr(args),
                    kwargsrepr="{}",
                    declare=[queue] if ticket is tickets[0] else [],
                    queue=queue,
                    router=router,
                    exchange_type="direct",
                    producer=producer,
                    serializer="json",
                    ignore_result=True,
                    add_to_parent=False,
                    retry=False,
                )

        self._with_producer(publish)

    def find_lost(self, overdue: Sequence[Ticket], overtaken: Collection[Ticket]) -> Sequence[Ticket]:
        # A queue is first in, first out: a ticket is not in it if it is empty, or if a later one came out.
        return list(overtaken) if self._with_producer(self._depth) else overdue

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None and self._pid == os.getpid():
            with contextlib.suppress(Exception):  # it may be broken, which is why it is closed
                producer.connection.release()

    def _depth(self, producer: Any) -> int:
        queue = ticket_queue(self._app, self._queue)(producer.channel)
        return int(queue.queue_declare().message_count)

    def _with_producer(self, use: Callable[[Any], T]) -> T:
        with self._turn:
            if self._producer is not None and self._pid == os.getpid():
                # A kept connection may have been closed by the broker since; then try a new one.
                with contextlib.suppress(Exception):
                    return use(self._producer)
            self.close()
            try:
                connection = self._app.connection_for_write(transport_options=_FAIL_FAST)
                self._producer, self._pid = (
                    self._app.amqp.Producer(connection, auto_declare=False),
                    os.getpid(),
                )
                connection.ensure_connection(max_retries=0)
                _keep_redis_client(connection.default_channel)
                return use(self._producer)
            except Exception as error:  # each transport has errors of its own
                self.close()
                broker = redact(broker_of(self._app))
                if isinstance(error, ImportError | AttributeError) and broker.startswith(
                    ("redis", "sentinel")
                ):
                    raise missing_extra("a Redis broker", "celery") from error
                raise ServiceError(f"the broker {broker} failed: {describe(error)}") from error


def _keep_redis_client(channel: Any) -> None:
    """kombu builds a client for each message, which costs more than sending it."""
    if acquire := getattr(channel, "conn_or_acquire", None):
        with acquire() as kept:
            channel.conn_or_acquire = lambda client=None: acquire(client or kept)
