"""Whether a target can be loaded from here, and holds what the ledger says it does. Nothing is changed."""

from bridge import modes
from bridge.cli import grant_checks
from bridge.commits.kinds import commit_of
from bridge.commits.target_database import Target
from bridge.core.errors import UsageError
from bridge.database import targets
from bridge.destinations.kinds import is_library
from bridge.destinations.options import TableOptions
from bridge.ledger import restoring
from bridge.ledger.ledger import Ledger, job_of
from bridge.warehouses.library.client import LibraryTable


def examine(name: str, ledger: Ledger | None) -> str:
    if is_library(name):
        return examine_library(name, "any", TableOptions())[0]
    target = Target(name)
    grant_checks.require_for_receipts(target.database)
    target.identify()
    if not ledger:
        return target.database.name
    return f"{target.database.name}{_compare(target, ledger)}"


def examine_library(name: str, table: str, options: TableOptions) -> tuple[str, bool]:
    """Where the target is, and whether it has the table."""
    there = LibraryTable(name, options.schema, table)
    there.call("hold")
    found = there.call("read", modes.named(options.mode).effect, options.new_columns == "add")
    return there.place.location, found is not None


def _compare(target: Target, ledger: Ledger) -> str:
    with ledger.database.transaction(reading=True) as connection:
        latest = [(row, job_of(connection, row.id)) for row in restoring.latest_in(connection, target.name)]
        if not latest:
            return ", with no import yet"
        elsewhere = [row for row, job in latest if job.commit.target_id != target.id]
        if running := [row.id for row in elsewhere if row.finished_at is None]:
            raise UsageError(
                f"{target.database.name} is another database than the one that import {running[0]} runs in; "
                f"give {targets.variable_of(target.name)} the caller's URL"
            )
        if latest[0][0] in elsewhere:
            return f", which is another database than the one that import {latest[0][0].id} last loaded"
        differences = []
        for key, job in {row.key: job for row, job in latest if row not in elsewhere}.items():
            differences += restoring.find_differences(connection, key, commit_of(job.commit).receipts)
        if losses := restoring.account_of_losses(connection, differences):
            raise UsageError(losses)
    return ""
