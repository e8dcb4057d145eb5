"""Compares rows with a SQL table's without writing anything, so they travel as literals."""

import sqlalchemy as sa

from bridge.tables.batch import Batch
from bridge.tables.columns import Column
from bridge.warehouses.lookup import Match
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sql.rows import TableRows

_ROWS_AT_ONCE = 400  # SQLite joins 500 queries by UNION at most


class SqlLookup:
    def __init__(self, connection: sa.Connection, plan: LoadPlan) -> None:
        self._plan = plan
        self._table = TableRows(connection, plan)
        self._sql = self._table.sql
        self._has_slice_columns = not plan.added.keys() & plan.where.keys()
        self._unfilled = {*plan.added, *(name for name, each in plan.widened.items() if each.was_empty)}

    def count_slice(self) -> int:
        return self._table.count(self._table.in_slice) if self._has_slice_columns else 0

    def match(self, batch: Batch) -> dict[int, Match]:
        if not self._plan.keeps_rejected_keys:
            batch = batch.keeping(self._plan.identifying)
        cells = {f"given.c{number}": column for number, column in enumerate(batch.columns)}
        key = {cell: column for cell, column in cells.items() if column.name in self._plan.key}
        answers = [
            self._table.in_slice if self._has_slice_columns else "1 = 0",
            self._is_newer(cells),
            self._differs(cells),
        ]
        joined = f"given JOIN {self._sql.target} ON {self._sql.has_key(key)}"
        query = f"SELECT given.n, {', '.join(answers)} FROM {joined}"
        names = ", ".join(["n", *(cell.removeprefix("given.") for cell in cells)])
        found = {}
        for start in range(0, len(batch), _ROWS_AT_ONCE):
            rows = self._as_query(batch.slice(start, _ROWS_AT_ONCE))
            for number, *facts in self._sql.run(f"WITH given ({names}) AS ({rows}) {query}"):
                found[start + number] = Match(*map(bool, facts))
        return found

    def _is_newer(self, cells: dict[str, Column]) -> str:
        sql = self._sql
        for cell, column in cells.items():
            if column.name == self._plan.order_by and column.name not in self._unfilled:
                given = sql.sortable(sql.as_key(cell, column), column)
                return f"{sql.sortable(sql.cell(column.name), column)} > {given}"
        return "1 = 0"

    def _differs(self, cells: dict[str, Column]) -> str:
        if self._plan.resets_a_column([column.name for column in cells.values()]):
            return "1"
        tests = ["WHEN 1 = 0 THEN 0"]
        for cell, column in cells.items():
            if column.name in self._unfilled:
                tests.append(f"WHEN {cell} IS NOT NULL THEN 1")
            elif not (column.name in self._plan.key or column.numbered):
                tests.append(f"WHEN {self._sql.differs(column, cell)} THEN 1")
        return f"CASE {' '.join(tests)} ELSE 0 END"

    def _as_query(self, batch: Batch) -> str:
        rows = zip(*(array.to_pylist() for array in batch.data.columns), strict=True)
        return " UNION ALL ".join(
            f"SELECT {number}, {', '.join(map(self._sql.value, batch.columns, row))}"
            for number, row in enumerate(rows)
        )
