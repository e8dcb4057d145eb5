"""What each database is asked about a table."""

import abc
import re
from typing import Any, ClassVar, NamedTuple

from bridge.core.errors import UsageError
from bridge.tables.columns import Column, Table
from bridge.tables.plan import Widening
from bridge.warehouses.sql.guard import Guard
from bridge.warehouses.sql.text import Sql

_BROKEN = re.compile("[\0\ud800-\udfff]")


class Reference(NamedTuple):
    """A foreign key to a table."""

    schema: str
    name: str  # of the table that has it
    columns: dict[str, str]  # what each of its columns refers to


class Catalog(Sql, abc.ABC):
    types: ClassVar[dict[str, str]]  # where it does not spell a type as the option `types` does
    table_options = ""

    def resolve(self, schema: str | None, name: str) -> tuple[str, str]:
        """The schema and name of the table, or of the table to be. Raises `UsageError`."""
        schema, name = self.split_name(schema, name)
        for kind, given in (("table", name), ("schema", schema or "")):
            flaw = "has a NUL or broken character" if _BROKEN.search(given) else None
            if flaw := flaw or self.flaw(given):
                raise UsageError(f"the {kind} name {given!r} {flaw}")
        found = self.find_schema(schema, name)
        if found is None:
            which = (
                f"the schema {schema!r} does not exist" if schema else "the database has no default schema"
            )
            raise UsageError(f"{which}; create it, or give another as schema")
        return found, name

    def split_name(self, schema: str | None, name: str) -> tuple[str | None, str]:
        """`raw.orders` is a table of the schema `raw`, if that exists and no table has the whole name."""
        prefix, _, rest = name.partition(".")
        if schema is not None or not (prefix and rest) or _BROKEN.search(name):
            return schema, name
        default = self.find_schema(None, name)
        if (default and self.exists(default, name)) or not self.find_schema(prefix, rest):
            return None, name
        return prefix, rest

    def folded(self, name: str) -> str:
        """Equal for all spellings that mean one table or schema."""
        return name

    @abc.abstractmethod
    def flaw(self, name: str) -> str | None:
        """Why no table can have this name."""

    @abc.abstractmethod
    def find_schema(self, schema: str | None, name: str) -> str | None: ...

    @abc.abstractmethod
    def exists(self, schema: str, name: str) -> bool: ...

    @abc.abstractmethod
    def read(self, schema: str, name: str) -> Table | None:
        """None if it is missing. Raises `UsageError` if it cannot be a target."""

    @abc.abstractmethod
    def foreign_keys(self, table: Table) -> list[Any]:
        """The schema, table, constraint and name of each column that refers to `table`, and its parent.

        Only of the tables that the role may read.
        """

    def references(self, table: Table) -> list[Reference]:
        links: dict[tuple[str, str, object], dict[str, str]] = {}
        for schema, name, constraint, column, meant in self.foreign_keys(table):
            links.setdefault((schema, name, constraint), {})[column] = meant
        return [Reference(schema, name, link) for (schema, name, _), link in links.items()]

    def grant_to_see_references(self, table: Table) -> str | None:
        """What the role lacks to tell which rows refer to `table`, where nothing else would tell."""
        return None

    @abc.abstractmethod
    def obstacle_to_widening(self, table: Table, column: Column) -> str | None:
        """What keeps the column from another type, as words that follow "as"."""

    @abc.abstractmethod
    def change_types(self, table: Table, wider: list[tuple[Column, Widening]], guard: Guard) -> None:
        """Each column is as it will be. All else about it stays."""

    def spell_type(self, type_name: str, key_columns: int) -> str:
        """`key_columns` is the size of the primary key that the column is part of, or 0."""
        return self.types.get(type_name, type_name)

    def create(self, schema: str, name: str, types: dict[str, str], key: list[str]) -> None:
        parts = [
            f"{self.quote(column)} {self.spell_type(type_name, len(key) if column in key else 0)}"
            + (" NOT NULL" if column in key else "")
            for column, type_name in types.items()
        ]
        if key:
            parts.append(f"PRIMARY KEY ({self.quote_all(key)})")
        self.run(f"CREATE TABLE {self.quote(schema, name)} ({', '.join(parts)}){self.table_options}")


def not_a_table(name: str) -> UsageError:
    return UsageError(f"{name!r} is not an ordinary table; load the table behind it")


def sizes(sql: str) -> list[int]:
    """The 12 and 2 of numeric(12,2)."""
    found = re.search(r"\(\s*(\d+)\s*(?:,\s*(-?\d+)\s*)?\)", sql)
    return [int(size) for size in found.groups() if size] if found else []
