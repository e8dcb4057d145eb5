"""A file of rejects names its import. Once mended, it loads with that import's options."""

import contextlib
import itertools
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from bridge.client.commands import feed_command, run_command
from bridge.client.request import Request
from bridge.core.errors import SourceError
from bridge.core.report import Reject, Report
from bridge.core.rows import Rows
from bridge.destinations.kinds import destination_of
from bridge.destinations.table_planner import TablePlanner
from bridge.imports.advice import why_not_load_rejects
from bridge.imports.entries import Entry
from bridge.imports.ordering import find_newer
from bridge.ledger import feeds, history, listings
from bridge.ledger.ledger import Ledger
from bridge.sources.base import Source
from bridge.tables.names import loose

_SHAPING = ("rename", "constants", "transform", "lineage", "timezone", "formats")
_OF_COLUMNS = ("new_columns", "missing_columns", "new_types")
_OF_PLACE = ("table", "schema", "target")
_OF_MODE = ("mode", "key", "delete_when", "order_by")


def options_for_rejects(ledger: Ledger, import_id: str) -> dict[str, Any]:
    """Those with which they join the rows that landed."""
    [row] = listings.by_id(ledger, import_id)
    options = destination_of(ledger.job(import_id)).options_for_rejects()
    if "." not in row.table_name:  # it was given no schema
        options.pop("schema", None)
    options |= {name: row.decisions.get(name) for name in _SHAPING}
    options |= {name: (row.options or {}).get(name) for name in _OF_COLUMNS}
    if options["constants"] and options.get("where"):
        options["constants"] = _without_names(options["constants"], options["where"])
    # The whole source settled these, and its few rejected rows may not.
    for name in ("decimal", "date_order"):
        ways = {column[name] for column in row.decisions.get("table_columns", {}).values() if name in column}
        if len(ways) == 1:
            options[name] = ways.pop()
    return {name: value for name, value in options.items() if value}


def why_not_load(ledger: Ledger, import_id: str) -> str | None:
    """Why its rejects no longer belong in the table."""
    [row] = listings.by_id(ledger, import_id)
    constants = {loose(name): text for name, text in row.decisions.get("constants", {}).items()}
    with ledger.database.transaction(reading=True) as connection:
        entries, entry = history.entries_for_import(connection, import_id)
        cause = why_not_load_rejects(entries, entry, constants)
        if cause is None and _left_earlier_rows(connection, row.destination_key, entry):
            return "it had no good row, so the rows that its source was to replace are still there"
        return cause


def _left_earlier_rows(connection: sa.Connection, key: str, entry: Entry) -> bool:
    if entry.landed or not (entry.succeeded and entry.effect.clears):
        return False
    holders = (
        history.entry_of(connection, row.import_id) for row in history.with_rows(connection, key, entry.slice)
    )
    return any(other and other.position < entry.position for other in holders)


def command_of_feed(ledger: Ledger, import_id: str, path: str) -> str | None:
    """The command that loads `path` with the settings of this import's feed, if it has one."""
    [row] = listings.by_id(ledger, import_id)
    origin = row.origin or {}
    for feed in feeds.all_feeds(ledger):
        if feed.name in (origin.get("feed"), origin.get("mends_feed")):
            return feed_command(path, feed.name, Path(feed.config))
    return None


def advice(ledger: Ledger, path: str, report: Report) -> str:
    """What to do with the file at `path`, which has the rejects of this import."""
    with ledger.database.transaction(reading=True) as connection:
        if history.destination_key(connection, report.id) is None:
            return "its source was not read to the end, so mend that and run it again"
        newer = find_newer(*history.entries_for_import(connection, report.id))
    cause = why_not_load(ledger, report.id)
    if cause:
        return f"do not load them, as {cause}"
    options = options_for_rejects(ledger, report.id)
    when = "they are mended"
    if report.state != "succeeded":
        when += " and the import has succeeded"
    with_feed = command_of_feed(ledger, report.id, path)
    text = f"once {when}, run `{with_feed or run_command(path, options)}`"
    if report.params and not with_feed and ("table" not in options or "before_commit" in options):
        text += " (add the same params)"
    if "key" in options:
        text += "; they will overwrite the rows that have their keys"
    if newer:
        text += f"; first leave out any row that the newer import {newer[-1].id} has corrected"
    return text


@contextlib.contextmanager
def reading(
    source: Source, request: Request, *, has_ledger: bool = True
) -> Iterator[Iterator[Rows | Reject]]:
    """In place of `source.read()`. The first rows are read at once, so that the planner gets its options."""
    table = request.planner if isinstance(request.planner, TablePlanner) else None
    if table:
        table.inform(source)

    def imports_named() -> list[str]:
        if not (has_ledger and table):
            return []
        return list(source.decisions.get("rejects_of", ()))

    def read() -> Generator[Rows | Reject, None, None]:
        yield from source.read()
        named = imports_named()
        if any(_lacking_options(source, request, each) != added for each in named):
            raise SourceError(
                f"{source.name} has rejects of imports with other slices or options ({', '.join(named)}); "
                "run those of each by themselves"
            )

    with contextlib.closing(read()) as items:
        added: dict[str, Any] = {}
        first = list(itertools.islice(items, 1))
        if "rejects_file" in source.decisions and "feed" in (request.origin or {}):
            _refuse_to_clear(source, request)
        named = imports_named()
        if table and named:
            added = _lacking_options(source, request, named[0])
            table.add_options(added)
        yield itertools.chain(first, items)


def _refuse_to_clear(source: Source, request: Request) -> None:
    """Nobody chose a feed's mode for this file."""
    if history.effect_of(request.planner.mode).clears:
        raise SourceError(
            f"{source.name} is a file of rejects, and would take the place of the rows that landed; "
            "load it by hand, as `fanout rejects` says when it writes the file"
        )


def _lacking_options(source: Source, request: Request, import_id: str) -> dict[str, Any]:
    """Those of that import which the request does not give. None for another table than that import's."""
    ledger = Ledger(request.settings)
    with ledger.database.transaction(reading=True) as connection:
        if history.destination_key(connection, import_id) != request.planner.key:
            return {}
    cause = why_not_load(ledger, import_id)
    if cause and not request.options.force:
        raise SourceError(
            f"{source.name} has rejects of import {import_id}, which no longer belong in the table, as "
            f"{cause}; use --force to load them all the same"
        )
    return _without_given(options_for_rejects(ledger, import_id), request.given)


def _without_given(options: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    left_out = {*given, *_OF_PLACE}
    has_other_mode = given.get("mode") not in (None, options.get("mode"))
    if has_other_mode:
        left_out.update(_OF_MODE)
    lacking = {name: value for name, value in options.items() if name not in left_out}
    lacking.pop("constants", None)
    given_constants = given.get("constants", {})
    constants = options.get("constants", {})
    if has_other_mode:
        constants = constants | lacking.pop("where", {})
    constants = _without_names(constants, [*given_constants, *given.get("where", ())])
    if constants:
        lacking["constants"] = constants | given_constants
    return lacking


def _without_names(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    left_out = set(map(loose, names))
    return {name: value for name, value in values.items() if loose(name) not in left_out}
