"""How many rows an import would insert, update, delete and skip. It keeps a few bytes for each key."""

import collections
import datetime as dt
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from bridge import modes
from bridge.core.actions import Action
from bridge.core.outcome import Outcome
from bridge.tables.batch import Batch
from bridge.warehouses.lookup import Lookup, Match
from bridge.warehouses.plan import LoadPlan

Fate = Literal["inserted", "updated", "unchanged", "deleted", "skipped"]


def _moment(text: str) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC)


_SORTABLE: dict[str, Callable[[str], Any]] = {
    "integer": int,
    "decimal": Decimal,
    "float": float,
    "timestamp": _moment,
}


class _Row(NamedTuple):
    position: int
    key: int  # a hash
    action: Action
    order: Any
    match: Match | None


class _Winner(NamedTuple):
    fate: Fate
    order: Any
    rows: int  # that are done if it wins: without `order_by`, the writes since the key's last delete


class Counts:
    def __init__(self, plan: LoadPlan, lookup: Lookup | None) -> None:
        self._plan, self._lookup = plan, lookup
        self._mode = modes.named(plan.mode)
        self._good = self._keys_kept = 0
        self._winners: dict[int, _Winner] = {}
        self._staying: set[int] = set()  # the keys of the slice that the source has too

    def add(self, batches: list[Batch]) -> None:
        """Those of one chunk. Chunks come in the source's order."""
        for batch in batches:
            if batch.action is Action.KEEP:
                self._keys_kept += len(batch)
            else:
                self._good += len(batch)
        if self._plan.key:
            for row in sorted(row for batch in batches for row in self._rows_of(batch)):
                self._weigh(row)

    def check_source(self, rows_rejected: int) -> None:
        """Raises `CheckFailed` if the mode would refuse to publish."""
        rows, without_key = self._good + rows_rejected, rows_rejected - self._keys_kept
        self._mode.check_source(rows, without_key, allow_empty=self._plan.allow_empty)

    def totals(self) -> Outcome:
        outcome = Outcome(inserted=self._good)
        if self._plan.key:
            fates = collections.Counter(winner.fate for winner in self._winners.values())
            done = sum(winner.rows for winner in self._winners.values() if winner.fate != "skipped")
            outcome = Outcome(
                skipped=self._good - done,
                inserted=fates["inserted"],
                updated=fates["updated"],
                deleted=fates["deleted"],
            )
        if self._lookup and self._mode.effect.clears and (self._good or self._plan.allow_empty):
            outcome.deleted = self._lookup.count_slice() - len(self._staying)
        return outcome

    def _rows_of(self, batch: Batch) -> list[_Row]:
        matches: Mapping[int, Match] = {}
        if self._lookup:
            matches = self._lookup.match(batch)
        keys = zip(*(batch.data.column(name).to_pylist() for name in self._plan.key), strict=True)
        orders: list[Any] = [None] * len(batch)
        for column in batch.columns:
            if column.name == self._plan.order_by:
                read = column.labels.index if column.labels else _SORTABLE.get(column.family, str)
                orders = [text and read(text) for text in batch.data.column(column.name).to_pylist()]
        cells = zip(batch.positions.to_pylist(), keys, orders, strict=True)
        return [
            _Row(position, hash(key), batch.action, order, matches.get(index))
            for index, (position, key, order) in enumerate(cells)
        ]

    def _weigh(self, row: _Row) -> None:
        if row.match and row.match.is_in_slice and self._mode.effect.clears:
            self._staying.add(row.key)
        if row.action is Action.KEEP:
            return
        earlier, rows = self._winners.get(row.key), 1
        if earlier and row.order is not None and earlier.order is not None and row.order < earlier.order:
            return
        follows_a_write = earlier and earlier.fate not in ("deleted", "skipped")
        if earlier and follows_a_write and row.action is Action.WRITE and not self._plan.order_by:
            rows += earlier.rows
        self._winners[row.key] = _Winner(self._fate(row), row.order, rows)

    def _fate(self, row: _Row) -> Fate:
        if row.match and row.match.is_newer:
            return "skipped"
        if row.action is Action.DELETE:
            if row.match and row.match.is_in_slice:
                return "deleted"
            return "skipped"
        if row.match is None:
            return "inserted"
        if self._mode.effect.clears and not row.match.differs:
            return "unchanged"
        return "updated"
