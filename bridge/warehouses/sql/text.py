"""Statements that hold users' names."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa


class Sql:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._mark = "`" if connection.dialect.name == "mysql" else '"'

    def quote(self, *path: str) -> str:
        mark = self._mark
        return ".".join(f"{mark}{name.replace(mark, mark * 2)}{mark}" for name in path if name)

    def quote_all(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.quote, names))

    def run(self, statement: str) -> "sa.CursorResult[*tuple[Any, ...]]":
        """With no parameters, a % or : in a name means nothing to the driver."""
        return self.connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def count(self, rows: str) -> int:
        """`rows` is what follows FROM."""
        return int(self.run(f"SELECT count(*) FROM {rows}").scalar_one())

    def ask(self, query: str, *parameters: object) -> list[Any]:
        return list(self.connection.exec_driver_sql(query, parameters))
