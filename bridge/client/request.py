"""A call to import something, checked before anything is read or staged."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bridge.client.groups import OPTION_GROUPS
from bridge.coordination.backend import Backend, load_backend
from bridge.core import functions
from bridge.core.errors import UsageError
from bridge.core.import_options import SMALL_CHUNK, ImportOptions
from bridge.core.limits import Limits
from bridge.core.options import refuse_unknown, take
from bridge.core.settings import Settings
from bridge.destinations.base import Planner
from bridge.destinations.kinds import check_row_concurrency, planner_for
from bridge.destinations.options import TableOptions
from bridge.sources.options import ReadOptions


@dataclass(frozen=True, repr=False)
class Request:
    options: ImportOptions  # with its params as JSON gives them back, and its callbacks by name
    planner: Planner
    backend: Backend
    reading: ReadOptions
    limits: Limits
    settings: Settings
    given: dict[str, Any]  # the options that say how the source is read and lands, as plain JSON
    origin: dict[str, Any] | None = None  # who asked, such as an Airflow task
    if_changed: str | None = None  # "refuse" or "load" other content than was loaded under this key
    last_version: str | None = None  # the import that loaded this source last, whatever it was called then

    @property
    def functions(self) -> list[str]:
        """The user's, which workers must be able to import."""
        return [*self.planner.functions, *filter(None, (self.options.on_success, self.options.on_failure))]


def make_request(chunk_size: int | None = None, **given: Any) -> Request:
    given["chunk_size"] = chunk_size
    for_import, reading, for_table, limits, for_settings = (take(group, given) for group in OPTION_GROUPS)
    refuse_unknown(given, *OPTION_GROUPS)
    for name in for_import.keys() & {"on_success", "on_failure"}:
        for_import[name] = functions.name_of(for_import[name], "callback")
    options = ImportOptions(**for_import)
    options = dataclasses.replace(options, params=_as_json(for_import.get("params", {})))
    settings = Settings.load(**for_settings)
    planner = planner_for(options, for_table, settings.database_url)
    if planner.functions and options.chunk_size is None:
        options = dataclasses.replace(options, chunk_size=SMALL_CHUNK)
    backend = load_backend(options.backend, settings)
    kept = _kept(options, reading, for_table)
    request = Request(options, planner, backend, ReadOptions(**reading), Limits(**limits), settings, kept)
    check_row_concurrency(
        request.limits.row_concurrency, planner.commit, each_row=options.each_row is not None
    )
    for name in request.functions:
        if functions.is_in_script(name) and not backend.needs_caller:
            raise UsageError(
                f"{backend.name} workers could not import {name}, which is in the running script: "
                "move it to a module"
            )
    return request


def _kept(options: ImportOptions, reading: dict[str, Any], for_table: dict[str, Any]) -> dict[str, Any]:
    own = {name: getattr(options, name) for name in ("table", "chunk_size", "expect_rows", "min_rows")}
    checked = TableOptions(**for_table)  # which has functions by name, and values as text
    kept = own | reading | {name: getattr(checked, name) for name in for_table}
    given = {name: value for name, value in kept.items() if value is not None}
    return dict(json.loads(json.dumps(given, default=dict)))


def _as_json(params: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(params, Mapping):
        raise UsageError(f"params must be a dict, not a {type(params).__name__}")
    try:
        return dict(json.loads(json.dumps(dict(params))))
    except (TypeError, ValueError) as error:
        raise UsageError(f"params must be plain JSON values: {error}") from None
