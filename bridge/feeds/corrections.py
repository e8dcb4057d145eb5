"""`if_changed`, for a poll and for an Airflow task alike. The rules that it steers are in `imports/`."""

import dataclasses
from typing import TYPE_CHECKING

from bridge.core.errors import UsageError

if TYPE_CHECKING:  # Airflow parses this module for every task
    from bridge.client.request import Request
    from bridge.ledger.ledger import Ledger


def check_if_changed(if_changed: str) -> None:
    if if_changed not in ("refuse", "load", "replace"):
        raise UsageError(f"if_changed must be 'refuse', 'load' or 'replace', not {if_changed!r}")


def as_new_version(request: "Request", if_changed: str | None, last_version: str | None) -> "Request":
    """`last_version` is the import that loaded this source last, if the caller knows it."""
    if if_changed == "replace":
        if_changed = "load"  # the mode does the rest
    return dataclasses.replace(request, if_changed=if_changed, last_version=last_version)


def why_nothing_was_replaced(ledger: "Ledger", import_id: str) -> str | None:
    """A correction with no good row leaves the earlier rows in place, which is no success."""
    from bridge.ledger import history

    with ledger.database.transaction(reading=True) as connection:
        entry, key = history.entry_of(connection, import_id), history.destination_key(connection, import_id)
        if entry is None or key is None or entry.landed or not entry.effect.clears:
            return None
        if not history.with_rows(connection, key, entry.slice):
            return None
    return (
        "the file has no good row, so nothing was replaced and the earlier rows stay; "
        "to delete them on purpose, run an empty file with allow_empty"
    )
