"""The one place that weighs how a column is written: its decimal mark and its date order.

An option wins. Then come the column's own cells, the source's other columns, and earlier imports.
What none of them settles is refused.
"""

from collections.abc import Mapping
from typing import NamedTuple

from bridge.core.errors import SourceError
from bridge.sources.base import Source
from bridge.tables.cells.forms import Form
from bridge.tables.column_profile import ColumnProfile, Sighting
from bridge.tables.memory import Memory
from bridge.tables.options import ColumnOptions


class Question(NamedTuple):
    option: str
    ways: tuple[str, str]
    unsure: tuple[str, ...]  # the votes of cells that read either way
    remedy: str


DECIMAL = Question("decimal", (".", ","), ("?.", "?,"), "give its decimal mark as decimal='.' or decimal=','")
DATE_ORDER = Question(
    "date_order",
    ("dmy", "mdy"),
    ("?",),
    "give date_order='dmy' if the day comes first, or 'mdy' if the month does",
)


class Answer(NamedTuple):
    way: str | None  # None if no cell needs one
    remembered_from: str | None = None  # an import
    is_assumed: bool = False  # nothing showed it, so tomorrow cannot lean on it
    warning: str | None = None


class Evidence:
    def __init__(
        self, source: Source, profiles: Mapping[str, ColumnProfile], options: ColumnOptions, memory: Memory
    ) -> None:
        self._profiles = profiles
        self._options = options
        self._memory = memory
        self._delimiter = source.decisions.get("delimiter")
        self._is_rejects_file = "rejects_file" in source.decisions
        # A workbook's numbers get their point from the reader, and say nothing of how its text is written.
        self._written = {name: profile for name, profile in profiles.items() if not profile.has_fractions}
        self._marks = {
            form.vote for each in self._written.values() for form in each.forms if form.type == "numeric"
        }

    def date_order(self, name: str) -> Answer:
        """Raises `SourceError` for a column that could be read either way."""
        if self._options.date_order:
            return Answer(self._options.date_order)
        way = self._shown_by_cells(name, DATE_ORDER)
        unsure = self._profiles[name].votes(*DATE_ORDER.unsure)
        if way or not unsure:
            return Answer(way)
        if remembered := self._remembered(name, DATE_ORDER, unsure):
            return remembered
        beside = {way for _, way in self._shown_by_neighbours(DATE_ORDER)}
        if len(beside) == 1:
            return Answer(beside.pop())
        raise _either_way(name, unsure, DATE_ORDER.remedy)

    def decimal(self, name: str, family: str) -> Answer:
        """Raises `SourceError` for a column that could be read either way."""
        profile = self._profiles[name]
        if profile.has_fractions:
            return self._decimal_in_workbook(name)
        if self._options.decimal:
            return Answer(self._options.decimal)
        way = self._shown_by_cells(name, DECIMAL)
        unsure = profile.votes(*DECIMAL.unsure)
        if way or not unsure:
            return Answer(way)
        if remembered := self._remembered(name, DECIMAL, unsure):
            return remembered
        if not self._point_is_likely(name, family):
            raise _either_way(name, unsure, DECIMAL.remedy)
        warning = None
        if self._delimiter != "," and "." not in self._marks:
            warning = (
                f"column {name!r}: {unsure} was read with a decimal point; "
                "give decimal=',' if the point separates thousands"
            )
        return Answer(".", is_assumed=True, warning=warning)

    def given_mark(self, name: str) -> str | None:
        """`decimal` is about text, and leaves a workbook's column of true numbers alone."""
        profile = self._profiles[name]
        if profile.has_fractions and not (profile.has_unsure_text or profile.votes(",", "?,")):
            return "."
        return self._options.decimal

    def _decimal_in_workbook(self, name: str) -> Answer:
        """Of a column with fractions that are stored as numbers, and perhaps with text."""
        profile, mark = self._profiles[name], self.given_mark(name)
        remedy = "store the whole column as numbers, or give decimal='.' if its text has a decimal point too"
        unsure = profile.votes("?,")
        if profile.has_unsure_text or (mark == "," and profile.votes("?.")):
            unsure = profile.votes(*DECIMAL.unsure)
        if mark is None:
            mark = self._shown_by_cells(name, DECIMAL)
            if unsure and mark != ",":
                raise _either_way(name, unsure, remedy)
        if mark == "," and (pointed := profile.votes("?.")):
            raise SourceError(
                f"column {name!r}: {pointed} would be read as thousands, though a workbook's numbers have a "
                f"decimal point; {remedy}"
            )
        # The reader's own point says nothing of how tomorrow's text is written.
        return Answer(mark, is_assumed=mark == "." and self._options.decimal != ".")

    def _shown_by_cells(self, name: str, question: Question) -> str | None:
        profile = self._profiles[name]
        one, other = (profile.votes(way) for way in question.ways)
        if one and other:
            # Strays become rejects, but only while no cell's value hangs on who is right.
            if profile.votes(*question.unsure) or one.count == other.count:
                raise SourceError(f"column {name!r} has both {one} and {other}; {question.remedy}")
            return question.ways[0] if one.count > other.count else question.ways[1]
        if one:
            return question.ways[0]
        if other:
            return question.ways[1]
        return None

    def _shown_by_neighbours(self, question: Question) -> list[tuple[str, str]]:
        """Each column with a way that its cells need. Text, such as an IP address, shows none."""
        return [
            (name, form.vote)
            for name, profile in self._written.items()
            for form in profile.forms
            if form.vote in question.ways
            and form.type not in ("text", "dotted")
            and not (form.short_year or profile.is_done)
        ]

    def _remembered(self, name: str, question: Question, unsure: Sighting) -> Answer | None:
        """What earlier imports settled, unless today's other columns show that it has changed."""
        settled = self._memory.settled(name, question.option)
        if not settled:
            return None
        beside = set()
        for other, way in self._shown_by_neighbours(question):
            has_always_differed = way not in settled and way in self._memory.settled(other, question.option)
            if not has_always_differed:
                beside.add(way)
        if len(beside) == 1:
            return Answer(beside.pop())
        if len(settled) > 1:
            ways = " and ".join(f"import {each} had {way!r}" for way, each in settled.items())
            raise _either_way(name, unsure, f"earlier imports disagree, as {ways}; {question.remedy}")
        if beside:
            return None
        ((way, import_id),) = settled.items()
        return Answer(way, remembered_from=import_id)

    def _point_is_likely(self, name: str, family: str) -> bool:
        """Whether 1.234 has three decimals, in a column that says nothing more."""
        profile = self._profiles[name]
        # Money seldom has three decimals.
        if family == "integer" or profile.currencies or profile.votes("?,") or "," in self._marks:
            return False
        if "." in self._marks:
            return True
        # The form of a file of rejects says nothing of the file that its rows came from.
        if self._is_rejects_file or self._delimiter == ";":
            return False
        if Form("bigint") in profile.forms:  # as in 950 and 1.250
            return False
        return "," not in self._memory.settled(name, DECIMAL.option, by_any_source=True)


def _either_way(name: str, cell: Sighting, remedy: str) -> SourceError:
    return SourceError(f"column {name!r}: {cell} could be read either way; {remedy}")
