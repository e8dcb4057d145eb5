"""`fanout preview`: reads a whole source as `run` would, and writes nothing."""

import dataclasses
from typing import Any

from bridge.cli.output import Output, table
from bridge.cli.reports import column_notes
from bridge.cli.sources import source_of
from bridge.client import checks
from bridge.client.previewing import Prospect, Sample, foresee
from bridge.client.request import make_request
from bridge.core import places
from bridge.core.errors import UsageError
from bridge.core.import_options import ImportOptions
from bridge.core.options import require_count, take
from bridge.core.wording import counted
from bridge.destinations.options import TableOptions
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from bridge.tables.planning import preview_columns

_REFUSED = 2
_CELL_WIDTH = 40
_WORDING = {
    "decimal": "decimal {!r}",
    "date_order": "date_order {!r}",
    "text_because_of": "text because of {}",
}
_OUTCOMES = {
    "load": "a run would load {good} into {where}",
    "fail": "a run into {where} would fail, as {reason}",
    "resume": "a run would go on with import {id}, which is unfinished",
    "already_loaded": "it is already loaded into {where}, by import {id}; --force loads it again",
    "refuse": "a run would be refused: {reason}",
}


def preview(output: Output, paths: list[str], glob: str | None, rows: int, **options: Any) -> int:
    require_count("--rows", rows, minimum=0)
    reading = ReadOptions(**take(ReadOptions, dict(options)))
    source = open_source(source_of(paths, glob), reading, options.get("storage_options"))
    sample = Sample(source, rows)
    if all(options.get(name) is None for name in ("table", "handler", "each_row")):
        output.result(*_reading(sample, *_with_no_destination(sample, options)))
        return 0
    request = make_request(**options)
    prospect = foresee(request, sample)
    if forecast := prospect.forecast:
        found, text = _reading(sample, forecast.decisions, list(forecast.warnings))
    else:
        found, text = _reading(sample, {}, [])
    found["warnings"] += prospect.warnings
    more, lines = _prospect(prospect, sample, request.planner.name)
    output.result(found | more, "\n".join([text, "", *lines]))
    if prospect.outcome == "refuse":
        return _REFUSED
    return 0


def _with_no_destination(sample: Sample, options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """What a new table would decide, and its doubts."""
    source = sample.source
    wanted = ImportOptions(**take(ImportOptions, options))
    shaping = TableOptions(**take(TableOptions, options))
    if shaping.transform:
        raise UsageError("a transform's rows go by the columns of their table; give --table too")
    columns, doubts = preview_columns(source, sample.good_rows(source.read()), shaping)
    checks.check_expected(wanted, source.name, sample.rows)
    return {"table_columns": columns}, doubts + checks.check_minimum(wanted, source.name, sample.rows, None)


def _reading(sample: Sample, decisions: dict[str, Any], doubts: list[str]) -> tuple[dict[str, Any], str]:
    source = sample.source
    columns = decisions.get("table_columns", {})
    types = {name: column["type"] for name, column in columns.items()}
    warnings = [each for each in source.warnings if each not in source.misreadings]
    warnings += dict.fromkeys(doubts)
    found = {
        "source": source.name,
        "rows": sample.rows,
        "rows_rejected": sample.rows_rejected,
        "decisions": source.decisions | decisions,
        "types": types,
        "warnings": warnings,
        "first_rows": sample.first_rows,
        "first_rejects": [dataclasses.asdict(reject) for reject in sample.first_rejects],
    }
    lines = [
        f"{source.name}: {counted(sample.rows, 'row')}, {sample.rows_rejected:,} of them bad",
        *(f"  {name}: {value!r}" for name, value in source.decisions.items()),
        *(
            f"  column {name!r}: {_WORDING[what].format(value)}"
            for name, column in columns.items()
            for what, value in column.items()
            if what in _WORDING
        ),
        *(f"  warning: {warning}" for warning in warnings),
        *(f"  {places.spell(reject.file, reject.line)}: {reject.reason}" for reject in sample.first_rejects),
    ]
    if types:
        lines += ["", _grid(types, sample.first_rows)]
    return found, "\n".join(lines)


def _prospect(prospect: Prospect, sample: Sample, destination: str) -> tuple[dict[str, Any], list[str]]:
    found: dict[str, Any] = {
        "destination": destination,
        "outcome": prospect.outcome,
        "reason": prospect.reason,
        "import_id": prospect.import_id,
        "already_loaded": prospect.outcome == "already_loaded",
        "rows_skipped": sample.rows_skipped,
    }
    good = counted(sample.rows - sample.rows_rejected - sample.rows_skipped, "row")
    words = {"good": good, "where": destination, "reason": prospect.reason, "id": prospect.import_id}
    lines = [_OUTCOMES[prospect.outcome].format(**words)]
    if forecast := prospect.forecast:
        found |= {"columns": forecast.columns, "rows_replaced": forecast.rows_replaced}
        if forecast.decisions.get("table_created"):
            lines.append("  the table would be created")
        for fate, names in forecast.columns.items():
            if names:
                lines.append(f"  columns {fate.replace('_', ' ')}: {', '.join(names)}")
        lines += column_notes(forecast.decisions)
        if sample.rows_skipped:
            lines.append(f"  rows skipped: {sample.rows_skipped:,}")
        counts = {
            "inserted": forecast.rows_inserted,
            "updated": forecast.rows_updated,
            "deleted": forecast.rows_deleted,
        }
        found |= {f"rows_{what}": count for what, count in counts.items()}
        if forecast.rows_replaced is not None:
            changes = ", ".join(f"{count:,} {what}" for what, count in counts.items())
            lines.append(f"  rows that would be replaced: {forecast.rows_replaced:,}")
            lines.append(f"  in the table: {changes}")
    return found, lines + [f"  warning: {warning}" for warning in prospect.warnings]


def _grid(types: dict[str, str], rows: list[Any]) -> str:
    def shown(cell: object) -> str:
        if cell is None:
            return ""
        text = str(cell).replace("\n", "\\n").replace("\t", "\\t")
        if len(text) > _CELL_WIDTH:
            return f"{text[: _CELL_WIDTH - 3]}..."
        return text

    def cells(row: Any) -> list[object]:
        if not isinstance(row, dict):
            return [row] + [None] * (len(types) - 1)
        if row.keys() <= types.keys() or len(row) != len(types):
            return [row.get(name) for name in types]
        return list(row.values())

    return table([[shown(cell) for cell in row] for row in (types, types.values(), *map(cells, rows))])
