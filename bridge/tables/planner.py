"""Decides, before any chunk is dispatched, where a source's columns go."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from bridge.errors import UsageError
from bridge.rows import Rows
from bridge.sources.base import Source
from bridge.tables.options import TableOptions
from bridge.tables.target import Target


@dataclass(frozen=True)
class Plan:
    stored: dict[str, Any]
    warnings: list[str]
    decisions: dict[str, Any]


class Planner:
    def __init__(self, connection: sa.Connection, table: str, options: TableOptions) -> None:
        if table.lower().startswith("bridge_"):
            raise UsageError(f"the table {table!r} cannot be a target: bridge_ names are the ledger's")
        if options.identity() or options.atomic:
            raise UsageError("only a plain append is supported")
        self._stored = {"version": 0, "schema": options.schema, "table": table}
        self._names: dict[str, None] = {}
        self.identity = f"{options.schema or sa.inspect(connection).default_schema_name}.{table}"

    def observe(self, source: Source, rows: Rows) -> None:
        self._names.update(dict.fromkeys(rows.to_arrow().column_names))

    def has_rows(self, connection: sa.Connection) -> bool:
        return Target(self._stored).has_rows(connection)

    def prepare(self, connection: sa.Connection, source: Source, import_id: str) -> Plan:
        if names := source.columns or list(self._names):
            columns = [sa.Column(name, sa.Text) for name in names]
            Target(self._stored).table(*columns).create(connection, checkfirst=True)
        return Plan(self._stored, [], {})


def preview_types(source: Source, batches: Iterable[Rows], options: TableOptions) -> dict[str, str]:
    return {name: "text" for rows in batches for name in rows.to_arrow().column_names}
