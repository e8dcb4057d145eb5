"""DuckDB."""

import urllib.parse
from pathlib import Path

from bridge.tables.names import NameRules
from bridge.warehouses.base import Capabilities
from bridge.warehouses.library import LibraryWarehouse
from bridge.warehouses.library.base import Library, Place


def _locate(url: str, schema: str | None, name: str) -> Place | None:
    import sqlalchemy as sa  # the library's process does without it

    parts = urllib.parse.urlsplit(url)
    path = urllib.parse.unquote(parts.path).rstrip("/")
    if parts.scheme != "duckdb" or parts.netloc or parts.query or parts.fragment:
        return None
    if not path or path.endswith(":memory:"):
        return None
    file = Path(str(sa.make_url(url).database)).resolve()
    return Place(str(file), schema or "main", name, folded_name=name.lower())


def _load() -> type[Library]:
    from bridge.warehouses.duckdb.table import DuckDBTable

    return DuckDBTable


WAREHOUSE = LibraryWarehouse(
    title="DuckDB",
    capabilities=Capabilities(
        NameRules(),
        most_digits=38,
        refused_options={
            "lineage": "lineage, and so no undo",
            "before_commit": "before_commit",
        },
    ),
    extra="duckdb",
    module="duckdb",
    url_forms="duckdb:///a.duckdb",
    locate=_locate,
    load=_load,
    prunes_receipts=True,
)
