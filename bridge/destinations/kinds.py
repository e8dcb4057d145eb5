"""Puts a destination together: a table or a handler, and the commit that its database allows."""

import os
from typing import Any

from bridge.commits.base import Commit
from bridge.commits.done_mark import DoneMarkCommit
from bridge.commits.kinds import commit_of
from bridge.core import functions
from bridge.core.errors import UsageError
from bridge.core.import_options import ImportOptions
from bridge.database import targets
from bridge.database.engine import Database
from bridge.destinations.base import Destination, Planner
from bridge.destinations.handler import HandlerDestination, HandlerPlanner
from bridge.destinations.options import TableOptions
from bridge.destinations.table import SqlTable, TableDestination
from bridge.destinations.table_planner import SqlTablePlanner
from bridge.ledger.job import Job
from bridge.warehouses import warehouse_for
from bridge.warehouses.library import LibraryWarehouse


def planner_for(options: ImportOptions, table_options: dict[str, Any], database_url: str) -> Planner:
    target = None
    if options.target is not None:
        target = targets.checked(options.target)
    if options.table is None:
        return _handler_planner(options, table_options, target, database_url)
    if options.handler is not None or options.each_row is not None:
        raise UsageError("give a table or a handler, not both")
    given = TableOptions(**table_options)
    if target and is_library(target):
        from bridge.destinations.library_planner import LibraryTablePlanner

        return LibraryTablePlanner(options.table, given, target)
    commit = _sql_commit(target, database_url)
    return SqlTablePlanner(options.table, given, commit, has_large_chunks=options.chunk_size is None)


def is_library(target: str) -> bool:
    return isinstance(warehouse_for(targets.scheme_of(target)), LibraryWarehouse)


def _handler_planner(
    options: ImportOptions, table_options: dict[str, Any], target: str | None, database_url: str
) -> Planner:
    name, params, each_row = _handler_name(options), options.params or {}, options.each_row is not None
    if table_options:
        raise UsageError(f"{next(iter(table_options))} applies to a table, not to a handler")
    alias = functions.django_alias(name)
    if alias and target:
        raise UsageError("an atomic_handler takes no target: choose its database with using='name'")
    if alias:
        from bridge.commits.django import DjangoCommit

        commit = DjangoCommit(alias)
        commit.refuse_waiting_for_itself(Database(database_url))
        return HandlerPlanner(name, params, commit, each_row=each_row)
    if target and is_library(target):
        raise UsageError(f"the target {target!r} takes a table, not a handler")
    return HandlerPlanner(name, params, _sql_commit(target, database_url), each_row=each_row)


def _handler_name(options: ImportOptions) -> str:
    if options.each_row is not None:
        if options.handler is not None:
            raise UsageError("give handler or each_row, not both")
        return functions.name_of(options.each_row, "each_row function")
    if options.handler is not None:
        return functions.name_of(options.handler)
    if handler := os.environ.get("BRIDGE_HANDLER"):
        return functions.name_of(handler)
    raise UsageError("say where the rows go: give a table or a handler, or set BRIDGE_HANDLER")


def check_row_concurrency(concurrency: int, commit: Commit, *, each_row: bool) -> None:
    if concurrency == 1:
        return
    if not each_row:
        raise UsageError("row_concurrency needs each_row; to limit the chunks at once, use max_in_flight")
    if commit.plan.django:
        raise UsageError(
            "an atomic_handler takes no row_concurrency, as Django gives each thread a transaction of its "
            "own: use more workers and a smaller chunk_size"
        )


def _sql_commit(target: str | None, database_url: str) -> Commit:
    if target is None:
        return DoneMarkCommit()
    from bridge.commits.target import TargetCommit
    from bridge.commits.target_database import Target

    if Target(target).is_ledgers(Database(database_url)):
        return DoneMarkCommit()
    return TargetCommit(target)


def destination_of(job: Job) -> Destination:
    """It opens nothing, so any process may ask, even one that does not know the target."""
    if job.table is None:
        return HandlerDestination(job, commit_of(job.commit))
    return table_of(job)


def table_of(job: Job) -> TableDestination:
    assert job.table
    commit = commit_of(job.commit)
    if job.commit.library_table:
        from bridge.destinations.library_table import LibraryTableDestination

        return LibraryTableDestination(job.table, commit)
    return SqlTable(job.table, commit)
