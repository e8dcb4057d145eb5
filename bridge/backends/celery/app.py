"""Our Celery app and our queue, kept apart from other apps on the same broker or host."""

import contextlib
from typing import Any

import amqp
from celery import Celery
from celery.loaders.app import AppLoader
from kombu import Queue
from kombu.serialization import prepare_accept_content

from bridge.backends.celery import brokers
from bridge.core.errors import UsageError
from bridge.core.settings import Settings


class _Loader(AppLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        """CELERY_CONFIG_MODULE names another app's settings."""


class _App(Celery):  # type: ignore[misc]
    """Deaf to the `CELERY_` variables, which would override its settings and are meant for another app."""

    backend_cls = "disabled"  # for results
    builtin_fixups = ()  # the one for Django would make this the default app, and the runner does its work

    def __init__(self, broker_url: str) -> None:
        super().__init__("fanout", loader=_Loader, set_as_current=False)
        self.conf.update(brokers.settings_for(broker_url))

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(url or broker_of(self), **options)

    connection_for_read = connection_for_write


def own_app(settings: Settings) -> Any:
    if not settings.broker_url:
        raise UsageError(
            "the celery backend needs a broker: set BRIDGE_BROKER_URL, such as redis://localhost:6379/0"
        )
    if "://" not in settings.broker_url:
        raise UsageError("broker_url is not a URL such as redis://localhost:6379/0")
    return _App(settings.broker_url)


def broker_of(app: Any) -> str:
    return str(app.conf["broker_write_url"] if isinstance(app, _App) else app.conf.broker_write_url)


def require_json(app: Any) -> None:
    """The app's workers would discard every ticket."""
    accepted = prepare_accept_content(app.conf.accept_content)
    if accepted is not None and "application/json" not in accepted:
        raise UsageError(
            f"the Celery app {app.main!r} does not accept JSON, in which imports send their tickets: "
            "add 'json' to its accept_content"
        )


class _TicketQueue(Queue):  # type: ignore[misc]
    def queue_declare(self, nowait: bool = False, passive: bool = False, channel: Any = None) -> Any:
        """Take a queue that exists as it is: RabbitMQ refuses to declare a quorum queue as a plain one."""
        channel = channel or self.channel
        if isinstance(channel, amqp.Channel):
            # On a channel of its own, since asking for a missing queue closes the channel.
            with channel.connection.channel() as spare, contextlib.suppress(amqp.NotFound):
                return super().queue_declare(passive=True, channel=spare)
        return super().queue_declare(nowait, passive, channel)


def ticket_queue(app: Any, name: str) -> Any:
    """The app's queue of that name. One that it lacks is added, bound to none of the app's exchanges."""
    queues = app.amqp.queues
    if name not in queues:
        usual = queues.new_missing(name)
        queues.add(_TicketQueue(name, usual.exchange, name, queue_arguments=usual.queue_arguments))
    return queues[name]
