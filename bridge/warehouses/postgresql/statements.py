"""PostgreSQL's statements. It counts what a transaction did to each table, even one that we may not read."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from bridge.core.interruptions import CheckFailed
from bridge.core.wording import counted
from bridge.database import own_tables
from bridge.tables.columns import Column
from bridge.warehouses.postgresql.catalog import holds_money
from bridge.warehouses.postgresql.copy import arrow_type
from bridge.warehouses.postgresql.guard import TREE
from bridge.warehouses.sql.statements import Compared, Statements

# The table's own parts, and the tables that a delete in one of them would delete from or update.
_CHANGES = f"""{TREE}, children AS (
  SELECT coalesce(relid, conrelid)::oid AS oid
  FROM pg_constraint LEFT JOIN LATERAL pg_partition_tree(conrelid) ON true
  WHERE contype = 'f' AND confdeltype IN ('c', 'n', 'd') AND confrelid IN (SELECT oid FROM tree))
SELECT oid::regclass::text AS name, oid IN (SELECT oid FROM tree) AS is_own,
  pg_stat_get_xact_tuples_deleted(oid) AS deleted, pg_stat_get_xact_tuples_updated(oid) AS updated,
  current_setting('track_counts')::bool AS is_counted
FROM (SELECT oid FROM tree UNION SELECT oid FROM children) each_table WHERE EXISTS (SELECT FROM children)
"""
_COLLATION = """
SELECT attcollation::regcollation::text FROM pg_attribute
WHERE attrelid = to_regclass(%s) AND attname = %s AND attcollation <> 0
"""
# COPY ignores a rule. A trigger, or a key to the table itself, could tell many statements from one.
_TELLS_COPY_FROM_INSERT = f"""{TREE}
SELECT FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM tree)
UNION ALL SELECT FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM tree) AND tgtype & 4 = 4  -- on INSERT
  AND (NOT tgisinternal
    OR tgconstrrelid IN (SELECT oid FROM tree UNION SELECT relid FROM pg_partition_ancestors(tgrelid)))
