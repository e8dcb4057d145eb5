"""A DuckDB table in the terms of `Table`."""

import re
from typing import Any

from duckdb import DuckDBPyConnection
from msgspec import structs

from bridge.core.errors import UsageError
from bridge.tables.columns import Column, Table

_SPELLED = {"text": "VARCHAR", "binary": "BLOB", "timestamptz": "TIMESTAMP WITH TIME ZONE"}
_BITS = {"TINYINT": 8, "SMALLINT": 16, "INTEGER": 32, "BIGINT": 64, "HUGEINT": 128}
_TRAITS: dict[str, dict[str, Any]] = {
    **{name: {"family": "integer", "bits": bits} for name, bits in _BITS.items()},
    **{f"U{name}": {"family": "integer", "bits": bits, "unsigned": True} for name, bits in _BITS.items()},
    **{name.upper(): {"family": name} for name in ("boolean", "date", "uuid", "json")},
    "VARCHAR": {"family": "text"},
    "BLOB": {"family": "binary"},
    "FLOAT": {"family": "float", "bits": 32, "holds_nan": True},
    "DOUBLE": {"family": "float", "holds_nan": True},
    "TIME": {"family": "time", "scale": 6},
    "TIMESTAMP_S": {"family": "timestamp", "scale": 0},
    "TIMESTAMP_MS": {"family": "timestamp", "scale": 3},
    "TIMESTAMP": {"family": "timestamp", "scale": 6},
    "TIMESTAMP_NS": {"family": "timestamp", "scale": 9},
    "TIMESTAMP WITH TIME ZONE": {"family": "timestamp", "scale": 6, "zone": "utc"},
}


def new_column(name: str, type_name: str) -> Column:
    if type_name.startswith("varchar"):
        type_name = "text"
    spelled = _SPELLED.get(type_name, type_name)
    return _column(name, spelled.upper().replace("NUMERIC", "DECIMAL"))


def _column(name: str, sql: str) -> Column:
    if sizes := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", sql):
        return Column(name, sql, "decimal", precision=int(sizes[1]), scale=int(sizes[2]))
    if re.fullmatch(r"ENUM\(.*\)", sql, re.S):
        labels = [label.replace("''", "'") for label in re.findall("'((?:[^']|'')*)'", sql)]
        return Column(name, sql, "text", labels=labels)
    return Column(name, sql, **_TRAITS.get(sql, {}))


class Catalog:
    def __init__(self, connection: DuckDBPyConnection, schema: str, name: str) -> None:
        self._connection, self._schema, self._name = connection, schema, name

    def _ask(self, columns: str, view: str, condition: str = "true", by: str = "table_name") -> list[Any]:
        query = f"""SELECT {columns} FROM {view}() WHERE database_name = current_database()
            AND lower(schema_name) = lower($1) AND lower({by}) = lower($2) AND {condition}"""
        return self._connection.execute(query, [self._schema, self._name]).fetchall()

    def read(self) -> Table | None:
        if self._ask("1", "duckdb_views", by="view_name"):
            raise UsageError(f"{self._name!r} is not an ordinary table; load the table behind it")
        found = self._ask(
            "column_name, data_type, is_nullable, column_default, is_generated",
            "duckdb_columns",
            "true ORDER BY column_index",
        )
        if not found:
            return None
        columns = [
            structs.replace(
                _column(name, sql),
                required=not is_nullable,
                has_default=default is not None,
                numbered=(default or "").startswith("nextval("),
                generated=is_generated,
            )
            for name, sql, is_nullable, default, is_generated in found
        ]
        primary_key = [name for (names,) in self.constraints("PRIMARY KEY") for name in names]
        children = self._ask("table_name", "duckdb_constraints", by="referenced_table")
        others = [child for (child,) in children if child.lower() != self._name.lower()]
        return Table(
            self._schema, self._name, columns, primary_key, referenced_by=others, key_needs_index=False
        )

    def constraints(self, kind: str, columns: str = "constraint_column_names") -> list[Any]:
        return self._ask(columns, "duckdb_constraints", f"constraint_type = '{kind}'")

    def obstacle_to_widening(self, column: str) -> str | None:
        if self._ask("1", "duckdb_indexes") or self._ask("1", "duckdb_constraints", by="referenced_table"):
            return "DuckDB cannot alter a table that has an index, or that a foreign key refers to"
        constraints = "constraint_text, constraint_column_names"
        for text, names in self._ask(constraints, "duckdb_constraints", "constraint_type <> 'NOT NULL'"):
            if column in names:
                return f"{text} depends on it"
        return None

    def unique_indexes(self) -> list[tuple[str, list[str]]]:
        """The name and the expressions of each that is not a constraint's."""
        return self._ask("index_name, expressions::VARCHAR[]", "duckdb_indexes", "is_unique")

    def indexed_columns(self, names: list[str]) -> set[str]:
        """Of `names`. One that only looks like part of an index's expression does no harm there."""
        constraints = [self.constraints(kind) for kind in ("PRIMARY KEY", "UNIQUE", "FOREIGN KEY")]
        indexed = {name for found in constraints for (columns,) in found for name in columns}
        expressions = " ".join(text for (text,) in self._ask("expressions", "duckdb_indexes"))
        return indexed | {name for name in names if name in expressions}
