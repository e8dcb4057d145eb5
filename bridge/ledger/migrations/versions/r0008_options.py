"""An import keeps the options that it was given."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import mysql

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # MariaDB keeps the column if the upgrade is interrupted after this step.
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns("bridge_imports")}
    if "options" not in present:
        op.add_column(
            "bridge_imports", sa.Column("options", sa.Text().with_variant(mysql.LONGTEXT(), "mysql"))
        )
