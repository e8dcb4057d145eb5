"""Bytes of any size, kept in rows that a statement can carry."""

from collections.abc import Iterator

import sqlalchemy as sa

from bridge.database.driver import driver_of

# Well under MariaDB's default limit on a statement, in which bytes may take twice their size.
_PART_BYTES = 4 * 2**20


def numbered_parts(data: bytes) -> Iterator[tuple[int, bytes]]:
    for number, start in enumerate(range(0, len(data), _PART_BYTES)):
        yield number, data[start : start + _PART_BYTES]


def joined_parts(connection: sa.Connection, query: sa.Select[bytes]) -> bytes:
    """`query` gives the parts in their order."""
    if connection.dialect.name != "postgresql":
        return b"".join(connection.scalars(query))
    # SQLAlchemy would have them sent as hexadecimal text.
    schemas = connection.get_execution_options().get("schema_translate_map")
    compiled = query.compile(connection, schema_translate_map=schemas, render_schema_translate=True)
    with driver_of(connection) as driver:
        return b"".join(part for (part,) in driver.execute(str(compiled), compiled.params, binary=True))
