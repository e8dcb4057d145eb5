"""What a preview asks of a table, by reading alone."""

from typing import NamedTuple, Protocol

from bridge.tables.batch import Batch


class Match(NamedTuple):
    """The table's row with the key of a source's row."""

    is_in_slice: bool
    is_newer: bool  # by `order_by`
    differs: bool  # asked only for a mode that writes no unchanged row


class Lookup(Protocol):
    def count_slice(self) -> int: ...

    def match(self, batch: Batch) -> dict[int, Match]:
        """By the index of each row whose key the table has."""
