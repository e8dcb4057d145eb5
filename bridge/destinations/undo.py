"""Takes an import's rows out of a SQL table by its mode, and checks that the old ones are back."""

import functools

import sqlalchemy as sa

from bridge import modes
from bridge.core.errors import UsageError
from bridge.core.interruptions import CheckFailed
from bridge.core.redact import describe
from bridge.core.wording import counted
from bridge.database.grants import naming_missing_grants
from bridge.tables.columns import IMPORT_ID, LINEAGE_TYPES
from bridge.tables.fitting import listed
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sql import catalog_of, guard_of, writer_of
from bridge.warehouses.sql.displaced import DisplacedRows
from bridge.warehouses.sql.rows import TableRows

_MOST_COLUMNS_EXAMINED = 100  # to name those that differ


class Undo:
    """All within one transaction, which the caller rolls back if anything is raised."""

    def __init__(self, connection: sa.Connection, plan: LoadPlan) -> None:
        assert plan.origin
        self._connection, self._plan, self._id = connection, plan, plan.origin.import_id
        self._mode = modes.named(plan.mode)
        self._guard = guard_of(connection, plan.table.schema, plan.table.name)

    @functools.cached_property
    def rows_own(self) -> int:
        """Before the undo. Counting them may read the whole table."""
        return self._table.count(self._table.is_own)

    @functools.cached_property
    def rows_displaced(self) -> int:
        if not self._mode.effect.overwrites:
            return 0
        return self._displaced.count()

    def has_displaced(self, import_id: str) -> bool:
        """Whether it displaced a row of that import."""
        return self._displaced.count(f"{self._displaced.cell(IMPORT_ID)} = '{import_id}'") > 0

    def find_key_holders(self) -> set[str | None]:
        """The imports whose rows have since taken a key of a displaced row; None for a row of no import."""
        if not self._mode.effect.overwrites:
            return set()
        table, displaced = self._table, self._displaced
        kept = {column.name for column in displaced.columns}
        holders: set[str | None] = set()
        for key in table.definition.unique_keys:
            if kept.issuperset(key):
                others = f"{displaced.matches(key)} AND ({table.is_own}) IS NOT TRUE"
                both = f"{table.sql.target}, {displaced.name} WHERE {others}"
                holders.update(
                    table.sql.run(f"SELECT DISTINCT {table.sql.cell(IMPORT_ID)} FROM {both}").scalars()
                )
        return holders

    def check(self, *, written: int, inserted: int, deleted: int) -> None:
        """Given the import's counts, raise `CheckFailed` for what can be told without trying."""
        own, displaced = self.rows_own, self.rows_displaced
        if own < inserted and self._guard.has_row_policy():
            raise CheckFailed(
                f"this role sees only {own:,} of its rows under the row policy of "
                f"{self._table.label}; undo it as a role that sees them all, such as one with BYPASSRLS"
            )
        # The table must get back the number of rows that it had.
        lost = deleted - inserted + min(own, written) - displaced
        if deleted and lost > 0:
            raise CheckFailed(
                f"{counted(lost, 'older row')} would stay lost, which a trigger or an ON CONFLICT REPLACE of "
                f"{self._table.label} deleted while it loaded; an upsert keeps the rows that it overwrites"
            )
        if displaced and (own < written or not own):
            self._require_as_it_left_it(has_no_trace=not own and written > 0)
        going = self._mode.rows_that_undo_deletes(self._table, self._displaced)
        # A row of the table itself may stop referring to one of them once it has its old values.
        self._table.require_unreferenced(going, by_itself=False)

    def _require_as_it_left_it(self, *, has_no_trace: bool) -> None:
        """Some of its rows have gone. That may be by hand, or with a restore of the table."""
        table, displaced = self._table, self._displaced
        cause = "as after a restore or a swap of the table"
        if has_no_trace and table.count(table.in_slice):
            raise CheckFailed(f"{table.slice_label} has none of its rows, and has others, {cause}")
        if self._plan.key:  # which keeps a row from coming back twice
            return
        back = self.rows_displaced - displaced.count_not_in_table([each.name for each in displaced.columns])
        if back:
            raise CheckFailed(f"{table.label} already has {back:,} of the rows that it displaced, {cause}")

    def take_back(self, *, force: bool) -> None:
        """With `force`, a row may come back with other values, but it must come back."""
        table = self._table
        privileges = tuple(dict.fromkeys(("SELECT", "INSERT", "DELETE", *self._mode.grants)))
        with (
            writer_of(self._connection, self._plan).alone(),
            naming_missing_grants(
                self._connection, table.definition.schema, table.definition.name, privileges
            ),
        ):
            try:
                self._mode.undo(table, self._displaced)
            except sa.exc.IntegrityError as error:
                raise CheckFailed(
                    f"{table.label} refuses a displaced row: {describe(error.orig or error)}"
                ) from None
            left = table.count(table.is_own)
            if left:
                raise CheckFailed(
                    f"{table.label} kept {counted(left, 'row')} of it; the likely cause is a trigger that "
                    "ignores the change, or a row policy that does not let this role make it"
                )
            if self._mode.effect.overwrites and not force:
                self._require_same_values()

    def _require_same_values(self) -> None:
        displaced = self._displaced
        names = [column.name for column in displaced.columns]
        changed = displaced.count_not_in_table(names)
        if not changed:
            return
        differing = [name for name in names[:_MOST_COLUMNS_EXAMINED] if displaced.count_not_in_table([name])]
        where = ""
        if differing:
            where = f" in {listed(differing)}"
        raise CheckFailed(
            f"{counted(changed, 'row')} would come back with other values{where}; the likely cause is a "
            f"trigger of {self._table.label}, and `fanout undo {self._id} --force` accepts them"
        )

    @functools.cached_property
    def _table(self) -> TableRows:
        """As it is now, with any column that has come since the plan."""
        planned = self._plan.table
        self._guard.hold()
        table = catalog_of(self._connection).read(planned.schema, planned.name)
        if table is None or not table.lineage:
            raise UsageError(
                f"the table {planned.name!r} no longer has the columns {', '.join(LINEAGE_TYPES)}"
            )
        return TableRows(self._connection, self._plan, table)

    @functools.cached_property
    def _displaced(self) -> DisplacedRows:
        displaced = DisplacedRows(self._table)
        if self._mode.effect.overwrites:
            displaced.require_restorable()
        return displaced
