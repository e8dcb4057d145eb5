"""Where a source is and how to get in, given an Airflow Connection."""

import base64
import ssl
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException

from bridge.core.errors import UsageError
from bridge.core.redact import describe, redact

_WEB = ("http", "https")
_SSH = ("sftp", "ssh")
# In an HTTP Connection, Airflow takes every extra but these for a header.
_NOT_HEADERS = {
    *("allow_redirects", "cert", "check_response", "max_redirects", "proxies", "proxy"),
    *("stream", "timeout", "trust_env", "verify", "verify_ssl"),
}


class Address(NamedTuple):
    url: str
    storage_options: dict[str, Any]


def address_of(source: str, conn_id: str | None) -> Address:
    """A `source` that is no URL lies in the folder that the Connection names."""
    if conn_id is None:
        return Address(source, {})
    try:
        connection = Connection.get(conn_id)
    except AirflowNotFoundException:
        raise UsageError(
            f"Airflow has no Connection {conn_id!r}, which {redact(source)} needs: add it"
        ) from None
    url = source if "://" in source else f"{_folder(connection).rstrip('/')}/{source.lstrip('/')}"
    scheme = url.partition("://")[0].lower() if "://" in url else "file"
    if scheme == "file":
        return Address(url, {})
    if scheme in _WEB:
        return Address(url, {"headers": _headers(connection), **_transport(connection, scheme)})
    if scheme in _SSH:
        return Address(url, _ssh_options(connection))
    return Address(url, _bucket_options(scheme, conn_id))


def _folder(connection: Connection) -> str:
    kind, host, path = connection.conn_type, connection.host, connection.schema or ""
    if kind == "fs":
        return str(connection.extra_dejson.get("path") or "/")
    if kind in _SSH and host:
        return f"sftp://{host}:{connection.port or 22}/{path.lstrip('/')}"
    if kind not in _WEB or not host:
        raise UsageError(
            f"the Connection {connection.conn_id!r} names no folder or server: "
            "give the source as a whole URL, such as s3://bucket/orders.csv"
        )
    # Airflow's form has the scheme in `schema`, where a Connection given as a URI has its path.
    if path in _WEB:
        kind, path = path, ""
    url = urlsplit(host if "://" in host else f"{kind}://{host}")
    port = f":{connection.port}" if connection.port and not url.port else ""
    return f"{url.scheme}://{url.netloc}{port}{url.path.rstrip('/')}/{path}"


def _ssh_options(connection: Connection) -> dict[str, Any]:
    extras = connection.extra_dejson
    options = {
        "port": connection.port,
        "username": connection.login,
        "password": connection.password,
        "key_filename": extras.get("key_file"),
        "passphrase": extras.get("private_key_passphrase"),
        "known_hosts": extras.get("known_hosts"),
    }
    return {name: value for name, value in options.items() if value}


def _headers(connection: Connection) -> dict[str, str]:
    extras = connection.extra_dejson
    headers = {name: str(value) for name, value in extras.items() if name not in _NOT_HEADERS}
    if connection.login:
        login = f"{connection.login}:{connection.password or ''}"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    return headers


def _transport(connection: Connection, scheme: str) -> dict[str, Any]:
    """The extras for TLS and proxies, as Airflow's `HttpHook` reads them."""
    extras = connection.extra_dejson
    options: dict[str, Any] = {}
    verify, cert = extras.get("verify", extras.get("verify_ssl")), extras.get("cert")
    if verify is not None or cert:
        try:
            options["ssl"] = _tls_context(verify, cert)
        except (OSError, TypeError) as error:
            raise UsageError(
                f"the Connection {connection.conn_id!r} has a verify or cert that is no readable "
                f"certificate: {describe(error)}"
            ) from None
    proxy = extras.get("proxies", extras.get("proxy"))
    if isinstance(proxy, dict):
        proxy = proxy.get(scheme, proxy.get("all"))
    if proxy:
        options["proxy"] = proxy if "://" in proxy else f"http://{proxy}"
    return options


def _tls_context(verify: bool | str | None, cert: str | list[str] | None) -> ssl.SSLContext:
    """`verify` is a flag or the authorities' file or folder; `cert` a file, or a certificate and its key."""
    word = str(verify).lower()  # a Connection given as a URI has only text
    if word in ("none", "", "true", "1", "false", "0"):
        context = ssl.create_default_context()
    elif Path(str(verify)).is_dir():
        context = ssl.create_default_context(capath=str(verify))
    else:
        context = ssl.create_default_context(cafile=str(verify))
    if word in ("false", "0"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if cert:
        context.load_cert_chain(*([cert] if isinstance(cert, str) else cert))
    return context


def _bucket_options(scheme: str, conn_id: str) -> dict[str, Any]:
    """The store's own provider knows all the ways in which its Connections log in."""
    from airflow.sdk.io import get_fs

    try:
        files = get_fs(scheme, conn_id)
    except (ImportError, ValueError) as error:
        raise UsageError(
            f"the Connection {conn_id!r} cannot open {scheme}:// URLs ({describe(error)}): "
            "install Airflow's provider for that store"
        ) from None
    # A cached instance would remember that the file was missing.
    return {**files.storage_options, "skip_instance_cache": True}
