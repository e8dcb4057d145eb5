"""The process that runs one import on the local backend, over a pool of children."""

import contextlib
import logging
import multiprocessing
import multiprocessing.util
import os
import signal
import time
from collections.abc import Collection, Sequence
from concurrent import futures
from concurrent.futures.process import BrokenProcessPool

from bridge.backends.local.queueing import PROCESSES, QueueBackend
from bridge.coordination.dispatching import HEAL_INTERVAL_SECONDS, OUTAGE_SECONDS, Dispatcher
from bridge.core import telemetry, watch
from bridge.core.errors import BridgeError
from bridge.core.settings import Settings
from bridge.core.tickets import Ticket
from bridge.ledger import lifecycle
from bridge.ledger.ledger import Ledger
from bridge.worker import forks
from bridge.worker.runner import Runner

log = logging.getLogger("bridge")

_ORPHAN_SECONDS = 3  # for the chunks in hand, once the caller has gone
_runner: Runner | None = None


def _start_child() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # the supervisor decides when to stop
    watch.exit_with_parent()
    multiprocessing.util.Finalize(None, telemetry.flush, exitpriority=0)


def _run_in_child(settings: Settings, ticket: Ticket) -> None:
    global _runner
    _runner = _runner or Runner(settings, QueueBackend(settings), disposable=True)
    _runner.run(ticket)


class _Slot:
    """A pool of one. In a shared pool, one child's death would fail every chunk in hand."""

    def __init__(self) -> None:
        self.pool = futures.ProcessPoolExecutor(1, PROCESSES, initializer=_start_child)
        self.pid = self.pool.submit(os.getpid).result()
        self.process = next((p for p in multiprocessing.active_children() if p.pid == self.pid), None)


class _Pool(QueueBackend):
    def __init__(self, settings: Settings, import_id: str) -> None:
        super().__init__(settings)
        self.size = settings.workers or os.cpu_count() or 1
        self.tickets_ahead = 4 * self.size
        self.import_id = import_id
        self.ledger = Ledger(settings)
        self.dispatcher = Dispatcher(self.ledger, self)
        self.idle: list[_Slot] = []
        self.busy: dict[futures.Future[None], tuple[_Slot, Ticket]] = {}
        self.tended_at = 0.0
        self.revision_seen: int | None = None
        self.stopping = watch.StopFlag()

    def find_lost(self, overdue: Sequence[Ticket], overtaken: Collection[Ticket]) -> Sequence[Ticket]:
        in_hand = {(ticket.chunk, ticket.delivery) for _, ticket in self.busy.values()}
        return [t for t in super().find_lost(overdue, overtaken) if (t.chunk, t.delivery) not in in_hand]

    def step(self) -> bool:
        """False once there is nothing more to do here."""
        if not self.busy or time.monotonic() - self.tended_at > HEAL_INTERVAL_SECONDS:
            record = self.ledger.read(self.import_id)
            self.revision_seen = record.revision
            if record.finished_at is not None or not self.dispatcher.serves(record):
                return False
            if (record.caller_due_at or 0) < record.now + record.lease_seconds * 3 / 4:
                lifecycle.keep_caller_alive(self.ledger, self.import_id, record.lease_seconds)
            self.dispatcher.heal(self.import_id)
            self.tended_at = time.monotonic()
        elif not self.queue and len(self.busy) < self.size:
            self.dispatcher.dispatch(self.import_id)
        self._hand_out()
        self.collect(0.1)
        return True

    def _hand_out(self) -> None:
        while self.queue and len(self.busy) < self.size:
            with contextlib.suppress(BrokenProcessPool):  # its child died while idle
                slot = self.idle.pop() if self.idle else _Slot()
                future = slot.pool.submit(_run_in_child, self.settings, self.queue[0])
                self.busy[future] = slot, self.queue.popleft()

    def collect(self, seconds: float) -> None:
        if not self.busy:
            time.sleep(seconds)
        for future in futures.wait(self.busy, seconds, futures.FIRST_COMPLETED).done:
            slot, _ = self.busy.pop(future)
            error = future.exception()
            if isinstance(error, BrokenProcessPool):
                slot.pool.shutdown()
                cause = watch.cause_of_death(slot.process.exitcode if slot.process else None)
                self.dispatcher.record_death(self.import_id, slot.pid, cause)
                continue
            self.idle.append(slot)
            if error is not None:
                log.warning("import %s: a chunk will be tried again, as %s", self.import_id, error)

    def leave(self, caller: int) -> None:
        """Finish the chunks in hand, and show an unfinished import as stalled at once."""
        self.stopping.set()
        caller_seen_at = time.monotonic()
        while self.busy:
            if os.getppid() == caller:
                caller_seen_at = time.monotonic()
            elif time.monotonic() - caller_seen_at > _ORPHAN_SECONDS:
                for child in multiprocessing.active_children():
                    child.kill()
            with contextlib.suppress(BridgeError):
                self.collect(0.1)
        for slot in self.idle:
            slot.pool.shutdown()
        with contextlib.suppress(BridgeError):
            if self.ledger.read(self.import_id).finished_at is None:
                lifecycle.end_callers_lease(self.ledger, self.import_id, self.revision_seen)


def supervise(settings: Settings, import_id: str, caller: int) -> None:
    signalled: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: signalled.append(received))
    if PROCESSES.get_start_method() == "fork":
        forks.detach_from_parent()
    pool = _Pool(settings, import_id)
    heard_at = time.monotonic()
    try:
        while not signalled and os.getppid() == caller and time.monotonic() - heard_at < OUTAGE_SECONDS:
            try:
                if not pool.step():
                    break
                heard_at = time.monotonic()
            except BridgeError:  # the database is away, which the caller's `wait` reports
                time.sleep(HEAL_INTERVAL_SECONDS)
    finally:
        pool.leave(caller)
