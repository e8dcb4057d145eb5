"""An operator that imports a source. Airflow parses it for every task, so the core is imported late."""

import dataclasses
import os
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from bridge import modes
from bridge.airflow.failures import failing_the_task
from bridge.airflow.links import ImportLink
from bridge.airflow.masking import WithSecretSource
from bridge.client.groups import OPTION_GROUPS
from bridge.core.errors import UsageError
from bridge.core.options import refuse_unknown
from bridge.core.settings import Settings
from bridge.feeds import corrections
from bridge.feeds.locating import config_beside, require_config
from bridge.sources.parts.listing import Files

if TYPE_CHECKING:
    from bridge.airflow.following import Wait
    from bridge.client.import_handle import Import
    from bridge.client.request import Request

_DAG_FILE_MODULE = "unusual_prefix_"  # how Airflow names a DAG file's module
_POLL_SECONDS = 1
_NO_TIMEOUT = timedelta(days=36_500)


_OWN_ARGUMENTS = {"table", "handler", "backend", "chunk_size", "params", "idempotency_key"}
_ROUTES = {"queue", "airflow_dag_id"}  # the other settings are the deployment's, not a task's
_AIRFLOWS_TOO = {"retries", "queue"}
_TEMPLATED_OPTIONS = ("constants", "where", "expect_rows", "min_rows")
_OPTIONS = (
    _ROUTES
    | {field.name for group in OPTION_GROUPS if group is not Settings for field in dataclasses.fields(group)}
    - _OWN_ARGUMENTS
)


class ImportOperator(WithSecretSource):
    """Stages `source`, fans it out and waits, deferred. Returns the import's report.

    The arguments are those of `schedule_tasks`. Since Airflow has such arguments too, its `params` are
    `handler_params` here, and its `retries` and `queue` go in `options`, as any other may. `backend` is
    "airflow" unless it or the feed names another. `config` is relative to the DAG's file.
    """

    template_fields: Sequence[str] = (
        "source",
        "table",
        "backend",
        "handler_params",
        "idempotency_key",
        "glob",
        *_TEMPLATED_OPTIONS,
    )
    operator_extra_links = (ImportLink(),)

    def __init__(
        self,
        *,
        source: Any,
        table: str | None = None,
        handler: Callable[..., Any] | str | None = None,
        feed: str | None = None,
        config: str | None = None,
        conn_id: str | None = None,
        backend: str | None = None,
        chunk_size: int | None = None,
        chunks_per_run: int | None = None,
        handler_params: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        if_changed: str | None = None,
        options: Mapping[str, Any] | None = None,
        wait: bool = True,
        **task_options: Any,
    ) -> None:
        named = take_options(task_options)
        super().__init__(**task_options)
        # Taken apart, since Airflow renders templates in plain values only.
        self._files = source if isinstance(source, Files) else None
        self.source: Any = list(source.paths) if self._files else source
        self.glob = source.glob if self._files else None
        self.table = table
        self.handler = handler
        self.conn_id = conn_id
        self.backend = backend
        self.chunk_size = chunk_size
        self.chunks_per_run = chunks_per_run
        self.handler_params = handler_params
        self.idempotency_key = idempotency_key
        self.if_changed = if_changed
        self.options = _checked({**(options or {}), **named})
        self.feed = feed
        self.config = config
        if feed is None:  # or else the mode may be the feed's
            _check_if_changed(if_changed, self.options.get("mode"))
        for name in _TEMPLATED_OPTIONS:
            setattr(self, name, self.options.pop(name, None))
        self.wait = wait

    def execute(self, context: Context) -> dict[str, Any]:
        from bridge.airflow.following import Wait, announce

        deadline = time.time() + (self.execution_timeout or _NO_TIMEOUT).total_seconds()
        with failing_the_task():
            report = self._start(context).status()
        context["ti"].xcom_push("import_id", report.id)
        if report.state == "running":
            self.log.info(
                "import %s: %d of %d chunks are left for %s",
                *(report.id, report.chunks - report.chunks_done, report.chunks, report.backend),
            )
        if not self.wait and report.state in ("running", "succeeded"):
            return announce(self, context, report)
        return self._follow(context, Wait(report.id, deadline, _POLL_SECONDS, report.already_loaded))

    def look(self, context: Context, wait: dict[str, Any] | None = None, event: Any = None) -> dict[str, Any]:
        from bridge.airflow.following import Wait

        return self._follow(context, Wait(**(wait or event["kept"])))

    def _follow(self, context: Context, wait: "Wait") -> dict[str, Any]:
        from bridge.airflow.following import follow
        from bridge.airflow.settings import load_settings
        from bridge.ledger.ledger import Ledger

        report = follow(self, context, wait)
        if self.if_changed == "replace" and not report["rows_done"]:
            with failing_the_task():
                reason = corrections.why_nothing_was_replaced(Ledger(load_settings()), wait.import_id)
                if reason is not None:
                    raise UsageError(reason)
        return report

    def _start(self, context: Context) -> "Import":
        from bridge.airflow.settings import load_settings

        settings = vars(load_settings())
        if self.feed is not None:
            return self._start_with_feed(context, settings["database_url"])
        source, given = self._source_and_options(self.conn_id)
        return self._submit(source, self._request(context, settings | {"backend": "airflow"} | given, {}))

    def _start_with_feed(self, context: Context, ledger_url: str) -> "Import":
        from bridge.airflow.triggers.feeds import polling_in_airflow
        from bridge.feeds.single import FeedSource

        path = require_config(config_beside(Path(self.dag.fileloc), self.config))
        feed = polling_in_airflow(str(path)).config.feed(str(self.feed))
        source, given = self._source_and_options(self.conn_id or feed.options.conn_id)
        of_feed = FeedSource(source, feed, given)
        if of_feed.options["database_url"] != ledger_url:
            raise UsageError(
                f"the feed {feed.name!r} has a database_url of its own, and this task can follow an import "
                "only in Airflow's ledger; give both the same URL, or use `feed_dags()`"
            )
        started = self._submit(of_feed.source, self._request(context, of_feed.options, of_feed.origin))
        of_feed.record(started)
        return started

    def _source_and_options(self, conn_id: str | None) -> tuple[Any, dict[str, Any]]:
        """Only the options that were given."""
        named = ("table", "handler", "backend", "chunk_size", "chunks_per_run", "idempotency_key")
        options = {name: getattr(self, name) for name in (*named, *_TEMPLATED_OPTIONS)}
        options |= {"params": self.handler_params, **self.options}
        source = self.source
        if self._source_is_file:
            source, access = self._address(conn_id)
            options["storage_options"] = {**access, **(options.get("storage_options") or {})} or None
        return source, {name: value for name, value in options.items() if value is not None}

    def _request(self, context: Context, options: dict[str, Any], feed_origin: dict[str, Any]) -> "Request":
        from bridge.client.request import make_request

        task = context["ti"]
        origin: dict[str, Any] = {"dag_id": task.dag_id, "run_id": task.run_id, "task_id": task.task_id}
        if task.map_index is not None and task.map_index >= 0:
            origin["map_index"] = task.map_index
        if_changed = self.if_changed
        # Rows have no identity but their key, and a retry must not load them again.
        if options.get("idempotency_key") is None and not self._source_is_file:
            # Nor must a cleared upstream task, whose rows may come in another order or hold the time.
            options = options | {"idempotency_key": "/".join(map(str, origin.values()))}
            if_changed = if_changed or "refuse"
        request = dataclasses.replace(make_request(**options), origin=feed_origin | origin)
        for name in request.functions:
            if name.startswith(_DAG_FILE_MODULE) and not request.backend.needs_caller:
                raise UsageError(
                    f"workers could not import {name.partition(':')[2]}, which is in the DAG's file: "
                    "move it to a module"
                )
        if self.feed is not None:
            _check_if_changed(if_changed, request.planner.mode)
        return corrections.as_new_version(request, if_changed, _last_version(request))

    def _paths(self) -> Sequence[Any]:
        return [*self.source, self.glob] if self._files else [self.source]

    @property
    def _source_is_file(self) -> bool:
        return bool(self._files) or isinstance(self.source, str | os.PathLike)

    def _submit(self, source: Any, request: "Request") -> "Import":
        from bridge.client.submitting import submit
        from bridge.sources.locations import NotThere

        self.log.info("reading and staging the source")
        try:
            # It is read again when the task is cleared, since it may have been mended.
            return submit(source, request)
        except NotThere as error:
            earlier = _begun_by(request)
            if earlier is None:
                raise
            self.log.info("%s; going on with import %s, which this task staged", error, earlier.id)
            return earlier.resume(backend=request.backend.name, **vars(request.limits))

    def _address(self, conn_id: str | None) -> tuple[str | Files, dict[str, Any]]:
        from bridge.airflow.addresses import address_of

        if self._files is None:
            return address_of(os.fspath(self.source), conn_id)
        found = [address_of(path, conn_id) for path in self.source or [self.glob]]
        urls = tuple(address.url for address in found)
        paths, glob = (urls, self.glob) if self.source else ((), urls[0])
        return dataclasses.replace(self._files, paths=paths, glob=glob), found[0].storage_options


