"""The table where checked rows wait, each with its line, until all of them can be published at once.

Publishing moves them by one statement. If the database refuses a row, they move a chunk at a time, and
only a chunk that fails again is read from the store, to find the row and to give its text.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from msgspec import structs

from bridge.core.actions import Action
from bridge.core.errors import ServiceError
from bridge.core.interruptions import CheckFailed
from bridge.core.rows import Rows
from bridge.database.engine import LEDGER
from bridge.sources.batches import whole
from bridge.tables.batch import Batch
from bridge.tables.cells import spelling
from bridge.tables.cells.base import Reading
from bridge.tables.columns import Column, Table
from bridge.tables.transform import Results
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sql import catalog_of, statements_of, writer_of
from bridge.warehouses.sql.statements import Compared
from bridge.warehouses.sql.writer import Selection, Writer

_PREFIX = "bridge_stage_"
LINE = Column("bridge_line", "bigint", "integer")
# Set where the cells do not say it all, as when the row leaves a column to its default.
_PARTIAL = Column("bridge_partial", "smallint", "integer", bits=16)
# What a transform gave, so that it is not called again if the row cannot be moved by SQL.
_RESULT = Column("bridge_result", "", "binary")
# Only where some rows may not be written: an `Action`, or a mark of the mode's.
ACTION = Column("bridge_action", "smallint", "integer", bits=16)
# Likewise: the numbers of the columns that the row leaves as they are, as in ",2,5,".
_OMITTED = Column("bridge_omitted", "text", "text")
_MOST_COLUMNS = 1000  # that every database takes, with those five
_LINES_AT_ONCE = 5000
EVERY_ROW = "1 = 1"


class Counts(NamedTuple):
    """Of the pending rows. No mark changes these, so one reading of the table serves a whole publish."""

    rows: int
    kept_keys: int  # of rejected rows
    partial: int
    without_key: int

    @property
    def good(self) -> int:
        return self.rows - self.kept_keys


def pending_table(import_id: str) -> str:
    return _PREFIX + import_id


def import_id_of(name: str) -> str:
    return name.removeprefix(_PREFIX)


def drop(connection: sa.Connection, name: str) -> None:
    connection.execute(sa.schema.DropTable(_table(name), if_exists=True))


def own_schema(connection: sa.Connection) -> str:
    """Where our tables are. Empty for the connection's default."""
    return connection.schema_for_object(_table("")) or ""


def _table(name: str) -> sa.Table:
    return sa.Table(name, sa.MetaData(schema=LEDGER))


