"""A table as the pages show it."""

from collections.abc import Collection
from datetime import UTC, date, datetime

from bridge.ledger import listings
from bridge.web import days
from bridge.web.places import places_of
from bridge.web.records import Record, last_success, note_emptied
from bridge.web.visitor import Visitor

MOST_IMPORTS = 500


class TableView:
    """Of its latest `most` imports, those that the visitor may see. `names` are all that reach the table."""

    def __init__(self, visitor: Visitor, names: Collection[str], most: int = MOST_IMPORTS) -> None:
        ledger = visitor.ledger
        rows = listings.newest(ledger, most, listings.Filter(names))
        self.is_cut = len(rows) == most
        self.records = list(filter(visitor.may_see, map(Record, rows)))
        note_emptied(ledger, self.records)
        self.places = places_of(self.records)
        self.parts = days.parts_of(self.records, self.places)
        self.last_success = last_success(ledger, names)
        if self.last_success and not visitor.may_see(self.last_success):
            self.last_success = None
        if self.records:
            today = datetime.fromtimestamp(rows[0].now, UTC).date()
            oldest_day = self.places[self.records[-1].id].day if self.is_cut else None
            self.parts = days.in_order(self.parts + days.gaps_in(self.places, today, oldest_day or date.min))

    @property
    def days_lacking(self) -> int:
        return sum(part.days for part in self.parts if part.state in days.LACKING)

    @property
    def is_overdue(self) -> bool:
        """Its latest days have no import."""
        return not self.parts[0].records

    @property
    def unfinished(self) -> list[Record]:
        """The imports that are at work, or have stopped with none after them in their day or slice."""
        latest = [part.records[0] for part in self.parts if part.records]
        return [record for record in latest if record.state != "succeeded" and not record.removed]
