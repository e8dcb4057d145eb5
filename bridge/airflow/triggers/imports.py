"""Waits for an import to end, or to stand still."""

import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bridge.airflow.triggers.polling import PollingTrigger
from bridge.client.progress import describe_progress
from bridge.core.errors import BridgeError

if TYPE_CHECKING:
    from bridge.ledger.ledger import Ledger


class ImportTrigger(PollingTrigger):
    """Fires too after `patience` seconds without progress, since only a task can send DagRuns again."""

    def __init__(
        self, *, import_id: str, patience: float, every: float, until: float, kept: Any = None
    ) -> None:
        super().__init__(import_id=import_id, patience=patience, every=every, until=until, kept=kept)
        self._import_id = import_id
        self._patience = patience
        self._began = self._moved_at = time.monotonic()
        self._rows_before: int | None = None
        self._chunks_ended = -1
        self._progress = ""

    def look(self) -> str | None:
        now = time.monotonic()
        try:
            record = self._ledger.read(self._import_id)
        except BridgeError:
            if now - self._moved_at > self._patience:
                return None
            raise
        if not record.active:
            return None
        if (ended := record.chunks_done + record.chunks_failed) != self._chunks_ended:
            self._chunks_ended, self._moved_at = ended, now
            rows = record.rows_done + record.rows_rejected
            if self._rows_before is None:
                self._rows_before = rows
            rate = (rows - self._rows_before) / (time.monotonic() - self._began)
            failed = f", {record.chunks_failed:,} failed" if record.chunks_failed else ""
            self._progress = (
                f"import {record.id}: {record.chunks_done:,} of {record.chunks:,} chunks{failed}, "
                + describe_progress(rows, record.rows, rate)
            )
        return None if now - self._moved_at > self._patience else self._progress

    @cached_property
    def _ledger(self) -> "Ledger":
        # Imported in the thread: it would hold up every other trigger.
        from bridge.airflow.settings import load_settings
        from bridge.ledger.ledger import Ledger

        return Ledger(load_settings())
