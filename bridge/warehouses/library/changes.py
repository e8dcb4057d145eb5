"""What both libraries need to match rows by key. In their SQL, `t` is the table and `s` the rows."""

from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from bridge.core.actions import Action
from bridge.warehouses.library import base
from bridge.warehouses.library.base import ACTION, LINE, Chunks, Publication, quoted


def same_key(asked: Publication) -> str:
    return " AND ".join(f"t.{quoted(name)} = s.{quoted(name)}" for name in asked.key)


def table_is_newer(asked: Publication) -> str:
    if asked.order_by is None or asked.order_by in asked.added:
        return "false"
    return f"coalesce(t.{quoted(asked.order_by)} > s.{quoted(asked.order_by)}, false)"


def differs(names: Iterable[str]) -> str:
    return " OR ".join(f"(t.{quoted(name)} IS DISTINCT FROM s.{quoted(name)})" for name in names) or "false"


def matching(asked: Publication, names: list[str], table: str, rows: str) -> str:
    """A query for the line of each row whose key the table has, and then the fields of a `Match`."""
    compared = [name for name in names if name not in (LINE, *asked.key, *asked.added)]
    facts = (
        f"{base.condition(asked.where, 't.')} AS a, {table_is_newer(asked)} AS b, {differs(compared)} AS c"
    )
    return f"SELECT s.{LINE}, {facts} FROM {rows} s JOIN {table} t ON {same_key(asked)}"


def keys(chunks: Chunks, asked: Publication, left_out: list[int]) -> pa.Table | None:
    """The key, order, line and action of each row. Only these are ever in memory all at once."""
    wanted = list(dict.fromkeys([*asked.key, *filter(None, [asked.order_by]), LINE]))
    parts = []
    for batch in chunks.batches(left_out, tuple(Action)):
        actions = pa.repeat(pa.scalar(int(base.action_of(batch)), pa.int8()), len(batch))
        parts.append(pa.table(batch.select(wanted)).append_column(ACTION, actions).replace_schema_metadata())
    if not parts:
        return None
    return pa.concat_tables(parts)


def find_outdated(
    chunks: Chunks, asked: Publication, respell: Callable[[pa.Table], pa.Table] | None = None
) -> list[int]:
    """The lines that another row of the source outdates, as in `modes/upsert.py`. They are skipped.

    `respell` gives one spelling to the keys that the table takes for the same.
    """
    if not (asked.order_by or asked.deletes):
        return []
    rows = keys(chunks, asked, asked.left_out)
    if rows is None:
        return []
    if respell:
        rows = respell(rows)
    is_delete = pc.equal(rows[ACTION], int(Action.DELETE))
    if asked.order_by:  # only a delete with no order outdates all before it
        is_delete = pc.and_(is_delete, pc.is_null(rows[asked.order_by]))
    rows = rows.append_column("bridge_delete", pc.if_else(is_delete, rows[LINE], 0))
    lasts = rows.group_by(asked.key).aggregate([(LINE, "max"), ("bridge_delete", "max")])
    rows = rows.join(lasts, asked.key)
    is_outdated = pc.and_(
        pc.less_equal(rows[LINE], rows["bridge_delete_max"]), pc.less(rows[LINE], rows[f"{LINE}_max"])
    )
    staying = rows.filter(pc.invert(is_outdated))
    winners = staying[LINE]
    if asked.order_by:
        staying = staying.append_column("bridge_order", _sortable(staying, asked))
        in_order = staying.sort_by([("bridge_order", "ascending"), (LINE, "ascending")])
        winners = in_order.group_by(asked.key, use_threads=False).aggregate([(LINE, "last")])[f"{LINE}_last"]
    outdated: list[int] = (
        rows[LINE].filter(pc.invert(pc.is_in(rows[LINE], winners.combine_chunks()))).to_pylist()
    )
    return outdated


def _sortable(rows: pa.Table, asked: Publication) -> pa.ChunkedArray:
    """An enum sorts in the order of its labels."""
    column = next(column for column in asked.columns if column.name == asked.order_by)
    if column.labels is None:
        return rows[column.name]
    return pc.index_in(rows[column.name], pa.array(column.labels, pa.string()))
