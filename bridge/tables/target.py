"""Writes an import's chunks to its table."""

from typing import Any

import sqlalchemy as sa

from bridge.report import Reject
from bridge.rows import Rows


class Target:
    deferred = False

    def __init__(self, stored: dict[str, Any]) -> None:
        self._stored = stored

    def table(self, *columns: sa.Column[Any]) -> sa.Table:
        return sa.Table(self._stored["table"], sa.MetaData(), *columns, schema=self._stored["schema"])

    def load(self, connection: sa.Connection, rows: Rows) -> list[Reject]:
        data = rows.to_arrow()
        table = self.table(*(sa.Column(name) for name in data.column_names))
        cells = [
            {name: None if cell == "" else cell for name, cell in row.items()} for row in data.to_pylist()
        ]
        connection.execute(table.insert(), cells)
        return []

    def publish(self, connection: sa.Connection) -> list[Reject]:
        return []

    def discard(self, connection: sa.Connection) -> None:
        """An append has no staging table."""

    def has_rows(self, connection: sa.Connection) -> bool:
        if not sa.inspect(connection).has_table(self._stored["table"], self._stored["schema"]):
            return False
        return connection.execute(sa.select(1).select_from(self.table()).limit(1)).first() is not None

    def refreshed(self, connection: sa.Connection) -> dict[str, Any]:
        return self._stored
