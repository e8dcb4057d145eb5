"""The saved progress and large results of handlers, and the rejects of Python rows as they were given.

MariaDB commits each change of a table by itself, so every step looks whether it was made already.
"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0006"
down_revision = "0005"

_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")


def upgrade() -> None:
    op.create_table(
        "bridge_saves",
        sa.Column("import_id", sa.String(32), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("save", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("positions", _TEXT),
        sa.Column("failures", _TEXT),
        sa.Column("result", sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql"), nullable=False),
        if_not_exists=True,
        mysql_engine="InnoDB",
        mysql_collate="utf8mb4_bin",
    )
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("bridge_rejects")}
    if "literal" not in present:
        op.add_column("bridge_rejects", sa.Column("literal", _TEXT))
