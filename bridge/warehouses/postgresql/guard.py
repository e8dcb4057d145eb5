"""Locks a PostgreSQL table, and knows it by its files."""

from typing import Any

import sqlalchemy as sa

from bridge.database.driver import driver_of
from bridge.imports.presence import Continuity
from bridge.warehouses.sql.guard import OUR_TABLES, Guard

# The table and its partitions or children.
TREE = """
WITH RECURSIVE tree(oid) AS (
  SELECT to_regclass(%s)::oid UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = tree.oid)
"""
_FILES = f"""{TREE}SELECT oid, relfilenode, reltuples FROM pg_class
WHERE oid = ANY (ARRAY(SELECT oid FROM tree)) ORDER BY oid <> to_regclass(%s)"""
_OWN_FILE = "SELECT oid, relfilenode, reltuples FROM pg_class WHERE oid = to_regclass(%s)"  # plans far sooner
_RELATIVES = f"""{TREE}, parents(oid) AS (
  SELECT to_regclass(%s)::oid UNION SELECT inhparent FROM pg_inherits, parents WHERE inhrelid = parents.oid)
SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = ANY (ARRAY(SELECT oid FROM tree UNION SELECT oid FROM parents)) AND c.oid <> to_regclass(%s)"""
_POLICIES_TO_READ = """SELECT 1 FROM pg_policy, unnest(polroles) given
WHERE polrelid = to_regclass(%s) AND polpermissive AND polcmd IN ('r', '*') AND polqual IS NOT NULL
  AND CASE given WHEN 0 THEN true ELSE pg_has_role(given, 'USAGE') END"""


class PostgreSQLGuard(Guard):
    sees_truncation = True
    _file_when_held: list[Any] | None = None

    def hold(self) -> bool:
        from psycopg.sql import quote  # an optional extra

        self._file_when_held = None
        try:
            with driver_of(self.connection) as driver:
                # This takes a writer's lock. LOCK TABLE would need more than a grant on some columns.
                cursor = driver.execute(
                    f"SAVEPOINT bridge_hold; SET LOCAL lock_timeout = '250ms';"
                    f" EXPLAIN INSERT INTO {self._table} DEFAULT VALUES;"
                    " SET LOCAL lock_timeout TO DEFAULT; RELEASE bridge_hold;"
                    + _OWN_FILE
                    % quote(self._table, driver),
                    prepare=False,
                )
                while cursor.nextset():
                    pass
                self._file_when_held = cursor.fetchall()  # which spares a chunk a round trip
        except sa.exc.DBAPIError as error:
            state = getattr(error.orig, "sqlstate", None)
            if state == "55P03":
                raise self._blocked() from None
            if error.connection_invalidated:
                raise
            self.run("ROLLBACK TO bridge_hold; RELEASE bridge_hold")
            return state not in ("42P01", "3F000")  # no such table or schema; writing will tell of the rest
        return True

    def drop_if_empty(self) -> None:
        self._run_impatiently(f"LOCK TABLE {self._table}")  # so that no row comes after the look
        super().drop_if_empty()

    def _run_impatiently(self, statement: str) -> None:
        self.run("SET LOCAL lock_timeout = '1s'")
        try:
            self.run(statement)
        except sa.exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) in ("55P03", "40P01"):
                raise self._blocked() from None
            raise
        self.run("SET LOCAL lock_timeout TO DEFAULT")

    def storage(self) -> Any:
        return [[oid, file] for oid, file, _ in self._files()]

    def surroundings(self) -> list[Any]:
        return [oid for (oid,) in self.ask(f"SELECT oid FROM pg_class WHERE relname IN {OUR_TABLES}")]

    def continuity(self, storage: Any, surroundings: Any) -> Continuity:
        files = self.storage()
        if files[0][0] == storage[0][0]:
            now = dict(files)
            # TRUNCATE makes a new file, but so does VACUUM FULL.
            is_rewritten = any(now.get(oid) != file for oid, file in storage)
            return Continuity.UNKNOWN if is_rewritten else Continuity.SAME
        if not surroundings:
            return Continuity.UNKNOWN
        return Continuity.RESTORED if self._was_restored(surroundings) else Continuity.OTHER

    def _change_since(self, storage: Any) -> str | None:
        before = dict(storage)
        files = self._file_when_held if self._file_when_held and len(before) == 1 else self._files()
        if files[0][0] != storage[0][0]:
            return "swapped for another"
        # VACUUM FULL also makes new files, but leaves a count of their rows.
        counts = [count for oid, file, count in files if before.get(oid, file) != file]
        return "truncated" if counts and (min(counts) < 0 or not any(counts)) else None

    def _files(self) -> list[Any]:
        return self.ask(_FILES, self._table, self._table)

    def has_row_policy(self) -> bool:
        return bool(self.ask("SELECT row_security_active(to_regclass(%s))", self._table)[0][0])

    def has_policy_to_read(self) -> bool:
        return bool(self.ask(_POLICIES_TO_READ, self._table))

    def has_tenants(self) -> bool:
        return bool(
            self.ask("SELECT 1 FROM pg_class WHERE oid = to_regclass(%s) AND relrowsecurity", self._table)
        )

    def relatives(self) -> list[Any]:
        return self.ask(_RELATIVES, self._table, self._table, self._table)

    def _sees_all_rows(self) -> bool:
        query = """SELECT has_any_column_privilege(t, 'SELECT') AND NOT row_security_active(t)
            FROM to_regclass(%s) t"""
        return bool(self.ask(query, self._table)[0][0])
