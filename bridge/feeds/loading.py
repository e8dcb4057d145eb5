"""Takes one file from ready to loaded or broken, and keeps its record true at every step."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bridge.client.import_handle import Import
from bridge.client.request import Request, make_request
from bridge.client.submitting import refused, submit
from bridge.core.errors import BridgeError, ImportFailed, ServiceError, SourceError, UsageError
from bridge.core.report import Report
from bridge.feeds import corrections, importing
from bridge.feeds.feed import Feed
from bridge.feeds.records import Records
from bridge.feeds.results import Outcome, PollResult
from bridge.ledger import feeds
from bridge.ledger.feeds import FileRecord, FileState
from bridge.ledger.ledger import Ledger, UnknownImport
from bridge.sources.locations import CutShort, NotThere

_TURN_SECONDS = 2  # then the other feeds get a turn


@dataclass(frozen=True)
class Pause:
    """An import is still running. Whoever drives the poll may go on with it, or leave it to the next poll."""

    result: PollResult
    needs_this_process: bool


Steps = Iterator[PollResult | Pause]


def too_late_for(newer: FileRecord) -> str:
    return f"it is older than {newer.name}, which has landed, and is not applied over it"


class Loader:
    def __init__(self, feed: Feed, ledger: Ledger, records: Records, task: Mapping[str, Any]) -> None:
        """`task` names the Airflow task that polls, if one does."""
        self._feed = feed
        self._ledger = ledger
        self._records = records
        self._task = task

    def load(
        self, record: FileRecord, source: object, storage_options: Mapping[str, Any], newer: FileRecord | None
    ) -> Steps:
        """`newer` has landed, and this file must not be applied over it."""
        # Saved first, so that the next poll finds the import if this one dies at any later point.
        record.origin = {"feed": self._feed.name, "file": record.name, **self._task}
        record.import_id = None
        self.set_state(record, "loading")
        try:
            options = self._feed.options_for(record.name, record.parts)
            options["storage_options"] = storage_options
            request = dataclasses.replace(make_request(**options), origin=record.origin)
            if self.is_correction(record):
                request = corrections.as_new_version(request, self._feed.options.if_changed, record.landed_by)
            if newer is None:
                started = submit(source, request)
            else:
                started = self._find_repeat_or_refuse(record, source, request, newer)
        except (NotThere, CutShort, ServiceError) as error:
            self._note_outage(record, error)
            yield self.result(record, "error")
        except (SourceError, UsageError) as error:
            refusal = feeds.find_import(self._ledger, record)
            record.import_id = refusal.id if refusal else None
            yield self.reject(record, str(error), "skipped" if newer else "broken")
        else:
            record.import_id = started.id
            self._records.save(record)
            yield from self._follow(record, started, is_new=True)

    def take_up(self, record: FileRecord) -> Steps:
        """Go on with the import that an earlier poll left, or that a person has resumed."""
        if record.import_id is None:
            found = feeds.find_import(self._ledger, record)
            if found is None or found.sealed_at is None:
                self.set_state(record, "waiting", "the last poll stopped before it was staged")
                return
            record.import_id = found.id
        started = importing.attach(self._ledger, record.import_id)
        is_resumed = importing.was_interrupted(self._ledger, started.status())
        if is_resumed:
            try:
                started.resume()
            except UsageError as error:
                self.set_state(record, "waiting", str(error))  # its file is tried afresh
                return
        self.set_state(record, "loading")
        yield from self._follow(record, started, is_new=is_resumed)

    def has_unfinished_import(self, record: FileRecord) -> bool:
        if record.state == "broken" and record.import_id is not None:
            with contextlib.suppress(UnknownImport):  # a prune may remove a refusal
                return self._ledger.read(record.import_id).state in ("running", "succeeded")
        return record.state == "loading"

    def set_state(self, record: FileRecord, state: FileState, reason: str | None = None) -> None:
        record.state, record.reason = state, reason
        self._records.save(record)

    def reject(self, record: FileRecord, reason: str, state: FileState = "broken") -> PollResult:
        record.checked_with = self._feed.settings_digest
        self.set_state(record, state, reason)
        return self.result(record, "broken" if state == "broken" else "skipped")

    def result(self, record: FileRecord, outcome: Outcome, *, is_new: bool = True) -> PollResult:
        import_id = None if record.state == "waiting" else record.import_id
        return PollResult(self._feed.name, record.name, outcome, record.reason, import_id, is_new=is_new)

    def _note_outage(self, record: FileRecord, error: BridgeError) -> None:
        """The next poll goes on with the import if it was staged, as when only the broker was away."""
        found = feeds.find_import(self._ledger, record)
        if found is None or found.sealed_at is None:
            self.set_state(record, "waiting", str(error))
        else:
            record.import_id = found.id
            self.set_state(record, "loading", str(error))

    def is_correction(self, record: FileRecord) -> bool:
        """Under one fixed name, a change is the next delivery."""
        return record.has_landed and not self._feed.naming.is_fixed_name

    def _find_repeat_or_refuse(
        self, record: FileRecord, source: object, request: Request, newer: FileRecord
    ) -> Import:
        if record.has_landed:
            import_id = importing.import_with_same_rows(source, request)
            if import_id is not None:
                return Import(self._ledger, import_id, already_loaded=True)
        raise refused(source, request, too_late_for(newer))

    def _follow(self, record: FileRecord, started: Import, *, is_new: bool) -> Steps:
        """`is_new` unless another poll began it, and it is still running."""
        while True:
            try:
                report = started.wait(_TURN_SECONDS)
            except TimeoutError:
                yield Pause(self.result(record, "loading", is_new=is_new), started._pool is not None)
            except ImportFailed as failure:
                yield self._failed(record, failure)
                return
            else:
                yield self._succeeded(record, report)
                return

    def _failed(self, record: FileRecord, failure: ImportFailed) -> PollResult:
        if importing.was_interrupted(self._ledger, failure.report):
            self.set_state(record, "loading", str(failure))  # the next poll resumes it
            return self.result(record, "error")
        return self.reject(record, str(failure))

    def _succeeded(self, record: FileRecord, report: Report) -> PollResult:
        if self.is_correction(record) and report.id != record.landed_by:
            reason = corrections.why_nothing_was_replaced(self._ledger, report.id)
            if reason is not None:
                return self.reject(record, reason, "skipped")
        record.state, record.reason = "loaded", None
        # An append of no rows leaves nothing that a later version could be a correction of.
        if report.rows_done > 0 or self._feed.order_matters:
            record.landed_by = report.id
        if self._task and not report.already_loaded:
            record.to_announce = [*(record.to_announce or ()), report.id]
        self._records.save(record)
        result = self.result(record, "already_loaded" if report.already_loaded else "loaded")
        if report.already_loaded:
            return result
        return dataclasses.replace(
            result,
            rows_done=report.rows_done,
            rows_rejected=report.rows_rejected,
            warnings=tuple(report.warnings),
        )
