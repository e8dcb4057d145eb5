"""Reports as people read them."""

import textwrap
from datetime import UTC, datetime
from typing import Any

from bridge.cli.output import table
from bridge.core.report import Report
from bridge.core.times import show_duration, show_moment
from bridge.ledger.record import label


def state_of(report: Report) -> str:
    if report.stalled and report.state != "cancelled":
        return "stalled"
    return report.state


def summary(report: Report) -> str:
    state = state_of(report)
    if report.already_loaded:
        state = "was already loaded; --force loads it again"
    lines = [
        f"import {report.id} {state}",
        f"  {report.source} -> {report.destination}, on {report.backend}",
        _rows_line(report),
        *_table_counts(report),
        *column_notes(report.decisions),
        _chunks_line(report),
        _time_line(report),
        *(f"  warning: {warning}" for warning in report.warnings),
    ]
    if report.waiting_for:
        lines.append(f"  waiting for {report.waiting_for}")
    if report.error:
        lines.append(f"  error: {report.error}")
    if report.rows_rejected:
        lines.append(f"  `fanout rejects {report.id}` shows the rejected rows")
    if report.state == "staging" and report.stalled:
        lines.append(
            "  its caller went before all was read: run the source again; `fanout prune` removes this"
        )
    elif report.chunks_failed or report.stalled:
        lines.append(f"  `fanout resume {report.id}` runs what is left")
    return "\n".join(lines)


def _rows_line(report: Report) -> str:
    line = f"  rows:   {report.rows_done:,} of {report.rows:,} done"
    if report.rows_rejected:
        line += f", {report.rows_rejected:,} rejected"
    if report.rows_skipped:
        line += f", {report.rows_skipped:,} skipped"
    return line


def _chunks_line(report: Report) -> str:
    line = f"  chunks: {report.chunks_done:,} of {report.chunks:,} done"
    if report.chunks_failed:
        line += f", {report.chunks_failed:,} failed"
    if report.chunk_size and report.chunks > 1:
        line += f", {report.chunk_size:,} rows to a chunk"
    return line


def _time_line(report: Report) -> str:
    if took := _took(report):
        return f"  time:   {took} from {_started(report)}"
    return f"  began:  {_started(report)}"


def _table_counts(report: Report) -> list[str]:
    """Only where they say more than the rows that are done."""
    if not (report.rows_updated or report.rows_deleted):
        return []
    counts = f"{report.rows_inserted:,} inserted, {report.rows_updated:,} updated"
    return [f"  table:  {counts}, {report.rows_deleted:,} deleted"]


def column_notes(decisions: dict[str, Any]) -> list[str]:
    """What was decided that the source alone would not tell."""
    notes = []
    for name, told in decisions.get("table_columns", {}).items():
        if "remembered_from" in told:
            option = "decimal" if "decimal" in told else "date_order"
            notes.append(f"{name!r} has {option} {told[option]!r}, as in import {told['remembered_from']}")
    for name, change in decisions.get("columns_widened", {}).items():
        notes.append(f"{name!r} widens from {change['from']} to {change['to']}")
    return [f"  column: {note}" for note in notes]


def listing(reports: list[Report]) -> str:
    """What went wrong, or is awaited, is on a line of its own below the import."""
    rows = [
        [
            r.id,
            state_of(r),
            _started(r),
            _took(r),
            f"{r.rows_done:,}/{r.rows:,}",
            r.backend,
            r.destination,
            r.source,
        ]
        for r in reports
    ]
    heading = ["ID", "STATE", "STARTED", "TOOK", "ROWS", "BACKEND", "DESTINATION", "SOURCE"]
    lines = table([heading, *([" ".join(cell.split("\n")) for cell in row] for row in rows)]).split("\n")
    for number, report in enumerate(reports, 1):
        if report.error:
            lines[number] += f"\n  {report.error}"
        elif report.waiting_for:
            lines[number] += f"\n  waiting for {report.waiting_for}"
    return "\n".join(lines)


def _started(report: Report) -> str:
    if report.created_at is None:
        return ""
    return show_moment(report.created_at.timestamp())


def _took(report: Report) -> str:
    if report.created_at is None or report.stalled:
        return ""
    end = report.finished_at or datetime.now(UTC)
    return show_duration((end - report.created_at).total_seconds())


def _first_line(chunk: dict[str, Any]) -> str:
    if "file" in chunk:
        return f"{chunk['first_line']} of {chunk['file']}"
    return str(chunk["first_line"] or "")


def chunk_details(chunks: list[dict[str, Any]]) -> str:
    rows = [
        [
            label(chunk["number"]),
            chunk["state"],
            _first_line(chunk),
            str(chunk["attempts"]),
            chunk["worker"] or "",
            (chunk["error"] or "").partition("\n")[0],
        ]
        for chunk in chunks
    ]
    text = table([["", "STATE", "FROM LINE", "ATTEMPTS", "WORKER", "LAST ERROR"], *rows])
    first = chunks[0]
    if first["state"] == "failed":
        _, _, trace = first["error"].partition("\n")
        if trace:
            text += f"\n\n{label(first['number'])}:\n{textwrap.indent(trace.rstrip(), '  ')}"
    return text