class PendingRows:
    _counts: Counts | None = None

    def __init__(self, connection: sa.Connection, plan: LoadPlan) -> None:
        assert plan.stage
        self._plan = plan
        self._sql = statements_of(connection, plan.table)
        table = Table(own_schema(connection), plan.stage, [])
        self.are_equal = self._sql.are_equal
        self._table = table
        self._writer = writer_of(connection, structs.replace(plan, table=table, key=[]))
        self.name = self._writer.target
        self.relation = sa.table(table.name, schema=table.schema or None)
        self._result = structs.replace(_RESULT, sql=catalog_of(connection).spell_type("binary", 0))
        self._columns = {column.name: column for column in plan.table.columns}
        self._held = {}  # by the table's name for each
        for number, (name, planned_type) in enumerate(plan.pending.items()):
            column = self._columns.get(name)
            # A column whose type was changed meanwhile no longer has a place here.
            if column and column.sql == planned_type:
                held_type = self._sql.pending_type(column)
                self._held[name] = structs.replace(column, name=f"bridge_{number}", sql=held_type)

    @classmethod
    def create(cls, connection: sa.Connection, plan: LoadPlan, columns: list[Column]) -> LoadPlan:
        """Returns the plan that tells of it. Of too wide a table it holds only the key."""
        keys = [column for column in columns if column.name in plan.identifying]
        for held in (columns if len(columns) <= _MOST_COLUMNS else keys, keys):
            plan = structs.replace(plan, pending={column.name: column.sql for column in held})
            pending = cls(connection, plan)
            own = [_PARTIAL, pending._result] if plan.transform else [_PARTIAL]
            if plan.has_actions:
                own += [ACTION, _OMITTED]
            every = [*own, *pending._held.values()]
            if pending._sql.create_pending(pending.name, LINE.name, every, pending._compared()):
                return plan
        raise ServiceError(f"the database refuses the table {plan.stage} as too wide")

    def _compared(self) -> Compared:
        plan = self._plan
        if not (plan.has_actions or plan.origin):  # the INSERT alone matches the rows
            return Compared({}, {})
        others = [name for name in self._held if plan.keeps_rejected_keys or name == plan.order_by]
        return Compared(self._columns_by_cell(plan.key), self._columns_by_cell(others))

    def _columns_by_cell(self, names: list[str]) -> dict[str, Column]:
        return {self._held[name].name: self._columns[name] for name in names}

    def put(self, rows: Rows, batches: list[Batch], width: int) -> None:
        """`batches` are the good ones of `rows`, and a whole row has `width` cells."""
        self._counts = None
        own = [(LINE, whole(rows.places).cast(pa.string()))]
        if self._plan.transform:
            results, _ = spelling.spell_arrow(whole(rows.data[0]), "binary", Reading())
            own.append((self._result, results))
        refused = self._writer.write(
            [self._as_pending(batch, own, width, self._omitted_from(batch)) for batch in batches]
        )
        # Such a row waits with its key alone, or with nothing. The table itself will give the reason.
        for kept in (self._plan.identifying, []):
            if refused:
                bare = [batch.only(refused).keeping(kept) for batch in batches]
                refused = self._writer.write([self._as_pending(batch, own, width) for batch in bare])
        if refused:
            raise ServiceError(f"the table {self._plan.stage} refuses a row: {refused.popitem()[1]}")

    def _omitted_from(self, batch: Batch) -> list[int]:
        """The numbers of the columns that it lacks, provided that all of them keep their values."""
        given = batch.data.column_names
        if self._plan.resets_a_column(given):
            return []
        return [number for number, name in enumerate(self._plan.pending) if name not in given]

    def _as_pending(
        self, batch: Batch, own: list[tuple[Column, pa.Array]], width: int, omitted: Sequence[int] = ()
    ) -> Batch:
        cells = [(self._held[n], batch.data.column(n)) for n in batch.data.column_names if n in self._held]
        if len(cells) < width:
            cells.append((_PARTIAL, pa.repeat("1", len(batch))))
        if self._plan.has_actions:
            cells.append((ACTION, pa.repeat(str(batch.action.value), len(batch))))
            if omitted and batch.action is Action.WRITE:
                cells.append((_OMITTED, pa.repeat(f",{','.join(map(str, omitted))},", len(batch))))
        cells += [(column, array.take(batch.positions)) for column, array in own]
        data = pa.RecordBatch.from_pydict({column.name: array for column, array in cells})
        return Batch([column for column, _ in cells], data, batch.positions)

    def count(self, which: str) -> int:
        return self._sql.count(f"{self.name} WHERE {which}")

    @property
    def counts(self) -> Counts:
        if self._counts is None:
            lacks_key = f"{self.key_cells[0]} IS NULL" if self._plan.key and self.holds_key else "1 = 0"
            conditions = (self.asking(Action.KEEP), f"{_PARTIAL.name} IS NOT NULL", lacks_key)
            listed = ", ".join(f"count(CASE WHEN {condition} THEN 1 END)" for condition in conditions)
            self._counts = Counts(*self._sql.run(f"SELECT count(*), {listed} FROM {self.name}").one())
        return self._counts

    def find_absent(self, chunks: Iterable[Rows]) -> Iterator[Rows]:
        """Those of which no row is here."""
        self._sql.index_pending(self.name, LINE.name)
        return (rows for rows in chunks if len(rows) and not self.count(_within(rows)))

    def asking(self, *actions: int) -> str:
        """Whether a pending row has one of these actions or marks."""
        if not self._plan.has_actions:
            return EVERY_ROW if Action.WRITE in actions else "1 = 0"
        return f"{ACTION.name} IN ({', '.join(str(int(action)) for action in actions)})"

    def mark(self, mark: int, which: str) -> int:
        """Give the rows that meet `which` this in place of their action."""
        return self._sql.run(f"UPDATE {self.name} SET {ACTION.name} = {mark} WHERE {which}").rowcount

    def cell(self, name: str) -> str:
        """The pending cell for this column of the table, such that it compares as that column does."""
        if name not in self._held:
            raise CheckFailed(
                f"column {name!r} has changed its type since the source was read; run that again"
            )
        return self._sql.stored_key(self._table, self._held[name].name, self._columns[name])

    def typed_cells(self) -> dict[str, str] | None:
        """By the table's names. None if some are not held here."""
        if not self._held.keys() >= {field.column for field in self._plan.fields}:
            return None
        return {n: self._sql.as_cell(c.name, self._columns[n]) for n, c in self._held.items()}

    @functools.cached_property
    def key_cells(self) -> list[str]:
        return [self.cell(name) for name in self._plan.key]

    @property
    def key_names(self) -> list[str]:
        return [f"key_{number}" for number in range(len(self._plan.key))]

    @property
    def named_key(self) -> str:
        """To select the `key_cells` under the `key_names`."""
        return ", ".join(map("{} AS {}".format, self.key_cells, self.key_names))

    @property
    def holds_key(self) -> bool:
        return self._held.keys() >= set(self._plan.key)

    def prepare_for_matching(self) -> None:
        """Before any row here is compared with the table's by its key."""
        if self.holds_key:
            key = self._columns_by_cell(self._plan.key)
            self._sql.prepare_pending(self.name, key, [ACTION.name] if self._plan.has_actions else [])

    def has_key_of_row(self, which: str) -> str:
        """Of a row of the table: whether a pending row that meets `which` has its key."""
        return self._sql.is_among(self._table_key, self.key_cells, f"{self.name} WHERE {which}")

    def lacks_key_of_row(self) -> str:
        return self._sql.is_not_among(self._table_key, self.key_cells, f"{self.name} WHERE 1 = 1")

    def key_is_in_table(self, condition: str) -> str:
        """Of a pending row: whether the table's row with its key meets `condition`."""
        same = " AND ".join(f"{a} = {b}" for a, b in zip(self._table_key, self.key_cells, strict=True))
        return f"EXISTS (SELECT 1 FROM {self._sql.target} WHERE {same} AND {condition})"

    def shares_key(self, which: str, others: str) -> str:
        """Of a pending row: whether it meets `which`, and one that meets `others` has its key."""
        their_keys = f"(SELECT {self.named_key} FROM {self.name} WHERE {others}) other_rows WHERE 1 = 1"
        has_their_key = self._sql.is_among(self.key_cells, self.key_names, their_keys)
        # The lines are found first, since MySQL lets no UPDATE read its own table directly.
        lines = f"SELECT DISTINCT {LINE.name} FROM {self.name} WHERE {which} AND {has_their_key}"
        return f"{LINE.name} IN (SELECT {LINE.name} FROM ({lines}) sharing)"

    def would_change_row(self) -> str:
        """Whether writing a pending row would change the table's, in any column that the source gives."""
        # Only the table can judge a row whose cells were refused here, or that leaves one to its default.
        differences = [f"WHEN {_PARTIAL.name} IS NOT NULL AND {_OMITTED.name} IS NULL THEN 1"]
        numbers = {name: number for number, name in enumerate(self._plan.pending)}
        for name in (field.column for field in self._plan.fields):
            if name not in self._held:
                return "1 = 1"
            differs = self._sql.differs(self._columns[name], f"{self.name}.{self._held[name].name}")
            is_given = f"coalesce({_OMITTED.name}, '') NOT LIKE '%,{numbers[name]},%'"
            if name not in self._plan.key and not self._columns[name].numbered:
                differences.append(f"WHEN {differs} AND {is_given} THEN 1")
        return f"CASE {' '.join(differences)} ELSE 0 END = 1"

    def count_repeated_keys(self, which: str) -> int:
        """How many rows have the key of an earlier one."""
        if not self.holds_key:
            return 0
        each_key = f"SELECT 1 AS one FROM {self.name} WHERE {which} GROUP BY {', '.join(self.key_cells)}"
        return self.count(which) - self._sql.count(f"({each_key}) each_key")

    def delete_lines(self, lines: Iterable[int]) -> None:
        self._counts = None
        remaining = iter(lines)
        while some := list(itertools.islice(remaining, _LINES_AT_ONCE)):
            self._sql.run(f"DELETE FROM {self.name} WHERE {LINE.name} IN ({', '.join(map(str, some))})")

    @property
    def _table_key(self) -> list[str]:
        return [self._sql.cell(name) for name in self._plan.key]

    def move(self, writer: Writer, which: str, chunks: Iterable[Rows]) -> Iterator[Rows]:
        """Insert the rows that meet `which`. Yields, each in its turn, those that SQL could not move."""
        if self._move_by_sql(writer, which):
            return
        self._sql.index_pending(self.name, LINE.name)
        for rows in filter(len, chunks):
            condition = f"{_within(rows)} AND {which}"
            if not self._move_by_sql(writer, condition):
                yield self._as_staged(rows, condition)

    def _move_by_sql(self, writer: Writer, condition: str) -> bool:
        rows = f"{self.name} WHERE {condition}"
        if condition == EVERY_ROW:
            count, partial = self.counts.rows, self.counts.partial
        else:
            count, partial = self._sql.run(f"SELECT count(*), count({_PARTIAL.name}) FROM {rows}").one()
        if not count:
            return True
        if partial or len(self._held) < len(self._plan.pending):
            return False
        columns = {self._held[c.name].name: c for c in self._plan.table.columns if c.name in self._held}
        return writer.move(Selection(columns, rows, LINE.name, count))

    def _as_staged(self, rows: Rows, condition: str) -> Rows:
        """Those of a chunk's rows that meet `condition` here."""
        if self._plan.transform:
            found = self._sql.run(f"SELECT {LINE.name}, {_RESULT.name} FROM {self.name} WHERE {condition}")
            results = {line: bytes(result) for line, result in found}
            places = enumerate(rows.places.to_pylist())
            return Results.of(rows, {at: results[line] for at, line in places if line in results})
        lines = self._sql.run(f"SELECT {LINE.name} FROM {self.name} WHERE {condition}").scalars().all()
        wanted = pc.is_in(rows.places, pa.array(lines, pa.int64()))
        return Rows(rows.kind, rows.data.filter(wanted), rows.places.filter(wanted))


def _within(rows: Rows) -> str:
    return f"{LINE.name} BETWEEN {rows.places[0].as_py()} AND {rows.places[-1].as_py()}"
