"""Jobs as typed records, the database's own counts, and one form of pending rows.

MariaDB commits each change of a table by itself, so every step looks whether it was made already.
"""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from alembic import context, op

from bridge.core import chunk_format
from bridge.core.rows import Kind, Rows
from bridge.database.engine import LEDGER
from bridge.ledger.store import open_store

revision = "0003"
down_revision = "0002"

_PAGE = 500
_COUNTS = ("rows_inserted", "rows_updated", "rows_deleted")
_NAME_RULES = {
    "postgresql": {
        "is_length_limited": True,
        "is_case_sensitive": True,
        "reserved": ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"],
    },
    "mariadb": {"is_length_limited": True, "unusable": r"[\U00010000-\U0010ffff]"},
    "delta": {"unusable": r"[ ,;{}()\n\t=]"},
}
_imports = sa.table(
    "bridge_imports", *map(sa.column, ("id", "source", "store", "job", "published", "pruned"))
)
_chunks = sa.table("bridge_chunks", *map(sa.column, ("import_id", "number", "first_line", "state")))


def upgrade() -> None:
    _add_counts()
    connection = op.get_bind()
    rewrite = _imports.update().where(_imports.c.id == sa.bindparam("import_id"))
    for page in _pages(connection):
        changed = []
        for row in page:
            job = json.loads(row.job)
            if "commit" not in job:
                changed.append({"import_id": row.id, "job": json.dumps(_typed(connection, row, job))})
        if changed:
            connection.execute(rewrite, changed)


def _add_counts() -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("bridge_imports")}
    for name in _COUNTS:
        if name not in present:
            op.add_column(
                "bridge_imports", sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
            )
    # What an upsert inserted was not counted, nor what a replace deleted.
    op.execute(
        "UPDATE bridge_imports SET rows_inserted = rows_done WHERE (published OR NOT needs_publish)"
        " AND id IN (SELECT import_id FROM bridge_history WHERE mode IN ('append', 'replace'))"
    )


def _pages(connection: sa.Connection) -> Iterator[list[Any]]:
    query = sa.select(_imports).where(_imports.c.job.is_not(None)).order_by(_imports.c.id).limit(_PAGE)
    page = list(connection.execute(query))
    while page:
        yield page
        page = list(connection.execute(query.where(_imports.c.id > page[-1].id)))


def _typed(connection: sa.Connection, row: Any, job: dict[str, Any]) -> dict[str, Any]:
    job["commit"] = {name: job.pop(name) for name in ("target", "target_id", "django") if name in job}
    if "kind" in job:
        job.setdefault("files", [row.source])
    plan = job.get("table")
    if plan is None:
        return job
    del plan["version"]
    if job.pop("columnar", None):
        job["commit"]["library_table"] = [plan["table"]["schema"], plan["table"]["name"]]
    elif plan["stage"] and plan.get("pending") is None:
        _restage(connection, row, plan["stage"])
    plan["pending"] = plan.get("pending") or {}
    if plan.get("transform"):
        plan["transform"]["name_rules"] = _NAME_RULES.get(plan["transform"].pop("database"), {})
    return job


def _restage(connection: sa.Connection, row: Any, name: str) -> None:
    """Ledger 0001 kept a checked chunk as an Arrow stream in the pending table, and nowhere else.

    Each goes back to the store. Publishing then finds the new table short, and refills it from there.
    """
    inspector = sa.inspect(connection)
    if inspector.has_table(name):
        if "data" not in {column["name"] for column in inspector.get_columns(name)}:
            return
        _put_back_chunks(connection, row, name)
        op.drop_table(name)
    elif row.published or row.pruned:
        return
    op.create_table(
        name,
        sa.Column("bridge_line", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("bridge_partial", sa.SmallInteger),
        mysql_engine="InnoDB",
    )


def _put_back_chunks(connection: sa.Connection, row: Any, name: str) -> None:
    given = context.config.attributes
    store = open_store(row.store, given["database"], given["settings"])
    connection.execution_options(schema_translate_map={LEDGER: None})
    old = sa.table(name, sa.column("place"), sa.column("part"), sa.column("data", sa.LargeBinary))
    of_rows = sa.select(_chunks).where(_chunks.c.import_id == row.id, _chunks.c.number >= 0)
    chunks = connection.execute(of_rows.order_by(_chunks.c.number)).all()
    ends = [chunk.first_line for chunk in chunks[1:]] + [2**62]
    for chunk, end in zip(chunks, ends, strict=False):
        if chunk.state != "done":
            continue
        parts = sa.select(old.c.data).where(old.c.place >= chunk.first_line, old.c.place < end)
        stream = b"".join(connection.scalars(parts.order_by(old.c.part)))
        store.replace(connection, row.id, chunk.number, chunk_format.encode(_rows_of(stream)))


def _rows_of(stream: bytes) -> Rows:
    if not stream:  # all its rows were rejects
        return Rows(Kind.TEXT, pa.table({}), pa.chunked_array([], pa.int64()))
    placed = pa.ipc.open_stream(stream).read_all()
    return Rows(Kind(placed.field(0).name), placed.remove_column(0), placed.column(0))
