"""A SQL target's own proof of what each import wrote there."""

import contextlib
from collections.abc import Callable, Collection
from typing import Any

import sqlalchemy as sa

from bridge.commits import outcomes
from bridge.commits.base import Attempt, Receipts, ReceiptTotals, SourceClaim
from bridge.commits.target_database import Target
from bridge.commits.target_schema import imports, receipts, sources
from bridge.core.errors import SourceError
from bridge.core.interruptions import Blocked, Fenced, Unavailable
from bridge.core.outcome import Outcome
from bridge.database.blobs import numbered_parts

_IS_RECEIPT = receipts.c.number.is_not(None) & (receipts.c.part == 0)
_PARTS_TO_A_SAVE = 1000  # the saves of a chunk have the parts below zero
_OWN = receipts.c.import_id == imports.c.import_id
_COUNT = sa.select(sa.func.count()).where(_OWN, _IS_RECEIPT).scalar_subquery()
_SUM_DONE = sa.func.coalesce(sa.func.sum(receipts.c.rows_done), 0)
_ROWS_DONE = sa.select(_SUM_DONE).where(_OWN, receipts.c.part <= 0).scalar_subquery()
_IS_OPEN = (imports.c.import_id == sa.bindparam("id")) & imports.c.receipts.is_(None)
_GIVEN = [column for column in receipts.c if column is not receipts.c.import_id]
_WRITE = (
    receipts.insert()
    .from_select(
        [receipts.c.import_id, *_GIVEN],
        sa.select(imports.c.import_id, *(sa.bindparam(f"its_{c.name}", type_=c.type) for c in _GIVEN)).where(
            _IS_OPEN
        ),
    )
    .execution_options(preserve_rowcount=True)
)
_OF_IMPORT = receipts.c.import_id == sa.bindparam("id")
_IS_PART = receipts.c.part == sa.bindparam("its_part")
_UNFENCE = receipts.delete().where(_OF_IMPORT, receipts.c.token == sa.bindparam("its_token"), _IS_PART)
_TOUCH = (
    receipts.update()
    .where(_OF_IMPORT, receipts.c.number == sa.bindparam("its_number"), _IS_PART)
    .values(rows_done=receipts.c.rows_done)
)


def _first_part(save: int) -> int:
    return -save * _PARTS_TO_A_SAVE


