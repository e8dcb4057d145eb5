"""MySQL's and MariaDB's tables."""

import itertools
import re
from typing import Any, ClassVar

import sqlalchemy as sa
from msgspec import structs

from bridge.core.errors import UsageError
from bridge.database.grants import MariaDBGrants
from bridge.tables.columns import Column, Family, Table
from bridge.tables.plan import Widening
from bridge.warehouses.mysql.session_zone import with_session_zone
from bridge.warehouses.sql.catalog import Catalog, not_a_table, sizes
from bridge.warehouses.sql.guard import Guard

_HERE = "table_schema = %s AND table_name = %s"
_TABLE = f"""
SELECT table_type, engine, (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine)
FROM information_schema.tables t WHERE {_HERE}
"""
_COLUMNS = f"""
SELECT column_name AS name, data_type AS base, column_type AS spelled, is_nullable AS nullable,
  extra AS extra, column_default AS fallback, generation_expression AS formula,
  character_maximum_length AS length, column_comment AS comment
FROM information_schema.columns WHERE {_HERE} ORDER BY ordinal_position
"""
_KEYS = f"""
SELECT index_name, IF(sub_part IS NULL, column_name, NULL) FROM information_schema.statistics
WHERE {_HERE} AND NOT non_unique ORDER BY index_name, seq_in_index
"""
_CHILDREN = """
SELECT constraint_schema, table_name, delete_rule FROM information_schema.referential_constraints
WHERE unique_constraint_schema = %s AND BINARY referenced_table_name = %s
"""
_INDEXES = f"SELECT 1 FROM information_schema.statistics WHERE {_HERE} LIMIT 1"
# Only a right on every database shows the server's own keys.
_SEES_EVERY_TABLE = """
SELECT 1 FROM information_schema.table_constraints WHERE table_schema = 'mysql' AND table_name = 'db'
"""
_FOREIGN_KEYS = """
SELECT table_schema, table_name, constraint_name, column_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE referenced_table_schema = %s AND BINARY referenced_table_name = %s
"""
_LINKS = """
SELECT constraint_name FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND
  (%s, %s, %s) IN ((table_schema, table_name, column_name),
    (referenced_table_schema, referenced_table_name, referenced_column_name))
"""
_TRIGGERS = """
SELECT 1 FROM information_schema.triggers WHERE event_object_schema = %s AND event_object_table = %s
  AND event_manipulation = 'INSERT' AND action_timing = 'BEFORE'
"""
_CHECKS = """
SELECT check_clause FROM information_schema.check_constraints WHERE constraint_schema = %s AND table_name = %s
"""
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
_FAMILIES: dict[str, Family] = {"date": "date", "uuid": "uuid", "json": "json"}
# It has no type for a UUID, and its JSON rounds numbers. The column's comment says what the text is.
_AS_TEXT_ON_MYSQL = {"uuid": "char(36)", "json": "longtext"}
_KEY_CHARACTERS = 760  # an index holds 3,072 bytes, and a character may take four


def is_mysql(connection: sa.Connection) -> bool:
    return not getattr(connection.dialect, "is_mariadb", False)


