"""Mended rejects and corrected files: the command that loads them, or an upload that does the same."""

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import Any

from bridge.client import mending
from bridge.client.commands import run_command
from bridge.client.previewing import Prospect, Sample, foresee
from bridge.client.request import Request, make_request
from bridge.client.submitting import submit
from bridge.core.errors import UsageError
from bridge.feeds import state
from bridge.imports.ordering import find_newer
from bridge.ledger import history
from bridge.sources.decrypting import is_encrypted
from bridge.sources.locations import Location
from bridge.sources.opening import open_source
from bridge.web import actions
from bridge.web.records import REPLACED, Record
from bridge.web.visitor import Visitor

MOST_BYTES = 10 * 2**20
REJECTS, CORRECTION = "rejects", "correction"

_MOST_UNPACKED_BYTES = 20 * MOST_BYTES
_REJECTS_SHOWN = 5
_FUNCTIONS = ("handler", "each_row", "transform", "before_commit")


@dataclass(frozen=True)
class Offer:
    """A file that may follow an import. Its `options` come from the ledger, never from the visitor."""

    kind: str
    options: dict[str, Any]
    advice: str  # how to load it with the command
    can_upload: bool


def offers_for(visitor: Visitor, record: Record) -> dict[str, Offer]:
    """By kind."""
    ledger, offers = visitor.ledger, {}
    if record.report.rows_rejected and not (record.row.pruned or record.cancellable or record.removed):
        options = mending.options_for_rejects(ledger, record.id)
        is_due = record.state == "succeeded" and not mending.why_not_load(ledger, record.id)
        advice = mending.advice(ledger, f"rejects-{record.id}.csv", record.report)
        offers[REJECTS] = Offer(REJECTS, options, advice, is_due and _can_run(visitor, record, options))
    if _takes_correction(record):
        options = record.row.options | {
            "target": ledger.job(record.id).commit.target,
            "idempotency_key": record.row.idempotency_key,
            "max_rejects": record.row.limits["max_rejects"] or None,
        }
        with_feed = mending.command_of_feed(ledger, record.id, record.origin.get("file", record.file_name))
        advice = f"run `{with_feed or run_command(record.file_name, options)}`"
        offers[CORRECTION] = Offer(CORRECTION, options, advice, _can_run(visitor, record, options))
    return offers


def _takes_correction(record: Record) -> bool:
    """An append's would land beside the rows that it corrects."""
    if "table" not in (record.row.options or {}) or "rejects_file" in record.report.decisions:
        return False
    if record.cancellable or record.removed == REPLACED:
        return False
    return record.effect.overwrites or not record.is_in_table


def _can_run(visitor: Visitor, record: Record, options: dict[str, Any]) -> bool:
    """The pages import none of a team's code, and run no chunk."""
    if any(options.get(name) for name in _FUNCTIONS):
        return False
    try:
        visitor.backend_for(record).close()
    except UsageError:
        return False
    return True


class Upload:
    def __init__(self, visitor: Visitor, record: Record, kind: str, file: Location) -> None:
        offer = offers_for(visitor, record).get(kind)
        if offer is None or not offer.can_upload:
            raise UsageError("This import takes no such upload.")
        if is_encrypted(file):  # or the pages would decrypt it for whoever asks
            raise UsageError("An encrypted file cannot be uploaded.")
        self._visitor, self._record, self._offer, self._file = visitor, record, offer, file

    def preview(self) -> tuple[Prospect, Sample]:
        request = self._request()
        sample = Sample(open_source(self._file, request.reading), _REJECTS_SHOWN)
        prospect = foresee(request, sample)
        self._require_its_kind(sample.source.decisions)
        if prospect.outcome == "load":
            prospect.warnings += self._warn_of_newer()
        return prospect, sample

    def load(self) -> str:
        """Returns the id of its import."""
        visitor, record = self._visitor, self._record
        prospect, _ = self.preview()
        if prospect.reason:
            raise UsageError(prospect.reason)
        with contextlib.closing(visitor.backend_for(record)) as backend:
            queued = actions.StandIn(visitor.ledger, backend.name, backend.route)
            import_id = submit(self._file, dataclasses.replace(self._request(), backend=queued)).id
            visitor.audit(f"upload_{self._offer.kind}", record, file=self._file.filename, loaded_as=import_id)
            actions.send_tickets(visitor.ledger, backend, import_id)
        if self._offer.kind == CORRECTION and "feed" in record.origin:
            state.note_import(visitor.ledger, record.origin["feed"], record.origin["file"], import_id)
        return import_id

    def _request(self) -> Request:
        record = self._record
        options = {"max_rejects": record.row.limits["max_rejects"], **self._offer.options}
        options |= {"backend": "local", "max_unpacked_bytes": _MOST_UNPACKED_BYTES}
        request = make_request(**vars(self._visitor.ledger.settings), **options)
        # The DAG decides who may see it, and a correction is its feed's.
        kept = ("feed", "file", "dag_id") if self._offer.kind == CORRECTION else ("dag_id",)
        origin = {name: record.origin[name] for name in kept if name in record.origin}
        if_changed = None
        if "dag_id" in origin and request.options.idempotency_key:  # so that the day's next run knows of it
            if_changed = "load" if history.effect_of(request.planner.mode).overwrites else "refuse"
        return dataclasses.replace(request, origin=origin or None, if_changed=if_changed)

    def _require_its_kind(self, decisions: dict[str, Any]) -> None:
        name, is_rejects = self._file.filename, "rejects_file" in decisions
        if self._offer.kind == CORRECTION:
            if is_rejects:
                raise UsageError(f"{name} is a file of rejects, and a corrected file must have all the rows.")
            return
        if not is_rejects:
            raise UsageError(
                f"{name} is no file of rejects. Mend the download, and keep its first two columns."
            )
        for other in decisions.get("rejects_of", ()):
            if other != self._record.id:
                raise UsageError(f"{name} has rejects of import {other}. Upload them on its page.")

    def _warn_of_newer(self) -> list[str]:
        with self._visitor.ledger.database.transaction(reading=True) as connection:
            if history.destination_key(connection, self._record.id) is None:
                return []
            newer = find_newer(*history.entries_for_import(connection, self._record.id))
        return [f"it may overwrite rows of the newer import {entry.id}" for entry in newer[-1:]]
