"""Values are checked by whoever starts or resumes an import, and no longer by a step."""

import json
import time

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_CHECK = -4
_imports = sa.table(
    "bridge_imports", *map(sa.column, ("id", "job", "state", "error", "finished_at", "caller_due_at"))
)
_chunks = sa.table("bridge_chunks", *map(sa.column, ("import_id", "number", "state")))


def upgrade() -> None:
    connection = op.get_bind()
    unchecked = sa.select(_chunks.c.import_id).where(_chunks.c.number == _CHECK, _chunks.c.state != "done")
    query = sa.select(_imports.c.id, _imports.c.job, _imports.c.state).where(_imports.c.id.in_(unchecked))
    for row in connection.execute(query).all():
        changes: dict[str, object] = {"job": json.dumps(json.loads(row.job) | {"needs_check": True})}
        if row.state == "running":  # workers would load its chunks unchecked
            error = f"its values were not checked before the upgrade; `fanout resume {row.id}` goes on"
            changes |= {"state": "failed", "error": error, "finished_at": time.time(), "caller_due_at": None}
        connection.execute(_imports.update().where(_imports.c.id == row.id).values(changes))
    connection.execute(_chunks.delete().where(_chunks.c.number == _CHECK))
