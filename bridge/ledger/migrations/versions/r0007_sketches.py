"""Sketches of each import's rows. Earlier imports have none, and stay known by their bytes.

MariaDB commits each change of a table by itself, so every step looks whether it was made already.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0007"
down_revision = "0006"

_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")


def upgrade() -> None:
    op.create_table(
        "bridge_sketches",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("import_id", sa.String(32), nullable=False),
        sa.Column("label", _TEXT, nullable=False),
        sa.Column("data", sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql"), nullable=False),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_collate="utf8mb4_bin",
    )
    op.create_table(
        "bridge_sketch_keys",
        sa.Column("hash", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("sketch_id", sa.BigInteger, primary_key=True, autoincrement=False),
        if_not_exists=True,
        mysql_engine="InnoDB",
        sqlite_with_rowid=False,
    )
    inspector = sa.inspect(op.get_bind())
    if not inspector.has_index("bridge_sketches", "bridge_sketches_import"):
        op.create_index("bridge_sketches_import", "bridge_sketches", ["import_id"])
    present = {column["name"] for column in inspector.get_columns("bridge_history")}
    added: list[sa.Column[Any]] = [
        sa.Column("has_sketch", sa.Boolean),
        sa.Column("continues", sa.String(32)),
        sa.Column("reloads", _TEXT),
    ]
    for column in added:
        if column.name not in present:
            op.add_column("bridge_history", column)
