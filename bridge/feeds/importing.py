"""How a feed asks about imports. Loading itself is `submit`, as for any other caller."""

import dataclasses

from bridge.client.import_handle import Import
from bridge.client.previewing import Sample, foresee
from bridge.client.request import Request
from bridge.coordination.backend import load_backend
from bridge.core.report import Report
from bridge.ledger import feeds
from bridge.ledger.ledger import Ledger
from bridge.sources.opening import open_source


def import_with_same_rows(source: object, request: Request) -> str | None:
    """The import that has loaded this source already, if there is one. Nothing is written."""
    opened = open_source(source, request.reading, request.options.storage_options)
    # With `if_changed`, an old upsert counts as loaded although later files have written over it.
    prospect = foresee(dataclasses.replace(request, if_changed="refuse"), Sample(opened, 0))
    if prospect.outcome == "already_loaded":
        return prospect.import_id
    return None


def attach(ledger: Ledger, import_id: str) -> Import:
    """A handle whose `wait` sends lost tickets again, for an import that an earlier poll began."""
    record = ledger.read(import_id)
    backend = load_backend(record.backend, ledger.settings)
    backend.follow(record.route)
    return Import(ledger, import_id, backend)


def was_interrupted(ledger: Ledger, report: Report) -> bool:
    """Whether it stopped for a reason that lies neither in the file nor in the settings."""
    if report.state == "cancelled":
        return False
    if report.stalled:
        return True
    return report.state == "failed" and feeds.failed_in_outage(ledger, report.id)
