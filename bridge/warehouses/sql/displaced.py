"""The rows that an import with lineage overwrote or deleted, kept in a table of their own for an undo."""

import functools
from collections.abc import Sequence

import sqlalchemy as sa

from bridge.core.errors import ServiceError, UsageError
from bridge.tables.columns import Column
from bridge.warehouses.sql import catalog_of, warehouse_of
from bridge.warehouses.sql.pending import own_schema
from bridge.warehouses.sql.rows import TableRows, all_filled
from bridge.warehouses.sql.statements import ROW_NUMBER
from bridge.warehouses.sql.text import Sql


def drop(connection: sa.Connection, import_id: str) -> None:
    sql = Sql(connection)
    sql.run(f"DROP TABLE IF EXISTS {sql.quote(own_schema(connection), _name_for(import_id))}")


def _name_for(import_id: str) -> str:
    return f"bridge_displaced_{import_id}"


class DisplacedRows:
    def __init__(self, table: TableRows) -> None:
        assert table.plan.origin
        self._table, self._sql = table, table.sql
        self._import_id = table.plan.origin.import_id
        self._schema = own_schema(self._sql.connection)
        self.name = self._sql.quote(self._schema, _name_for(self._import_id))
        self._key_cells = [self._value(name) for name in table.plan.key]
        self.has_key = all_filled(self._key_cells)

    def cell(self, name: str) -> str:
        return f"{self.name}.{self._sql.quote(name)}"

    def _value(self, name: str) -> str:
        """A later import may have widened the column."""
        if name in self._widened:
            return self._sql.as_widened(self.cell(name), self._widened[name])
        return self.cell(name)

    @functools.cached_property
    def _widened(self) -> dict[str, Column]:
        planned = {column.name: column.family for column in self._table.plan.table.columns}
        return {
            c.name: c for c in self._table.definition.columns if planned.get(c.name, c.family) != c.family
        }

    def create(self) -> None:
        stored = [column.name for column in self._table.definition.columns if not column.generated]
        self._sql.create_displaced(self.name, stored, self._table.plan.key)

    def copy(self, condition: str) -> int:
        """The table's rows that meet `condition` are locked, and so cannot change before they are written."""
        return self._sql.copy_into(self.name, self._names, condition)

    def take_from_table(self, condition: str) -> int:
        kept, deleted = self._sql.move_into(self.name, self._names, condition)
        if deleted > kept:
            raise ServiceError(f"another session added rows to {self._table.label} while it was emptied")
        return deleted

    def count(self, condition: str = "1 = 1") -> int:
        return self._sql.count(f"{self.name} WHERE {condition}")

    def delete(self, condition: str) -> int:
        self._sql.analyze(self.name, self._table.plan.key)  # or a few rows are joined with the whole table
        return self._sql.run(f"DELETE FROM {self.name} WHERE {condition}").rowcount

    def matches(self, names: Sequence[str]) -> str:
        """Whether a row of the table and a displaced one are equal in these columns."""
        return " AND ".join(f"{self._sql.cell(name)} = {self._value(name)}" for name in names)

    def key_is_in_table(self, condition: str = "1 = 1") -> str:
        """Of a displaced row: whether a row of the table that meets `condition` has its key."""
        same = self.matches(self._table.plan.key)
        return f"EXISTS (SELECT 1 FROM {self._sql.target} WHERE {same} AND {condition})"

    def _has_key_of_row(self) -> str:
        return self._sql.is_among(self._table.key_cells, self._key_cells, f"{self.name} WHERE 1 = 1")

    def lacks_key_of_row(self) -> str:
        """Of a row of the table."""
        return self._sql.is_not_among(self._table.key_cells, self._key_cells, f"{self.name} WHERE 1 = 1")

    def insert_into_table(self, condition: str = "1 = 1") -> None:
        listed = ", ".join(map(self._value, self._names))
        self._sql.run(
            f"{self._sql.insert_head(self.columns)} SELECT {listed} FROM {self.name} WHERE {condition}"
        )

    def update_table(self, condition: str) -> None:
        """Give each row that meets `condition` the values of the displaced row with its key."""
        key = self._table.plan.key
        changing = [column.name for column in self.columns if not (column.numbered or column.name in key)]
        cells = {name: self._value(name) for name in changing}
        with self._table.keeping_references(self._has_key_of_row()):
            self._sql.update_from(self.name, cells, f"{condition} AND {self.matches(key)}")

    def count_not_in_table(self, names: Sequence[str]) -> int:
        """How many displaced rows have no row of the table to themselves that is equal in these columns."""
        aliases = [f"c{number}" for number in range(len(names))]
        kept = ", ".join(
            f"{self._sql.exact(self._value(name))} AS {alias}"
            for name, alias in zip(names, aliases, strict=True)
        )
        cells = ", ".join(self._sql.exact(self._sql.quote(name)) for name in names)
        both = (
            f"SELECT {kept}, 1 AS balance FROM {self.name}"
            f" UNION ALL SELECT {cells}, -1 FROM {self._sql.target} WHERE {self._where_they_belong()}"
        )
        balances = f"SELECT sum(balance) AS balance FROM ({both}) each_row GROUP BY {', '.join(aliases)}"
        missing = self._sql.run(f"SELECT sum(balance) FROM ({balances}) each_value WHERE balance > 0")
        return int(missing.scalar() or 0)

    def _where_they_belong(self) -> str:
        table = self._table
        if not table.plan.key:
            return table.in_slice
        by_key = self._has_key_of_row()
        if self.count(f"NOT ({self.has_key})"):
            return f"{by_key} OR NOT ({table.has_key})"
        return by_key

    @functools.cached_property
    def columns(self) -> list[Column]:
        """Those of the table as it is now that were kept."""
        return [c for c in self._table.definition.columns if c.name in self._kept and not c.generated]

    @property
    def _names(self) -> list[str]:
        return [column.name for column in self.columns]

    @functools.cached_property
    def _kept(self) -> list[str]:
        found = self._sql.run(f"SELECT * FROM {self.name} WHERE 1 = 0").keys()
        return [name for name in found if name != ROW_NUMBER]

    def require_restorable(self) -> None:
        """Raise `UsageError` if the rows are gone, or some of their values would have no place."""
        connection, table = self._sql.connection, self._table.definition
        rows = f"the rows that import {self._import_id} displaced"
        if not catalog_of(connection).exists(self._schema or table.schema, _name_for(self._import_id)):
            raise UsageError(f"{rows} are gone, as after `fanout prune`")
        if loss := self._sql.why_displaced_are_lost(self.name):
            raise UsageError(f"{rows} {loss}")
        if self.count() and (renamed := self._find_renamed()):
            raise UsageError(
                f"{rows} have values in the column {renamed[0]!r}, which may now be {renamed[1]!r}; give it "
                "its old name until the undo is done, or if it was dropped, add it again for that long"
            )

    def _find_renamed(self) -> tuple[str, str] | None:
        """A column that was only dropped, or only added, is no obstacle."""
        present = [column.name for column in self._table.definition.columns if not column.generated]
        new = [name for name in present if name not in self._kept]
        gone = [name for name in self._kept if name not in present]
        if gone and new:
            return gone[0], new[0]
        if warehouse_of(self._sql.connection).capabilities.reorders_columns:
            return None
        # The old name may have been given to another column since, which would stand further back.
        for old, now in zip(self._kept, present, strict=False):
            if now in new:
                return old, now
        return None
