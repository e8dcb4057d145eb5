"""Plans an import into a table: its columns, its mode, and where its rows wait."""

import abc
import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import structs

from bridge import modes
from bridge.commits.base import Commit
from bridge.core import functions
from bridge.core.errors import SourceError, UsageError
from bridge.core.identity import digest
from bridge.core.previous import Earlier
from bridge.core.report import Reject
from bridge.core.rows import Kind, Rows
from bridge.destinations import forecasting
from bridge.destinations.base import Forecast, Plan, Planner
from bridge.destinations.options import TableOptions
from bridge.imports.entries import Entry
from bridge.imports.presence import Continuity, Search
from bridge.ledger import elsewhere
from bridge.ledger.job import Job
from bridge.sources.base import Source
from bridge.sources.options import named
from bridge.tables import lineage, names, slices
from bridge.tables.columns import Column, Table
from bridge.tables.conversion import Conversion
from bridge.tables.plan import Widening
from bridge.tables.planning import ColumnPlanner, Fitted, NewColumns
from bridge.tables.trial import Trial
from bridge.warehouses.base import Warehouse
from bridge.warehouses.plan import LoadPlan
from bridge.warehouses.searching import Sample, sample_of
from bridge.warehouses.sql import altering, catalog_of, guard_of, statements_of, warehouse_of
from bridge.warehouses.sql.lookup import SqlLookup
from bridge.warehouses.sql.pending import PendingRows, pending_table
from bridge.warehouses.sql.rows import slice_condition
from bridge.warehouses.sql.searching import search_table


def _refuse_our_names(table: str) -> None:
    if table.lower().startswith("bridge_"):
        raise UsageError(f"{table!r} cannot be loaded: names that begin with bridge_ are the ledger's")


def _key_of(schema: str, name: str) -> str:
    return digest(json.dumps([schema, name]))


def types_of(widened: dict[str, Widening]) -> dict[str, str]:
    return {name: widening.type for name, widening in widened.items()}


