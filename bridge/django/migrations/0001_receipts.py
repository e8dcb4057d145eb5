"""The tables that any target has. They have no models, since only the receipts' own code touches them."""

from typing import Any

import sqlalchemy as sa
from django.db import migrations

from bridge.commits import target_schema as schema


def create(_apps: Any, editor: Any) -> None:
    present = editor.connection.introspection.table_names()

    def execute(statement: Any, *_: object, **__: object) -> None:
        editor.execute(str(statement.compile(dialect=engine.dialect)), None)

    engine = sa.create_mock_engine(sa.make_url(f"{editor.connection.vendor}://"), execute)
    missing = [table for table in schema.metadata.sorted_tables if table.name not in present]
    schema.metadata.create_all(engine, missing, checkfirst=False)


def drop(_apps: Any, editor: Any) -> None:
    for name in schema.metadata.tables:
        editor.execute(f"DROP TABLE IF EXISTS {name}")


class Migration(migrations.Migration):
    initial = True
    atomic = False  # MySQL cannot take DDL back, and each table is looked for first
    operations = (migrations.RunPython(create, drop),)
