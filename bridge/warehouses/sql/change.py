"""What a mode works with while it publishes: the table, the pending rows, and the counts so far."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

import sqlalchemy as sa

from bridge.core.interruptions import CheckFailed
from bridge.core.rows import Rows
from bridge.core.spool import RejectSpool
from bridge.core.wording import counted
from bridge.tables.columns import Table
from bridge.tables.conversion import Conversion
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.sql import writer_of
from bridge.warehouses.sql.displaced import DisplacedRows
from bridge.warehouses.sql.pending import EVERY_ROW, PendingRows
from bridge.warehouses.sql.rows import TableRows

_ROUNDS_OF_DELETING = 3  # another session may insert a row during one


class Change:
    displaced: DisplacedRows | None = None  # with lineage, for a mode that overwrites

    def __init__(
        self, connection: sa.Connection, plan: LoadPlan, now: Table, staged: Callable[[], Iterable[Rows]]
    ) -> None:
        """`now` is the table as it is in this transaction, and `staged` reads the import's chunks."""
        self.plan = plan
        self.table = TableRows(connection, plan, now)
        self.pending = PendingRows(connection, plan)
        self.writer = writer_of(connection, plan)
        self.savepoint = connection.begin_nested
        self.rejects = RejectSpool()
        self.unfit = RejectSpool()  # rows that no chunk has rejected, and that could not become pending
        self.deleted = 0  # rows of the table
        self.skipped = 0  # rows of the source that the mode left out
        self.writes_chunks = plan.skips_pending and self.table.sql.prefers_chunks()
        self._staged = staged

    @property
    def written(self) -> int:
        return self.writer.inserted + self.writer.updated

    @property
    def updated(self) -> int:
        return self.writer.updated

    def write(self, which: str = EVERY_ROW) -> None:
        """Insert the pending rows that meet `which`, or with a key upsert them. Those refused are rejects.

        A mode does this once, or again after a rollback.
        """
        self.writer.start_over()
        self.rejects = RejectSpool()
        self.rejects.extend(self.unfit)
        conversion = Conversion(self.plan, self.table.sql.are_equal)
        chunks = self._staged()
        if self.writes_chunks:
            assert which == EVERY_ROW, "a mode that chooses among the rows needs reads_pending"
        else:
            chunks = self.pending.move(self.writer, which, chunks)
        with self.writer.refusing_cascades():
            for rows in chunks:
                self.rejects.extend(self.writer.write_rows(rows, conversion))

    @contextlib.contextmanager
    def unless_a_value_is_refused(self, instead: Callable[[], object]) -> Iterator[None]:
        """Reading a pending cell as its type can fail. Only `write` can then tell in which row."""
        try:
            with self.savepoint():
                yield
        except (sa.exc.DataError, sa.exc.IntegrityError):
            instead()

    def delete(self, condition: str) -> int:
        """Delete the table's rows that meet `condition`, and with lineage keep them."""
        keeping = self.displaced.take_from_table if self.displaced else None
        deleted = self.table.delete(condition, keeping)
        self.deleted += deleted
        return deleted

    def delete_all(self, condition: str) -> None:
        """The same, and no such row may stay."""
        for _ in range(_ROUNDS_OF_DELETING):
            self.delete(condition)
            left = self.table.count(condition)
            if not left:
                return
        raise CheckFailed(
            f"{self.table.slice_label} kept {counted(left, 'old row')} that should have been deleted; "
            "the likely cause is a row policy that lets this role see them and not delete them, or a "
            "trigger or rule that keeps them"
        )
