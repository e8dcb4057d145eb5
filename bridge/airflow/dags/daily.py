"""The DAG that waits for each day's file and imports it."""

import re
from collections.abc import Callable, Mapping
from datetime import date, timedelta
from typing import Any, cast

from airflow.sdk import DAG, Asset, BaseOperator, Context, Param

from bridge import modes
from bridge.airflow.failures import failing_the_task
from bridge.airflow.operators.imports import ImportOperator, take_options
from bridge.airflow.sensors.source import SourceSensor
from bridge.core.effects import Effect
from bridge.core.errors import UsageError
from bridge.core.limits import Limits
from bridge.sources.parts.listing import Files

_BACKENDS = ("airflow", "celery", "local")
# Nothing that a path, a URL or a template gives a meaning to.
_FILE_NAME = r"\w[\w .,()+=-]{0,254}"


def daily_import_dag(
    dag_id: str,
    *,
    source: str,
    table: str | None = None,
    handler: Callable[..., Any] | str | None = None,
    day_column: str | None = None,
    if_changed: str = "refuse",
    marker: str | None = None,
    glob: str | None = None,
    conn_id: str | None = None,
    backend: str = "airflow",
    chunk_size: int | None = None,
    chunks_per_run: int = 1,
    handler_params: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    timeout: timedelta | float = timedelta(hours=12),
    poke_interval: timedelta | float = 30,
    asset: Asset | None = None,
    **dag_options: Any,
) -> DAG:
    """Build a feed's DAG. `source` is a template over `ds`, `ds_nodash` and `day`.

    With `day_column`, each day is a slice of the table, which `if_changed="replace"` swaps for a correction.

    With `marker`, `source` is a folder: once it has a file of that name, its other files are imported, or
    those that match `glob`.

    `timeout` and `poke_interval` are those of the wait for the file. Further keywords of `schedule_tasks`
    may be given as they are, or in `options`. Any other goes to `DAG`.
    """
    each_row = dag_options.get("each_row") or (options or {}).get("each_row")
    if (table is None) == (handler is None and each_row is None):
        raise UsageError(f"the DAG {dag_id!r} needs either a table or a handler")
    if backend not in _BACKENDS:
        raise UsageError(f"backend must be 'airflow', 'celery' or 'local', not {backend!r}")
    if glob and not marker:
        raise UsageError(
            "glob needs marker, the file that says that the folder is complete, such as _SUCCESS"
        )
    options = {**({"atomic": True} if table else {}), **(options or {}), **take_options(dag_options)}
    if day_column is not None:
        options = _with_days_as_slices(options, table, day_column)
    choices = ["refuse"]
    if day_column is None:
        choices.append("load")  # it promises to keep the day's earlier rows
    if _effect_of(options).clears:
        choices.append("replace")
    if if_changed not in choices:
        advice = "; to replace a day, give day_column" * (if_changed == "replace")
        raise UsageError(f"if_changed must be {' or '.join(map(repr, choices))}, not {if_changed!r}{advice}")
    limits = Limits(chunks_per_run=options.pop("chunks_per_run", chunks_per_run))
    defaults: dict[str, Any] = {
        "description": f"Imports each day's file{f' into {table}' if table else ''}.",
        "tags": ["fanout-bridge"],
        "schedule": "@daily",
        "catchup": False,
    }
    if _effect_of(options).overwrites and day_column is None:
        defaults["max_active_runs"] = 1  # a later day must land later
    params = _params(backend, limits.chunks_per_run, if_changed, choices)
    if _effect_of(options).clears:
        params["allow_empty"] = Param(
            False,
            "Let a file with no rows delete the rows that it replaces.",
            title="Allow empty",
            type="boolean",
        )
    params |= dag_options.pop("params", {})
    with DAG(dag_id, params=params, **(defaults | dag_options)) as dag:
        wait = _DailySensor(
            task_id="wait_for_file",
            source=source,
            marker=marker,
            glob=glob,
            conn_id=conn_id,
            timeout=timeout,
            poke_interval=poke_interval,
            do_xcom_push=False,  # the source may be a signed URL, and Airflow masks nothing in XCom
        )
        load = _DailyImport(
            task_id="load",
            source=Files((source,), glob, marker) if marker else source,
            conn_id=conn_id,
            table=table,
            handler=handler,
            chunk_size=chunk_size,
            handler_params=handler_params,
            options=options,
            outlets=[asset or Asset(dag_id)],
        )
        wait >> load
    return dag


def _effect_of(options: Mapping[str, Any]) -> Effect:
    mode = options.get("mode")
    if mode not in modes.NAMES:
        return Effect()
    return modes.named(mode).effect


