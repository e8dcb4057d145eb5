"""The button that leads from a task in Airflow's own pages to its import."""

from typing import Any
from urllib.parse import urlencode, urlsplit

from airflow.sdk import BaseOperatorLink
from airflow.sdk.configuration import conf
from airflow.sdk.execution_time.xcom import XCom


class ImportLink(BaseOperatorLink):
    name = "Import"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        import_id = XCom.get_value(ti_key=ti_key, key="import_id")
        page = f"imports/{import_id}"
        if import_id is None:  # its source was refused
            page = f"imports?{urlencode({'search': ti_key.run_id})}"
        base_url = (conf.get("api", "base_url", fallback="") or "").rstrip("/")
        # After the menu entry's route comes the whole path that its frame is to show.
        return f"{base_url}/plugin/imports{urlsplit(base_url).path}/bridge/{page}"
