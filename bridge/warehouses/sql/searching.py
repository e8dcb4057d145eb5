"""Looks for a sample of rows in a table, as far as the role may."""

import dataclasses
from collections.abc import Sequence

import sqlalchemy as sa

from bridge.database.dialects import DIALECTS
from bridge.imports.presence import Search
from bridge.warehouses.searching import Sample
from bridge.warehouses.sql import guard_of, statements_of
from bridge.warehouses.sql.rows import slice_condition


def search_table(connection: sa.Connection, sample: Sample) -> Search | None:
    """None if the role may not read the table."""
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
    guard = guard_of(connection, sample.table.schema, sample.table.name)
    if found.similar or not guard.has_row_policy():
        return found
    if not guard.has_policy_to_read():
        return None
    return dataclasses.replace(found, may_hide_rows=True)