class SqlReceipts(Receipts):
    show_restores = True

    def __init__(self, target: Target) -> None:
        self._target = target
        self._source: str | None = None  # the one last asked about, and the imports that had claimed it
        self._claimants: set[str] = set()

    def open(self, connection: sa.Connection, import_id: str, key: str) -> None:
        connection.execute(imports.delete().where(imports.c.import_id == import_id))  # of an earlier try
        connection.execute(imports.insert(), {"import_id": import_id, "destination": key})
        if self._source:
            self._claim(connection, self._source, import_id)

    def _claim(self, connection: sa.Connection, source: str, import_id: str) -> None:
        for claim in self._claims(connection, source):
            if claim.import_id not in {*self._claimants, import_id}:
                raise SourceError(
                    f"import {claim.import_id} of another ledger has just begun to load this source"
                )
        connection.execute(sources.delete().filter_by(source=source, import_id=import_id))
        connection.execute(sources.insert(), {"source": source, "import_id": import_id})

    def find_claims(self, source: str) -> list[SourceClaim]:
        found = []
        with self._target.transaction(reading=True) as connection:
            if sa.inspect(connection).has_table(sources.name):  # a preview does not make it
                found = self._claims(connection, source)
        self._source, self._claimants = source, {claim.import_id for claim in found}
        return found

    def _claims(self, connection: sa.Connection, source: str) -> list[SourceClaim]:
        query = sa.select(imports.c.import_id, imports.c.rows_done).where(
            sources.c.source == source,
            sources.c.import_id == imports.c.import_id,
            imports.c.removed_by.is_(None),
            imports.c.rows_done.is_(None) | (imports.c.rows_done > 0),
        )
        return [SourceClaim(each, rows is not None, rows or 0) for each, rows in connection.execute(query)]

    def find_imports(self, key: str) -> list[str]:
        totals = self.totals(key)
        return [import_id for import_id, each in totals.items() if each.rows_done and not each.removed_by]

    def write(self, connection: sa.Connection, attempt: Attempt, outcome: Outcome, rows: int) -> None:
        """In the transaction that holds the chunk, which had so many rows."""
        self.write_with(lambda *insert: connection.execute(*insert).rowcount, attempt, outcome, rows)

    def write_with(
        self,
        run: Callable[[sa.UpdateBase, dict[str, Any]], int],
        attempt: Attempt,
        outcome: Outcome,
        rows: int,
    ) -> None:
        """The same on a connection that is not ours. `run` gives the number of rows that it matched."""

        def change(statement: sa.UpdateBase, **values: object) -> None:
            given = {"id": attempt.import_id} | {f"its_{name}": value for name, value in values.items()}
            try:
                matched = run(statement, given)
            except sa.exc.IntegrityError:
                raise Fenced from None
            if not matched:
                raise self._not_open()

        first_part, rows_done = 0, outcome.rows_done(rows)
        if outcome.progress and outcome.progress.number > 1:  # a restore may have taken the save before it
            change(_TOUCH, number=attempt.number, part=_first_part(outcome.progress.number - 1))
        if outcome.progress and outcome.leaves_rows:
            first_part = _first_part(outcome.progress.number)
            # It holds the key of the attempt's fence until its commit, and leaves that free for the next.
            change(_WRITE, token=attempt.token, part=0, number=None, rows_done=None, outcome=None)
            change(_UNFENCE, token=attempt.token, part=0)
        for part, piece in numbered_parts(outcomes.pack(outcome)):
            own = {"token": attempt.token, "number": attempt.number, "rows_done": rows_done}
            change(_WRITE, **own, part=first_part + part, outcome=piece)
            rows_done = 0  # counted once

    def require_open(self, connection: sa.Connection, import_id: str) -> None:
        if connection.scalar(sa.select(imports.c.import_id).where(_IS_OPEN), {"id": import_id}) is None:
            raise self._not_open()

    def any_rows_done(self, connection: sa.Connection, import_id: str) -> bool:
        some = sa.select(receipts.c.number).where(receipts.c.import_id == import_id, receipts.c.rows_done > 0)
        return connection.scalar(some.limit(1)) is not None

    def find(self, import_id: str, number: int) -> Outcome | None:
        return self._read(import_id, number, receipts.c.part >= 0)

    def find_save(self, import_id: str, number: int, save: int) -> Outcome | None:
        return self._read(
            import_id, number, receipts.c.part.between(_first_part(save), _first_part(save - 1) - 1)
        )

    def _read(self, import_id: str, number: int, parts: sa.ColumnElement[bool]) -> Outcome | None:
        query = sa.select(receipts.c.outcome).filter_by(import_id=import_id, number=number).where(parts)
        with self._target.transaction(reading=True) as connection:
            data = b"".join(connection.scalars(query.order_by(receipts.c.part)))
        if not data:
            return None
        return outcomes.unpack(data)

    def settle(self, import_id: str, number: int, token: str) -> Outcome | None:
        with self._target.transaction() as connection:
            self._target.database.dialect.evict(connection, token)
            with contextlib.suppress(sa.exc.IntegrityError), connection.begin_nested():
                connection.execute(receipts.insert(), {"import_id": import_id, "token": token, "part": 0})
            lowest = sa.select(sa.func.min(receipts.c.part)).filter_by(import_id=import_id, number=number)
            saves = -(connection.scalar(lowest) or 0) // _PARTS_TO_A_SAVE
        outcome = self.find(import_id, number)
        if outcome is None and saves:
            return self.find_save(import_id, number, saves)
        return outcome

    def totals(self, key: str) -> dict[str, ReceiptTotals]:
        if self._target.id is None:
            return {}
        query = sa.select(
            imports.c.import_id,
            sa.func.coalesce(imports.c.receipts, _COUNT),
            sa.func.coalesce(imports.c.rows_done, _ROWS_DONE),
            imports.c.removed_by,
        ).where(imports.c.destination == key)
        with self._target.transaction(reading=True) as connection:
            found = connection.execute(query)
            return {each: ReceiptTotals(count, int(rows), cause) for each, count, rows, cause in found}

    def require_all(self, import_id: str, chunks: int) -> None:
        query = sa.select(sa.func.coalesce(imports.c.receipts, _COUNT)).where(
            imports.c.import_id == import_id
        )
        with self._target.transaction(reading=True) as connection:
            count = connection.scalar(query.select_from(imports))
        if count is None:
            raise Unavailable(self._target.name, "no longer knows this import")
        if count < chunks:
            raise Blocked("a new look at its target, which has lost chunks")

    def rows_by_chunk(self, import_id: str) -> dict[int, int]:
        query = sa.select(receipts.c.number, _SUM_DONE).filter_by(import_id=import_id)
        query = query.where(receipts.c.number.is_not(None), receipts.c.part <= 0).group_by(receipts.c.number)
        has_receipt = sa.func.max(receipts.c.part) == 0
        with self._target.transaction(reading=True) as connection:
            return {number: int(rows) for number, rows in connection.execute(query.having(has_receipt))}

    def mark_removed(self, ids: Collection[str], cause: str, within: sa.Connection | None = None) -> None:
        one = imports.update().where(imports.c.import_id == sa.bindparam("id")).values(removed_by=cause)
        values = [{"id": import_id} for import_id in ids]
        if within is not None:
            within.execute(one, values)
            return
        with self._target.transaction() as connection:
            connection.execute(one, values)

    def close(self, import_id: str) -> None:
        closing = imports.update().where(_IS_OPEN).values(receipts=_COUNT, rows_done=_ROWS_DONE)
        with self._target.transaction() as connection:
            connection.execute(closing, {"id": import_id})

    def prune(self, import_id: str) -> None:
        self.close(import_id)  # and committed, before the fences go
        with self._target.transaction() as connection:
            connection.execute(receipts.delete().filter_by(import_id=import_id))

    def _not_open(self) -> Unavailable:
        trouble = "has no place for this import: it was restored from a backup, or is a copy of the caller's"
        return Unavailable(self._target.name, trouble)
