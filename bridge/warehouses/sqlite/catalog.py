"""SQLite keeps any value in any column, so the declared types are ours to enforce."""

import re
import string
from typing import Any, ClassVar

from msgspec import structs

from bridge.core.errors import UsageError
from bridge.tables.columns import Column, Table
from bridge.tables.plan import Widening
from bridge.warehouses.sql.catalog import Catalog, not_a_table, sizes
from bridge.warehouses.sql.guard import Guard
from bridge.warehouses.sqlite.statements import SQLiteStatements

_COMPANIONS = """
SELECT sql FROM sqlite_master
WHERE tbl_name = ? COLLATE NOCASE AND type IN ('index', 'trigger') AND sql IS NOT NULL
"""
_DEFINITIONS = "SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL"
_COUNTER = "SELECT name, seq FROM sqlite_sequence WHERE name = ? COLLATE NOCASE"
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


class SQLiteCatalog(Catalog):
    # A type with TEXT in its name keeps the digits as they are; NUMERIC would make a float of them.
    types: ClassVar = {"wide": "decimal_text", "json": "json_text", "uuid": "uuid_text", "binary": "blob"}

    def spell_type(self, type_name: str, key_columns: int) -> str:
        return _spelled(type_name)

    def folded(self, name: str) -> str:
        return name.translate(_ASCII_LOWER)

    def flaw(self, name: str) -> str | None:
        return "is kept for SQLite's own tables" if self.folded(name).startswith("sqlite_") else None

    def find_schema(self, schema: str | None, name: str) -> str | None:
        return "main" if self.folded(schema or "main") == "main" else None

    def _entry(self, name: str) -> Any:
        query = "SELECT type, sql FROM sqlite_master WHERE name = ? COLLATE NOCASE AND type <> 'trigger'"
        return next(iter(self.ask(query, name)), None)

    def exists(self, schema: str, name: str) -> bool:
        return self._entry(name) is not None

    def read(self, schema: str, name: str) -> Table | None:
        entry = self._entry(name)
        if entry is None:
            return None
        if entry.type != "table":
            raise not_a_table(name)
        found = self.ask("SELECT * FROM pragma_table_xinfo(?) WHERE hidden <> 1", name)
        primary_key = [row.name for row in sorted(found, key=lambda row: row.pk) if row.pk]
        indexes = self.ask(
            'SELECT name, origin FROM pragma_index_list(?) WHERE "unique" AND NOT partial', name
        )
        keys = [
            [part for (part,) in self.ask("SELECT name FROM pragma_index_info(?)", i.name)] for i in indexes
        ]
        has_row_id = all(index.origin != "pk" for index in indexes)  # only then has the key no index
        children = self.ask(
            "SELECT m.name FROM sqlite_master m, pragma_foreign_key_list(m.name) f"
            " WHERE m.type = 'table' AND f.\"table\" = ? COLLATE NOCASE",
            name,
        )
        others = [child for (child,) in children if self.folded(child) != self.folded(name)]
        return Table(
            schema,
            name,
            [_column(row, numbered=bool(row.pk) and has_row_id) for row in found],
            primary_key=primary_key,
            unique_keys=[key for key in (primary_key, *keys) if key and None not in key],
            has_unique_index=bool(primary_key or indexes),
            referenced_by=others,
            refers_to_itself=len(others) < len(children),
        )

    def foreign_keys(self, table: Table) -> list[Any]:
        query = """
            SELECT 'main', m.name, f.id, f."from",
              (SELECT name FROM pragma_table_info(f."table")
               WHERE coalesce(name = f."to" COLLATE NOCASE, pk = f.seq + 1))
            FROM sqlite_master m, pragma_foreign_key_list(m.name) f
            WHERE m.type = 'table' AND f."table" = ? COLLATE NOCASE
        """
        return self.ask(query, table.name)

    def obstacle_to_widening(self, table: Table, column: Column) -> str | None:
        if table.referenced_by or table.refers_to_itself:
            return "SQLite would have to make the table anew, and a foreign key refers to it"
        if len(_declaration_of(column).findall(self._entry(table.name).sql)) != 1:
            return "its type cannot be told from the rest of the table's definition"
        if column.family == "integer":
            for kind, name, sql in self.ask(_DEFINITIONS):
                if re.search(_spellings_of(table.name), sql, re.I) and _compares(kind, sql, column):
                    return f"it would be kept as text, and the {kind} {name!r} compares it as a number"
        return None

    def change_types(self, table: Table, wider: list[tuple[Column, Widening]], guard: Guard) -> None:
        """SQLite cannot alter a type, so the table is made anew, with its indexes, triggers and counter."""
        old = {column.name: column for column in table.columns}
        definition = self._entry(table.name).sql
        for column, _ in wider:
            if obstacle := self.obstacle_to_widening(table, old[column.name]):
                raise UsageError(f"column {column.name!r} cannot be widened, as {obstacle}")
            definition = _declaration_of(old[column.name]).sub(rf"\g<1>{column.sql}", definition)
        companions = self.ask(_COMPANIONS, table.name)
        counters = self.ask(_COUNTER, table.name) if self.exists("main", "sqlite_sequence") else []
        sql = SQLiteStatements(self.connection, table)
        cells = {name: self.quote(name) for name, column in old.items() if not column.generated}
        names = self.quote_all(cells)
        cells |= {column.name: sql.as_widened(cells[column.name], column) for column, _ in wider}
        self.run(f"CREATE TEMP TABLE bridge_widening AS SELECT {names} FROM {sql.target}")
        self.run(f"DROP TABLE {sql.target}")
        self.run(definition)
        for counter in counters:
            self.connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", tuple(counter))
        self.run(
            f"INSERT INTO {sql.target} ({names}) SELECT {', '.join(cells.values())} FROM bridge_widening"
        )
        self.run("DROP TABLE temp.bridge_widening")
        for (statement,) in companions:
            self.run(statement)


