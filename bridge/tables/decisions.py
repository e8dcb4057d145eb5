"""From the profiles of a whole source to each column's type, and how its cells are read."""

from collections.abc import Mapping

from bridge.core.errors import SourceError, UsageError
from bridge.sources.base import Source
from bridge.sources.options import named
from bridge.tables.cells import forms, patterns
from bridge.tables.cells.base import Reading
from bridge.tables.cells.spelling import NUMERIC
from bridge.tables.column_profile import ColumnProfile
from bridge.tables.evidence import Answer, Evidence
from bridge.tables.memory import Memory
from bridge.tables.options import ColumnOptions

# The narrowest type that holds each mix. "long" is too long for a double, and "wide" for MariaDB.
# "utf8" is bytes that read as text.
_MIXES = {
    "bigint": {"bigint", "long"},
    "double": {"bigint", "double"},
    "numeric": {"bigint", "long", "double", "numeric"},
    "wide": {"bigint", "long", "double", "numeric", "wide"},
    "text": {"utf8"},
    "binary": {"utf8", "binary"},
    "date": {"date"},
    "timestamp": {"date", "timestamp"},
}
_TIMES = {"timestamp", "timestamptz"}
_DATED = ("date", "timestamp")
# The families that take what a format reads.
_TAKERS = {"numeric": NUMERIC, "time": ("time",), **dict.fromkeys(("date", *_TIMES), _DATED)}
_OPPOSITES = {".": ",", ",": ".", "dmy": "mdy", "mdy": "dmy"}
_FAMILIES = {
    "bigint": "integer",
    "numeric": "decimal",
    "wide": "decimal",
    "double": "float",
    "timestamptz": "timestamp",
    "varchar": "text",
}


def family_of(type_name: str) -> str:
    base = type_name.partition("(")[0]
    return _FAMILIES.get(base, base)


