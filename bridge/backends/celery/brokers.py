"""From `broker_url` to Celery's settings, for what Celery cannot take from a URL or takes unsafely."""

from typing import Any
from urllib.parse import parse_qsl, urlencode

from bridge.backends.celery import optional
from bridge.core.errors import UsageError

_SENTINEL_SECONDS = 2  # until the next sentinel is asked


def settings_for(broker_url: str) -> dict[str, Any]:
    """`broker_url` may be several URLs with `;` between them."""
    urls = []
    options: dict[str, Any] = {}
    for url in broker_url.split(";"):
        address, _, query = url.partition("?")
        given = dict(parse_qsl(query))
        if url.startswith("rediss://"):
            url = _joined(address, _verifying(given))
        elif url.startswith("sentinel://"):
            options |= _take_sentinel_options(given)
            url = _joined(address, given)
        urls.append(url)
    if broker_url.startswith("sentinel://") and "master_name" not in options:
        raise UsageError(
            "a Sentinel's URL must name its master, as in sentinel://host:26379/0?master_name=main"
        )
    joined = ";".join(urls)
    return {"broker_read_url": joined, "broker_write_url": joined, "broker_transport_options": options}


def _verifying(given: dict[str, str]) -> dict[str, str]:
    """Left to itself, Celery accepts any certificate."""
    if given.get("ssl_cert_reqs") in ("none", "CERT_NONE"):
        return given
    return {"ssl_cert_reqs": "required", "ssl_check_hostname": "true", **given}


def _take_sentinel_options(given: dict[str, str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if "master_name" in given:
        options["master_name"] = given.pop("master_name")
    if "sentinel_password" in given:
        # A plain password would be quoted in the error about a sentinel that is down.
        login = optional.UsernamePasswordCredentialProvider(
            given.pop("sentinel_username", None), given.pop("sentinel_password")
        )
        options["sentinel_kwargs"] = {"credential_provider": login, "socket_timeout": _SENTINEL_SECONDS}
    return options


def _joined(address: str, query: dict[str, str]) -> str:
    if not query:
        return address
    return f"{address}?{urlencode(query)}"
