"""Ends attempts whose destination commits before the ledger does. Each function takes the import locked.

Such an attempt is never ended until its fate is known: it has a receipt, it was fenced, or its worker saw it
fail before its commit. So only a running chunk can have rows in a target that the ledger does not know of.
"""

import sqlalchemy as sa

from bridge.commits.base import Receipts
from bridge.commits.kinds import commit_of
from bridge.core.interruptions import Unavailable
from bridge.core.outcome import Outcome
from bridge.ledger import attempts, completion, history, saves
from bridge.ledger.attempts import Claim
from bridge.ledger.ledger import Ledger, job_of
from bridge.ledger.record import ImportRecord, Step
from bridge.ledger.schema import chunks, imports
from bridge.ledger.schema import history as entries


def find_unfinished(connection: sa.Connection, key: str) -> list[str]:
    """The destination's imports that may have such attempts, oldest first."""
    query = sa.select(entries.c.import_id).join(imports, imports.c.id == entries.c.import_id)
    query = query.where(entries.c.destination == key, entries.c.open == sa.true())
    query = query.where(imports.c.finished_at.is_(None), imports.c.has_receipts)
    return list(connection.scalars(query.order_by(entries.c.position)))


def in_doubt(connection: sa.Connection, record: ImportRecord) -> list[Claim]:
    """The attempts that may have committed, or may yet. It needs no lock."""
    if not record.has_receipts:
        return []
    running = sa.select(chunks.c.number, chunks.c.token, chunks.c.attempts, chunks.c.rows).where(
        record.own_chunks, chunks.c.state == "running", chunks.c.number >= int(Step.PUBLISH)
    )
    return [Claim(record.id, *row) for row in connection.execute(running)]


def receipts_of(connection: sa.Connection, record: ImportRecord) -> Receipts:
    return commit_of(job_of(connection, record.id).commit).receipts


def replay(connection: sa.Connection, record: ImportRecord, claim: Claim, outcome: Outcome) -> None:
    if attempts.lease_of(connection, claim) is None:
        return
    if outcome.leaves_rows:
        attempts.save(connection, record, claim, outcome)
    else:
        attempts.record_rejects(connection, record.id, claim.number, outcome.rejects)
        attempts.finish(connection, record, claim, outcome)


def catch_up_saves(ledger: Ledger, record: ImportRecord, claim: Claim, receipts: Receipts) -> None:
    """Give the ledger exactly the saves that the target has, as either may have been restored.

    Unlike the others, it locks the import itself.
    """
    if not record.has_receipts:
        return
    with ledger.locked(record.id) as (connection, record):
        known = saves.count(connection, record.id, claim.number)
        if known and receipts.find_save(record.id, claim.number, known) is None:
            saves.forget(connection, record, claim.number)
            known = 0
        while outcome := receipts.find_save(record.id, claim.number, known + 1):
            attempts.save(connection, record, claim, outcome)
            known += 1


def settle(connection: sa.Connection, record: ImportRecord, receipts: Receipts | None = None) -> None:
    """Each chunk in hand is marked done if it has committed, and is otherwise fenced and put back."""
    if not (claims := in_doubt(connection, record)):
        return
    receipts = receipts or receipts_of(connection, record)
    outcomes = [receipts.settle(record.id, claim.number, claim.token) for claim in claims]
    for claim, outcome in zip(claims, outcomes, strict=True):
        if outcome is not None:
            replay(connection, record, claim, outcome)
        if outcome is None or outcome.leaves_rows:
            attempts.give_back(connection, claim)
    completion.advance(connection, record)


def abandon(connection: sa.Connection, record: ImportRecord) -> None:
    """The same for an import that is given up, whose target may be gone for good."""
    try:
        settle(connection, record)
    except Unavailable as error:
        for claim in in_doubt(connection, record):
            attempts.give_back(connection, claim)
        history.update(connection, record.id, landed=True)  # so that its source is not loaded on top
        completion.warn(connection, record, f"its last chunks may have landed uncounted, as {error}")
        completion.advance(connection, record)
