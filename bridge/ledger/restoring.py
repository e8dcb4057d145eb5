"""Brings a destination's history in line with what its target holds, as after a restore from a backup."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa
from msgspec import structs

from bridge.commits.base import Receipts, ReceiptTotals
from bridge.imports.entries import GONE, LOST, UNDONE
from bridge.ledger import completion, history, lifecycle, saves
from bridge.ledger.ledger import job_of
from bridge.ledger.record import ImportRecord, Step
from bridge.ledger.schema import Row, chunks, imports, rejects
from bridge.ledger.schema import history as entries

_MOST_EXAMINED = 200
_MOST_NAMED = 20
_RESTORED = "its target was restored from a backup"


@dataclass(frozen=True)
class Difference:
    import_id: str
    recorded: str | None  # why the history says that its rows are gone
    found: str | None  # why they are
    totals: ReceiptTotals | None
    is_short: bool  # the target lacks some of its receipts

    @property
    def is_loss(self) -> bool:
        return not self.recorded and (self.found == LOST or (self.is_short and not self.found))


def latest_in(connection: sa.Connection, target: str) -> list[Row]:
    """`id`, `finished_at` and `key` of the target's latest imports, newest first."""
    query = sa.select(imports.c.id, imports.c.finished_at, entries.c.destination.label("key"))
    is_there = imports.c.has_receipts & imports.c.destination.iendswith(f" in {target}", autoescape=True)
    query = query.join(entries, imports.c.id == entries.c.import_id).where(is_there)
    return list(connection.execute(query.order_by(entries.c.position.desc()).limit(_MOST_EXAMINED)))


def find_differences(connection: sa.Connection, key: str, receipts: Receipts) -> list[Difference]:
    """The imports of this destination on which its history and its receipts disagree, oldest first."""
    if not receipts.show_restores:
        return []
    rows = _read_history(connection, key)  # first, since a target is never behind the ledger by itself
    totals_by_import = receipts.totals(key)
    differences = []
    for row in rows:
        each = _compare(row, totals_by_import.get(row.import_id))
        if each.found != each.recorded or (each.is_short and not each.found):
            differences.append(each)
    return differences


def _read_history(connection: sa.Connection, key: str) -> list[Row]:
    counts = ("needs_publish", "published", "chunks_done")
    query = sa.select(entries.c.import_id, entries.c.removed_by, *(imports.c[name] for name in counts))
    query = query.join(imports, imports.c.id == entries.c.import_id).where(entries.c.destination == key)
    return list(connection.execute(query.order_by(entries.c.position)))


def _compare(row: Row, totals: ReceiptTotals | None) -> Difference:
    recorded = None
    if row.removed_by in GONE:
        recorded = row.removed_by
    if totals is None:
        return Difference(row.import_id, recorded, LOST, totals, is_short=False)
    if row.needs_publish:  # which leaves one more receipt, and without that one no row has landed
        is_short = totals.receipts < row.chunks_done + row.published
        is_lost = is_short and row.published
    else:
        is_short = totals.receipts < row.chunks_done
        is_lost = is_short and not totals.rows_done
    if is_lost:
        return Difference(row.import_id, recorded, LOST, totals, is_short)
    return Difference(row.import_id, recorded, totals.removed_by, totals, is_short)


def account_of_losses(connection: sa.Connection, found: list[Difference]) -> str | None:
    """It leaves out the imports that are still running, which see to it themselves or fail."""
    lost = [each.import_id for each in found if each.is_loss]
    if not lost:
        return None
    query = sa.select(imports.c.id, imports.c.source).where(
        imports.c.id.in_(lost[:_MOST_NAMED]), imports.c.has_landed, imports.c.finished_at.is_not(None)
    )
    named = [f"{row.source} ({row.id})" for row in connection.execute(query.order_by(imports.c.created_at))]
    if not named:
        return None
    more = ""
    if len(lost) > _MOST_NAMED:
        more = f" and {len(lost) - _MOST_NAMED:,} later imports"
    return (
        f"the target was restored from a backup that lacks rows of {', '.join(named)}{more}; "
        "each loads again when its source is run again"
    )


