"""PostgreSQL's tables."""

import re
from typing import Any, ClassVar

from msgspec import structs

from bridge.database.own_tables import find_publications
from bridge.tables.columns import Column, Family, Table
from bridge.tables.names import MOST_BYTES
from bridge.tables.plan import Widening
from bridge.warehouses.sql.catalog import Catalog, not_a_table, sizes
from bridge.warehouses.sql.guard import Guard

_RELATION = """
SELECT c.oid, c.relkind, row_security_active(c.oid),
  NOT EXISTS (SELECT FROM pg_class WHERE relpersistence <> 'p'
    AND oid IN (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid))),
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
  AND conparentid = 0 AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
"""
_OWNERSHIP = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass(%s)"
_DEPENDENTS = """
SELECT coalesce((SELECT 'the view ' || ev_class::regclass FROM pg_rewrite
    WHERE classid = 'pg_rewrite'::regclass AND oid = objid AND rulename = '_RETURN'),
  pg_describe_object(classid, objid, objsubid))
FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
WHERE refclassid = 'pg_class'::regclass AND attrelid = to_regclass(%s) AND attname = %s
  AND (classid::regclass::text IN ('pg_rewrite', 'pg_trigger', 'pg_policy', 'pg_proc')
    OR classid = 'pg_attrdef'::regclass AND deptype = 'n'  -- a generated column
    OR classid = 'pg_constraint'::regclass AND objid IN (SELECT oid FROM pg_constraint WHERE contype = 'f'))
"""
_TRIGGER_CODE = """
SELECT tgname, prosrc FROM pg_trigger JOIN pg_proc ON pg_proc.oid = tgfoid, to_regclass(%s) t
WHERE tgrelid IN (SELECT t UNION SELECT relid FROM pg_partition_tree(t))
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
# As text, an amount would be read by the server's `lc_monetary`, where a dot may group thousands.
_AS_MONEY, _AS_MONEY_ARRAY = "numeric::money", "numeric[]::money[]"


class PostgreSQLCatalog(Catalog):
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
        oid, kind, is_secured, is_logged, rewrites = found[0][:5]
        has_unique_index, refers_to_itself, referenced_by = found[0][5:]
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
            takes_copy=not is_secured and not any(map(holds_money, columns)),
            survives_crash=is_logged,
        )

    def foreign_keys(self, table: Table) -> list[Any]:
        return self.ask(_FOREIGN_KEYS, self.quote(table.schema, table.name))

    def obstacle_to_widening(self, table: Table, column: Column) -> str | None:
        target = self.quote(table.schema, table.name)
        if not self.ask(_OWNERSHIP, target)[0][0]:
            return "this role does not own the table"
        for publication in find_publications(self.connection, target):
            return f"the subscribers of the publication {publication!r} would stop at the first wider value"
        for (dependent,) in self.ask(_DEPENDENTS, target, column.name):
            return f"{dependent} depends on it"
        if column.family == "text" and column.can_widen:  # a longer varchar is the same type
            return None
        # Each open session has the trigger's function compiled for the old type, and would fail from then on.
        field = re.compile(rf'\b(NEW|OLD)\)?\s*\.\s*(\*|"?{re.escape(column.name)}(?!\w))', re.I)
        for trigger, code in self.ask(_TRIGGER_CODE, target):
            if field.search(code):
                return f"the function of the trigger {trigger!r} uses it"
        return None

    def change_types(self, table: Table, wider: list[tuple[Column, Widening]], guard: Guard) -> None:
        changes = []
        for column, _ in wider:
            name = self.quote(column.name)
            # With no cast, a longer varchar needs no rewrite of the table.
            cast = "" if column.family == "text" else f" USING {name}::{column.sql}"
            changes.append(f"ALTER COLUMN {name} TYPE {column.sql}{cast}")
        guard.alter(", ".join(changes))
        # A rewrite forgets the count of rows, by which another import tells it from a TRUNCATE.
        self.run(f"ANALYZE {self.quote(table.schema, table.name)}")

    def _column(self, name: str, oid: int, modifier: int, sql: str, cast: str, *flags: bool) -> Column:
        required, has_default, numbered, generated, is_base = flags
        column = Column(name, sql, "other", required, has_default, numbered, generated, cast, holds_nul=False)
        return structs.replace(column, **(_traits(sql) if is_base else self._inner_traits(oid, modifier)))

    def _inner_traits(self, oid: int, modifier: int) -> dict[str, Any]:
        """Of a domain, an array or an enum."""
        ((sql, base, base_modifier, element, labels),) = self.ask(_TYPE, modifier, oid)
        if base:
            return self._inner_traits(base, base_modifier)
        if element:
            traits = self._inner_traits(element, modifier)
            item = Column("", sql.removesuffix("[]"), holds_nul=False, **traits)
            if holds_money(item):
                return {"family": "array", "element": item, "cast": _AS_MONEY_ARRAY}
            return {"family": "array", "element": item}
        return _traits(sql) if labels is None else {"family": "text", "labels": labels}


def holds_money(column: Column) -> bool:
    return column.cast in (_AS_MONEY, _AS_MONEY_ARRAY)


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
    if word == "money":
        return {"family": "decimal", "precision": 19, "scale": 2, "cast": _AS_MONEY}
    if word == "numeric":
        precision, scale = size or (None, None)
        return {"family": "decimal", "precision": precision, "scale": scale}
    if word in ("time", "timestamp"):
        zone = "kept" if sql.endswith("with time zone") else "none"
        return {"family": word, "scale": size[0] if size else 6, "zone": zone}
    return {}
