"""Decides, from a whole source, where its columns go and how they are read. It opens no database."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from bridge.core.errors import SourceError, UsageError
from bridge.core.previous import Earlier, Previous
from bridge.core.rows import Rows
from bridge.sources.base import Source
from bridge.tables import deletes, drift, fitting, lineage, names, shapes, slices
from bridge.tables.cells.base import Reading
from bridge.tables.columns import Column, Table
from bridge.tables.decisions import family_of
from bridge.tables.memory import Memory
from bridge.tables.names import NAMED, NameRules, Shape
from bridge.tables.options import ColumnOptions
from bridge.tables.plan import ColumnPlan, Field, TransformRules, Widening
from bridge.tables.retyping import Retyping
from bridge.tables.shaping import Naming, Offer, offer_of_transform
from bridge.tables.source_profile import SourceProfile


class NewColumns(NamedTuple):
    types: dict[str, str]  # of each column to create or add, as the option `types` spells them
    key: list[str]  # of a new table


class Fitted(NamedTuple):
    plan: ColumnPlan
    warnings: list[str]
    decisions: dict[str, Any]


class ColumnPlanner:
    def __init__(
        self,
        existing: Table | None,
        options: ColumnOptions,
        name_rules: NameRules,
        *,
        has_key: bool,
        can_widen: bool,
    ) -> None:
        """`existing` is the table before the source is read. With `has_key`, rows are matched by a key."""
        self.existing = existing
        self.profile = SourceProfile(self._families, list(options.nulls or ()))
        self._options = options
        self._name_rules = name_rules
        self._has_key = has_key
        self._memory = Memory()
        self._retyping = Retyping(options, is_possible=can_widen)

    def remember(self, earlier: Sequence[Earlier]) -> None:
        if self.existing:  # what a dropped table was loaded with may be why it was dropped
            self._memory = Memory(earlier)
            self._retyping.remember(self._memory)

    def inform(self, source: Source) -> None:
        options = self._options
        source.nulls = list(options.nulls or ())
        if self.existing and not options.transform:
            # The source need not have a column that an option fills, and has a renamed one by its old name.
            filled = set(map(names.loose, [*(options.constants or ()), *(options.where or ())]))
            own = [each.name for each in self.existing.data_columns if names.loose(each.name) not in filled]
            source.table_columns = [*own, *(options.rename or ())]

    def observe(self, source: Source, rows: Rows) -> shapes.ByShape:
        """Called with all the rows, in order. Returns `shapes.records(rows)`, which is slow to make."""
        if source.misreadings:  # which would explain columns that do not fit
            raise SourceError(source.misreadings[0])
        is_first = not self.profile.rows
        records = self.profile.observe(source, rows)
        self._retyping.observe(rows, records)
        if is_first and self.existing and not shapes.has_records(rows):
            self._fit_names(self.existing, self.offer(self.existing, source))
        return records

    def offer(self, table: Table | None, source: Source) -> Offer:
        own = self._own_offer(table, source)
        if self._options.transform:
            return offer_of_transform(source, own, self._naming(table), self._options)
        return own

    def new_columns(
        self, name: str, table: Table | None, source: Source, previous: Previous | None
    ) -> NewColumns:
        """It refuses all that it can before any DDL, which MariaDB cannot take back."""
        offer, options = self.offer(table, source), self._options
        if options.missing_columns != "default":
            offer.require_renamed()
            offer.require_formatted(options.formats or {})
        self._delete_when(source)
        if self.profile.rows and not offer.names:
            raise SourceError("the rows have no cells to load")
        for_lineage = {}
        if options.lineage and (table or offer.names):
            for_lineage = lineage.lacking(table, offer.names)
        if table is None and not self.profile.rows:  # nothing would land, and nothing tells the types
            return NewColumns({}, [])
        column = names.column_names(offer.names, self._name_rules)
        new, key = offer.names, []
        if table and offer.names:
            self._check_drift(table, source, previous)
            new = self._names_to_add(table, offer)
        elif isinstance(offer.shape, int):
            raise SourceError(
                f"the rows are lists, with no names for the columns of a new table {name!r}; "
                "create it first, or give dicts"
            )
        elif offer.names:
            key = [column[_source_column("key", each, offer.names)] for each in options.key or ()]
            if options.order_by:
                _source_column("order_by", options.order_by, offer.names)
        if new and table is None:
            _given_types(offer.names, options, strict=True)
        types = {each: offer.new_type(each) for each in new}
        for each, type_name in types.items():
            offer.decider(each).reading(each, family_of(type_name))
        by_column = {column[each]: type_name for each, type_name in types.items()}
        return NewColumns(by_column | for_lineage, list(dict.fromkeys(key)))

    def wider_types(self, table: Table, source: Source, is_empty: Callable[[Column], bool]) -> dict[str, str]:
        """Of the columns that need one, as the option `types` spells them."""
        offer = self.offer(table, source)
        matched = names.match(table, offer.shape, offer.names, self._name_rules)
        in_slice = slices.resolve(table, self._options)
        free = {name: c for name, c in matched.items() if not (c.generated or c.name in in_slice)}
        return self._retyping.wider_types(table, offer, free, is_empty)

    def fit(
        self,
        table: Table,
        source: Source,
        *,
        created: bool = False,
        added: Iterable[str] = (),
        widened: Mapping[str, Widening] = {},
    ) -> Fitted:
        """`table` is as it will be. All its columns are new if it was `created`, or else those `added`."""
        options, offer = self._options, self.offer(table, source)
        matched: dict[str, Column] = {}
        key: list[str] = []
        warnings: list[str] = []
        if offer.names and table.columns:
            matched, key, warnings = self._fit_names(table, offer)
            seen = {column.name: offer.profiles[name].types for name, column in matched.items()}
            table = fitting.with_types(table, seen)
        fields: list[Field] = []
        constants: dict[str, str | None] = {}
        where: dict[str, str] = {}
        if table.columns:
            fields, constants = offer.fields(table, matched)
            where = slices.resolve(table, options)
        plan = ColumnPlan(
            table,
            offer.source_shape,
            fields,
            key=key,
            nulls=list(options.nulls or ()),
            constants=constants,
            transform=self._transform_rules(),
            where=where,
            delete_when=self._delete_when(source),
            order_by=fitting.find_order(table, matched, options),
        )
        warnings += offer.warnings
        if created:
            new = {column.name for column in table.columns}
        else:
            new = set(added)
        told = _tell_fields(offer, fields, matched, new)
        decisions = self._decisions(table, source, told, created, list(added))
        if widened:
            decisions["columns_widened"] = {
                c.name: {"from": widened[c.name].old_sql, "to": c.sql}
                for c in table.columns
                if c.name in widened
            }
        new.update(filter(self._retyping.was_open, widened))
        if guesses := self._retyping.guesses_after(table, offer, matched, new):
            decisions["guessed_types"] = guesses
        return Fitted(plan, warnings, decisions)

    def _decisions(
        self, table: Table, source: Source, told: dict[str, dict[str, str]], created: bool, added: list[str]
    ) -> dict[str, Any]:
        options, offer = self._options, self._own_offer(table, source)
        if options.transform:  # of its columns, only those that the source has too are known
            own = self.match(table, offer)
            told = {name: told[column.name] for name, column in own.items() if column.name in told}
        columns = {found: told[name] for name, found in offer.sources.items() if name in told}
        left_out = []
        if table.columns and not options.transform:
            left_out = [found for found in offer.sources.values() if found not in columns]
        if_any = {
            "columns_left_out": left_out,
            "columns_added": added,
            "rename": options.rename,
            "transform": options.transform,
            "where": options.where,
            "timezone": options.timezone,
            "formats": options.formats,
            "lineage": options.lineage,
            "constants": offer.constants,
        }
        always = {"table_created": created, "table_columns": columns}
        return always | {name: value for name, value in if_any.items() if value}

    def match(self, table: Table, offer: Offer) -> dict[str, Column]:
        return names.match(table, offer.shape, offer.names, self._name_rules)

    def _fit_names(self, table: Table, offer: Offer) -> tuple[dict[str, Column], list[str], list[str]]:
        """The column of each offered name, the key, and warnings."""
        matched, warnings = fitting.fit(table, offer.shape, offer.names, self._options, self._name_rules)
        key = []
        if self._has_key:
            key = fitting.find_key(table, matched, self._options)
        return matched, key, warnings

    def _names_to_add(self, table: Table, offer: Offer) -> list[str]:
        matched = self.match(table, offer)
        # With no rows, there is nothing to tell a new column's type by.
        if self._options.new_columns == "add" and self.profile.rows and matched and offer.shape == NAMED:
            return [name for name in offer.names if name not in matched]
        return []

    def _naming(self, table: Table | None) -> Naming:
        given = self._options
        return Naming(
            given.rename or {}, given.constants or {}, table, self._name_rules, given.delete_when or ()
        )

    def _delete_when(self, source: Source) -> dict[str, str]:
        given = dict(self._options.delete_when or {})
        if self._options.transform:
            return given
        found = list(self.profile.result(source)[1])
        return deletes.resolve(given, found, self._options.rename or {}, source.kind)

    def _own_offer(self, table: Table | None, source: Source) -> Offer:
        return Offer(source, *self.profile.result(source), self._naming(table), self._options, self._memory)

    def _families(self, shape: Shape, found: list[str]) -> dict[str, str | None]:
        naming = self._naming(self.existing)
        if naming.has_one_too_many(shape, found):
            return self._families(shape, found[:-1]) | {found[-1]: None}
        naming = naming.filling(self._options.where or {}, shape, found)
        shape, new = naming.apply(shape, found)
        offered = list(new.values())
        families = _given_families(offered, self._options)
        if self.existing:
            matched = names.match(self.existing, shape, offered, self._name_rules)
            if self._options.new_columns != "add":
                families = dict.fromkeys(offered, "text")
            for name, column in matched.items():
                # SQLite's columns with no type take that of their values.
                families[name] = column.family if column.sql else None
            for name, to in new.items():
                if to in matched and self._retyping.watch(name, matched[to]):
                    families[to] = None
        families |= naming.by_new_name(self._options.formats or {}, shape, offered)
        return _by_source_name(families, new, found)

    def _check_drift(self, table: Table, source: Source, previous: Previous | None) -> None:
        offer, options = self._own_offer(table, source), self._options
        matched = self.match(table, offer)
        filled = {column.name for column in matched.values()}
        unknown = [found for name, found in offer.sources.items() if name not in matched]
        if not options.transform:
            drift.check(table, filled, unknown, options)
        # A transform may pass a renamed column on unawares; a new one may be there to deal with it.
        if previous and options.transform in (None, previous.decisions.get("transform")):
            drift.refuse_likely_renaming(table, filled, unknown, options, previous)

    def _transform_rules(self) -> TransformRules | None:
        given = self._options
        if not given.transform:
            return None
        return TransformRules(
            given.transform,
            self._name_rules,
            dict(given.rename or {}),
            given.decimal,
            given.new_columns,
            given.missing_columns,
        )


def _tell_fields(
    offer: Offer, fields: list[Field], matched: Mapping[str, Column], new: Iterable[str]
) -> dict[str, dict[str, str]]:
    """For the report, by the offered names."""
    told, new_names = {}, set(new)
    for field, (name, column) in zip(fields, matched.items(), strict=True):
        why_text = None
        if column.name in new_names:
            why_text = offer.decider(name).why_text(name)
        told[name] = {"column": field.column} | _decided(column.sql, field.reading, why_text)
        answer = offer.decider(name).answer(name, column.family)
        if answer.remembered_from:
            told[name]["remembered_from"] = answer.remembered_from
        if answer.is_assumed:
            told[name]["assumed"] = "decimal"
    return told


def _decided(type_name: str, reading: Reading, why_text: str | None) -> dict[str, str]:
    told = {
        "type": type_name,
        "decimal": reading.decimal,
        "date_order": reading.date_order,
        "text_because_of": why_text,
    }
    return {name: value for name, value in told.items() if value is not None}


def _source_column(option: str, name: str, found: list[str]) -> str:
    meant = names.find(name, found)
    if meant is None:
        raise UsageError(f"{option} names {name!r}, which is not among the source's {fitting.listed(found)}")
    return meant


def _given_types(found: list[str], options: ColumnOptions, *, strict: bool = False) -> dict[str, str]:
    return {
        _source_column("types", name, found): type_name
        for name, type_name in (options.types or {}).items()
        if strict or names.find(name, found) is not None
    }


def _given_families(found: list[str], options: ColumnOptions) -> dict[str, str | None]:
    families: dict[str, str | None] = dict.fromkeys(found)
    for name, type_name in _given_types(found, options).items():
        families[name] = family_of(type_name)
    return families


def _by_source_name(
    families: Mapping[str, str | None], new_names: Mapping[str, str], found: list[str]
) -> dict[str, str | None]:
    """A column that is left out counts as text."""
    by_source: dict[str, str | None] = dict.fromkeys(found, "text")
    for name in found:
        if name in new_names:
            by_source[name] = families[new_names[name]]
    return by_source


def preview_columns(
    source: Source, batches: Iterable[Rows], options: ColumnOptions
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """What a new table would decide of each column, with its type as `types` spells it; and the warnings."""
    naming = Naming(options.rename or {}, options.constants or {})

    def families(shape: Shape, found: list[str]) -> dict[str, str | None]:
        shape, new = naming.apply(shape, found)
        given = _given_families(list(new.values()), options)
        given |= naming.by_new_name(options.formats or {}, shape, list(new.values()))
        return _by_source_name(given, new, found)

    source.nulls = list(options.nulls or ())
    profile = SourceProfile(families, list(source.nulls))
    for rows in batches:
        profile.observe(source, rows)
    offer = Offer(source, *profile.result(source), naming, options, Memory())
    given = _given_types(offer.names, options, strict=True)
    columns, refusals = {}, []
    for name in offer.names:
        decider = offer.decider(name)
        try:
            type_name = given.get(name) or decider.new_type(name)
            reading = decider.reading(name, family_of(type_name))
        except SourceError as error:  # a handler would take the column as it is
            columns[name] = {"type": "undecided"}
            refusals.append(f"a table would refuse this source: {error}")
        else:
            spelled = "numeric" if type_name == "wide" else type_name
            columns[name] = _decided(spelled, reading, decider.why_text(name))
    return columns, refusals + offer.warnings
