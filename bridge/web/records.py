"""Imports as the pages show them."""

import dataclasses
from collections.abc import Callable, Collection, Iterable

from bridge.coordination.emptiness import was_emptied
from bridge.core.limits import Limits
from bridge.imports.entries import EMPTIED, GONE
from bridge.ledger import history, listings, queries
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import Row

PAGE_SIZE = 50
REPLACED = "replaced"

_MOST_SCANNED = 1000
_UNDER_WAY = ("staging", "running")


class Record:
    def __init__(self, row: Row) -> None:
        self.row = row
        self.report = report = queries.report_of(row)
        self.id = report.id
        self.state: str = "stalled" if report.stalled and report.state in _UNDER_WAY else report.state
        self.origin: dict[str, str] = row.origin or {}
        self.effect = history.effect_of(row.mode)
        self.removed: str | None = row.removed_by  # why its rows are gone, in a word
        if self.removed is not None and self.removed not in GONE:
            self.removed = REPLACED

    @property
    def file_name(self) -> str:
        return self.report.source.rpartition("/")[2] or self.report.source

    @property
    def error(self) -> str:
        """With the source's name in place of its whole path."""
        return (self.report.error or "").replace(self.report.source, self.file_name)

    @property
    def seconds(self) -> float:
        return float(self.end - self.row.created_at)

    @property
    def end(self) -> float:
        ended = self.row.caller_due_at if self.report.stalled else self.row.finished_at
        return float(ended or self.row.now)

    @property
    def rows_landed(self) -> int:
        return int(self.row.rows_landed)

    @property
    def is_in_table(self) -> bool:
        return bool(self.row.landed) and not self.removed

    @property
    def replaced_nothing(self) -> bool:
        """It was to replace rows, and left them alone because it had no good row."""
        return self.state == "succeeded" and self.effect.clears and not self.row.landed

    @property
    def outcome(self) -> str:
        """Its state, for a badge."""
        if self.replaced_nothing:
            return "nothing loaded"
        return self.state

    @property
    def refused(self) -> bool:
        return self.state == "failed" and self.row.sealed_at is None

    @property
    def stopped(self) -> bool:
        return self.state in ("failed", "cancelled", "stalled")

    @property
    def cancellable(self) -> bool:
        return self.report.state in _UNDER_WAY

    @property
    def needs_caller(self) -> bool:
        return self.row.caller_due_at is not None

    @property
    def too_many_rejects(self) -> bool:
        return self.report.rows_rejected > Limits(**self.row.limits).allowed_rejects(self.report.rows)


def find(ledger: Ledger, import_id: str) -> Record | None:
    return next(map(Record, listings.by_id(ledger, import_id)), None)


def note_emptied(ledger: Ledger, records: Iterable[Record]) -> None:
    """Mark those whose table someone has emptied since the last run."""
    is_emptied: dict[str, bool] = {}
    for record in records:
        if not (record.is_in_table and record.rows_landed):
            continue
        key = record.row.destination_key
        if key not in is_emptied:
            is_emptied[key] = was_emptied(ledger, record.id)
        if is_emptied[key]:
            record.removed = EMPTIED


def loaded_in_its_place(ledger: Ledger, record: Record) -> Record | None:
    """For an import that landed nothing: a later one of the same day or slice, whose rows are there."""
    key, where = record.row.idempotency_key, (record.row.options or {}).get("where")
    if record.row.landed or record.cancellable or not (key or where):
        return None
    wanted = listings.Filter([record.row.table_name], "succeeded", key or "", since=record.row.created_at)
    for later in map(Record, listings.newest(ledger, PAGE_SIZE, wanted)):
        is_same = later.row.idempotency_key == key if key else (later.row.options or {}).get("where") == where
        if is_same and later.is_in_table:
            return later
    return None


def last_success(ledger: Ledger, tables: Collection[str]) -> Record | None:
    """The latest import into any of `tables` that succeeded, and whose rows are still there."""
    for row in listings.successes(ledger, listings.into(tables), 1):
        if not was_emptied(ledger, row.id):
            return Record(row)
    return None


def page_of(
    ledger: Ledger, may_see: Callable[[Record], bool], wanted: listings.Filter
) -> tuple[list[Record], float | None]:
    """A page of imports, newest first, and the `before` of the next page if there is one."""
    shown: list[Record] = []
    before = wanted.before
    # Rights are the host's to tell, so they cannot be part of the query.
    for _ in range(_MOST_SCANNED // PAGE_SIZE):
        rows = listings.newest(ledger, PAGE_SIZE + 1, dataclasses.replace(wanted, before=before))
        for record in map(Record, rows):
            if len(shown) == PAGE_SIZE:
                return shown, before
            before = record.row.created_at
            if may_see(record):
                shown.append(record)
        if len(rows) <= PAGE_SIZE:
            return shown, None
    return shown, before
