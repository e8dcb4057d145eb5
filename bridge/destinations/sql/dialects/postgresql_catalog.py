"""PostgreSQL's tables."""

import dataclasses
from typing import Any, ClassVar

from bridge.destinations.sql.columns import Column, Family, Table
from bridge.destinations.sql.dialects.catalog import Catalog, not_a_table, sizes
from bridge.destinations.sql.names import MOST_BYTES

_RELATION = """
SELECT c.oid, c.relkind, row_security_active(c.oid),
  EXISTS (SELECT FROM pg_trigger  -- before each row is inserted
    WHERE tgrelid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) AND tgtype & 7 = 7)
    OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_type = '3' AND is_instead),  -- on INSERT
  EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion)),
  EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid AND conrelid = c.oid),
  ARRAY(SELECT conrelid::regclass::text FROM pg_constraint WHERE confrelid = c.oid AND conrelid <> c.oid)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = %s AND c.relname = %s
"""
_COLUMNS = """
SELECT attname, atttypid, atttypmod, format_type(atttypid, atttypmod), format_type(atttypid, -1),
  attnotnull OR typnotnull, atthasdef OR attidentity <> '' OR typdefaultbin IS NOT NULL,
  attidentity <> '' OR coalesce(starts_with(pg_get_expr(adbin, adrelid), 'nextval('), false),
  attgenerated <> '', typtype = 'b' AND typcategory <> 'A'
FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
  LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_TYPE = """
SELECT format_type(oid, %s), typbasetype, typtypmod, CASE typcategory WHEN 'A' THEN typelem END,
  CASE typtype WHEN 'e' THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid) END
FROM pg_type t WHERE oid = %s
"""
_KEYS = """
SELECT indisprimary, indimmediate, ARRAY(SELECT attname::text FROM pg_attribute
  WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) ORDER BY attnum)
FROM pg_index WHERE indrelid = %s AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
"""
_FOREIGN_KEYS = """
SELECT nspname, relname, conname, ours.attname, theirs.attname
FROM pg_constraint, unnest(conkey, confkey) k(child, parent), pg_class c, pg_namespace n,
  pg_attribute ours, pg_attribute theirs
WHERE confrelid = to_regclass(%s) AND c.oid = conrelid AND n.oid = relnamespace
  AND (ours.attrelid, ours.attnum) = (conrelid, child)
  AND (theirs.attrelid, theirs.attnum) = (confrelid, parent)
"""
_FAMILIES: dict[str, Family] = {
    "text": "text",
    "citext": "text",
    "boolean": "boolean",
    "date": "date",
    "uuid": "uuid",
    "json": "json",
    "jsonb": "json",
    "bytea": "binary",
}
_INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
_FLOAT_BITS = {"real": 32, "double precision": 64}
_FIXED_LENGTHS = {"name": MOST_BYTES, '"char"': 1}


class PostgreSQLCatalog(Catalog):
    database = "postgresql"
    types: ClassVar = {"wide": "numeric", "double": "double precision", "json": "jsonb", "binary": "bytea"}

    def flaw(self, name: str) -> str | None:
        return f"is longer than PostgreSQL's {MOST_BYTES} bytes" if len(name.encode()) > MOST_BYTES else None

    def find_schema(self, schema: str | None, name: str) -> str | None:
        query = """
            SELECT coalesce((SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
              WHERE c.oid = to_regclass(quote_ident(%s))), current_schema())
        """
        if schema is not None:
            query = "SELECT nspname FROM pg_namespace WHERE nspname = %s"
        return next((found for (found,) in self.ask(query, schema or name)), None)

    def exists(self, schema: str, name: str) -> bool:
        return bool(self.ask("SELECT to_regclass(%s) IS NOT NULL", self.quote(schema, name))[0][0])

    def read(self, schema: str, name: str) -> Table | None:
        found = self.ask(_RELATION, schema, name)
        if not found:
            return None
        oid, kind, is_secured, rewrites, has_unique_index, refers_to_itself, referenced_by = found[0]
        if kind not in "rp":
            raise not_a_table(name)
        keys = self.ask(_KEYS, oid)
        columns = [self._column(*row) for row in self.ask(_COLUMNS, oid)]
        return Table(
            schema,
            name,
            columns,
            primary_key=next((key for is_primary, _, key in keys if is_primary), []),
            unique_keys=[key for _, is_immediate, key in keys if is_immediate],
            has_unique_index=has_unique_index,
            referenced_by=referenced_by,
            refers_to_itself=refers_to_itself,
            rewrites_rows=rewrites,
            takes_copy=not is_secured and all(column.sql != "money" for column in columns),
        )

    def foreign_keys(self, table: Table) -> list[Any]:
        return self.ask(_FOREIGN_KEYS, self.quote(table.schema, table.name))

    def _column(self, name: str, oid: int, modifier: int, sql: str, cast: str, *flags: bool) -> Column:
        required, has_default, numbered, generated, is_base = flags
        column = Column(name, sql, "other", required, has_default, numbered, generated, cast, holds_nul=False)
        return dataclasses.replace(column, **(_traits(sql) if is_base else self._inner_traits(oid, modifier)))

    def _inner_traits(self, oid: int, modifier: int) -> dict[str, Any]:
        """Of a domain, an array or an enum."""
        ((sql, base, base_modifier, element, labels),) = self.ask(_TYPE, modifier, oid)
        if base:
            return self._inner_traits(base, base_modifier)
        if element:
            traits = self._inner_traits(element, modifier)
            return {
                "family": "array",
                "element": Column("", sql.removesuffix("[]"), holds_nul=False, **traits),
            }
        return _traits(sql) if labels is None else {"family": "text", "labels": labels}


def _traits(sql: str) -> dict[str, Any]:
    size, word = sizes(sql), sql.partition("(")[0].partition(" ")[0]
    if sql in _FAMILIES:
        return {"family": _FAMILIES[sql]}
    if sql in _INTEGER_BITS:
        return {"family": "integer", "bits": _INTEGER_BITS[sql]}
    if sql in _FLOAT_BITS:
        return {"family": "float", "bits": _FLOAT_BITS[sql], "holds_nan": True}
    if word in ("character", "bpchar", *_FIXED_LENGTHS):
        return {"family": "text", "length": size[0] if size else _FIXED_LENGTHS.get(word)}
    if word == "money":  # as text, it would be read by the server's locale
        return {"family": "decimal", "precision": 19, "scale": 2, "cast": "numeric"}
    if word == "numeric":
        precision, scale = size or (None, None)
        return {"family": "decimal", "precision": precision, "scale": scale}
    if word in ("time", "timestamp"):
        zone = "kept" if sql.endswith("with time zone") else "none"
        return {"family": word, "scale": size[0] if size else 6, "zone": zone}
    return {}
