"""DAGs with a task for each entry of a list that lives elsewhere."""

from bridge._lazy import lazy_names

_HOMES = {
    "File": "files",
    "RestApi": "rest",
    "SqlQuery": "sql",
    "backup_dag": "backup",
    "catalog_dag": "building",
    "folder_name": "entries",
    "refresh_dag": "building",
}

__getattr__ = lazy_names(__name__, _HOMES)
