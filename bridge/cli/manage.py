"""The commands that look after imports: `status`, `cancel`, `rejects` and `prune`."""

import dataclasses
import itertools
import json
from pathlib import Path
from typing import Any

from bridge.cli import reports
from bridge.cli.output import Output
from bridge.coordination import pruning, undoing
from bridge.core import places
from bridge.core.errors import UsageError
from bridge.core.options import require_count
from bridge.core.settings import Settings
from bridge.core.times import read_moment
from bridge.core.wording import counted
from bridge.ledger import lifecycle, listings, queries
from bridge.ledger.ledger import Ledger


def status(
    output: Output,
    import_id: str | None,
    limit: int,
    table: str,
    state: str | None,
    since: str | None,
    **settings: Any,
) -> int:
    require_count("--limit", limit)
    start = read_moment("--since", since) if since else 0
    is_filtered = bool(table or state or since)
    if import_id and is_filtered:
        raise UsageError("--table, --state and --since choose among imports, so they go without an ID")
    ledger = Ledger(Settings.load(**settings))
    if import_id is None:
        names = listings.names_of_table(ledger, table) if table else None
        wanted = listings.Filter(names, state or "", since=start)
        recent = [queries.report_of(row) for row in listings.newest(ledger, limit, wanted)]
        if recent:
            text = reports.listing(recent)
        elif is_filtered:
            text = "no imports match"
        else:
            text = "no imports yet"
        output.result([report.as_dict() for report in recent], text)
        return 0
    report = queries.report(ledger, import_id)
    chunks = queries.unfinished_chunks(ledger, import_id, limit)
    text = reports.summary(report)
    if chunks:
        text += f"\n\n{reports.chunk_details(chunks)}"
    output.result({**report.as_dict(), "unfinished_chunks": chunks}, text)
    return 0


def cancel(output: Output, import_id: str, **settings: Any) -> int:
    ledger = Ledger(Settings.load(**settings))
    with ledger.locked(import_id) as (connection, record):
        lifecycle.cancel(connection, record)
    if record.state != "cancelled":
        raise UsageError(f"import {import_id} has already {record.state}, so there is nothing to cancel")
    report = queries.report(ledger, import_id)
    output.result(report.as_dict(), reports.summary(report))
    return 0


def undo(output: Output, import_id: str, dry_run: bool, force: bool, **settings: Any) -> int:
    undone = undoing.undo(Ledger(Settings.load(**settings)), import_id, dry_run=dry_run, force=force)
    if dry_run:
        text = f"import {import_id} would be undone: {undone}"
    else:
        text = f"import {import_id} is undone: {undone}"
    output.result({"id": import_id, "dry_run": dry_run, **dataclasses.asdict(undone)}, text)
    return 0


def rejects(output: Output, import_id: str, path: str | None, **settings: Any) -> int:
    ledger = Ledger(Settings.load(**settings))
    found = queries.rejected(ledger, import_id)
    first = list(itertools.islice(found, 1))  # an unknown or pruned import is refused before any output
    found = itertools.chain(first, found)
    if path is not None:
        from bridge.client import mending
        from bridge.sources.rejects_file import write_rejects

        job = ledger.job(import_id)
        try:
            # The byte-order mark is how Excel tells UTF-8.
            with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
                write_rejects(file, found, job.columns, job.kind, import_id, for_handler=bool(job.handler))
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        report = queries.report(ledger, import_id)
        text = f"wrote {counted(report.rows_rejected, 'rejected row')} to {path}"
        if first:
            text += f"; {mending.advice(ledger, path, report)}"
        output.result({"path": path, "rows": report.rows_rejected}, text)
    elif output.as_json:
        output.stream.write("[")
        separator = ""
        for reject in found:
            output.stream.write(f"{separator}\n  {json.dumps(dataclasses.asdict(reject))}")
            separator = ","
        print("\n]", file=output.stream, flush=True)
    else:
        for reject in found:
            output.result(None, f"{places.spell(reject.file, reject.line)}: {reject.reason}\n  {reject.text}")
        if not first:
            output.result(None, "no rows were rejected")
    return 0


def prune(output: Output, import_id: str | None, older_than: float, **settings: Any) -> int:
    ledger = Ledger(Settings.load(**settings))
    if import_id:
        pruned = pruning.give_up(ledger, import_id)
    else:
        pruned = pruning.prune(ledger, older_than)
    text = f"imports pruned: {pruned.imports}; half-staged ones removed: {pruned.half_staged}"
    output.result(dataclasses.asdict(pruned), text)
    return 0
