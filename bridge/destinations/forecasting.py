"""What a plan would do to its table, found by reading alone. Its constraints are not tried."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import structs

from bridge import modes
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.destinations.base import Forecast, Plan
from bridge.destinations.counting import Counts
from bridge.tables.columns import Table
from bridge.tables.conversion import Conversion
from bridge.tables.slices import Equality
from bridge.tables.transform import Transform
from bridge.warehouses.lookup import Lookup
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sqlite.catalog import column_of_type


def imagined(table: Table, types: Mapping[str, str], key: list[str]) -> Table:
    """With these columns too. They take what SQLite's would, as only DDL could tell of another database's."""
    columns = []
    for name, type_name in types.items():
        sql = type_name.replace("wide", "numeric")
        columns.append(structs.replace(column_of_type(name, type_name), sql=sql, cast=sql))
    table = table.with_columns(columns)
    if key:
        table = structs.replace(table, primary_key=key, unique_keys=[key])
    return table


def forecast(
    lookup: Lookup | None,
    plan: Plan,
    chunks: Iterable[Rows],
    reject: Callable[[Iterable[Reject]], None],
    are_equal: Equality | None = None,
) -> Forecast:
    """`lookup` is None for a table that does not exist yet."""
    load = plan.job.table
    assert load
    conversion = Conversion(load, are_equal)
    transform = Transform(load) if load.transform else None
    counts = Counts(load, lookup)
    warnings, skipped = list(plan.warnings), 0
    for chunk in chunks:
        rows = chunk
        if transform:
            rows, outcome = transform.apply(chunk)
            reject(outcome.rejects)
            skipped += outcome.skipped
            warnings = list(dict.fromkeys(warnings + outcome.warnings))
        batches, reasons = conversion.convert(rows)
        reject(rows.rejects(reasons))
        counts.add(batches)
    totals = counts.totals()
    replaced = None
    if modes.named(load.mode).effect.overwrites:
        replaced = totals.updated + totals.deleted
    columns = _fates_of_columns(plan, load, transform)
    return Forecast(
        warnings,
        plan.decisions,
        columns,
        rows_skipped=skipped + totals.skipped,
        rows_replaced=replaced,
        rows_inserted=totals.inserted,
        rows_updated=totals.updated,
        rows_deleted=totals.deleted,
        check_source=counts.check_source,
    )


def _fates_of_columns(plan: Plan, load: LoadPlan, transform: Transform | None) -> dict[str, list[str]]:
    exists = not plan.decisions["table_created"]
    filled = {f.column for f in load.fields if not transform or f.source in load.constants}
    if transform:
        filled |= transform.filled
    new = [c.name for c in load.table.columns if c.name in load.added or not exists]
    old = [c for c in load.table.data_columns if c.name not in new]
    return {
        "matched": [c.name for c in old if c.name in filled],
        "added": new,
        "missing": [c.name for c in old if not (c.name in filled or c.numbered)],
        "left_out": plan.decisions.get("columns_left_out", []),
    }
