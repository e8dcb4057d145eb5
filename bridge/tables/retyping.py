"""Which columns of an existing table an import may give another type, and which it does."""

from collections.abc import Callable, Collection, Mapping

from bridge.core.rows import Rows
from bridge.tables import shapes
from bridge.tables.columns import Column, Table
from bridge.tables.memory import Memory
from bridge.tables.options import ColumnOptions
from bridge.tables.shaping import Offer
from bridge.tables.widening import Extremes


class Retyping:
    def __init__(self, options: ColumnOptions, *, is_possible: bool) -> None:
        self._options = options
        # Only a worker sees a transform's values.
        self._is_allowed = is_possible and options.new_types != "reject" and not options.transform
        self._guesses: Collection[tuple[str, str]] = ()
        self._extremes: dict[str, Extremes] = {}  # by the source's names
        self._open: set[str] = set()  # the columns that are profiled as those of a new table are

    def remember(self, memory: Memory) -> None:
        self._guesses = memory.guessed_types()

    def watch(self, source_name: str, column: Column) -> bool:
        """Before its first cell is seen. True if the column has been empty so far, and its type is open."""
        if not self._is_allowed:
            return False
        if self._is_guessed(column) and column.family == "text":
            self._open.add(column.name)
            return True
        if column.can_widen and (self._is_guessed(column) or self._options.new_types == "widen"):
            self._extremes[source_name] = Extremes(source_name, column, list(self._options.nulls or ()))
        return False

    def observe(self, rows: Rows, records: shapes.ByShape) -> None:
        for name, extremes in self._extremes.items():
            if not shapes.has_records(rows) and name in rows.data.column_names:
                extremes.observe(rows, None)
            for each in records.values():
                extremes.observe(rows, each)

    def wider_types(
        self, table: Table, offer: Offer, matched: Mapping[str, Column], is_empty: Callable[[Column], bool]
    ) -> dict[str, str]:
        """By column, as `types` spells them."""
        keys = {name for key in (table.primary_key, *table.unique_keys) for name in key}
        wider = {}
        for name, column in matched.items():
            extremes = self._extremes.get(offer.sources.get(name, ""))
            # A stray 10.5 among ids is likelier a fault than a new kind of key.
            is_ours = self._is_guessed(column) and column.name not in keys
            type_name = None
            if extremes and column.can_widen and (is_ours or self._options.new_types == "widen"):
                type_name = extremes.wider_type(offer.decider(name).reading(name, column.family))
            elif is_ours and column.name in self._open and offer.has_values(name) and is_empty(column):
                type_name = offer.new_type(name)
            if type_name and type_name != "text":
                wider[column.name] = type_name
        return wider

    def guesses_after(
        self, table: Table, offer: Offer, matched: Mapping[str, Column], new: Collection[str]
    ) -> dict[str, str]:
        """The type of each column that a later import may change unasked. This one typed those in `new`."""
        offered = {column.name: name for name, column in matched.items()}
        guesses = {}
        for column in table.data_columns:
            name = offered.get(column.name)
            is_new_guess = column.name in new and name is not None and not offer.has_given_type(name)
            if not (is_new_guess or self._is_guessed(column)):
                continue
            is_profiled = is_new_guess or column.name in self._open
            is_still_empty = name is None or (is_profiled and not offer.has_values(name))
            if column.family in ("integer", "date") or (column.family == "text" and is_still_empty):
                guesses[column.name] = column.sql
        return guesses

    def was_open(self, name: str) -> bool:
        return name in self._open

    def _is_guessed(self, column: Column) -> bool:
        return (column.name, column.sql) in self._guesses
