"""What a run would do. Nothing is written: no table, no ledger, and no record of having looked."""

import contextlib
import dataclasses
import heapq
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any, Literal

from bridge.client import checks, mending
from bridge.client.comparing import hashes_for
from bridge.client.inquiry import Inquiry
from bridge.client.request import Request
from bridge.client.verifying import Missing
from bridge.coordination import turns
from bridge.core import chunk_format, places
from bridge.core.errors import SourceError, UsageError
from bridge.core.interruptions import CheckFailed
from bridge.core.previous import Earlier
from bridge.core.report import Reject
from bridge.core.rows import Rows, without_first
from bridge.database.engine import Database
from bridge.destinations.base import Forecast
from bridge.imports.changes import Change
from bridge.imports.entries import EMPTIED
from bridge.imports.rules import decide
from bridge.imports.verdicts import AlreadyLoaded, Load, Refuse, Resume, RunVerdict
from bridge.ledger import history, migrations
from bridge.ledger.ledger import Ledger
from bridge.ledger.location import locate
from bridge.sources.base import Source
from bridge.sources.chunking import Cutter


@dataclass
class Sample:
    """The counts of a whole source, and its `size` first rows and rejects."""

    source: Source
    size: int
    rows: int = 0
    rows_rejected: int = 0
    rows_skipped: int = 0
    first_rows: list[Any] = field(default_factory=list)
    _rejects: list[Reject] = field(default_factory=list)

    def good_rows(self, items: Iterable[Rows | Reject]) -> Iterator[Rows]:
        for item in items:
            if isinstance(item, Rows):
                self.rows += len(item)
                self.first_rows += item.slice(0, self.size - len(self.first_rows)).to_printable_list()
                yield item
            else:
                self.rows += 1
                self.reject([item])

    def reject(self, rejects: Iterable[Reject]) -> None:
        found = list(rejects)
        self.rows_rejected += len(found)
        self._rejects = heapq.nsmallest(self.size, self._rejects + found, key=lambda reject: reject.line)

    def skip_malformed(self, count: int) -> None:
        """The first so many, while it has no other rejects."""
        self.rows_rejected -= count
        self.rows_skipped += count
        del self._rejects[:count]

    @property
    def first_rejects(self) -> list[Reject]:
        where = (places.part_and_line(self.source.files, reject.line) for reject in self._rejects)
        return [
            dataclasses.replace(reject, file=file, line=line)
            for reject, (file, line) in zip(self._rejects, where, strict=True)
        ]


@dataclass
class Prospect:
    outcome: Literal["load", "fail", "resume", "already_loaded", "refuse"] = "load"
    reason: str | None = None  # why it would fail or be refused
    import_id: str | None = None  # the one that loaded it, or that would go on
    forecast: Forecast | None = None
    warnings: list[str] = field(default_factory=list)


def foresee(request: Request, sample: Sample) -> Prospect:
    """Reads the source into `sample`. One that cannot be read raises, as it does for a run."""
    source, planner = sample.source, request.planner
    ledgers = Database(request.settings.database_url)
    with contextlib.ExitStack() as resources:
        database = resources.enter_context(ledgers.or_stand_in())
        resources.enter_context(planner.commit.previewing())
        with database.transaction(reading=True) as connection:
            planner.inspect(connection)
        earlier = _earlier_imports(request, database)
        items = resources.enter_context(mending.reading(source, request, has_ledger=bool(earlier)))
        planner.remember(earlier)
        chunks, prospect = _Chunks(resources.enter_context(tempfile.TemporaryFile())), Prospect()
        hashes = resources.enter_context(contextlib.closing(hashes_for(request, earlier)))
        cutter = Cutter(request.options.chunk_size, request.reading)
        for rows in sample.good_rows(cutter.cut(hashes.malformed.noting(items))):
            planner.observe(source, rows)
            hashes.add(rows)
            chunks.add(rows)
        hashes.finish(source.files, lambda: chunks)
        try:
            checks.check_expected(request.options, source.name, sample.rows)
            inquiry = Inquiry(request, source, hashes, "", sample.rows)
            match _verdict(request, database, inquiry, chunks, prospect.warnings):
                case Refuse(reason):
                    return Prospect("refuse", reason)
                case AlreadyLoaded(entry):
                    return Prospect("already_loaded", import_id=entry.id)
                case Resume(entry):
                    prospect.outcome, prospect.import_id = "resume", entry.id
                case Load(warnings=warnings, rows_to_skip=count, malformed_to_skip=malformed):
                    chunks.rows_skipped = count
                    sample.skip_malformed(malformed)
                    prospect.warnings += warnings
            prospect.warnings += checks.check_minimum(
                request.options, source.name, sample.rows, planner.previous
            )
            with database.transaction(reading=True) as connection:
                prospect.forecast = planner.forecast(connection, source, chunks, sample.reject)
        except (SourceError, UsageError) as refusal:
            return Prospect("refuse", str(refusal))
    sample.rows_skipped += prospect.forecast.rows_skipped + chunks.rows_skipped
    if sample.rows_rejected > request.limits.allowed_rejects(sample.rows):
        prospect.outcome = "fail"
        prospect.reason = f"its rejects are more than max_rejects ({request.limits.max_rejects})"
        return prospect
    try:
        prospect.forecast.check_source(sample.rows_rejected)
    except CheckFailed as failure:
        prospect.outcome, prospect.reason = "fail", str(failure)
    return prospect


class _Chunks:
    """Kept on disk, as a source may be large and may be readable only once."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []
        self.rows_skipped = 0  # at its start

    def add(self, rows: Rows) -> None:
        self._sizes.append(self._file.write(chunk_format.encode(rows)))

    def __iter__(self) -> Iterator[Rows]:
        self._file.seek(0)
        chunks = (chunk_format.decode(self._file.read(size)) for size in self._sizes)
        return without_first(chunks, self.rows_skipped)


def _ledger_revision(request: Request, database: Database) -> str | None:
    with database.transaction(reading=True) as connection:
        location = locate(database, connection, request.settings.ledger_schema)
        return migrations.revision(connection, location.schema) if location.exists else None


def _earlier_imports(request: Request, database: Database) -> list[Earlier]:
    if _ledger_revision(request, database) != migrations.HEAD:
        return []
    with Ledger(request.settings).database.transaction(reading=True) as connection:
        return history.earlier(connection, request.planner.key)


def _verdict(
    request: Request, database: Database, inquiry: Inquiry, chunks: Iterable[Rows], warnings: list[str]
) -> RunVerdict:
    """Also tells the planner of the previous import."""
    planner = request.planner
    revision = _ledger_revision(request, database)
    if revision != migrations.HEAD:
        if revision:
            warnings.append(
                "earlier imports were not looked at, as the ledger is of another version; "
                "`fanout status` brings an older one up to date"
            )
        return decide([], inquiry.arrival)
    ledger = Ledger(request.settings)
    with ledger.database.transaction(reading=True) as connection:
        planner.previous = history.previous(connection, planner.key)
        inquiry.respell_slice(connection)
        changes = turns.find_changes(connection, planner)
        verification = inquiry.verification(connection, lambda: chunks)
        while True:
            entries, new = inquiry.gather(connection, lambda: chunks, changes)
            verified = verification.verify(entries, new, inquiry.verdict(connection, entries, new))
            if not isinstance(verified, Missing):
                return verified
            changes.append(Change(verified.import_id, EMPTIED))
