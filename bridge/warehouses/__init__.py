"""Where rows go: a folder for each database, whose `WAREHOUSE` says what it is and what it can do.

`sql/` has what the databases that run our statements share, and `library/` what the others share.
"""

import importlib

from bridge.core.errors import UsageError
from bridge.warehouses.base import Warehouse

# The folder for each scheme of a URL.
FOLDERS = {
    "postgresql": "postgresql",
    "postgres": "postgresql",
    "mysql": "mysql",
    "mariadb": "mysql",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "delta": "delta",
}


def warehouse_for(scheme: str) -> Warehouse:
    """`scheme` may name a driver after a plus. Only that database's code is imported."""
    folder = FOLDERS.get(scheme.partition("+")[0])
    if folder is None:
        raise UsageError(f"rows cannot be loaded into {scheme!r}; use a URL of {', '.join(FOLDERS)}")
    warehouse: Warehouse = importlib.import_module(f"{__name__}.{folder}").WAREHOUSE
    return warehouse
