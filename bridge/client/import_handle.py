"""The handle on an import that `schedule_tasks` returns."""

import dataclasses
import time
from collections.abc import Iterator
from multiprocessing.process import BaseProcess
from typing import Any, Self

from bridge.client.waiting import Waiter
from bridge.coordination import resuming, undoing
from bridge.coordination.backend import Backend, load_backend
from bridge.coordination.dispatching import Dispatcher
from bridge.coordination.unused_tables import drop_unused_table
from bridge.core.errors import ImportFailed, ServiceError
from bridge.core.limits import Limits
from bridge.core.options import refuse_unknown, take
from bridge.core.report import Reject, Report
from bridge.core.settings import Settings
from bridge.ledger import lifecycle, queries, results
from bridge.ledger.ledger import Ledger

_DISPATCH_SECONDS = 5


class Import:
    """Get one from `schedule_tasks` or `get_import`."""

    def __init__(
        self, ledger: Ledger, import_id: str, backend: Backend | None = None, already_loaded: bool = False
    ) -> None:
        self.id = import_id
        self._ledger = ledger
        self._backend = backend
        self._already_loaded = already_loaded
        self._pool: BaseProcess | None = None

    def __repr__(self) -> str:
        return f"<Import {self.id}>"

    def status(self) -> Report:
        return queries.report(self._ledger, self.id, already_loaded=self._already_loaded)

    def wait(self, timeout: float | None = None, *, progress: bool = False) -> Report:
        """The report once the import has succeeded. Raises `ImportFailed`, or `TimeoutError`."""
        report = Waiter(self._ledger, self.id, self._backend, lambda: self._pool).wait(timeout, progress)
        drop_unused_table(self._ledger, self.id)
        if report.state != "succeeded":
            raise ImportFailed(_ending(report), report)
        return dataclasses.replace(report, already_loaded=self._already_loaded)

    def resume(self, *, backend: str | None = None, force: bool = False, **options: Any) -> Self:
        """Run what is unfinished. `options` are limits and settings; those not given stay as they were.

        `force` lets it land over a newer import.
        """
        limits, given = take(Limits, options), take(Settings, options)
        refuse_unknown(options, Limits, Settings)
        if given:
            self._ledger = Ledger(dataclasses.replace(self._ledger.settings, **given))
        record = self._ledger.read(self.id)
        self._backend = load_backend(backend or record.backend, self._ledger.settings)
        if self._backend.name == record.backend:
            self._backend.follow(record.route)
        try:
            resuming.resume(self._ledger, self.id, self._backend, limits, force=force)
            if self._ledger.read(self.id).finished_at is None:
                self._start()
        finally:
            self._backend.close()
        return self

    def cancel(self) -> Report:
        """Stop what has not begun. An import that has already ended stays as it is."""
        with self._ledger.locked(self.id) as (connection, record):
            lifecycle.cancel(connection, record)
        drop_unused_table(self._ledger, self.id)
        return self.status()

    def undo(self, *, dry_run: bool = False, force: bool = False) -> undoing.Undone:
        """Take back an import that had `lineage`, in one commit. `dry_run` only gives the counts."""
        return undoing.undo(self._ledger, self.id, dry_run=dry_run, force=force)

    def results(self) -> Iterator[Any]:
        """What the handler returned for each chunk that is done, in order; with `each_row`, `RowResult`s."""
        if self._ledger.job(self.id).each_row:
            return results.of_rows(self._ledger, self.id)
        return (result for _, result in results.of_chunks(self._ledger, self.id))

    def rejects(self) -> Iterator[Reject]:
        """The rows that did not land, in the order of the source."""
        return queries.rejected(self._ledger, self.id)

    def _start(self) -> None:
        assert self._backend is not None
        if self._backend.needs_caller:
            self._pool = self._backend.begin(self.id)
            return
        dispatcher = Dispatcher(self._ledger, self._backend)
        give_up_at = time.monotonic() + _DISPATCH_SECONDS
        while True:
            try:
                dispatcher.heal(self.id)
                return
            except ServiceError as error:
                if time.monotonic() > give_up_at:
                    raise ServiceError(
                        f"{error}; import {self.id} is staged, and goes on once a worker or "
                        f"`fanout resume {self.id}` can send its tickets"
                    ) from error
                time.sleep(1.1)  # tickets that could not be sent wait a second


def _ending(report: Report) -> str:
    so_far = f"{report.rows_done:,} of {report.rows:,} rows done"
    if report.stalled and report.state != "cancelled":
        return f"import {report.id} is stalled with {so_far}; `fanout resume {report.id}` finishes it"
    ended = "was cancelled" if report.state == "cancelled" else "failed"
    return f"import {report.id} {ended} with {so_far}" + (f": {report.error}" if report.error else "")
