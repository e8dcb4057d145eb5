"""Where the settings file is. Nothing heavy is imported here, since every command asks."""

import os
from pathlib import Path

from bridge.core.errors import UsageError

DEFAULT_CONFIG = "fanout.yaml"


def find_config(path: str | os.PathLike[str] | None = None) -> Path | None:
    named = path or os.environ.get("BRIDGE_CONFIG")
    if named:
        return Path(named).expanduser().absolute()
    if Path(DEFAULT_CONFIG).exists():
        return Path(DEFAULT_CONFIG).absolute()
    return None


def config_beside(dag_file: Path, path: str | os.PathLike[str] | None) -> Path | None:
    """In Airflow, the DAG's folder takes the place of the working folder. None leaves it to BRIDGE_CONFIG."""
    if path is None and os.environ.get("BRIDGE_CONFIG"):
        return None
    beside = dag_file.parent / (path or DEFAULT_CONFIG)
    if path is None and not beside.exists():
        return None
    return beside


def require_config(path: str | os.PathLike[str] | None = None) -> Path:
    found = find_config(path)
    if found is None:
        raise UsageError(
            f"there is no {DEFAULT_CONFIG} in {Path.cwd()}: name the settings file with --config or "
            "BRIDGE_CONFIG, or begin one with `fanout preview FILE --table T --as-feed`"
        )
    return found
