"""What a catalog takes from Airflow's Connections. They are read when a task runs, never while parsing."""

from typing import Any

from airflow.sdk import Connection, ObjectStoragePath
from airflow.sdk.exceptions import AirflowNotFoundException

from bridge.airflow.addresses import address_of
from bridge.core.errors import UsageError
from bridge.sources.locations import is_sftp, open_filesystem

_SCHEMES = {"aws": "s3", "google_cloud_platform": "gs"}


def connection(conn_id: str) -> Connection:
    try:
        found: Connection = Connection.get(conn_id)
    except AirflowNotFoundException:
        raise UsageError(
            f"there is no Connection {conn_id}: add it in Airflow, or set AIRFLOW_CONN_{conn_id.upper()}"
        ) from None
    return found


def http_options(conn_id: str) -> dict[str, Any]:
    """Arguments for `httpx.Client`."""
    found = connection(conn_id)
    if found.conn_type not in ("http", "https") or not found.host:
        raise UsageError(f"the Connection {conn_id} must be of type http, with the API's URL as its host")
    url, access = address_of("", conn_id)
    headers = {name: value.strip() for name, value in access["headers"].items()}
    return {
        "base_url": url,
        "headers": headers,
        "verify": access.get("ssl", True),
        "proxy": access.get("proxy"),
    }


def bucket(conn_id: str) -> tuple[Any, str]:
    """The Connection's fsspec file system, and the path in it."""
    found = connection(conn_id)
    url = found.extra_dejson.get("bucket_url") or found.host
    if found.conn_type == "fs":
        url = url or found.extra_dejson.get("path")
    if found.conn_type in ("sftp", "ssh") or is_sftp(str(url)):
        files, folder = open_filesystem(*address_of(found.extra_dejson.get("bucket_url", ""), conn_id))
        return files, folder.rstrip("/")
    if not url:
        raise UsageError(f'the Connection {conn_id} needs an extra such as "bucket_url": "s3://my-bucket"')
    if "://" not in url:
        scheme = "file" if url.startswith("/") else _SCHEMES.get(found.conn_type or "", found.conn_type)
        url = f"{scheme}://{url}"
    path = ObjectStoragePath(url, conn_id=conn_id)
    return path.fs, path.path.rstrip("/")
