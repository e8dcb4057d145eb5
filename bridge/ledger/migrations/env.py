"""Alembic runs this file, on the connection that `upgrade` has locked."""

from alembic import context

from bridge.database.own_tables import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
