"""Finds a file by its bytes among the imports that have no sketch, as an earlier release made them."""

from collections.abc import Mapping

import sqlalchemy as sa

from bridge.core.identity import Identity
from bridge.ledger.schema import history, parts
from bridge.ledger.sketches import in_batches


def find_imports(connection: sa.Connection, files: Mapping[str, Identity]) -> set[tuple[str, str]]:
    """Each import that had one of these files, with that file's name."""
    names = {each: name for name, identity in files.items() for each in identity.digests}
    unsketched = history.c.has_sketch.is_(None)
    found = set()
    for some in in_batches(names):
        for query in (
            sa.select(parts.c.import_id, parts.c.content).where(parts.c.content.in_(some)),
            sa.select(history.c.import_id, history.c.content).where(unsketched, history.c.content.in_(some)),
            sa.select(history.c.import_id, history.c.fingerprint).where(
                unsketched, history.c.fingerprint.in_(some)
            ),
        ):
            found |= {(import_id, names[each]) for import_id, each in connection.execute(query)}
    return found
