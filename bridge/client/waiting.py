"""Waiting for an import: showing its progress, helping it heal, and saying when nobody works on it."""

import contextlib
import gc
import logging
import time
import traceback
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from bridge.client.progress import Progress
from bridge.coordination.backend import Backend, load_backend
from bridge.coordination.dispatching import HEAL_INTERVAL_SECONDS, OUTAGE_SECONDS, Dispatcher
from bridge.core.errors import BridgeError, ServiceError
from bridge.core.report import Report
from bridge.ledger import presence, queries
from bridge.ledger.ledger import Ledger
from bridge.ledger.record import ImportRecord

log = logging.getLogger("bridge")

_SILENCE_SECONDS = 3
_REPEAT_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 0.5


class Waiter:
    def __init__(
        self, ledger: Ledger, import_id: str, backend: Backend | None, pool: Callable[[], BaseProcess | None]
    ) -> None:
        """`pool` gives the caller's own pool, which resuming replaces."""
        self._ledger = ledger
        self._id = import_id
        self._latest_pool = pool
        self._pool = pool()
        self._dispatcher = Dispatcher(ledger, backend) if backend and not backend.needs_caller else None
        self._began = self._heard_at = self._healed_at = self._moved_at = time.monotonic()
        self._chunks_done = self._rows_left = self._rows_gone = 0
        self._said: dict[str, float] = {}

    def wait(self, timeout: float | None, show_progress: bool) -> Report:
        """The report of the import once it has ended or stalled."""
        try:
            with contextlib.closing(Progress(enabled=show_progress)) as progress:
                while not (report := self._ending(progress)):
                    waited = time.monotonic() - self._began
                    if timeout is not None and waited >= timeout:
                        raise TimeoutError(f"import {self._id} is still running after {timeout:g} s")
                    self._pause(waited, timeout)
        except KeyboardInterrupt as interruption:
            if self._pool:
                self._pool.terminate()  # it finishes the chunks in hand
                # A read that was cut short keeps SQLite from committing those, until its cursor is freed.
                traceback.clear_frames(interruption.__traceback__)
                gc.collect()
            raise
        finally:
            if self._dispatcher:
                self._dispatcher.backend.close()
        if self._pool:
            self._pool.join()
        return report

    def _pause(self, waited: float, timeout: float | None) -> None:
        """Long while the end is far off, since each look takes time from the workers."""
        longest = _LONGEST_PAUSE_SECONDS
        if timeout is not None:
            longest = min(longest, timeout - waited)
        if self._pool and self._pool.is_alive():
            self._pool.join(longest)  # it ends with the import
            return
        time_left = waited * self._rows_left / self._rows_gone if self._rows_gone else 0
        shortest = 0.01 + waited / 100
        time.sleep(min(max(shortest, min(time_left / 3, waited)), longest))

    def _ending(self, progress: Progress) -> Report | None:
        self._pool = self._latest_pool()  # before the look, so that a pool begun after it is not joined
        try:
            record = self._ledger.read(self._id)
            self._heard_at = time.monotonic()
            settled = record.rows_done + record.rows_rejected + record.rows_skipped
            left = record.rows - settled
            self._rows_gone += max(self._rows_left - left, 0)
            self._rows_left = left
            progress.show(settled, record.rows)
            if self._has_ended(record):
                report = queries.report(self._ledger, self._id)
                # Another caller may have resumed it this moment.
                still_stalled = record.stalled and report.stalled
                return report if still_stalled or report.state not in ("staging", "running") else None
            if self._heard_at - self._healed_at >= HEAL_INTERVAL_SECONDS:
                self._healed_at = self._heard_at
                if self._dispatcher and self._dispatcher.serves(record):
                    self._dispatcher.heal(self._id)
                self._look_for_silence(record)
        except ServiceError as error:
            if time.monotonic() - self._heard_at > OUTAGE_SECONDS:
                raise
            self._say(f"still waiting, though {error}")
        return None

    def _has_ended(self, record: ImportRecord) -> bool:
        if record.stalled and not (self._pool and self._pool.is_alive()):
            # Under the lock, since on SQLite a long write keeps a live caller from renewing.
            with self._ledger.locked(self._id) as (_, record):
                return not record.active
        return record.finished_at is not None

    def _look_for_silence(self, record: ImportRecord) -> None:
        now = time.monotonic()
        if record.chunks_done != self._chunks_done or record.state != "running":
            self._chunks_done, self._moved_at = record.chunks_done, now
        elif now - self._moved_at > _SILENCE_SECONDS:
            self._moved_at = now
            if not queries.any_running(self._ledger, self._id) and (reason := self._why_silent(record)):
                self._say(reason)

    def _why_silent(self, record: ImportRecord) -> str | None:
        if record.waiting_for:
            return f"waiting for {record.waiting_for}"
        workers_alive = bool(presence.alive(self._ledger, record.route))
        if self._dispatcher and self._dispatcher.serves(record):
            try:
                return self._dispatcher.backend.explain_silence(workers_alive)
            except BridgeError as error:
                return str(error)
        # An onlooker may lack the backend's settings, which is no fault of the import.
        with (
            contextlib.suppress(BridgeError),
            contextlib.closing(load_backend(record.backend, self._ledger.settings)) as backend,
        ):
            backend.follow(record.route)
            return backend.explain_silence(workers_alive)
        return None

    def _say(self, message: str) -> None:
        if time.monotonic() - self._said.get(message, -_REPEAT_SECONDS) >= _REPEAT_SECONDS:
            self._said[message] = time.monotonic()
            log.warning("import %s: %s", self._id, message)
