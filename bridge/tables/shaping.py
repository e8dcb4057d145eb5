"""The columns that an import offers its table: the source's under their new names, and the constants."""

import contextlib
import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pyarrow as pa
from msgspec import structs

from bridge.core.errors import SourceError, UsageError
from bridge.sources.base import Source
from bridge.sources.options import named
from bridge.tables import names
from bridge.tables.cells.base import Reading
from bridge.tables.cells.converters import converter
from bridge.tables.column_profile import ColumnProfile
from bridge.tables.columns import Column, Table
from bridge.tables.decisions import Decider, family_of
from bridge.tables.fitting import listed
from bridge.tables.memory import Memory
from bridge.tables.names import NAMED, NameRules, Shape
from bridge.tables.options import ColumnOptions
from bridge.tables.plan import Field

Constants = Mapping[str, str | None]
_ANY_NAMES = NameRules()


@dataclass(frozen=True)
class Naming:
    """What a source's columns are called by the time that they meet the table."""

    rename: Mapping[str, str]
    constants: Constants
    table: Table | None = None
    name_rules: NameRules = _ANY_NAMES
    marks: Collection[str] = ()  # columns that say what to do with a row, and which the table need not have

    def filling(self, where: Constants, shape: Shape, found: list[str]) -> "Naming":
        """With a constant for each column of `where` that the source lacks."""
        if not where:
            return self
        shape, new = self.apply(shape, found)
        offered = list(new.values())
        if self.table:
            offered = [c.name for c in names.match(self.table, shape, offered, self.name_rules).values()]
        lacking = {name: text for name, text in where.items() if not names.find(name, offered)}
        return dataclasses.replace(self, constants={**self.constants, **lacking})

    def apply(self, shape: Shape, found: list[str]) -> tuple[Shape, dict[str, str]]:
        """Each new name by the source's, without the columns that a constant takes the place of."""
        new = {name: name for name in found}
        renamed = {name: to for old, to in self.rename.items() if (name := names.find(old, found))}
        if renamed:
            shape, new = NAMED, new | renamed
        elif self.constants and self.table:
            # Cells that go by position get their names here, as the constants have no position.
            shape, new = NAMED, new | self._match_beside_constants(self.table, shape, found)
        for name, to in renamed.items():
            if twin := next((n for n in new if n != name and names.loose(new[n]) == names.loose(to)), None):
                raise SourceError(f"columns {name!r} and {twin!r} would both be {to!r}; rename one of them")
        taken = {names.find(name, new.values()) for name in self.constants}
        taken |= {new[name] for name in self.only_marking(new)}
        return shape, {name: to for name, to in new.items() if to not in taken}

    def by_new_name(self, given: Mapping[str, str], shape: Shape, offered: list[str]) -> dict[str, str]:
        """An option's values. It may name a column as the source does, or as the table does."""
        if not given:
            return {}
        aliases = {old: to for old, new in self.rename.items() if (to := names.find(new, offered))}
        if self.table:
            matched = names.match(self.table, shape, offered, self.name_rules)
            aliases |= {column.name: name for name, column in matched.items()}
        values = {}
        for name, value in given.items():
            if meant := names.find(name, offered) or aliases.get(names.find(name, aliases) or ""):
                values[meant] = value
        return values

    def only_marking(self, new: Mapping[str, str]) -> list[str]:
        """Of the source's names, each given with its new one: the marks that fill no column."""
        marks = set(map(names.loose, self.marks))
        marking = [name for name, to in new.items() if marks & {names.loose(name), names.loose(to)}]
        if self.table is None or not marking:
            return marking
        filling = names.match(self.table, NAMED, list(new.values()), self.name_rules)
        return [name for name in marking if new[name] not in filling]

    def has_one_too_many(self, shape: Shape, found: list[str]) -> bool:
        """Whether fields with no header would fill the table, but for the last."""
        if self.table is None or self.rename or not (found[1:] and names.are_positions(found)):
            return False
        every, fewer = (self._match_beside_constants(self.table, shape, each) for each in (found, found[:-1]))
        return bool(fewer) and not every

    def _match_beside_constants(self, table: Table, shape: Shape, found: list[str]) -> dict[str, str]:
        taken = names.match(table, NAMED, list(self.constants), self.name_rules).values()
        rest = structs.replace(table, columns=[c for c in table.columns if c not in taken])
        return {
            name: column.name for name, column in names.match(rest, shape, found, self.name_rules).items()
        }