class MySQLCatalog(Catalog):
    types: ClassVar = {
        "text": "longtext",
        "wide": "longtext",
        "numeric": "decimal(65,30)",
        "time": "time(6)",
        "timestamp": "datetime(6)",
        "timestamptz": "datetime(6) COMMENT 'UTC'",
        "binary": "longblob",
    }

    def __init__(self, connection: sa.Connection) -> None:
        super().__init__(connection)
        self._is_mysql = is_mysql(connection)
        # The default collation would take the keys "a", "A" and "a " for one.
        collation = "utf8mb4_0900_bin" if self._is_mysql else "utf8mb4_nopad_bin"
        self.table_options = f" ENGINE InnoDB CHARACTER SET utf8mb4 COLLATE {collation}"

    def spell_type(self, type_name: str, key_columns: int) -> str:
        if self._is_mysql and type_name in _AS_TEXT_ON_MYSQL:
            return f"{_AS_TEXT_ON_MYSQL[type_name]} COMMENT '{type_name}'"
        spelled = self.types.get(type_name, type_name)
        bounded = {"longtext": "varchar", "longblob": "varbinary"}.get(spelled)
        return f"{bounded}({_KEY_CHARACTERS // key_columns})" if bounded and key_columns else spelled

    def folded(self, name: str) -> str:
        return name.lower() if self.run("SELECT @@lower_case_table_names").scalar() else name

    def flaw(self, name: str) -> str | None:
        if len(name) > 64 or name.endswith(" ") or max(name, default="") > "\uffff":
            return "is not one that the server takes: at most 64 characters, no emoji and no space at the end"
        return None

    def find_schema(self, schema: str | None, name: str) -> str | None:
        query = "SELECT schema_name FROM information_schema.schemata WHERE schema_name = %s"
        wanted = schema or self.run("SELECT DATABASE()").scalar()
        return next((found for (found,) in self.ask(query, wanted)), None)

    def exists(self, schema: str, name: str) -> bool:
        return bool(self.ask(_TABLE, schema, name))

    def read(self, schema: str, name: str) -> Table | None:
        found = self.ask(_TABLE, schema, name)
        if not found:
            return None
        kind, engine, has_transactions = found[0]
        if kind not in ("BASE TABLE", "SYSTEM VERSIONED"):
            raise not_a_table(name)
        if has_transactions != "YES":
            raise UsageError(
                f"the table {name!r} is {engine}, which cannot undo a failed chunk; make it InnoDB"
            )
        parts = itertools.groupby(self.ask(_KEYS, schema, name), lambda row: row[0])
        keys = {index: [column for _, column in rows] for index, rows in parts}
        children = [tuple(child[:2]) for child in self.ask(_CHILDREN, schema, name)]
        # MariaDB's JSON is text with a check.
        checks = set() if self._is_mysql else {check for (check,) in self.ask(_CHECKS, schema, name)}
        columns = self.ask(_COLUMNS, schema, name)
        typed = [_column(row, is_json=f"json_valid({self.quote(row.name)})" in checks) for row in columns]
        return Table(
            schema,
            name,
            with_session_zone(self.connection, typed),
            primary_key=[] if None in keys.get("PRIMARY", []) else keys.get("PRIMARY", []),
            unique_keys=[key for key in keys.values() if None not in key],
            has_unique_index=bool(keys),
            referenced_by=[child[1] for child in children if child != (schema, name)],
            refers_to_itself=(schema, name) in children,
            rewrites_rows=bool(self.ask(_TRIGGERS, schema, name)),
        )

    def foreign_keys(self, table: Table) -> list[Any]:
        found = self.ask(_FOREIGN_KEYS, table.schema, table.name)
        return [row for row in found if self._may_read(row[0], row[1])]

    def grant_to_see_references(self, table: Table) -> str | None:
        """A foreign key is hidden from a role with no right on its table, and cascades all the same."""
        grants = MariaDBGrants(self.connection)
        if not self.ask(_INDEXES, table.schema, table.name):  # which a foreign key needs
            return None
        if not self.ask(_SEES_EVERY_TABLE):
            return grants.to_see_every_table()
        for schema, name, on_delete in self.ask(_CHILDREN, table.schema, table.name):
            if on_delete not in ("RESTRICT", "NO ACTION") and not self._may_read(schema, name):
                return grants.to_read(schema, name)
        return None

    def obstacle_to_widening(self, table: Table, column: Column) -> str | None:
        for (constraint,) in self.ask(_LINKS, table.schema, table.name, column.name):
            return f"the foreign key {constraint!r} depends on it"
        if MariaDBGrants(self.connection).to_load(table.schema, table.name, ["ALTER"]):
            return "this role may not alter the table"
        return None

    def change_types(self, table: Table, wider: list[tuple[Column, Widening]], guard: Guard) -> None:
        """MODIFY forgets what it is not told again, so each column's own definition is repeated."""
        definition = self.run(f"SHOW CREATE TABLE {self.quote(table.schema, table.name)}").one()[1]
        old = {column.name: column for column in table.columns}
        changes = []
        for column, widening in wider:
            name = self.quote(column.name)
            start = re.escape(f"{name} {old[column.name].sql}")
            found = re.search(rf"^  {start}(.*?),?$", definition, re.M)
            if found is None:
                raise UsageError(f"SHOW CREATE TABLE does not show column {column.name!r} as expected")
            traits = "" if widening.was_empty else found[1]  # an empty one has only those of text
            changes.append(f"MODIFY {name} {self.spell_type(widening.type, 0)}{traits}")
        guard.alter(", ".join(changes))

    def _may_read(self, schema: str, name: str) -> bool:
        return MariaDBGrants(self.connection).to_read(schema, name) is None


def _column(row: Any, *, is_json: bool) -> Column:
    numbered = "auto_increment" in row.extra
    has_default = numbered or row.fallback not in (None, "NULL")
    generated = bool(row.formula)
    column = Column(row.name, row.spelled, "other", row.nullable == "NO", has_default, numbered, generated)
    return structs.replace(column, **({"family": "json"} if is_json else _traits(row)))


def _traits(row: Any) -> dict[str, Any]:
    base, size = row.base, sizes(row.spelled)
    if base == "enum":  # left to itself, it takes '1' for the first label
        labels = [label.replace("''", "'") for label in re.findall("'((?:[^']|'')*)'", row.spelled)]
        return {"family": "text", "labels": [label.replace("\\\\", "\\") for label in labels]}
    if row.spelled in ("tinyint(1)", "bit(1)"):
        return {"family": "boolean"}
    if base in _INTEGER_BITS:
        return {"family": "integer", "bits": _INTEGER_BITS[base], "unsigned": "unsigned" in row.spelled}
    if base == "bit":
        return {"family": "integer", "bits": size[0], "unsigned": True}
    if base in ("decimal", "double") and size:
        return {"family": "decimal", "precision": size[0], "scale": size[1]}
    if base in ("float", "double"):
        return {"family": "float", "bits": 32 if base == "float" else 64, "scale": size[1] if size else None}
    if base in ("time", "datetime", "timestamp"):
        zone = "session" if base == "timestamp" else "utc" if row.comment == "UTC" else "none"
        return {
            "family": "time" if base == "time" else "timestamp",
            "scale": size[0] if size else 0,
            "zone": zone,
        }
    if _AS_TEXT_ON_MYSQL.get(row.comment) == row.spelled:
        return {"family": row.comment}
    if base.endswith(("char", "text")):
        return {"family": "text", "length": None if base == "longtext" else row.length}
    return {"family": "binary" if base.endswith(("blob", "binary")) else _FAMILIES.get(base, "other")}
