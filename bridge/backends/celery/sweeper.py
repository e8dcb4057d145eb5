"""A thread in every worker's main process that heals imports, so that nothing else has to be running."""

import contextlib
import dataclasses
import logging
import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import Any

from celery import bootsteps, signals

from bridge.backends.celery.app import require_json, ticket_queue
from bridge.backends.celery.sending import CeleryBackend
from bridge.coordination.dispatching import HEAL_INTERVAL_SECONDS, Dispatcher
from bridge.core import telemetry, watch
from bridge.core.errors import BridgeError
from bridge.core.settings import Settings
from bridge.ledger import presence
from bridge.ledger.ledger import Ledger

log = logging.getLogger("bridge")

_FORK_WAIT_SECONDS = 5  # a sweep that takes longer is waiting for a server, which harms no child


class Sweeper:
    def __init__(self, app: Any, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._deaths: queue.SimpleQueue[tuple[str, str, int, str]] = queue.SimpleQueue()
        self._stopping = threading.Event()
        self._sweeping = threading.RLock()
        self._thread: threading.Thread | None = None
        self._ledger: Ledger | None = None
        self._dispatchers: dict[str, Dispatcher] = {}
        self._announced_at = float("-inf")

    def report_death(self, import_id: str, route: str, pid: int, cause: str) -> None:
        self._deaths.put((import_id, route, pid, cause))

    def start(self) -> None:
        with contextlib.suppress(BridgeError):
            self._sweep()
        # A child that is forked while a sweep imports a target's driver, or sets up TLS, hangs on its lock.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=lambda: self._sweeping.acquire(timeout=_FORK_WAIT_SECONDS),
                after_in_parent=self._go_on,
                after_in_child=lambda: setattr(self, "_sweeping", threading.RLock()),
            )
        self._thread = threading.Thread(target=self._keep_sweeping, name="bridge-sweeper", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join(timeout=5)

    def _go_on(self) -> None:
        with contextlib.suppress(RuntimeError):  # the fork gave up waiting
            self._sweeping.release()

    def _keep_sweeping(self) -> None:
        last_complaint = None
        while not self._stopping.wait(HEAL_INTERVAL_SECONDS):
            try:
                with self._sweeping:
                    self._sweep()
                last_complaint = None
            except Exception as error:  # whatever it was, the next sweep must happen
                if str(error) != last_complaint:
                    log.error(
                        "imports cannot be healed for now: %s",
                        error,
                        exc_info=not isinstance(error, BridgeError),
                    )
                last_complaint = str(error)
        if self._ledger:
            with contextlib.suppress(BridgeError):
                presence.announce(self._ledger, [])

    def _sweep(self) -> None:
        ledger = self._ledger = self._ledger or Ledger(self._settings)
        routes = list(self._app.amqp.queues.consume_from)
        if time.monotonic() - self._announced_at > ledger.lease_seconds / 3:
            presence.announce(ledger, routes)
            self._announced_at = time.monotonic()
        while not self._deaths.empty():
            import_id, route, pid, cause = self._deaths.get()
            self._dispatcher(ledger, route).record_death(import_id, pid, cause)
        for route in routes:
            self._dispatcher(ledger, route).heal_all()

    def _dispatcher(self, ledger: Ledger, route: str) -> Dispatcher:
        if route not in self._dispatchers:
            backend = CeleryBackend(dataclasses.replace(self._settings, queue=route), self._app)
            self._dispatchers[route] = Dispatcher(ledger, backend)
        return self._dispatchers[route]


def sweeper_step(sweeper: Sweeper, queue_name: str) -> type:
    class BridgeSweeper(bootsteps.StartStopStep):  # type: ignore[misc]
        requires = ("celery.worker.components:Pool",)

        def create(self, worker: Any) -> Sweeper:
            # A worker takes from every queue that its app knows, unless -Q has picked some.
            ticket_queue(worker.app, queue_name)
            if queue_name in worker.app.amqp.queues.consume_from:
                require_json(worker.app)
            # Celery looks there only while it imports the app, and handlers are imported later.
            sys.path.append(str(Path.cwd()))
            signals.worker_shutting_down.connect(watch.StopFlag().set, weak=False)
            signals.worker_process_shutdown.connect(telemetry.flush)
            return sweeper

        def register_with_event_loop(self, worker: Any, hub: Any) -> None:
            # Celery looks for dead children every five seconds, by when a short lease has told less.
            if hasattr(worker.pool, "maintain_pool"):
                hub.call_repeatedly(HEAL_INTERVAL_SECONDS, worker.pool.maintain_pool)

        def terminate(self, worker: Any) -> None:
            sweeper.stop()

    return BridgeSweeper