class TablePlanner(Planner):
    """What is the same for every warehouse."""

    _columns: ColumnPlanner  # from `inspect` on

    def __init__(self, table: str, options: TableOptions) -> None:
        if not isinstance(table, str) or not table.strip():
            raise UsageError(f"table must be a name, not {table!r}")
        _refuse_our_names(table)
        self._name = table
        self.name = f"table {'.'.join(filter(None, (options.schema, table)))}"
        self._not_widened: list[str] = []  # warnings
        self._use(options)

    def _use(self, options: TableOptions) -> None:
        self._options, self._mode = options, modes.named(options.mode)
        self.options, self.mode = options.identity(), options.mode
        self.functions = list(filter(None, [options.transform, options.before_commit]))
        if options.transform:
            self.options = {**self.options, "transform": functions.lasting_name(options.transform)}
        self.constants = {names.loose(name): text for name, text in (options.constants or {}).items()}
        self.slice = {names.loose(name): text for name, text in (options.where or {}).items()}
        if len(self.constants) < len(options.constants or ()):
            raise UsageError("constants names one column twice")

    def _start_with(self, existing: Table | None, warehouse: Warehouse) -> None:
        options = self._options
        self._inspected = existing, warehouse
        _refuse_our_names(self._name)  # again, now that it is without its schema
        if existing:
            self._check_mode(existing)
            self.slice = slices.comparable(existing, slices.resolve(existing, options))
        elif self._mode.has_key and not options.key:
            raise UsageError(
                f"mode={self.mode!r} needs key, since the table {self._name!r} does not exist yet"
            )
        elif options.transform and not options.types:
            raise UsageError(
                f"the table {self._name!r} does not exist, and only the transform knows its columns; "
                f"create it, or name each column in {named('types')}, as id=bigint,total=numeric"
            )
        can = warehouse.capabilities
        self._columns = ColumnPlanner(
            existing, options, can.name_rules, has_key=self._mode.has_key, can_widen=can.widens_columns
        )

    def inform(self, source: Source) -> None:
        """Called after `inspect`, to tell the source what helps to read it."""
        self._columns.inform(source)

    def add_options(self, added: Mapping[str, Any]) -> None:
        """Those that the source itself has led to. Called before `remember` and `observe`."""
        self._use(dataclasses.replace(self._options, **added))
        self._start_with(*self._inspected)

    def remember(self, earlier: Sequence[Earlier]) -> None:
        self._columns.remember(earlier)

    def _check_mode(self, table: Table) -> None:
        if self._mode.has_key and not (self._options.key or table.primary_key):
            raise UsageError(
                f"mode={self.mode!r} needs key, since the table {table.name!r} has no primary key"
            )
        self._mode.check_table(table, self._options.where or {})

    @abc.abstractmethod
    def _has_rows_in_slice(self, there: sa.Connection) -> bool: ...

    @abc.abstractmethod
    def _is_unfilled(self, there: sa.Connection, column: Column) -> bool: ...

    @abc.abstractmethod
    def _obstacle_to_widening(self, there: sa.Connection, table: Table, column: Column) -> str | None: ...

    def _widenings(self, there: sa.Connection, table: Table | None, source: Source) -> dict[str, Widening]:
        if table is None:
            return {}
        types = self._columns.wider_types(table, source, lambda column: self._is_unfilled(there, column))
        widenings, self._not_widened = {}, []
        for column in table.columns:
            if column.name not in types:
                continue
            obstacle = self._obstacle_to_widening(there, table, column)
            if obstacle is None:
                was_empty = column.family == "text" and not column.can_widen
                widenings[column.name] = Widening(column.sql, types[column.name], was_empty)
                continue
            told = f"column {column.name!r} cannot be widened to {types[column.name]}, as {obstacle}"
            if self._options.new_types == "widen":
                raise UsageError(f"{told}; alter it yourself, or set {named('new_types')} to reject")
            self._not_widened.append(f"{told}; it stays {column.sql}")
        return widenings

    def _collated_column(self, name: str) -> Column | None:
        """By its `loose` name."""
        table = self._columns.existing
        for column in table.columns if table else ():
            if names.loose(column.name) == name and slices.is_collated(column):
                return column
        return None

    def is_slice_empty(self, connection: sa.Connection) -> bool:
        with self.commit.reading(connection) as there:
            return not self._has_rows_in_slice(there)

    def _new_columns(self, there: sa.Connection, table: Table | None, source: Source) -> NewColumns:
        """`table` is as it is now that the source has been read."""
        if table is None and self._columns.existing:
            raise UsageError(f"the table {self._name!r} was dropped while the source was read; run it again")
        if table:
            self._check_mode(table)
        if self._mode.effect.clears and "rejects_file" in source.decisions and self._has_rows_in_slice(there):
            raise SourceError(
                f"{source.name} is a file of rejects, and its few rows would replace all those that landed; "
                f"set {named('mode')} to append or upsert, or mend the whole source and run that"
            )
        return self._columns.new_columns(self._name, table, source, self.previous)

    def _sample(self, table: Table, source: Source, some: Iterable[Rows]) -> Sample:
        """It is empty if the rows are for a transform, which only a worker may call, or do not fit."""
        if not self._options.transform:
            with contextlib.suppress(SourceError, UsageError):
                return sample_of(self._columns.fit(table, source).plan, some)
        return Sample(table, [], [])

    def _load_plan(self, fitted: Fitted, added: dict[str, str], widened: dict[str, Widening]) -> LoadPlan:
        options = self._options
        keeps_rejected_keys = self._mode.has_key and self._mode.effect.clears
        return LoadPlan(
            **structs.asdict(structs.replace(fitted.plan, keeps_rejected_keys=keeps_rejected_keys)),
            mode=options.mode,
            allow_empty=options.allow_empty,
            before_commit=options.before_commit,
            added=added,
            widened=widened,
        )

    def _warnings(self, fitted: Fitted) -> list[str]:
        is_left_alone = self._mode.effect.clears and not (self._options.allow_empty or self._mode.has_key)
        if self._columns.profile.rows:
            return fitted.warnings + self._not_widened
        if not fitted.plan.table.columns:
            return [*fitted.warnings, f"the table {self._name!r} was not created, as no row would land in it"]
        if not is_left_alone:
            return fitted.warnings
        rows = f"the slice of the table {self._name!r}" if self.slice else f"the table {self._name!r}"
        return [*fitted.warnings, f"{rows} keeps its rows, as the source has none; allow_empty empties it"]


