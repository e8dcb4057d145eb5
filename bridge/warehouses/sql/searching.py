"""Looks for a sample of rows in a table, as far as the role may."""

from collections.abc import Sequence

import sqlalchemy as sa

from bridge.database.dialects import DIALECTS
from bridge.imports.presence import Search
from bridge.warehouses.searching import Sample
from bridge.warehouses.sql import guard_of, statements_of
from bridge.warehouses.sql.rows import slice_condition


def search_table(connection: sa.Connection, sample: Sample) -> Search | None:
    """None if the role may not read the table, or if a row policy may be what hides the rows."""
    sql = statements_of(connection, sample.table)
    scores: Sequence[int | None] = ()
    try:
        with connection.begin_nested():
            if sample.rows:
                query = sample.query(sql.target, lambda name, text: slice_condition(sql, {name: text}))
                scores = sql.run(query).one()
            found = sample.result(sql.count(sql.target), scores)
    except sa.exc.DBAPIError as error:
        if not DIALECTS[connection.dialect.name].is_denial(error.orig or error):
            raise
        return None
    if not found.similar and guard_of(connection, sample.table.schema, sample.table.name).has_row_policy():
        return None
    return found
