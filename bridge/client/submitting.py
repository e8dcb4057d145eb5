"""From a request to a running import: read, cut, stage, and only then decide and dispatch."""

import contextlib
import functools
import logging
from collections.abc import Callable, Generator

from bridge.client.admitting import Admission
from bridge.client.import_handle import Import
from bridge.client.refusing import name_of, record_refusal
from bridge.client.request import Request
from bridge.coordination import pruning
from bridge.coordination.unused_tables import drop_unused_table
from bridge.core import telemetry, watch
from bridge.core.errors import BridgeError, SourceError, UsageError
from bridge.core.interruptions import Blocked
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.core.threads import Stage
from bridge.ledger import lifecycle
from bridge.ledger.ledger import Ledger
from bridge.ledger.queries import left_by
from bridge.ledger.staging import Stager, require_staging
from bridge.sources.base import Source
from bridge.sources.chunking import Cutter, cut
from bridge.sources.locations import NotThere
from bridge.sources.opening import open_source

log = logging.getLogger("bridge")


def submit(source: object, request: Request) -> Import:
    with contextlib.closing(request.backend):
        opened = _open(source, request)
        request.planner.commit.warm_up()
        request.backend.check()
        ledger = Ledger(request.settings)
        admission = _stage_and_admit(ledger, opened, request)
        for old in admission.superseded:
            with _left_for_prune():
                pruning.drop_staged(ledger, old)
        run = Import(ledger, admission.record.id, request.backend, admission.already_loaded)
        if admission.record.finished_at is None:
            run._start()
        else:
            drop_unused_table(ledger, run.id)
        return run


def refused(source: object, request: Request, reason: str) -> SourceError:
    """For a caller that has its own reason. It goes on record, and to `on_failure`, as any refusal does."""
    ledger, refusal = Ledger(request.settings), SourceError(reason)
    record_refusal(ledger, _begin(ledger, name_of(source), request).id, request, refusal)
    return refusal


def _open(source: object, request: Request) -> Source:
    try:
        return open_source(source, request.reading, request.options.storage_options)
    except SourceError as refusal:
        with contextlib.suppress(BridgeError):  # it is told even if it cannot be recorded
            ledger = Ledger(request.settings)
            # A task whose file has gone goes on with the import that it staged earlier.
            if not (isinstance(refusal, NotThere) and request.origin and left_by(ledger, request.origin)):
                record_refusal(ledger, _begin(ledger, name_of(source), request).id, request, refusal)
        raise


def _begin(ledger: Ledger, source_name: str, request: Request) -> Stager:
    return Stager(
        ledger,
        request.limits,
        source=source_name,
        destination=request.planner.name,
        commit=request.planner.commit.plan,
        backend=request.backend.name,
        route=request.backend.route,
        origin=request.origin,
        params=request.options.params,
        options=request.given,
        idempotency_key=request.options.idempotency_key,
    )


def _stage_and_admit(ledger: Ledger, source: Source, request: Request) -> Admission:
    stager = _begin(ledger, source.name, request)
    patiently = functools.partial(_patiently, ledger, stager.id)
    admission = Admission(ledger, request, source, stager)
    is_kept, lease = False, ledger.lease_seconds
    try:
        with (
            telemetry.span("bridge.import", {"import_id": stager.id}),
            watch.renewing(lambda: lifecycle.keep_caller_alive(ledger, stager.id, lease), lease),
            contextlib.ExitStack() as resources,
        ):
            patiently(lambda: admission.inspect(resources))
            with contextlib.closing(_observed(source, request, admission)) as batches:
                cutter = Cutter(request.options.chunk_size, request.reading, source.has_more_rows_than)
                stager.write(cutter.cut(batches))
            if cutter.has_shrunk:
                stager.rewrite(lambda chunks: cut(chunks, cutter.size, request.reading))
            admission.chunk_size = cutter.size
            patiently(admission.decide)
        is_kept = admission.record.id == stager.id
    except (SourceError, UsageError) as refusal:
        with _left_for_prune():
            if is_kept := ledger.read(stager.id).state == "staging":  # and not cancelled
                record_refusal(ledger, stager.id, request, refusal)
        raise
    finally:
        if not is_kept:
            with _left_for_prune():
                pruning.discard_unsealed(ledger, stager.id)
    return admission


def _observed(source: Source, request: Request, admission: Admission) -> Generator[Rows | Reject, None, None]:
    """A batch is seen while the next ones are read, except the first, which may get the source refused."""

    def observe(rows: Rows) -> None:
        request.planner.observe(source, rows)
        hashing.put(rows)  # afterwards, so that it meets no row past a limit

    with Stage(admission.hash, "bridge-hashing") as hashing, Stage(observe, "bridge-observing") as observing:
        is_first = True
        for item in admission.items:
            if isinstance(item, Rows):
                observing.put(item)
                if is_first:
                    observing.catch_up()
                    is_first = False
            yield item


def _patiently(ledger: Ledger, import_id: str, step: Callable[[], None]) -> None:
    """Take the step once its destination is not locked. Until then `fanout status` tells why it waits."""
    said = None
    while True:
        try:
            step()
            break
        except Blocked as blocked:
            if said != str(blocked):
                log.warning("import %s is waiting for %s", import_id, said := str(blocked))
            with ledger.locked(import_id) as (connection, record):
                require_staging(record).update(connection, waiting_for=said)
    if said:
        with ledger.locked(import_id) as (connection, record):
            if record.state == "staging":
                record.update(connection, waiting_for=None)


def _left_for_prune() -> contextlib.AbstractContextManager[None]:
    return contextlib.suppress(BridgeError)