def _with_days_as_slices(options: Mapping[str, Any], table: str | None, column: str) -> dict[str, Any]:
    if not (isinstance(column, str) and column.strip()):
        raise UsageError(f"day_column must be a column's name, not {column!r}")
    if table is None:
        raise UsageError("day_column needs a table; a handler finds the day in chunk.params")
    mode = options.get("mode", "replace")
    if not _effect_of({"mode": mode}).clears:
        raise UsageError(
            f"day_column replaces a day at a time, so the mode cannot be {mode!r}; "
            f"to only note the day, give constants={{{column!r}: '{{{{ ds }}}}'}}"
        )
    return {**options, "mode": mode, "where": {**(options.get("where") or {}), column: "{{ ds }}"}}


def _params(backend: str, chunks_per_run: int, if_changed: str, choices: list[str]) -> dict[str, Param]:
    return {
        "day": Param(
            None,
            "The day to import, if not the run's own.",
            title="Day",
            type=["null", "string"],
            format="date",
        ),
        "backend": Param(
            backend,
            "airflow runs each chunk as a DagRun; celery hands the chunks to plain Celery workers; "
            "local runs them inside the task.",
            title="Backend",
            type="string",
            enum=list(_BACKENDS),
        ),
        "chunks_per_run": Param(
            chunks_per_run,
            "Chunks to pack into one DagRun or Celery job.",
            title="Chunks per run",
            type="integer",
            minimum=1,
            maximum=1000,
        ),
        "file": Param(
            None,
            "Another file in the feed's folder, such as a correction, to import for this day.",
            title="File",
            type=["null", "string"],
            pattern=f"^{_FILE_NAME}$",
        ),
        "expect_rows": Param(
            None,
            "The sender's control count: any other number of rows is refused.",
            title="Expected rows",
            type=["null", "integer"],
            minimum=0,
        ),
        "min_rows": Param(
            None,
            "The fewest rows to accept, in place of the feed's own limit. 0 accepts a short day.",
            title="Fewest rows",
            type=["null", "integer"],
            minimum=0,
        ),
        "if_changed": Param(
            if_changed,
            "What to do if the day was loaded from other content. "
            + (
                "replace swaps the earlier rows."
                if "replace" in choices
                else "An append keeps the earlier rows."
            ),
            title="If the day's file has changed",
            type="string",
            enum=choices,
        ),
    }


class _ForTheDay(BaseOperator):
    source: Any

    def render_template_fields(self, context: Context, jinja_env: Any = None) -> None:
        for name in sorted(set(context["dag_run"].conf or {}) - set(context["dag"].params)):
            self.log.warning("this DAG has no parameter %r, so it is ignored", name)
        day = _day_of(context)
        # Not the run's `params` or `conf`: through them, whoever starts a run could choose the path.
        names = {"day": day, "ds": day.isoformat(), "ds_nodash": f"{day:%Y%m%d}"}
        names |= {"macros": context["macros"], "var": context["var"]}
        super().render_template_fields(cast(Context, names), jinja_env)
        if name := context["params"]["file"]:
            with failing_the_task():
                self._choose(name)

    def _choose(self, name: str) -> None:
        self.source = _beside(self.source, name)


class _DailySensor(_ForTheDay, SourceSensor):
    custom_operator_name = "SourceSensor"

    def _choose(self, name: str) -> None:
        if self.marker:  # that one file of the day's folder
            self.source, self.marker, self.glob = f"{self.source.rstrip('/')}/", None, None
        super()._choose(name)


class _DailyImport(_ForTheDay, ImportOperator):
    custom_operator_name = "ImportOperator"

    def _choose(self, name: str) -> None:
        if self._files:  # that one file of the day's folder
            self.source, self._files = f"{self.source[0].rstrip('/')}/", None
        super()._choose(name)

    def render_template_fields(self, context: Context, jinja_env: Any = None) -> None:
        super().render_template_fields(context, jinja_env)
        params, day = context["params"], _day_of(context).isoformat()
        self.backend = params["backend"]
        self.chunks_per_run = params["chunks_per_run"]
        self.if_changed = params["if_changed"]
        for check in ("expect_rows", "min_rows"):
            if params[check] is not None:
                setattr(self, check, params[check])
        if params.get("allow_empty"):
            self.options = {**self.options, "allow_empty": True}
        # Stored in the ledger: spelling it differently would make every loaded day look new.
        self.idempotency_key = f"{self.dag_id}/{day}"
        if self.table is None:
            self.handler_params = {"day": day, **(self.handler_params or {})}
        context["outlet_events"][self.outlets[0]].extra["day"] = day


def _day_of(context: Context) -> date:
    if chosen := context["params"]["day"]:
        return date.fromisoformat(chosen)
    run = context["dag_run"]
    # A manual run may have no logical date.
    return (run.logical_date or run.run_after).astimezone(context["dag"].timezone).date()


def _beside(source: str, name: str) -> str:
    """The file `name` in the folder of `source`."""
    if not re.fullmatch(_FILE_NAME, name):
        raise UsageError(f"file must be the plain name of a file in the feed's folder, not {name!r}")
    folder, slash, _ = source.rpartition("/")
    if re.search(r"[?#]|::", source) or folder.endswith(":/"):
        raise UsageError("this feed's source is no plain file in a folder, so `file` cannot be used")
    return folder + slash + name