def _spellings_of(name: str) -> str:
    """A pattern for the name, bare or in any quotes."""
    spellings = [name, f"[{name}]", *(mark + name.replace(mark, mark * 2) + mark for mark in "\"`'")]
    return rf"(?<!\w)(?:{'|'.join(map(re.escape, spellings))})(?!\w)"


def _compares(kind: str, sql: str, column: Column) -> bool:
    """In a way that text would change. Only in a trigger is the text '7' unequal to the number 7."""
    name = _spellings_of(column.name)
    operator = r"(?:<(?!>)=?|(?<!<)>=?|(?:NOT\s+)?\bBETWEEN\b)"
    if kind == "trigger":
        operator = r"(?:[<>=!]+|(?:NOT\s+)?\b(?:BETWEEN|IN)\b)"
    before = rf"(?:{operator}|\b(?:min|max)\s*\(|\bORDER\s+BY\b)"
    return bool(re.search(rf"{name}\s*{operator}|{before}\s*(?:\S+\.)?{name}", sql, re.I))


def _declaration_of(column: Column) -> re.Pattern[str]:
    """In CREATE TABLE. Its one group is all but the type."""
    name = _spellings_of(column.name)
    return re.compile(rf"((?<=[\s(,]){name}\s+){re.escape(column.sql)}(?!\w)", re.I)


def _spelled(type_name: str) -> str:
    return SQLiteCatalog.types.get(type_name, type_name).replace("numeric", "decimal_text").upper()


def column_of_type(name: str, type_name: str) -> Column:
    """As a new table would have it."""
    sql = _spelled(type_name)
    return structs.replace(Column(name, sql, "text"), **_traits(sql))


def _column(row: Any, *, numbered: bool) -> Column:
    has_default = numbered or row.dflt_value is not None
    sql = "" if row.type.upper() == "ANY" else row.type
    column = Column(
        row.name, sql, "text", bool(row.notnull or row.pk), has_default, numbered, bool(row.hidden)
    )
    return structs.replace(column, **_traits(sql.upper()))


def _traits(sql: str) -> dict[str, Any]:
    size = sizes(sql)
    keeps_text = "INT" not in sql and bool(re.search("CHAR|CLOB|TEXT", sql))
    if re.match("DEC|NUM|MONEY", sql):
        precision, scale = [*size, 0][:2] if size else (None, None)
        return {"family": "decimal", "precision": precision, "scale": scale, "as_float": not keeps_text}
    if re.match("TIMESTAMP|DATETIME", sql):
        return {"family": "timestamp", "zone": "marked_utc" if re.search("TZ|WITH ", sql) else "none"}
    families = {
        "^BOOL": "boolean",
        "^DATE": "date",
        "^TIME": "time",
        "^JSON": "json",
        "^UUID": "uuid",
        r"INT(EGER|\d+)?\b(?<!POINT)": "integer",
        "BLOB|BINARY": "binary",
        "REAL|FLOA|DOUB": "float",
    }
    for pattern, family in families.items():
        if re.search(pattern, sql):
            return {"family": family}
    return {"length": size[0] if size and keeps_text else None, "makes_numbers": bool(sql) and not keeps_text}
