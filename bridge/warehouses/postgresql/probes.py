"""Queries that name the rows of a batch that a constraint would refuse, all at once.

PostgreSQL stops at the first such row, and each new try costs a subtransaction and dead tuples.
"""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from bridge.tables.batch import Batch
from bridge.warehouses.sql.text import Sql

# A foreign key sees rows that row security or a missing grant hides from us, so those are not probed.
_CONSTRAINTS = """
SELECT conname, pg_get_expr(conbin, conrelid),
  ARRAY(SELECT attname::text FROM unnest(conkey) WITH ORDINALITY k(number, place)
    JOIN pg_attribute ON attrelid = conrelid AND attnum = number ORDER BY place),
  CASE parent.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || confrelid::regclass::text,
  ARRAY(SELECT attname::text FROM unnest(confkey) WITH ORDINALITY k(number, place)
    JOIN pg_attribute ON attrelid = confrelid AND attnum = number ORDER BY place)
FROM pg_constraint LEFT JOIN pg_class parent ON parent.oid = confrelid
WHERE conrelid = %s::regclass AND conparentid = 0 AND CASE contype
  WHEN 'c' THEN NOT EXISTS (SELECT FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = conrelid AND attnum = ANY (conkey) AND attcollation <> typcollation)
  WHEN 'f' THEN confrelid <> conrelid AND NOT parent.relrowsecurity
    AND has_table_privilege(confrelid, 'SELECT') END
"""
_UNIQUE_INDEXES = """
SELECT indexrelid::regclass::text, pg_get_expr(indpred, indrelid),
  ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND (
    attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) OR attnum IN (
      SELECT refobjsubid FROM pg_depend
      WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjid = indrelid)) ORDER BY attnum),
  ARRAY(SELECT '(' || pg_get_indexdef(indexrelid, k + 1, false) || ')'
      || coalesce(' COLLATE ' || nullif(indcollation[k], 0)::regcollation::text, '')
    FROM generate_series(0, indnkeyatts - 1) k ORDER BY k),
  CASE (SELECT relkind FROM pg_class WHERE oid = indrelid) WHEN 'r' THEN 'ONLY ' ELSE '' END
FROM pg_index
WHERE indrelid = %s::regclass AND indisunique AND indisvalid AND has_table_privilege(indrelid, 'SELECT')
"""


@dataclass(frozen=True)
class Probe:
    columns: list[str]
    # Over `bridge_rows`. Gives a row's `bridge_row`, and false if that depends on an earlier row's fate.
    query: str
    complaint: str


def constraint_probes(sql: Sql, target: str) -> list[Probe]:
    probes = []
    for name, check, columns, parent, parent_columns in sql.ask(_CONSTRAINTS, target):
        if check:
            broken, complaint = f"NOT ({check})", f"breaks the check constraint {name!r}"
        else:
            ours = [f"bridge_rows.{sql.quote(column)}" for column in columns]
            same = " AND ".join(f"p.{sql.quote(a)} = {b}" for a, b in zip(parent_columns, ours, strict=True))
            found = f"(SELECT 1 FROM {parent} p WHERE {same} LIMIT 1)"
            broken = f"num_nulls({', '.join(ours)}) = 0 AND {found} IS NULL"
            complaint = f"is not in {parent.removeprefix('ONLY ')}, as the foreign key {name!r} requires"
        probes.append(Probe(columns, f"SELECT bridge_row, true FROM bridge_rows WHERE {broken}", complaint))
    return probes


def unique_probes(sql: Sql, target: str) -> list[Probe]:
    probes = []
    for name, condition, columns, parts, only in sql.ask(_UNIQUE_INDEXES, target):
        aliases = [f"bridge_{number}" for number in range(len(parts))]
        same = " AND ".join(f"{part} = {alias}" for part, alias in zip(parts, aliases, strict=True))
        keys, covered = ", ".join(aliases), condition or "true"
        # A subquery with LIMIT goes by the index; a join might scan the table for every chunk.
        query = f"""
            SELECT bridge_row, taken FROM (
              SELECT bridge_row, row_number() OVER (PARTITION BY {keys} ORDER BY bridge_row) AS turn,
                (SELECT 1 FROM {only}{target} WHERE {same} AND {covered} LIMIT 1) IS NOT NULL AS taken
              FROM (SELECT bridge_row, {", ".join(parts)} FROM bridge_rows WHERE {covered})
                AS keyed(bridge_row, {keys})
              WHERE num_nulls({keys}) = 0
            ) judged WHERE taken OR turn > 1
        """
        probes.append(Probe(columns, query, f"is a duplicate under the unique constraint {name!r}"))
    return probes


def as_relation(sql: Sql, batch: Batch, types: dict[str, str]) -> tuple[str, list[str]]:
    """A query for these columns of the batch and for `bridge_row`, its place from 1; and its parameters."""
    numbers = range(1, len(types) + 1)
    casts = [f"c{n}::{kind} AS {sql.quote(name)}" for n, (name, kind) in enumerate(types.items(), 1)]
    arrays = [f"unnest(${n}::text[])" for n in numbers]
    query = (
        f"SELECT {', '.join(casts)}, bridge_row FROM ROWS FROM ({', '.join(arrays)})"
        f" WITH ORDINALITY given({', '.join(f'c{n}' for n in numbers)}, bridge_row)"
    )
    return query, [_array_literal(batch.data.column(name)) for name in types]


def _array_literal(cells: pa.Array) -> str:
    escaped = pc.replace_substring(pc.replace_substring(cells, "\\", "\\\\"), '"', '\\"')
    items = pc.binary_join_element_wise('"', escaped, '"', "").fill_null("NULL")
    listed = pa.ListArray.from_arrays(pa.array([0, len(items)], pa.int32()), items)
    return f"{{{pc.binary_join(listed, ',')[0].as_py()}}}"
