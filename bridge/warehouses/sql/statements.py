"""The SQL that differs from one database to the next, for sets of one table's rows.

Conditions are text, in which a column of the table is written with the table's whole name.
"""

import abc
import contextlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from bridge.tables.columns import Column, Table
from bridge.warehouses.sql.text import Sql

ROW_NUMBER = "bridge_row"  # the key of a table of displaced rows, where every table must have one


class Compared(NamedTuple):
    """The pending cells that a mode will compare with the table's, each with its column there."""

    key: dict[str, Column]
    others: dict[str, Column]


class Statements(Sql, abc.ABC):
    for_update = " FOR UPDATE"

    def __init__(self, connection: sa.Connection, table: Table) -> None:
        super().__init__(connection)
        self.table = table
        self.target = self.quote(table.schema, table.name)

    def cell(self, name: str) -> str:
        return f"{self.target}.{self.quote(name)}"

    def prefers_chunks(self) -> bool:
        """Whether writing chunk after chunk is as quick as one INSERT of pending rows, and does the same."""
        return False

    @abc.abstractmethod
    def literal(self, text: str) -> str:
        """A user's text, which is read by the type of the column that it is compared with."""

    def value(self, column: Column, text: str | None) -> str:
        """A converted cell, as a pending row would hold it."""
        if text is None:
            return "NULL"
        if column.family == "binary":
            return f"X'{bytes.fromhex(text[2:]).hex()}'"
        return str(int(text)) if column.family == "integer" else self.literal(text)

    def has_value(self, column: Column, text: str) -> str:
        """Whether the table's cell equals a converted one, by the column's own equality."""
        return f"{self.cell(column.name)} = {self.value(column, text)}"

    def are_equal(self, column: Column, one: str, other: str) -> bool:
        """Whether a text column takes these two for one value."""
        cells = [self.as_key(self.value(column, text), column) for text in (one, other)]
        return bool(self.run(f"SELECT {cells[0]} = {cells[1]}").scalar())

    def has_key(self, key: dict[str, Column]) -> str:
        """Whether the table's row has this key, which is given as the column for each of some cells."""
        return " AND ".join(f"{self.cell(c.name)} = {self.as_key(cell, c)}" for cell, c in key.items())

    @abc.abstractmethod
    def differs(self, column: Column, pending: str) -> str:
        """Whether writing the pending cell would change the table's. It is never NULL."""

    def computable(self, cell: str, column: Column) -> str:
        """Such that a number adds up and compares as one."""
        return cell

    def sortable(self, cell: str, column: Column) -> str:
        """Such that a greater value sorts later."""
        return cell

    @abc.abstractmethod
    def exact(self, cell: str) -> str:
        """Equal only for the very same value, whatever its type and collation."""

    def as_cell(self, pending: str, column: Column) -> str:
        """The pending cell, such that it can be put into `column`."""
        return pending

    def as_key(self, pending: str, column: Column) -> str:
        """The pending cell, such that it compares as `column` does."""
        return self.as_cell(pending, column)

    def stored_key(self, other: Table, name: str, column: Column) -> str:
        """The same for the cell `name` of the pending table `other`, such that an index there serves it."""
        return self.as_key(f"{self.quote(other.schema, other.name)}.{name}", column)

    @abc.abstractmethod
    def as_widened(self, cell: str, column: Column) -> str:
        """A cell from before `column` got its present type, as that type has it."""

    def is_among(self, cells: Sequence[str], others: Sequence[str], rows: str) -> str:
        """Whether `cells` are the `others` of any of `rows`, which is what follows FROM, with a WHERE."""
        return f"({', '.join(cells)}) IN (SELECT {', '.join(others)} FROM {rows})"

    def is_not_among(self, cells: Sequence[str], others: Sequence[str], rows: str) -> str:
        return f"({self.is_among(cells, others, rows)}) IS NOT TRUE"

    def insert_head(self, columns: Sequence[Column]) -> str:
        """What comes before the rows of an INSERT that keeps their numbers."""
        return f"INSERT INTO {self.target} ({self.quote_all(column.name for column in columns)})"

    def update_from(self, other: str, cells: Mapping[str, str], condition: str) -> None:
        """Give these columns of the table's rows their `cells` of `other`."""
        changes = ", ".join(f"{self.quote(name)} = {cell}" for name, cell in cells.items())
        self.run(f"UPDATE {self.target} SET {changes} FROM {other} WHERE {condition}")

    def delete(self, condition: str) -> int:
        return self.run(f"DELETE FROM {self.target} WHERE {condition}").rowcount

    def copy_into(self, other: str, names: Sequence[str], condition: str, *, locking: bool = True) -> int:
        """Locked, the rows stay as they were copied."""
        listed, lock = self.quote_all(names), self.for_update if locking else ""
        rows = f"SELECT {listed} FROM {self.target} WHERE {condition}{lock}"
        return self.run(f"INSERT INTO {other} ({listed}) {rows}").rowcount

    def move_into(self, other: str, names: Sequence[str], condition: str) -> tuple[int, int]:
        """Delete rows, and keep them in `other`. Returns how many were kept, and how many deleted."""
        return self.copy_into(other, names, condition), self.delete(condition)

    def hold_against_references(self, condition: str) -> None:
        """Keep others from referring to these rows, unless `refusing_cascades` would notice it."""

    def refusing_cascades(self) -> contextlib.AbstractContextManager[object]:
        """Raises `CheckFailed` if the database tells that a foreign key deleted or changed rows."""
        return contextlib.nullcontext()

    def pending_type(self, column: Column) -> str:
        return column.sql

    @abc.abstractmethod
    def create_pending(self, name: str, line: str, columns: list[Column], compared: Compared) -> bool:
        """With none of the table's constraints. False if it would be too wide."""

    def index_pending(self, name: str, line: str) -> None:
        """Have that table quick to search by line."""

    def prepare_pending(self, name: str, key: dict[str, Column], others: Sequence[str]) -> None:
        """Before that table is joined with this one. `key` has the column for each of its key cells.

        Its rows will also be picked by the `others`.
        """

    def analyze(self, name: str, columns: Sequence[str]) -> None:
        """Tell the planner what a table of ours holds."""

    def create_displaced(self, name: str, names: Sequence[str], key: Sequence[str]) -> None:
        """An empty table with these columns of the table. An earlier attempt may have left it."""
        listed = self.quote_all(names)
        self.run(f"CREATE TABLE IF NOT EXISTS {name} AS SELECT {listed} FROM {self.target} WHERE 1 = 0")

    def seal_displaced(self, name: str) -> None:
        """Called once it has all its rows."""

    def why_displaced_are_lost(self, name: str) -> str | None:
        """The rest of a sentence about them, unless this role can read them all."""
        return None
