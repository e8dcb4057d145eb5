"""Asks the destination's history about a staged source, and does what it says."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

import sqlalchemy as sa
from msgspec import structs

from bridge.client import checks, mending
from bridge.client.comparing import hashes_for
from bridge.client.inquiry import Inquiry
from bridge.client.request import Request
from bridge.client.verifying import Missing
from bridge.coordination import catching_up, checking, resuming, turns
from bridge.core import telemetry
from bridge.core.errors import SourceError
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.imports.entries import EMPTIED, Entry
from bridge.imports.repeats import is_related
from bridge.imports.verdicts import AlreadyLoaded, Load, Refuse, Resume, RunVerdict
from bridge.ledger import completion, history, lifecycle, restoring
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord
from bridge.ledger.staging import Stager, require_staging, skip_malformed
from bridge.sketches.source import SourceHashes
from bridge.sources.base import Source
from bridge.sources.chunking import cut


class Admission:
    record: ImportRecord  # after `decide`, the import that stands for the source
    chunk_size: int  # set before `decide`
    items: Iterator[Rows | Reject]  # the source's, from `inspect` on
    _hashes: SourceHashes  # likewise

    def __init__(self, ledger: Ledger, request: Request, source: Source, stager: Stager) -> None:
        self._ledger = ledger
        self._request = request
        self._planner = request.planner
        self._source = source
        self._stager = stager
        self.already_loaded = False
        self._losses: str | None = None
        self._checked: set[str] = set()  # the stopped imports whose staged chunks were looked at
        self.superseded: list[ImportRecord] = []

    def inspect(self, resources: contextlib.ExitStack) -> None:
        self._planner.commit.prepare()
        with self._ledger.database.transaction(reading=True) as connection:
            self._planner.inspect(connection)
            earlier = history.earlier(connection, self._planner.key)
        items = resources.enter_context(mending.reading(self._source, self._request))
        self._planner.remember(earlier)
        self._hashes = resources.enter_context(contextlib.closing(hashes_for(self._request, earlier)))
        self.items = self._hashes.malformed.noting(items)

    def hash(self, rows: Rows) -> None:
        """Called with all the rows, in order."""
        if self._source.is_file or self._request.options.idempotency_key or self._planner.mode:
            self._hashes.add(rows)

    def decide(self) -> None:
        rows, key = self._ledger.read(self._stager.id).rows, self._planner.key
        checks.check_expected(self._request.options, self._source.name, rows)
        self._hashes.finish(self._source.files, self._stager.staged)
        inquiry = Inquiry(self._request, self._source, self._hashes, self._stager.id, rows)
        self._catch_up()
        self.superseded = []
        while True:
            with self._ledger.database.exclusive(key) as connection:
                turns.notice_changes(self._ledger, connection, key, self._planner)
                inquiry.respell_slice(connection)
                turns.notice_emptied_slice(self._ledger, connection, self._planner)
                verdict = self._verdict(connection, inquiry)
                if self._are_chunks_ready(verdict):
                    self._follow(connection, inquiry, verdict)
                    break
            # With the history unlocked, since it takes a while. So the history is asked again afterwards.
            if isinstance(verdict, Load):
                self._skip_rows(verdict.rows_to_skip)
            elif isinstance(verdict, Resume):
                self._mend_chunks(inquiry, verdict.entry)
        if isinstance(verdict, Refuse):  # after the commit, which keeps what was noticed
            raise SourceError(verdict.reason)

    def _catch_up(self) -> None:
        key, receipts = self._planner.key, self._planner.commit.receipts
        with self._ledger.database.exclusive(key) as connection:
            losses = catching_up.catch_up(self._ledger, connection, key, receipts)
        self._losses = losses or self._losses

    def _verdict(self, connection: sa.Connection, inquiry: Inquiry) -> RunVerdict:
        chunks = functools.partial(self._stager.staged, connection)
        entries, new = inquiry.gather(connection, chunks)
        unfinished = [entry for entry in entries if not entry.ended]
        to_lock = [entry for entry in unfinished if not entry.active or is_related(entry, new)]
        # Locked and read again, so that none of them commits a chunk between the look and the verdict.
        for entry in to_lock:
            self._ledger.lock(connection, entry.id)
        if to_lock:
            entries, new = inquiry.gather(connection, chunks)
        verdict = inquiry.verdict(connection, entries, new)
        if self._stager.rows_skipped:  # it was verified while the chunks still had those rows
            return verdict
        verified = inquiry.verification(connection, chunks).verify(entries, new, verdict)
        if not isinstance(verified, Missing):
            return verified
        self._planner.commit.receipts.mark_removed([verified.import_id], EMPTIED)
        history.mark_emptied(connection, [verified.import_id])
        return self._verdict(connection, inquiry)

    def _are_chunks_ready(self, verdict: RunVerdict) -> bool:
        if isinstance(verdict, Load):
            return verdict.rows_to_skip == self._stager.rows_skipped
        if isinstance(verdict, Resume):
            return verdict.entry.active or verdict.entry.complete or verdict.entry.id in self._checked
        return True

    def _skip_rows(self, count: int) -> None:
        more = count - self._stager.rows_skipped
        if more < 0:
            raise SourceError(
                f"an import of the first rows of {self._source.name} was just removed; run it again"
            )
        if more:
            self._stager.skip_first(more, lambda rows: cut(rows, self.chunk_size, self._request.reading))

    def _mend_chunks(self, inquiry: Inquiry, entry: Entry) -> None:
        """Give a stopped import the chunks that a restore or its store lost, from this source."""
        self._checked.add(entry.id)
        if not (entry.needs_source or catching_up.has_lost_chunks(self._ledger, entry.id)):
            return
        if not (entry.landed or entry.needs_source):
            inquiry.arrival = dataclasses.replace(
                inquiry.arrival, outdated=inquiry.arrival.outdated | {entry.id}
            )
            return
        with self._ledger.locked(entry.id) as (connection, record):
            if not (entry.needs_source or record.active or record.state == "succeeded"):
                restoring.set_needs_source(connection, record, True)
        if entry.identity.fingerprint == inquiry.arrival.identity.fingerprint:
            self._skip_rows(self._ledger.job(entry.id).first_row)
            catching_up.stage_again(self._ledger, entry.id, self._stager.id)

    def _follow(self, connection: sa.Connection, inquiry: Inquiry, verdict: RunVerdict) -> None:
        if isinstance(verdict, Refuse):
            return
        if isinstance(verdict, AlreadyLoaded):
            self.record, self.already_loaded = self._ledger.lock(connection, verdict.entry.id), True
        else:
            self._planner.remember(history.earlier(connection, self._planner.key))
            previous = self._planner.previous = history.previous(connection, self._planner.key)
            warnings = checks.check_minimum(
                self._request.options, self._source.name, inquiry.arrival.rows, previous
            )
            if isinstance(verdict, Load):
                record = self._seal(connection, inquiry, verdict, warnings)
            else:
                record = self._ledger.lock(connection, verdict.entry.id)
                if not verdict.entry.active:
                    turns.refresh_plan(connection, record)
            self._open(connection, record)
        if self._losses:
            completion.warn(connection, self.record, self._losses)

    def _supersede(self, connection: sa.Connection, import_id: str, reason: str) -> None:
        self.superseded.append(self._ledger.lock(connection, import_id))
        lifecycle.supersede(connection, self.superseded[-1], reason)

    def _seal(
        self, connection: sa.Connection, inquiry: Inquiry, verdict: Load, warnings: list[str]
    ) -> ImportRecord:
        source, new = self._source, inquiry.arrival
        plan = self._planner.plan(connection, source, new.id)
        for import_id, reason in verdict.supersedes.items():
            self._supersede(connection, import_id, reason)
        for import_id, doubt in verdict.doubts.items():
            history.update(connection, import_id, doubt=doubt)
        params = dict(self._request.options.params or {})
        job = structs.replace(
            plan.job,
            params=params,
            kind=source.kind,
            columns=source.columns,
            files=source.files,
            trace=telemetry.trace_context(),
        )
        job = resuming.with_transform_version(structs.replace(job, first_row=verdict.rows_to_skip))
        warnings = [*source.warnings, *plan.warnings, *verdict.warnings, *warnings]
        record = require_staging(self._ledger.lock(connection, new.id))
        if count := verdict.malformed_to_skip:
            skip_malformed(connection, record, self._hashes.malformed.lines[count - 1])
        if not record.rows:
            warnings.append(f"{source.name} has no rows" if source.is_file else "there were no rows")
        decisions = source.decisions | plan.decisions | {"chunk_size": self.chunk_size}
        if len(source.files) > 1:
            decisions["files"] = len(source.files) - 1
        lifecycle.seal(connection, record, job, warnings, decisions)
        checking.require_if_in_doubt(connection, record, plan.bad_rows)
        new = dataclasses.replace(new, slice=self._planner.slice)
        history.append(
            connection,
            self._planner.key,
            new,
            verdict,
            mode=self._planner.mode,
            lineage=job.has_lineage,
        )
        inquiry.comparison.store(connection, new.id, verdict.rows_to_skip)
        return record

    def _open(self, connection: sa.Connection, record: ImportRecord) -> None:
        request, self.record = self._request, record
        record.update(
            connection,
            job=structs.replace(
                job_of(connection, record.id), max_result_bytes=request.reading.max_chunk_bytes
            ),
            limits=request.limits,
            on_success=request.options.on_success,
            on_failure=request.options.on_failure,
            **({"origin": request.origin} if request.origin else {}),
        )
        resuming.reopen(self._ledger, connection, record, request.backend)