class Decider:
    def __init__(
        self,
        source: Source,
        profiles: dict[str, ColumnProfile],
        options: ColumnOptions,
        formats: Mapping[str, str],
        memory: Memory,
    ) -> None:
        self.warnings: list[str] = []
        self._profiles = profiles
        self._options = options
        self._formats = formats
        self._evidence = Evidence(source, profiles, options, memory)
        self._misreadings = source.misreadings
        self._has_fixed_widths = source.decisions.get("format") == "fixed"

    def new_type(self, name: str) -> str:
        """The type that loses nothing of the column."""
        profile = self._profiles[name]
        seen = profile.types | {form.type for form in profile.forms}
        if name in self._formats:
            seen = {patterns.type_of(self._formats[name])}
        votes = {form.vote for form in profile.forms}
        votes.update(filter(None, (self._evidence.given_mark(name), self._options.date_order)))
        if "json" in seen:
            return "json"
        if forms.NULL_WORD.type in seen or self._keeps_its_text(profile):
            return "text"
        needed = {form.vote for form in profile.forms}.intersection(_OPPOSITES)
        if name not in self._formats and any(_OPPOSITES[vote] in votes for vote in needed):
            return "text"
        is_number = self._options.decimal or profile.currencies or seen & {"numeric", "wide"}
        if forms.DOTTED in profile.forms and is_number:
            seen = seen - {forms.DOTTED.type} | {"bigint"}
        if not seen:
            return "text"
        if self._options.timezone and seen & _TIMES and seen <= {"date", *_TIMES}:
            return "timestamptz"
        mixed = next((wider for wider, held in _MIXES.items() if seen <= held), None)
        if mixed == "bigint" and profile.currencies:  # tomorrow's may have cents
            return "numeric"
        if mixed == "bigint" and profile.votes("?.", "?,"):
            mark = self.answer(name, "decimal").way
            if profile.votes(f"?{mark}"):
                return "numeric"
        if mixed:
            return mixed
        if len(seen) == 1 and forms.DOTTED.type not in seen:
            return seen.pop()
        return "text"

    def _keeps_its_text(self, profile: ColumnProfile) -> bool:
        """Whether its amounts, zones or two-digit years leave a doubt."""
        if signs := list(profile.currencies.values()):
            if signs[0].count < profile.filled:
                return True
            is_unsure = profile.votes("?.", "?,") is not None and not self._options.decimal
            may_be_code = next(iter(profile.currencies)).isalpha()  # COP 26
            return (is_unsure or may_be_code) and not profile.votes(".", ",")
        if not self._options.timezone and any(form.abbreviation for form in profile.forms):
            return True
        return not self._options.date_order and any(form.short_year for form in profile.forms)

    def why_text(self, name: str) -> str | None:
        """The cell that keeps a column of numbers or dates from their type."""
        profile = self._profiles[name]
        if not profile.is_done:  # only an open column stops at its first text
            return None
        seen = {form: sighting for form, sighting in profile.forms.items() if form != forms.NULL_WORD}
        odd = [sighting for form, sighting in seen.items() if form.type == "text"]
        if not odd or len(odd) == len(seen):
            return None
        return str(min(odd, key=lambda sighting: sighting.place))

    def reading(self, name: str, family: str) -> Reading:
        """Raises `SourceError` for a column that could be read either way, or that was misread."""
        if self._misreadings:
            raise SourceError(self._misreadings[0])
        if family == "text":
            self._check_null_words(name)
        spelling = self._formats.get(name)
        if spelling and family not in _TAKERS[patterns.type_of(spelling)]:
            raise UsageError(f"formats gives {spelling!r} to column {name!r}, which is of the type {family}")
        answer = self.answer(name, family)
        if answer.warning:
            self._warn(answer.warning)
        decimal = currency = date_order = timezone = None
        if family in NUMERIC:
            decimal = answer.way
            currency = self._currency(name)
        if family in _DATED:
            date_order = answer.way
        if family == "timestamp" or spelling:
            timezone = self._options.timezone
        return Reading(
            decimal=decimal,
            date_order=date_order,
            short_years=self._options.date_order is not None,
            lossy=self._options.allow_lossy,
            currency=currency,
            timezone=timezone,
            format=spelling,
            zero_padded=self._has_fixed_widths and family in NUMERIC,
        )

    def answer(self, name: str, family: str) -> Answer:
        """Its decimal mark or its date order, whichever it has."""
        if family in NUMERIC:
            return self._evidence.decimal(name, family)
        if family in _DATED and name not in self._formats:
            return self._evidence.date_order(name)
        return Answer(None)

    def _check_null_words(self, name: str) -> None:
        profile = self._profiles[name]
        remedy = f"if it means no value, name it in {named('nulls')}, or set that to '' if it is text"
        if profile.nan:
            raise SourceError(f"column {name!r}: the float {profile.nan} would land as text; {remedy}")
        word = profile.forms.get(forms.NULL_WORD) or profile.null_word
        if word is None:
            return
        for other, each in self._profiles.items():
            if each.null_among_values:
                raise SourceError(
                    f"column {name!r}: {word} would land as text, and that word stands among the numbers "
                    f"or dates of column {other!r}; {remedy}"
                )
        self._warn(f"column {name!r}: {word} was kept as text; {remedy}")

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _currency(self, name: str) -> str | None:
        """The one sign of the column. A stray amount with a sign is a reject."""
        profile = self._profiles[name]
        signs = list(profile.currencies.values())
        if sum(each.count for each in signs) * 2 <= profile.filled:
            return None
        if len(signs) > 1:
            self._warn(
                f"column {name!r} has more than one currency, as in {signs[0]} and {signs[1]}, so its "
                "amounts are rejects; load them as text, or give the currency a column of its own"
            )
            return None
        if signs[0].count < profile.filled:
            self._warn(
                f"column {name!r}: the currency sign of {signs[0]} was dropped, though only "
                f"{signs[0].count:,} of {profile.filled:,} cells have it"
            )
        return next(iter(profile.currencies))
