"""Delta Lake."""

import os
import re
import urllib.parse
from pathlib import Path

from bridge.core.errors import UsageError
from bridge.tables.names import NameRules
from bridge.warehouses.base import Capabilities
from bridge.warehouses.library import LibraryWarehouse
from bridge.warehouses.library.base import Library, Place

_S3_VARIABLES = {
    "AWS_ENDPOINT_URL": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
    "AWS_REGION": ("AWS_REGION", "AWS_DEFAULT_REGION"),
    **{name: (name,) for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")},
}


def _locate(url: str, schema: str | None, name: str) -> Place | None:
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise UsageError(f"{name!r} cannot name a Delta table's folder: use letters, digits, _ and -")
    parts = urllib.parse.urlsplit(url)
    path = urllib.parse.unquote(parts.path).rstrip("/")
    if parts.query or parts.fragment or "@" in parts.netloc:
        return None
    if parts.scheme == "delta+file" and path and not parts.netloc:
        return Place(str(Path(path).resolve()), "", name, folded_name=name)
    if parts.scheme == "delta+s3" and parts.netloc:
        return Place(f"s3://{parts.netloc}{path}", "", name, folded_name=name, storage_options=_s3_options())
    return None


def _s3_options() -> dict[str, str]:
    """What boto3 would read, so that one setting serves a source, a store and a target."""
    options = {
        option: value
        for option, variables in _S3_VARIABLES.items()
        if (value := next(filter(None, map(os.environ.get, variables)), None))
    }
    if options.get("AWS_ENDPOINT_URL", "").startswith("http://"):
        options["AWS_ALLOW_HTTP"] = "true"
    return options


def _load() -> type[Library]:
    from bridge.warehouses.delta.table import DeltaLakeTable

    return DeltaLakeTable


WAREHOUSE = LibraryWarehouse(
    title="Delta Lake",
    capabilities=Capabilities(
        NameRules(unusable=r"[ ,;{}()\n\t=]"),  # Spark refuses these in a table with no column mapping
        most_digits=38,
        refused_options={
            "lineage": "lineage, and so no undo",
            "before_commit": "before_commit",
            "schema": "schema: put that folder in the target's URL",
        },
        transforms_with_key=False,
        widens_columns=False,
    ),
    extra="delta",
    module="deltalake",
    url_forms="delta+file:///lake or delta+s3://lake",
    locate=_locate,
    load=_load,
    prunes_receipts=False,
)