class SqlTablePlanner(TablePlanner):
    def __init__(
        self, table: str, options: TableOptions, commit: Commit, *, has_large_chunks: bool = False
    ) -> None:
        super().__init__(table, options)
        self.commit = commit
        # Each chunk that publishing writes costs a few round trips, and a user's function wants a table.
        self._may_skip_pending = has_large_chunks and not (self._mode.reads_pending or self.functions)
        self._trial: Trial | None = None

    def inspect(self, connection: sa.Connection) -> None:
        with self.commit.reading(connection) as there:
            catalog = catalog_of(there)
            self._schema, self._name = catalog.resolve(self._options.schema, self._name)
            key = _key_of(catalog.folded(self._schema), catalog.folded(self._name))
            table = self._read(there)
            self._start_with(table, warehouse_of(there))
            if self._may_skip_pending:
                self._may_skip_pending = bool(table and statements_of(there, table).prefers_chunks())
        self._identify(key, table=key)

    def observe(self, source: Source, rows: Rows) -> None:
        is_first, existing = not self._columns.profile.rows, self._columns.existing
        records = self._columns.observe(source, rows)
        self._may_skip_pending &= rows.kind is Kind.TEXT  # others are slow to convert
        if is_first and existing and (self._is_checked_first(source) or self._may_skip_pending):
            with contextlib.suppress(SourceError, UsageError):  # later rows may settle a doubt
                self._trial = Trial(self._columns.fit(existing, source).plan)
        if self._trial:
            self._trial.observe(rows, records)
            if not (self._trial.is_all_clean or self._is_checked_first(source)):
                self._trial = None  # the workers will convert them, and publishing will not

    def is_empty(self, connection: sa.Connection) -> bool:
        with self.commit.reading(connection) as there:
            return guard_of(there, self._schema, self._name).is_empty()

    def find_respellings(
        self, connection: sa.Connection, name: str, texts: Iterable[str], known: Iterable[str]
    ) -> dict[str, str]:
        table, column = self._columns.existing, self._collated_column(name)
        if table is None or column is None:
            return {}
        with self.commit.reading(connection) as there:
            are_equal = statements_of(there, table).are_equal
            if not (
                guard_of(there, self._schema, self._name).hold() and slices.has_respellings(column, are_equal)
            ):
                return {}
            return slices.find_respellings(column, texts, known, are_equal)

    def continuity(self, connection: sa.Connection, earlier: Job, entry: Entry) -> Continuity:
        plan = earlier.table
        with self.commit.reading(connection) as there:
            guard = guard_of(there, self._schema, self._name)
            if not (plan and plan.storage and guard.hold()):
                return Continuity.UNKNOWN
            continuity = guard.continuity(plan.storage, plan.surroundings)
            if continuity not in (Continuity.SAME, Continuity.UNKNOWN):
                return continuity
            relatives = [self._history_key(_key_of(*each)) for each in guard.relatives()]
            if guard.has_tenants() or elsewhere.has_landed_after(connection, relatives, entry.position):
                return Continuity.SHARED
            return continuity

    def search(self, connection: sa.Connection, source: Source, some: Iterable[Rows]) -> Search | None:
        with self.commit.reading(connection) as there:
            table = self._read(there)
            if table is None:
                return Search(table_rows=0)
            return search_table(there, self._sample(table, source, some))

    def accepts(self, earlier: Job) -> bool:
        plan, options = earlier.table, self._options
        assert plan
        if options.atomic and not plan.stage:
            return False
        return bool(plan.origin) == options.lineage and plan.before_commit == options.before_commit

    def unique_keys(self, source: Source) -> list[set[str]]:
        table = self._columns.existing
        if table is None or self._options.transform:
            return []
        offer, filled_by = self._columns.offer(table, source), {}
        for name, column in self._columns.match(table, offer).items():
            if not self._options.nulls or (column.required and not column.numbered):  # NULLs never agree
                filled_by[column.name] = names.loose(name)
        keys = [key for key in (table.primary_key, *table.unique_keys) if key and set(key) <= set(filled_by)]
        return [{filled_by[column] for column in key} for key in keys]

    def forecast(
        self,
        connection: sa.Connection,
        source: Source,
        chunks: Iterable[Rows],
        reject: Callable[[Iterable[Reject]], None],
    ) -> Forecast:
        with self.commit.reading(connection) as there:
            table = self._read(there)
            new = self._new_columns(there, table, source)
            added = new.types if table else {}
            widened = self._widenings(there, table, source)
            types = new.types | types_of(widened)
            to_be = forecasting.imagined(table or Table(self._schema, self._name, []), types, new.key)
            created = table is None and bool(types)
            fitted = self._columns.fit(to_be, source, created=created, added=added, widened=widened)
            load = self._load_plan(fitted, added, widened)
            plan = Plan(Job(table=load), self._warnings(fitted), fitted.decisions)
            if table is None:
                return forecasting.forecast(None, plan, chunks, reject)
            are_equal = None if added.keys() & load.where.keys() else statements_of(there, table).are_equal
            return forecasting.forecast(SqlLookup(there, load), plan, chunks, reject, are_equal)

    def plan(self, connection: sa.Connection, source: Source, import_id: str) -> Plan:
        with self.commit.writing(connection, self.key) as there:
            fitted, load = self._fit_table(there, source, import_id)
            bad_rows: int | None = 0
            if self._trial and self._trial.has_checked(load):
                bad_rows = self._trial.bad_rows
                load = structs.replace(load, clean=self._trial.clean)
                if self._lands_at_once(source):
                    load = structs.replace(
                        load, skips_pending=self._may_skip_pending and self._trial.is_all_clean
                    )
            elif self._is_checked_first(source) and not load.widened:
                bad_rows = None
            if self._lands_at_once(source) or load.widened:
                load = structs.replace(load, stage=pending_table(import_id))
                load = PendingRows.create(there, load, Conversion(load).columns)
            else:
                altering.add_columns(there, load.table, load.added)
                load = structs.replace(load, added={})
            guard = guard_of(there, self._schema, self._name)
            load = structs.replace(load, storage=guard.storage(), surroundings=guard.surroundings())
            self.commit.begin(there, import_id, self.key)
        return Plan(Job(self.commit.plan, load), self._warnings(fitted), fitted.decisions, bad_rows)

    def _fit_table(self, there: sa.Connection, source: Source, import_id: str) -> tuple[Fitted, LoadPlan]:
        """It creates a missing table. The columns to add or widen are only planned."""
        table = self._read(there)
        new = self._new_columns(there, table, source)
        created = table is None and bool(new.types)
        added = new.types if table else {}
        widened = self._widenings(there, table, source)
        if created:
            catalog_of(there).create(self._schema, self._name, new.types, new.key)
            table = self._read(there)
        elif table and (added or widened):
            table = altering.extended(there, table, added | types_of(widened), pending_table(import_id))
        table = table or Table(self._schema, self._name, [])
        fitted = self._columns.fit(table, source, created=created, added=added, widened=widened)
        load = self._load_plan(fitted, added, widened)
        if created:
            load = structs.replace(load, created=new.types)
        self.slice = slices.comparable(load.table, load.where, as_spelled=self.slice) or self.slice
        if self._options.lineage and table.columns:
            load = structs.replace(load, origin=lineage.Origin(import_id, source.files))
        return fitted, load

    def _read(self, there: sa.Connection) -> Table | None:
        guard_of(there, self._schema, self._name).hold()
        return catalog_of(there).read(self._schema, self._name)

    def _has_rows_in_slice(self, there: sa.Connection) -> bool:
        table = self._read(there)
        if table is None:
            return False
        in_slice = slice_condition(statements_of(there, table), slices.resolve(table, self._options))
        return not guard_of(there, self._schema, self._name).is_empty(in_slice)

    def _is_unfilled(self, there: sa.Connection, column: Column) -> bool:
        guard = guard_of(there, self._schema, self._name)
        return guard.is_empty(f"{guard.quote(column.name)} IS NOT NULL")

    def _obstacle_to_widening(self, there: sa.Connection, table: Table, column: Column) -> str | None:
        return catalog_of(there).obstacle_to_widening(table, column)

    def _lands_at_once(self, source: Source) -> bool:
        existing = self._columns.existing
        if self._mode.lands_at_once or self._options.before_commit:
            return True
        if existing and not existing.survives_crash:  # which would take chunks back, and leave their marks
            return True
        if self._options.atomic is None:
            return len(source.files) > 1
        return self._options.atomic

    def _is_checked_first(self, source: Source) -> bool:
        """Only a worker may run a transform, and only once for each row."""
        return bool(self._columns.existing) and not (self._lands_at_once(source) or self._options.transform)
