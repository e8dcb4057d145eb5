"""`fanout refresh`."""

from pathlib import Path
from typing import Any

from bridge.airflow.dags.catalog.loading import catalogs_in
from bridge.cli.output import Output
from bridge.core.errors import BridgeError, UsageError


def refresh(output: Output, *, path: str, dag_id: str | None, allow_empty: bool) -> int:
    catalogs = [catalog for catalog in catalogs_in(Path(path)) if dag_id in (None, catalog.dag_id)]
    if not catalogs:
        wanted = f"DAG {dag_id}" if dag_id else "DAG"
        raise UsageError(f"{path} builds no {wanted} from a catalog's snapshot")
    results: list[dict[str, Any]] = []
    lines = []
    for catalog in catalogs:
        try:
            results.append(catalog.refresh(allow_empty=allow_empty))
        except BridgeError as error:
            results.append({"dag_id": catalog.dag_id, "error": str(error)})
            output.note(f"{catalog.dag_id} was not refreshed: {error}")
        else:
            summary = "{dag_id}: {entries} entries ({added} added, {removed} removed) in {snapshot}"
            lines.append(summary.format_map(results[-1]))
    output.result(results, "\n".join(lines))
    if any("error" in result for result in results):
        return 1
    return 0
