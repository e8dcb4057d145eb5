"""What Airflow finds through the entry point. Every task loads this, so all else waits until it is used."""

import importlib
import logging
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin

PREFIX = "bridge"
_CATEGORY = "Custom Launch"


class _OnDemand:
    """A list that is made each time Airflow reads it."""

    def __init__(self, make: Callable[[], list[dict[str, Any]]]) -> None:
        self._make = make

    def __get__(self, *_: object) -> list[dict[str, Any]]:
        try:
            return self._make()
        except Exception:  # Airflow outlives a plugin that fails on import, but not one that fails here
            logging.getLogger("bridge").exception("the fanout-bridge plugin could not be loaded")
            return []


def _apps() -> list[dict[str, Any]]:
    from bridge.airflow.ui.app import create_app

    return [{"name": "fanout-bridge", "app": create_app(), "url_prefix": f"/{PREFIX}"}]


def _menu() -> list[dict[str, Any]]:
    from bridge.airflow.ui.forms import read_forms

    return [
        _entry("Imports", "imports", "feeds", "imports", nav_top_level=True),
        _entry("All forms", "launch", "launch", "launch", category=_CATEGORY),
        *(
            _entry(dag_id, f"launch-{dag_id}", f"launch/{quote(dag_id)}", "launch", category=_CATEGORY)
            for dag_id in read_forms().forms
        ),
    ]


def _entry(name: str, route: str, path: str, icon: str, **place: object) -> dict[str, Any]:
    # Relative addresses, which hold wherever `[api] base_url` puts Airflow.
    return {
        "name": name,
        "url_route": route,
        "href": f"{PREFIX}/{path}",
        "icon": f"{PREFIX}/static/{icon}.svg",
        "destination": "nav",
        **place,
    }


class BridgePlugin(AirflowPlugin):
    name = "fanout_bridge"
    fastapi_apps: Any = _OnDemand(_apps)
    external_views: Any = _OnDemand(_menu)

    @classmethod
    def on_load(cls, *_: Any, **__: Any) -> None:
        # LocalExecutor forks its tasks from the scheduler, which has no setting for modules to import.
        if sys.argv[1:2] == ["scheduler"]:
            from airflow.configuration import conf

            if "LocalExecutor" in conf.get("core", "executor"):
                importlib.import_module("bridge.airflow.preload")