class Offer:
    """Everything here goes by the new names."""

    def __init__(
        self,
        source: Source,
        shape: Shape,
        profiles: dict[str, ColumnProfile],
        naming: Naming,
        options: ColumnOptions,
        memory: Memory,
    ) -> None:
        naming = naming.filling(options.where or {}, shape, list(profiles))
        self.source_shape = shape
        self._found = list(profiles)
        self._rename = naming.rename
        if naming.has_one_too_many(shape, self._found) and not profiles[self._found[-1]].filled:
            self._found.pop()  # each line ends in a delimiter
        self.shape, new = naming.apply(shape, self._found)
        renamed = {name: naming.rename.get(name, name) for name in self._found}
        self._marks = naming.only_marking(renamed)
        self.sources = {to: name for name, to in new.items()}
        self.constants = naming.constants if profiles else {}
        self.profiles = {to: profiles[name] for name, to in new.items()}
        self._naming = naming
        self._adds_columns = options.new_columns == "add"
        if not memory.sources:
            memory = memory.beside(self.sources, source.decisions)
        self.memory = memory
        self._formats = naming.by_new_name(options.formats or {}, self.shape, list(self.profiles))
        self._decider = Decider(source, dict(self.profiles), options, self._formats, self.memory)
        self._deciders = {}
        for name, text in self.constants.items():
            self.profiles[name] = ColumnProfile(None, [])
            self.profiles[name].see_text(pa.array([text or ""]), pa.chunked_array([[1]]))
            # The source's decimal comma says nothing of a constant that has a point.
            own = options
            if "," not in (text or ""):
                own = dataclasses.replace(options, decimal=".")
            self._deciders[name] = Decider(source, {name: self.profiles[name]}, own, {}, Memory())
        self.names = list(self.profiles)
        self._types = naming.by_new_name(options.types or {}, self.shape, self.names)

    @property
    def warnings(self) -> list[str]:
        used = {*self.sources.values(), *self._marks}
        overruled = [name for name in self._found if name not in used]
        said = []
        if overruled:
            said.append(f"left out the source's {listed(overruled)}, which constants gives")
        return said + self._decider.warnings

    def decider(self, name: str) -> Decider:
        return self._deciders.get(name, self._decider)

    def has_given_type(self, name: str) -> bool:
        return name in self._types or name in self._formats

    def has_values(self, name: str) -> bool:
        """Of a column whose type was open while it was read."""
        return bool(self.profiles[name].forms or self.profiles[name].types or name in self._formats)

    def new_type(self, name: str) -> str:
        return self._types.get(name) or self.decider(name).new_type(name)

    def require_renamed(self) -> None:
        """A source that already has the new name needs no renaming, as a feed's older files do not."""
        for old, to in self._rename.items():
            if self._found and not (names.find(old, self._found) or names.find(to, self._found)):
                raise SourceError(
                    f"rename names {old!r}, which is not among the source's {listed(self._found)}; "
                    f"correct it, or set {named('missing_columns')} to default"
                )

    def require_formatted(self, formats: Mapping[str, str]) -> None:
        for name in formats:
            if self._found and not self._naming.by_new_name({name: ""}, self.shape, self.names):
                raise SourceError(
                    f"formats names {name!r}, which is not among the source's {listed(self.names)}; "
                    f"correct it, or set {named('missing_columns')} to default"
                )

    def fields(self, table: Table, matched: dict[str, Column]) -> tuple[list[Field], dict[str, str | None]]:
        """Also the constants, each by the `source` of its field."""
        stray = [name for name in self.constants if name not in matched]
        if stray and not self._adds_columns:  # a draft is made before they are added
            raise UsageError(f"constants names {listed(stray)}, which the table {table.name!r} does not take")
        fields, constants = [], {}
        for name, column in matched.items():
            reading = self.decider(name).reading(name, column.family)
            source = self.sources.get(name, f"{name} (constant)")
            if name in self.constants:
                _check_constant(self.constants[name], column, reading)
                constants[source] = self.constants[name]
            fields.append(Field(source, column.name, reading))
        return fields, constants


def offer_of_transform(source: Source, given: Offer, naming: Naming, options: ColumnOptions) -> Offer:
    """Every column that a transform could give. Where the source has one, that tells how text is read."""
    table, typed = naming.table, options.types or {}
    if table is None:
        families = {name: family_of(type_name) for name, type_name in typed.items()}
    else:
        families = {column.name: column.family for column in table.data_columns}
        if options.new_columns == "add":
            known = names.match(table, NAMED, list(typed), naming.name_rules)
            families |= {name: family_of(kind) for name, kind in typed.items() if name not in known}
    constant = {names.find(name, families) for name in naming.constants}
    profiles = {}
    for name in (name for name in families if name not in constant):
        profiles[name] = ColumnProfile(None, [])
        if passed_on := names.find(name, given.sources):
            with contextlib.suppress(SourceError):  # the transform may be what settles the doubt
                given.decider(passed_on).reading(passed_on, families[name])
                profiles[name] = given.profiles[passed_on]
    return Offer(source, NAMED, profiles, dataclasses.replace(naming, rename={}), options, given.memory)


def _check_constant(text: str | None, column: Column, reading: Reading) -> None:
    _, problems = converter(column, reading).convert(pa.array([text], pa.string()))
    if text is None and column.required and not column.numbered:
        problems = {0: "it is empty, and the table requires a value"}
    if problems:
        raise UsageError(f"the constant for column {column.name!r} does not fit: {problems[0]}")