def mark_gone(connection: sa.Connection, record: ImportRecord, cause: str) -> None:
    """Call it for newer imports first."""
    if cause in (LOST, UNDONE):  # what it had replaced is back
        connection.execute(entries.update().where(entries.c.removed_by == record.id).values(removed_by=None))
    history.update(connection, record.id, removed_by=cause)
    if record.finished_at is None:
        lifecycle.end_now(connection, record, GONE[cause], "failed")
    if cause in (LOST, UNDONE):
        completion.warn(connection, record, GONE[cause])


def mark_back(connection: sa.Connection, record: ImportRecord, was: str) -> None:
    """Call it for older imports first."""
    history.update(connection, record.id, removed_by=None)
    if record.has_landed:
        history.mark_landed(connection, record.id)
    completion.warn(connection, record, f"its rows are back, as {_RESTORED}")
    if was == UNDONE and record.state != "succeeded":
        set_needs_source(connection, record, True)


def rewind(
    connection: sa.Connection, record: ImportRecord, totals: ReceiptTotals, rows_by_chunk: Mapping[int, int]
) -> None:
    """The chunks that have lost their receipts are to be written again. None of it is running."""
    if record.pruned:
        record.update(connection, chunks_done=totals.receipts, rows_done=totals.rows_done)
    else:
        _put_back_chunks(connection, record, rows_by_chunk)
    if record.finished_at is None:
        completion.warn(connection, record, f"{_RESTORED}, so some chunks were written again")
        completion.advance(connection, record)
        return
    if record.state == "succeeded":
        set_needs_source(connection, record, True)
    error = f"{_RESTORED}, which has {record.rows_done:,} of its rows; run its source again"
    record.update(connection, state="failed", error=error)
    history.update(connection, record.id, open=True, doubt=None)


def needs_source(connection: sa.Connection, import_id: str) -> bool:
    return job_of(connection, import_id).needs_source


def chunks_of_rows(connection: sa.Connection, record: ImportRecord) -> list[Row]:
    """The `rows` and `state` of each, in order."""
    query = sa.select(chunks.c.rows, chunks.c.state).where(record.own_chunks, chunks.c.number >= 0)
    return list(connection.execute(query.order_by(chunks.c.number)))


def set_needs_source(connection: sa.Connection, record: ImportRecord, value: bool) -> None:
    record.update(connection, job=structs.replace(job_of(connection, record.id), needs_source=value))


def _put_back_chunks(connection: sa.Connection, record: ImportRecord, kept: Mapping[int, int]) -> None:
    of_rows = (chunks.c.number >= 0) & (chunks.c.state == "done")
    done = connection.execute(sa.select(chunks).where(record.own_chunks, of_rows)).all()
    lost = [{"chunk": row.number} for row in done if row.number not in kept]
    still = [row for row in done if row.number in kept]
    own = chunks.update().where(record.own_chunks).values(attempts=0, due_at=0, rows_rejected=0, result=None)
    own_rejects = rejects.c.import_id == record.id
    for which, state in ((lost, "waiting"), ([{"chunk": int(Step.PUBLISH)}], "cleared")):
        if numbers := [{"lost": each["chunk"]} for each in which]:
            one = sa.bindparam("lost", type_=sa.Integer)
            connection.execute(own.where(chunks.c.number == one).values(state=state), numbers)
            connection.execute(rejects.delete().where(own_rejects, rejects.c.chunk == one), numbers)
    saves.forget_unfinished(connection, record)
    rows_done = sum(kept[row.number] for row in still)
    rows_rejected = connection.execute(sa.select(sa.func.count()).where(own_rejects)).scalar_one()
    rows_left = sum(
        connection.scalars(sa.select(chunks.c.rows).where(record.own_chunks, chunks.c.state != "done"))
    )
    record.update(
        connection,
        chunks_done=len(still),
        rows_done=rows_done,
        rows_rejected=rows_rejected,
        rows_skipped=record.rows - rows_left - rows_done - rows_rejected,
        published=False,
        rows_inserted=0 if record.needs_publish else min(record.rows_inserted, rows_done),
        rows_updated=0,
        rows_deleted=0,
    )