"""
_SEAL = "Rows for an undo: "


class PostgreSQLStatements(Statements):
    _deleted_by_us = 0

    def prefers_chunks(self) -> bool:
        return self.table.takes_copy and not self.ask(_TELLS_COPY_FROM_INSERT, self.target)

    def literal(self, text: str) -> str:
        from psycopg.sql import quote  # an optional extra

        return quote(text, self.connection.connection.driver_connection)

    def value(self, column: Column, text: str | None) -> str:
        literal = "NULL" if text is None else self.literal(text)
        return f"{literal}::{self.pending_type(column)}"

    def has_value(self, column: Column, text: str) -> str:
        value = self.literal(text)
        if holds_money(column):
            value = self.as_cell(value, column)
        return f"{self.cell(column.name)} = {value}"

    def differs(self, column: Column, pending: str) -> str:
        cell = self.cell(column.name)
        if arrow_type(column.sql) and column.family not in ("text", "json"):
            return f"{cell} IS DISTINCT FROM {pending}"
        return f"{self.exact(cell)} IS DISTINCT FROM {self.as_cell(pending, column)}::{column.sql}::text"

    def computable(self, cell: str, column: Column) -> str:
        if column.family == "decimal" and holds_money(column):
            return f"{cell}::numeric"
        return cell

    def exact(self, cell: str) -> str:
        return f'{cell}::text COLLATE "C"'

    def as_cell(self, pending: str, column: Column) -> str:
        return pending if arrow_type(column.sql) else f"{pending}::{column.cast}"

    def as_key(self, pending: str, column: Column) -> str:
        for (collation,) in self.ask(_COLLATION, self.target, column.name):
            return f"{self.as_cell(pending, column)} COLLATE {collation}"
        return self.as_cell(pending, column)

    def as_widened(self, cell: str, column: Column) -> str:
        return f"{cell}::{column.sql}"

    def is_among(self, cells: Sequence[str], others: Sequence[str], rows: str) -> str:
        same = " AND ".join(f"{cell} = {other}" for cell, other in zip(cells, others, strict=True))
        return f"EXISTS (SELECT FROM {rows} AND {same})"

    def is_not_among(self, cells: Sequence[str], others: Sequence[str], rows: str) -> str:
        # NOT IN would read all of `rows` for each row, once they do not fit in memory.
        return f"NOT {self.is_among(cells, others, rows)}"

    def insert_head(self, columns: Sequence[Column]) -> str:
        return f"{super().insert_head(columns)} OVERRIDING SYSTEM VALUE"

    def delete(self, condition: str) -> int:
        self._deleted_by_us = super().delete(condition)
        return self._deleted_by_us

    def move_into(self, other: str, names: Sequence[str], condition: str) -> tuple[int, int]:
        """In one statement, since FOR UPDATE would need the right to update. A rule does not allow that."""
        if self.ask(
            "SELECT 1 FROM pg_rewrite WHERE ev_class = to_regclass(%s) AND ev_type = '4'", self.target
        ):
            return self.copy_into(other, names, condition, locking=False), self.delete(condition)
        listed = self.quote_all(names)
        gone = f"DELETE FROM {self.target} WHERE {condition} RETURNING {listed}"
        moved = self.run(f"WITH gone AS ({gone}) INSERT INTO {other} ({listed}) SELECT * FROM gone")
        self._deleted_by_us = moved.rowcount
        return moved.rowcount, moved.rowcount

    @contextlib.contextmanager
    def refusing_cascades(self) -> Iterator[None]:
        before = {row.name: row for row in self.ask(_CHANGES, self.target)}
        self._deleted_by_us = 0
        yield
        if before:
            self._compare_counts(before, self.ask(_CHANGES, self.target))

    def _compare_counts(self, before: dict[str, Any], after: list[Any]) -> None:
        if not after[0].is_counted:
            raise CheckFailed(
                f"a delete in the table {self.table.name!r} could cascade, and the server does not count "
                "what it would take along; have a DBA turn track_counts on"
            )
        own_deleted = sum(row.deleted - before[row.name].deleted for row in after if row.is_own)
        if not own_deleted:
            return
        for row in after:
            changed = row.deleted + row.updated - before[row.name].deleted - before[row.name].updated
            if changed and not row.is_own:
                self._refuse_cascade(row.name, changed)
        if self.table.refers_to_itself and 0 < self._deleted_by_us < own_deleted:
            self._refuse_cascade(self.target, own_deleted - self._deleted_by_us)

    def _refuse_cascade(self, child: str, rows: int) -> None:
        raise CheckFailed(
            f"deleting rows of the table {self.table.name!r} would delete or change {counted(rows, 'row')} "
            f"of {child}, through a foreign key; delete or change those references first"
        )

    def pending_type(self, column: Column) -> str:
        return column.sql if arrow_type(column.sql) else "text"

    def create_pending(self, name: str, line: str, columns: list[Column], compared: Compared) -> bool:
        parts = [f"{column.name} {column.sql}" for column in columns]
        # Text that is no value of its column's type is refused here. Later it would fail a whole statement.
        for cell, column in (compared.key | compared.others).items():
            if not arrow_type(column.sql):
                typed = f"{self.as_cell(cell, column)}::{column.sql}"
                parts.append(f"CHECK (CASE WHEN {cell} IS NOT NULL THEN num_nulls({typed}) = 0 END)")
        cells = ", ".join(parts)
        # Unlogged, it is written sooner and no publication includes it; publishing refills it after a crash.
        # A vacuum would only hold up dropping it.
        self.run(f"CREATE UNLOGGED TABLE {name} ({line} bigint, {cells}) WITH (autovacuum_enabled = off)")
        self._keep_private(name)
        return True

    def index_pending(self, name: str, line: str) -> None:
        if not self.ask("SELECT 1 FROM pg_index WHERE indrelid = to_regclass(%s)", name):
            self.run(f"CREATE INDEX ON {name} ({line})")

    def prepare_pending(self, name: str, key: dict[str, Column], others: Sequence[str]) -> None:
        cells = [*key, *others]
        # A tenth of the usual sample is enough to choose a join.
        self.run(f"ALTER TABLE {name} {', '.join(f'ALTER {cell} SET STATISTICS 10' for cell in cells)}")
        self.run(f"ANALYZE {name} ({', '.join(cells)})")

    def analyze(self, name: str, columns: Sequence[str]) -> None:
        self.run(f"ANALYZE {name} ({self.quote_all(columns)})")

    def create_displaced(self, name: str, names: Sequence[str], key: Sequence[str]) -> None:
        super().create_displaced(name, names, key)
        self._keep_private(name)
        if own_tables.find_publications(self.connection, name):  # a subscriber would stop at its first row
            self.run(f"ALTER TABLE {name} SET UNLOGGED")

    def seal_displaced(self, name: str) -> None:
        """A crash empties an unlogged table, and leaves its comment."""
        if self.ask("SELECT 1 FROM pg_class WHERE oid = to_regclass(%s) AND relpersistence = 'u'", name):
            self.run(f"COMMENT ON TABLE {name} IS '{_SEAL}{self.count(name)}'")

    def why_displaced_are_lost(self, name: str) -> str | None:
        query = "SELECT obj_description(t, 'pg_class'), row_security_active(t) FROM to_regclass(%s) t"
        ((comment, is_hidden),) = self.ask(query, name)
        if is_hidden:
            return "are hidden from this role; undo it as the role that loaded it, or one with BYPASSRLS"
        if (comment or "").startswith(_SEAL) and self.count(name) < int(comment.removeprefix(_SEAL)):
            return "are gone: they were kept unlogged, and the server has crashed since"
        return None

    def _keep_private(self, name: str) -> None:
        own_tables.keep_private(self.connection, name)
        # This also holds against later grants. With no policy, only the owner sees a row.
        if self.ask("SELECT 1 FROM pg_class WHERE oid = to_regclass(%s) AND relrowsecurity", self.target):
            self.run(f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY")