def take_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Removes an import's options from among Airflow's arguments."""
    return {name: arguments.pop(name) for name in (_OPTIONS - _AIRFLOWS_TOO) & arguments.keys()}


def _begun_by(request: "Request") -> "Import | None":
    from bridge.client.import_handle import Import
    from bridge.ledger import queries
    from bridge.ledger.ledger import Ledger

    ledger = Ledger(request.settings)
    found = queries.left_by(ledger, request.origin)
    return Import(ledger, found[-1]) if found else None


def _last_version(request: "Request") -> str | None:
    """This task's replace, if it had rejects. Done again, it would delete those that were mended."""
    from bridge.ledger import history, listings
    from bridge.ledger.ledger import Ledger

    if not history.effect_of(request.planner.mode).clears:
        return None
    for row in listings.successes(Ledger(request.settings), listings.begun_by(request.origin), 1):
        if row.rows_rejected and not row.removed_by:
            return str(row.id)
    return None


def _check_if_changed(if_changed: str | None, mode: str | None) -> None:
    if if_changed is None:
        return
    corrections.check_if_changed(if_changed)
    if if_changed == "replace" and not (mode in modes.NAMES and modes.named(mode).effect.clears):
        raise UsageError("if_changed='replace' needs mode='replace' or mode='mirror', with where for a slice")


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    """A misspelt name shows when the DAG is parsed, and not once the file has come."""
    if "force" in options:
        raise UsageError(
            "force would load the rows again at each retry: give each run its own idempotency_key"
        )
    for name in options.keys() & _OWN_ARGUMENTS:
        raise UsageError(
            f"give {'handler_' if name == 'params' else ''}{name} as an argument, not in options"
        )
    refuse_unknown(options.keys() - _OPTIONS, *(group for group in OPTION_GROUPS if group is not Settings))
    return dict(options)
