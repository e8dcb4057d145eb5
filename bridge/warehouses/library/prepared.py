"""Checked chunks as typed Arrow, which wait in a table beside the ledger until they are published."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import msgspec
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

from bridge.core.actions import Action
from bridge.core.rows import Rows
from bridge.database import own_tables
from bridge.database.blobs import joined_parts, numbered_parts
from bridge.database.engine import LEDGER
from bridge.sources.batches import whole
from bridge.tables.batch import Batch
from bridge.tables.cells.base import shown
from bridge.tables.columns import Column
from bridge.warehouses.library.base import ACTION, LINE
from bridge.warehouses.sql.text import Sql

_WRITE = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_UNITS = {0: "s", 3: "ms", 6: "us", 9: "ns"}


class PreparedChunks:
    def __init__(self, name: str) -> None:
        self._table = sa.Table(
            name,
            sa.MetaData(schema=LEDGER),
            sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
            sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
            sa.Column("data", sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")),
            mysql_engine="InnoDB",
        )
        # They are compressed already.
        uncompressed = sa.DDL("ALTER TABLE %(fullname)s ALTER data SET STORAGE EXTERNAL")  # type: ignore[no-untyped-call]
        sa.event.listen(self._table, "after_create", uncompressed.execute_if(dialect="postgresql"))

    def create(self, connection: sa.Connection) -> None:
        self._table.create(connection, checkfirst=True)
        name = self._quoted_name(connection)
        own_tables.keep_private(connection, name)
        if own_tables.find_publications(connection, name):  # a subscriber would stop at its first row
            Sql(connection).run(f"ALTER TABLE {name} SET UNLOGGED")

    def find_surviving(self, connection: sa.Connection) -> set[int] | None:
        """The numbers of its chunks if a crash of the server would have emptied it, and otherwise None."""
        if connection.dialect.name != "postgresql":
            return None
        is_unlogged = "SELECT 1 FROM pg_class WHERE oid = to_regclass(%s) AND relpersistence = 'u'"
        if not Sql(connection).ask(is_unlogged, self._quoted_name(connection)):
            return None
        return set(connection.scalars(sa.select(self._table.c.number)))

    def _quoted_name(self, connection: sa.Connection) -> str:
        return Sql(connection).quote(connection.schema_for_object(self._table) or "", self._table.name)

    def put(self, connection: sa.Connection, number: int, rows: Rows, batches: list[Batch]) -> dict[int, str]:
        """The result has the reason at the position of each row that Arrow cannot hold."""
        reasons: dict[int, str] = {}
        data = msgspec.msgpack.encode([to_stream(batch, whole(rows.places), reasons) for batch in batches])
        for part, piece in numbered_parts(data):
            connection.execute(self._table.insert(), {"number": number, "part": part, "data": piece})
        return reasons

    def read(
        self, look_at_ledger: Callable[[], AbstractContextManager[sa.Connection]]
    ) -> Iterator[list[bytes]]:
        """In the source's order."""
        number, part, data = self._table.c
        with look_at_ledger() as connection:
            numbers = connection.scalars(sa.select(number).where(part == 0).order_by(number)).all()
        for each in numbers:
            with look_at_ledger() as connection:
                packed = joined_parts(connection, sa.select(data).where(number == each).order_by(part))
            yield msgspec.msgpack.decode(packed)


def to_stream(batch: Batch, places: pa.Array, reasons: dict[int, str]) -> bytes:
    try:
        arrays = list(map(_typed, batch.data.columns, batch.columns))
    except pa.ArrowInvalid:
        reasons |= _out_of_range(batch)
        batch = batch.without(reasons)
        arrays = list(map(_typed, batch.data.columns, batch.columns))
    data = pa.record_batch([*arrays, places.take(batch.positions)], [*batch.data.column_names, LINE])
    if batch.action is not Action.WRITE:
        data = data.replace_schema_metadata({ACTION: str(int(batch.action))})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, data.schema, options=_WRITE) as writer:
        writer.write_batch(data)
    return bytes(sink.getvalue())


def _out_of_range(batch: Batch) -> dict[int, str]:
    """Such as the year 9999 in nanoseconds."""
    reasons = {}
    for cells, column in zip(batch.data.columns, batch.columns, strict=True):
        if column.family != "timestamp":
            continue
        for index in range(len(cells)):
            try:
                _typed(cells.slice(index, 1), column)
            except pa.ArrowInvalid:
                problem = f"{shown(cells[index].as_py())} is out of range for {column.sql}"
                reasons[batch.positions[index].as_py()] = f"column {column.name!r}: {problem}"
    return reasons


def _typed(cells: pa.Array, column: Column) -> pa.Array:
    """What stays text is of a type that only DuckDB has, and reads for itself."""
    match column.family:
        case "integer" if column.bits <= 64:
            if column.unsigned:
                return cells.cast(f"uint{column.bits}")
            return cells.cast(f"int{column.bits}")
        case "float":
            return cells.cast(f"float{column.bits}")
        case "decimal":
            return cells.cast(pa.decimal128(column.precision, column.scale))
        case "boolean":
            return cells.cast(pa.bool_())
        case "date":
            return cells.cast(pa.date32())
        case "timestamp":
            unit = _UNITS[column.scale or 0]
            zone = "UTC" if column.zone == "utc" else None
            return cells.cast(pa.timestamp(unit)).view(pa.timestamp(unit, zone))
        case "binary":
            return pa.array([cell and bytes.fromhex(cell[2:]) for cell in cells.to_pylist()], pa.binary())
    return cells
