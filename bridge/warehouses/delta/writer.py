"""Applies a `Publication` to a Delta table by one write or one merge, and tells its counts."""

from collections.abc import Callable, Iterator
from typing import Any

import deltalake
import pyarrow as pa
import pyarrow.compute as pc
from deltalake import DeltaTable

from bridge.core.actions import Action
from bridge.warehouses.library import base, changes
from bridge.warehouses.library.base import ACTION, LINE, Chunks, Publication, quoted

# Makes the commit's properties, which keep the counts that are known before it.
Naming = Callable[[dict[str, int]], deltalake.CommitProperties]


def count(delta: DeltaTable, where: dict[str, str]) -> int:
    query = f"SELECT count(*) FROM t WHERE {base.condition(where)}"
    found = deltalake.QueryBuilder().register("t", delta).execute(query).read_all()
    return int(found.column(0)[0].as_py())


def counts_after(known: dict[str, int], metrics: dict[str, Any]) -> dict[str, int]:
    """A merge's `skipped` is noted as if it would change nothing, since only its metrics tell what it did."""
    if "num_source_rows" not in metrics:
        return known
    counts = {what: int(metrics[f"num_target_rows_{what}"]) for what in ("inserted", "updated", "deleted")}
    return counts | {"skipped": max(known.get("skipped", 0) - sum(counts.values()), 0)}


def write(delta: DeltaTable, asked: Publication, chunks: Chunks, naming: Naming) -> dict[str, int]:
    """Returns the counts that were known before the commit."""
    if asked.key and any(chunks.batches((), tuple(Action))):
        return _merge(delta, asked, chunks, naming)
    known = {"inserted": sum(map(len, chunks.batches()))}
    mode = "append"
    if asked.effect.clears:
        mode = "overwrite"
        known["deleted"] = count(delta, asked.where)
    predicate = base.condition(asked.where) if asked.where else None
    schema = pa.schema(delta.schema().to_arrow())
    deltalake.write_deltalake(  # type: ignore[call-overload]
        delta,
        pa.RecordBatchReader.from_batches(schema, (_filled(batch, schema) for batch in chunks.batches())),
        mode=mode,
        predicate=predicate,
        commit_properties=naming(known),
    )
    return known


def _merge(delta: DeltaTable, asked: Publication, chunks: Chunks, naming: Naming) -> dict[str, int]:
    outdated = changes.find_outdated(chunks, asked)
    lines = _last_of_each_key(chunks, asked, outdated)
    known = {}
    if not asked.effect.clears:
        known["skipped"] = len(outdated) + len(lines)
    names = [column.name for column in asked.columns]
    whole = pa.schema(delta.schema().to_arrow())
    schema = pa.schema([*(whole.field(name).with_nullable(True) for name in names), (ACTION, pa.int8())])
    rows = pa.RecordBatchReader.from_batches(schema, _with_actions(chunks, lines, schema))
    merger = delta.merge(rows, changes.same_key(asked), "s", "t", commit_properties=naming(known))
    # The library's own "all columns" breaks on a name with a backtick.
    cells = {quoted(name): f"s.{quoted(name)}" for name in names}
    is_current = f"NOT {changes.table_is_newer(asked)}"
    in_slice = base.condition(asked.where, "t.")
    writes = f"s.{ACTION} = {int(Action.WRITE)}"
    is_change = changes.differs(names) if asked.effect.clears else "true"
    if asked.deletes:
        merger = merger.when_matched_delete(
            f"s.{ACTION} = {int(Action.DELETE)} AND {is_current} AND {in_slice}"
        )
    merger = merger.when_matched_update(cells, f"{writes} AND {is_current} AND ({is_change})")
    merger = merger.when_not_matched_insert(cells, writes)
    if asked.effect.clears:
        merger = merger.when_not_matched_by_source_delete(in_slice)
    merger.execute()
    return known


def _last_of_each_key(chunks: Chunks, asked: Publication, left_out: list[int]) -> pa.Array:
    """Their lines. A rejected row stands for its key only if no good row does."""
    keys = changes.keys(chunks, asked, left_out)
    assert keys is not None
    is_good = pc.not_equal(keys[ACTION], int(Action.KEEP))
    keys = keys.append_column("bridge_rank", pc.if_else(is_good, keys[LINE], pc.negate(keys[LINE])))
    return pc.abs(
        keys.group_by(asked.key).aggregate([("bridge_rank", "max")])["bridge_rank_max"]
    ).combine_chunks()


def _with_actions(chunks: Chunks, lines: pa.Array, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    every = pa.chunked_array([batch.column(LINE) for batch in chunks.batches((), tuple(Action))])
    wins, start = pc.is_in(every, lines).combine_chunks(), 0
    for batch in chunks.batches((), tuple(Action)):
        actions = pa.repeat(pa.scalar(int(base.action_of(batch)), pa.int8()), len(batch))
        yield _filled(batch.append_column(ACTION, actions), schema).filter(wins.slice(start, len(batch)))
        start += len(batch)


def _filled(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    cells = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays = []
    for field in schema:
        if field.name in cells:
            arrays.append(cells[field.name])
        else:
            arrays.append(pa.nulls(len(batch), field.type))
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
