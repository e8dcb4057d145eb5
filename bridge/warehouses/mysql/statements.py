"""MySQL's and MariaDB's statements."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from bridge.tables.columns import Column, Table
from bridge.warehouses.mysql.catalog import MySQLCatalog, is_mysql
from bridge.warehouses.sql.statements import ROW_NUMBER, Compared, Statements
from bridge.warehouses.sql.text import Sql

_COLLATION = """
SELECT character_set_name, collation_name FROM information_schema.columns
WHERE table_schema = coalesce(nullif(%s, ''), database()) AND table_name = %s AND column_name = %s
  AND collation_name IS NOT NULL
"""
_TOO_WIDE = {1117, 1118}
_MOST_INDEXED_CHARACTERS = 700


class MySQLStatements(Statements):
    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection

    def literal(self, text: str) -> str:
        return str(self._driver.escape(text))

    def value(self, column: Column, text: str | None) -> str:
        """As text, a number would be compared as a double."""
        if text is not None and column.family in ("decimal", "boolean"):
            return f"{Decimal(text):f}"
        if column.family == "float" and column.bits == 32:
            return f"CAST({super().value(column, text)} AS FLOAT)"
        return super().value(column, text)

    def differs(self, column: Column, pending: str) -> str:
        cells = [self.cell(column.name), pending]
        if column.family in ("text", "json"):
            cells = [f"CAST(CONVERT({cell} USING utf8mb4) AS BINARY)" for cell in cells]
        return f"NOT ({cells[0]} <=> {cells[1]})"

    def sortable(self, cell: str, column: Column) -> str:
        if column.labels is None:
            return cell
        # An enum sorts in the order of its labels, but compares as text.
        places = (f"WHEN {self.literal(label)} THEN {place}" for place, label in enumerate(column.labels))
        return f"CASE {cell} {' '.join(places)} END"

    def exact(self, cell: str) -> str:
        return f"UNHEX(SHA2({cell}, 224))"  # grouping looks only at the start of a long value

    def as_key(self, pending: str, column: Column) -> str:
        for characters, collation in self._collation(self.table, column.name):
            return f"CONVERT({pending} USING {characters}) COLLATE {collation}"
        return pending

    def stored_key(self, other: Table, name: str, column: Column) -> str:
        if self._collation(other, name) == self._collation(self.table, column.name):
            return f"{self.quote(other.schema, other.name)}.{name}"
        return super().stored_key(other, name, column)

    def _collation(self, table: Table, name: str) -> list[Any]:
        """Its character set and collation in one row, or no row if it is not text."""
        return self.ask(_COLLATION, table.schema, table.name, name)

    def as_widened(self, cell: str, column: Column) -> str:
        if column.sql.startswith(("decimal", "datetime")):
            return f"CAST({cell} AS {column.sql.split()[0]})"
        return cell

    def is_not_among(self, cells: Sequence[str], others: Sequence[str], rows: str) -> str:
        # NOT IN must look for NULLs too, and then uses only a part of an index.
        same = " AND ".join(f"{cell} = {other}" for cell, other in zip(cells, others, strict=True))
        return f"NOT EXISTS (SELECT 1 FROM {rows} AND {same})"

    def insert_head(self, columns: Sequence[Column]) -> str:
        verb = self._insert_keeping_zero() if any(column.numbered for column in columns) else "INSERT"
        return f"{verb} INTO {self.target} ({self.quote_all(column.name for column in columns)})"

    def _insert_keeping_zero(self) -> str:
        """An id of 0 would otherwise be swapped for the next number."""
        mode = f"sql_mode = '{self.run('SELECT @@sql_mode').scalar()},NO_AUTO_VALUE_ON_ZERO'"
        if is_mysql(self.connection):
            return f"INSERT /*+ SET_VAR({mode}) */"
        return f"SET STATEMENT {mode} FOR INSERT"

    def update_from(self, other: str, cells: Mapping[str, str], condition: str) -> None:
        changes = ", ".join(f"{self.cell(name)} = {cell}" for name, cell in cells.items())
        self.run(f"UPDATE {self.target}, {other} SET {changes} WHERE {condition}")

    def delete(self, condition: str) -> int:
        # In a DELETE of one table, MariaDB would read all its rows, and run a subquery for each.
        return self.run(f"DELETE {self.target} FROM {self.target} WHERE {condition}").rowcount

    def hold_against_references(self, condition: str) -> None:
        self.run(f"SELECT count(*) FROM {self.target} WHERE {condition} FOR UPDATE")

    def pending_type(self, column: Column) -> str:
        # In the pending table's character set, a long varchar could be past the limit.
        return "longtext" if column.family == "text" and (column.length or 0) > 255 else column.sql

    def create_pending(self, name: str, line: str, columns: list[Column], compared: Compared) -> bool:
        types = {column.name: column.sql for column in columns}
        indexes = []
        # With no index on its key, under the table's collation, each row would be compared with all.
        if compared.key:
            types |= {cell: self._collated_type(column) for cell, column in compared.key.items()}
            indexes.append(_index(compared.key))
        cells = ", ".join([*(f"{cell} {sql} NULL" for cell, sql in types.items()), *indexes])
        options = MySQLCatalog(self.connection).table_options
        try:
            self._driver.query(f"CREATE TABLE {name} ({line} bigint PRIMARY KEY, {cells}){options}")
        except self._driver.Error as error:
            if error.args[0] not in _TOO_WIDE:
                raise
            return False
        return True

    def _collated_type(self, column: Column) -> str:
        for characters, collation in self._collation(self.table, column.name):
            return f"{column.sql} CHARACTER SET {characters} COLLATE {collation}"
        return column.sql

    def create_displaced(self, name: str, names: Sequence[str], key: Sequence[str]) -> None:
        indexes = f"{ROW_NUMBER} bigint AUTO_INCREMENT PRIMARY KEY"  # for sql_require_primary_key
        if key:
            columns = {column.name: column for column in self.table.columns}
            indexes += f", {_index({self.quote(part): columns[part] for part in key})}"
        options = MySQLCatalog(self.connection).table_options
        rows = f"SELECT {self.quote_all(names)} FROM {self.target} WHERE 1 = 0"
        with self.connection.engine.connect() as apart:  # it would end our transaction
            Sql(apart).run(f"CREATE TABLE IF NOT EXISTS {name} ({indexes}){options} AS {rows}")


def _index(key: dict[str, Column]) -> str:
    """An index can hold only the start of a long text."""
    most = _MOST_INDEXED_CHARACTERS // len(key)
    parts = []
    for cell, column in key.items():
        is_long = re.match(r"\w*(text|blob)", column.sql) or (column.length or 0) > most
        parts.append(f"{cell}({most})" if is_long else cell)
    return f"INDEX ({', '.join(parts)})"
