"""Describes this package to Airflow as a provider."""

from typing import Any


def provider_info() -> dict[str, Any]:
    return {
        "package-name": "fanout-bridge",
        "name": "fanout-bridge",
        "description": "Cut a file into chunks and load each exactly once.",
    }
