"""The feeds, and what has become of each of their files."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0004"
down_revision = "0003"

_TEXT = sa.Text().with_variant(mysql.LONGTEXT(), "mysql")
# MariaDB commits each change of a table by itself, so a step may have been made already.
_OPTIONS: dict[str, Any] = {"if_not_exists": True, "mysql_engine": "InnoDB", "mysql_collate": "utf8mb4_bin"}


def upgrade() -> None:
    op.create_table(
        "bridge_feeds",
        sa.Column("name", sa.String(100), primary_key=True),
        sa.Column("config", _TEXT),
        sa.Column("source", _TEXT, nullable=False),
        sa.Column("destination", _TEXT, nullable=False),
        sa.Column("due", _TEXT),
        sa.Column("timezone", _TEXT),
        sa.Column("error", _TEXT),
        sa.Column("polled_at", sa.Double),
        sa.Column("token", sa.String(32)),
        sa.Column("lease_ends_at", sa.Double, nullable=False),
        **_OPTIONS,
    )
    op.create_table(
        "bridge_feed_files",
        sa.Column("feed", sa.String(100), primary_key=True),
        sa.Column("name_digest", sa.String(64), primary_key=True),
        sa.Column("name", _TEXT, nullable=False),
        sa.Column("parts", _TEXT, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("reason", _TEXT),
        sa.Column("versions", _TEXT, nullable=False),
        sa.Column("marker_version", _TEXT),
        sa.Column("checked_with", _TEXT),
        sa.Column("import_id", sa.String(32)),
        sa.Column("origin", _TEXT),
        sa.Column("landed_by", sa.String(32)),
        sa.Column("to_announce", _TEXT),
        sa.Column("seen_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        **_OPTIONS,
    )
    if not sa.inspect(op.get_bind()).has_index("bridge_feed_files", "bridge_feed_files_state"):
        op.create_index("bridge_feed_files_state", "bridge_feed_files", ["feed", "state"])
    if "met_outage" not in {each["name"] for each in sa.inspect(op.get_bind()).get_columns("bridge_chunks")}:
        op.add_column("bridge_chunks", sa.Column("met_outage", sa.Boolean))
