"""Takes the source's cells out of a pruned import's report. Its warnings and error may quote any of them."""

import sqlalchemy as sa

from bridge.database.clock import NOW
from bridge.ledger.schema import feed_files, imports

_PRUNED_ERROR = "its reason was pruned"
_QUOTING_DECISION = "text_because_of"
_MAY_QUOTE = sa.or_(
    sa.type_coerce(imports.c.warnings, sa.Text) != "[]",
    imports.c.error != _PRUNED_ERROR,
    sa.type_coerce(imports.c.decisions, sa.Text).contains(_QUOTING_DECISION),
)


def find_unredacted(connection: sa.Connection, seconds_ago: float) -> list[str]:
    """Among the imports that ended so long ago, and were pruned or had their source refused."""
    has_no_details = imports.c.pruned | imports.c.sealed_at.is_(None)
    is_old = imports.c.finished_at <= NOW - seconds_ago
    return list(connection.scalars(sa.select(imports.c.id).where(is_old, has_no_details, _MAY_QUOTE)))


def redact(connection: sa.Connection, import_id: str) -> None:
    own = imports.c.id == import_id
    decisions, error = connection.execute(sa.select(imports.c.decisions, imports.c.error).where(own)).one()
    for column in decisions.get("table_columns", {}).values():
        column.pop(_QUOTING_DECISION, None)
    changes = {"warnings": [], "decisions": decisions, "error": error and _PRUNED_ERROR}
    connection.execute(imports.update().where(own).values(changes))
    if error:  # which a feed repeats for its broken file
        its_file = feed_files.update().where(
            feed_files.c.import_id == import_id, feed_files.c.reason.is_not(None)
        )
        connection.execute(its_file.values(reason=_PRUNED_ERROR))
