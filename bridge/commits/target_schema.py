"""What a target holds of ours, in the default schema of its connection."""

import sqlalchemy as sa
from sqlalchemy.dialects import mysql

metadata = sa.MetaData()

# One row. Its id tells this database from any other, by whatever name, host or role it is reached.
identity = sa.Table(
    "bridge_target",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("format", sa.Integer, nullable=False),
    mysql_engine="InnoDB",
)

# A row for each import, for good: one that is missing shows that the database was restored.
imports = sa.Table(
    "bridge_target_imports",
    metadata,
    sa.Column("import_id", sa.String(32), primary_key=True),
    sa.Column("destination", sa.String(64), nullable=False, index=True),
    # The count and the sum of its receipts, once it takes no more.
    sa.Column("receipts", sa.Integer),
    sa.Column("rows_done", sa.BigInteger),
    sa.Column("removed_by", sa.String(32)),  # "emptied" or "undone"
    mysql_engine="InnoDB",
)

# What each import loaded, for good, so that a ledger which does not know the import does not load it again.
sources = sa.Table(
    "bridge_target_sources",
    metadata,
    sa.Column("source", sa.String(64), primary_key=True),  # a digest of its bytes and their destination
    sa.Column("import_id", sa.String(32), primary_key=True),
    mysql_engine="InnoDB",
)

# An attempt's receipt and its fence have the same key, so only the first of the two commits.
receipts = sa.Table(
    "bridge_receipts",
    metadata,
    sa.Column("import_id", sa.String(32), primary_key=True),
    sa.Column("token", sa.String(32), primary_key=True),
    sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("number", sa.Integer),  # of the chunk; null in a fence
    sa.Column("rows_done", sa.BigInteger),
    sa.Column("outcome", sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql")),
    sa.UniqueConstraint("import_id", "number", "part", name="bridge_receipts_chunk"),
    mysql_engine="InnoDB",
)
