"""`fanout doctor`: tries each part of the set-up, and says what to mend."""

import contextlib
import os
import uuid
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from bridge.cli import grant_checks, target_checks
from bridge.cli.output import Output
from bridge.cli.output import table as in_columns
from bridge.coordination.backend import load_backend
from bridge.core import functions
from bridge.core.errors import BridgeError, ServiceError
from bridge.core.options import take
from bridge.core.settings import Settings
from bridge.database import targets
from bridge.database.engine import Database
from bridge.destinations.kinds import is_library
from bridge.destinations.options import TableOptions
from bridge.ledger import presence
from bridge.ledger.ledger import Ledger
from bridge.ledger.schema import workers
from bridge.warehouses.sql import catalog_of


def doctor(output: Output, backend: str | None, table: str | None, target: str | None, **given: Any) -> int:
    table_options = TableOptions(**take(TableOptions, given))
    settings = Settings.load(**given)
    backend = backend or os.environ.get("BRIDGE_BACKEND")
    checks: list[dict[str, Any]] = []

    def check(name: str, attempt: Callable[[], str], advice: str = "") -> bool:
        try:
            checks.append({"name": name, "ok": True, "detail": attempt()})
        except grant_checks.MissingGrants as error:
            checks.append({"name": name, "ok": False, "detail": str(error), "grants": error.statements})
        except BridgeError as error:
            detail = str(error)
            if advice and isinstance(error, ServiceError):
                detail += f"; {advice}"
            checks.append({"name": name, "ok": False, "detail": detail})
        return bool(checks[-1]["ok"])

    def check_table(url: Callable[[], str]) -> None:
        if table and (checks[-1]["ok"] or "grants" in checks[-1]):  # so that a DBA is asked once
            check("table", lambda: _table(url(), table, table_options))

    chosen = targets.checked(target) if target else None
    has_database = check(
        "database",
        lambda: _database(settings, bool(table and not chosen)),
        "check the server and BRIDGE_DATABASE_URL",
    )

    def check_target(name: str) -> None:
        advice = ""
        if not targets.is_url(name):
            advice = f"check the server and {targets.variable_of(name)}"
        ledger = Ledger(settings) if has_database else None
        check(f"target {name}", lambda: target_checks.examine(name, ledger), advice)

    if chosen:
        check_target(chosen)
        check_table(lambda: targets.url_of(chosen))
    else:
        check_table(lambda: settings.database_url)
        for name in targets.in_environment():
            check_target(name)
    if has_database:
        check("store", lambda: _store(settings), "check its space, its rights and BRIDGE_STORE_URL")
    if settings.broker_url or backend == "celery":
        advice = "check the server and BRIDGE_BROKER_URL"
        if check("broker", lambda: _backend("celery", settings), advice) and has_database:
            check("workers", lambda: _workers(settings))
    if settings.airflow_url or backend == "airflow":
        check("airflow", lambda: _backend("airflow", settings))
    if backend and backend not in ("celery", "airflow"):
        check("backend", lambda: _backend(backend, settings))
    if handler := os.environ.get("BRIDGE_HANDLER"):
        check("handler", lambda: functions.name_of(handler))
    healthy = all(found["ok"] for found in checks)
    output.result({"ok": healthy, "checks": checks}, _listing(checks))
    if not healthy:
        return 1
    return 0


def _listing(checks: list[dict[str, Any]]) -> str:
    rows = []
    for check in checks:
        verdict = "ok" if check["ok"] else "FAILED"
        rows.append([verdict, check["name"], check["detail"]])
    return in_columns(rows)


def _database(settings: Settings, has_table: bool) -> str:
    grant_checks.require_for_ledger(settings, has_table=has_table)
    database = Ledger(settings).database
    with database.transaction() as connection:
        connection.execute(workers.delete().where(sa.false()))  # proves the right to write
    if database.is_sqlite:
        return database.name
    detail = f"{database.name}, with the ledger in the schema {database.ledger_schema!r}"
    if settings.ledger_schema not in (None, database.ledger_schema):
        detail += ", where it was found; ledger_schema places only a new one"
    return detail


def _table(url: str, name: str, options: TableOptions) -> str:
    if is_library(url):
        _, exists = target_checks.examine_library(url, name, options)
        if exists:
            return f"{name} exists"
        return f"{name} will be created"
    database = Database(url)
    grant_checks.require_for_table(database, name, options)
    with database.transaction(reading=True) as connection:
        catalog = catalog_of(connection)
        path = catalog.resolve(options.schema, name)
        existing = catalog.read(*path)
    full_name = ".".join(path)
    if existing:
        return f"{full_name} is ready for {options.mode}"
    return f"{full_name} will be created by the first {options.mode}"


def _store(settings: Settings) -> str:
    ledger = Ledger(settings)
    store, probe = ledger.new_store(), uuid.uuid4().hex
    try:
        with ledger.database.transaction() as connection:
            store.put(connection, probe, {0: b"probe"})
        store.get(probe, 0)
    finally:
        with contextlib.suppress(BridgeError):
            store.drop_all(probe)
    return store.name or "in the database"


def _backend(name: str, settings: Settings) -> str:
    with contextlib.closing(load_backend(name, settings)) as backend:
        backend.check()
        if name == "airflow":
            trouble = backend.explain_silence(False)
            if trouble:
                raise ServiceError(trouble)
        if backend.route:
            return f"ready to send to {backend.route}"
        return "ready"


def _workers(settings: Settings) -> str:
    backend = load_backend("celery", settings)
    alive = presence.alive(Ledger(settings), backend.route)
    if trouble := backend.explain_silence(bool(alive)):
        raise ServiceError(trouble)
    return f"{len(alive)} alive: {', '.join(alive)}"
