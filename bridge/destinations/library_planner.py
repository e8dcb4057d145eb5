"""Plans for a table in DuckDB or Delta Lake, asking its library in place of a connection."""

import dataclasses
import importlib.util
import re
from collections.abc import Callable, Iterable

import sqlalchemy as sa
from msgspec import structs

from bridge.commits.library import LibraryCommit
from bridge.core.errors import UsageError, missing_extra
from bridge.core.identity import digest
from bridge.core.report import Reject
from bridge.core.rows import Rows
from bridge.destinations import forecasting
from bridge.destinations.base import Forecast, Plan
from bridge.destinations.library_table import publication_of
from bridge.destinations.options import TableOptions
from bridge.destinations.table_planner import TablePlanner, types_of
from bridge.imports.entries import Entry
from bridge.imports.presence import Continuity, Search
from bridge.ledger.job import Job
from bridge.sources.base import Source
from bridge.tables import names, shapes, slices
from bridge.tables.columns import Column, Table
from bridge.tables.planning import NewColumns
from bridge.tables.scales import Scales
from bridge.warehouses.library.base import MODES, SEARCHED, condition, quoted
from bridge.warehouses.library.client import LibraryTable
from bridge.warehouses.library.lookup import LibraryLookup
from bridge.warehouses.library.prepared import PreparedChunks
from bridge.warehouses.sql.pending import pending_table


class LibraryTablePlanner(TablePlanner):
    commit: LibraryCommit

    def __init__(self, table: str, options: TableOptions, target: str) -> None:
        super().__init__(table, options)
        self._there = LibraryTable(target, options.schema, table)
        self._warehouse = self._there.warehouse
        if not importlib.util.find_spec(self._warehouse.module):
            raise missing_extra(f"a target in {self._warehouse.title}", self._warehouse.extra)
        self._refuse_what_it_cannot_do()
        self._schema = self._there.place.schema
        self.commit = LibraryCommit(target, self._schema, table)
        self._scales = Scales()

    def _refuse_what_it_cannot_do(self) -> None:
        options, can = self._options, self._warehouse.capabilities
        refused = [words for name, words in can.refused_options.items() if getattr(options, name)]
        for digits in re.findall(r"numeric\((\d+)", " ".join((options.types or {}).values())):
            if can.most_digits and int(digits) > can.most_digits:
                refused.append(f"numeric of over {can.most_digits} digits")
        if options.transform and self._mode.has_key and not can.transforms_with_key:
            refused.append(f"transform with mode={self.mode!r}")
        if self.mode not in MODES:
            refused.append(f"mode={self.mode!r}")
        if options.new_types == "widen" and not can.widens_columns:
            refused.append("new_types='widen'")
        if refused:
            raise UsageError(f"a target in {self._warehouse.title} takes no {refused[0]}")
        if re.search("[\0\ud800-\udfff]", self._name + (options.schema or "")):
            raise UsageError(f"the name of the {self.name!r} has a NUL or broken character")

    def inspect(self, connection: sa.Connection) -> None:
        if self._options.schema is None and "." in self._name:
            self._schema, self._name = self._there.call("split_name")
            self.commit = LibraryCommit(self._there.target, self._schema, self._name)
            self._there = self.commit.table
        place = self._there.place
        key = digest(self._there.call("home"), place.schema.lower(), place.folded_name)
        self._identify(key, table=key)
        self._start_with(self._read(), self._warehouse)

    def observe(self, source: Source, rows: Rows) -> None:
        is_first, existing = not self._columns.profile.rows, self._columns.existing
        self._columns.observe(source, rows)
        if is_first and existing and not shapes.has_records(rows):
            self._require_flat(existing, source)
        if not existing or self._options.new_columns == "add":
            self._scales.observe(rows, *self._columns.profile.result(source))

    def is_empty(self, connection: sa.Connection) -> bool:
        return not self._there.call("count", {})

    def find_respellings(
        self, connection: sa.Connection, name: str, texts: Iterable[str], known: Iterable[str]
    ) -> dict[str, str]:
        column = self._collated_column(name)
        if column is None or self._count_distinct(column, slices.LOOKALIKES) == len(slices.LOOKALIKES):
            return {}
        return slices.find_respellings(
            column, texts, known, lambda _, *two: self._count_distinct(column, two) == 1
        )

    def _count_distinct(self, column: Column, texts: Iterable[str]) -> int:
        """A union goes by the collation of the column."""
        nothing = f"SELECT {quoted(column.name)} FROM {SEARCHED} WHERE false"
        union = " UNION SELECT ".join([nothing, *(quoted(text, "'") for text in texts)])
        return int(self._there.call("select_row", f"SELECT count(*) FROM ({union}) each_text")[0])

    def continuity(self, connection: sa.Connection, earlier: Job, entry: Entry) -> Continuity:
        """A receipt outlives a table that is dropped, so only the lack of one tells anything."""
        is_pruned = entry.pruned and self._warehouse.prunes_receipts
        if is_pruned or self._there.call("remembers", entry.id):
            return Continuity.UNKNOWN
        return Continuity.OTHER

    def search(self, connection: sa.Connection, source: Source, some: Iterable[Rows]) -> Search | None:
        table = self._read()
        if table is None:
            return Search(table_rows=0)
        sample, scores = self._sample(table, source, some), ()
        if sample.rows:
            query = sample.query(SEARCHED, lambda name, text: condition({name: text}))
            scores = self._there.call("select_row", query)
        return sample.result(self._there.call("count", {}), scores)

    def forecast(
        self,
        connection: sa.Connection,
        source: Source,
        chunks: Iterable[Rows],
        reject: Callable[[Iterable[Reject]], None],
    ) -> Forecast:
        plan, _ = self._draft(connection, source)
        assert plan.job.table
        lookup = LibraryLookup(self._there, publication_of(plan.job.table))
        return forecasting.forecast(lookup if self._columns.existing else None, plan, chunks, reject)

    def plan(self, connection: sa.Connection, source: Source, import_id: str) -> Plan:
        plan, to_create = self._draft(connection, source)
        load = plan.job.table
        assert load
        self.slice = slices.comparable(load.table, load.where) or self.slice
        mark = self._there.call("begin", import_id, *to_create) if load.table.columns else None
        load = structs.replace(load, stage=pending_table(import_id), storage=mark, created=to_create.types)
        load = structs.replace(load, landings=self.commit.receipts.landings)
        PreparedChunks(pending_table(import_id)).create(connection)
        return dataclasses.replace(plan, job=Job(self.commit.plan, load))

    def _draft(self, connection: sa.Connection, source: Source) -> tuple[Plan, NewColumns]:
        """The plan for the table as it will be, and its columns if it has to be created."""
        table = self._read()
        new = self._new_columns(connection, table, source)
        types = self._with_scales(new.types, table, source)
        widened = self._widenings(connection, table, source)
        changed = types | self._with_scales(types_of(widened), table, source)
        columns = self._there.ask(list[Column], "describe", changed) if changed else []
        if table:
            to_be, added = table.with_columns(columns), types
        else:
            columns = [structs.replace(column, required=column.name in new.key) for column in columns]
            to_be, added = Table(self._schema, self._name, columns, key_needs_index=False), {}
        self._require_flat(to_be, source)
        created = table is None and bool(types)
        fitted = self._columns.fit(to_be, source, created=created, added=added, widened=widened)
        load = self._load_plan(fitted, added, widened)
        plan = Plan(Job(table=load), self._warnings(fitted), fitted.decisions)
        return plan, NewColumns({} if table else types, new.key)

    def _with_scales(self, types: dict[str, str], table: Table | None, source: Source) -> dict[str, str]:
        offer = self._columns.offer(table, source)
        column = names.column_names(offer.names, self._warehouse.capabilities.name_rules)
        sources = {column[name]: found for name, found in offer.sources.items()}
        return {name: self._scales.sized(sources.get(name, ""), kind) for name, kind in types.items()}

    def _read(self) -> Table | None:
        may_add = self._options.new_columns == "add"
        table: Table | None = self._there.ask(Table | None, "read", self._mode.effect, may_add)
        return table

    def _has_rows_in_slice(self, there: sa.Connection) -> bool:
        table = self._read()
        return bool(table and self._there.call("count", slices.resolve(table, self._options)))

    def _is_unfilled(self, there: sa.Connection, column: Column) -> bool:
        return bool(self._there.call("is_unfilled", column.name))

    def _obstacle_to_widening(self, there: sa.Connection, table: Table, column: Column) -> str | None:
        obstacle: str | None = self._there.call("obstacle_to_widening", column.name)
        return obstacle

    def _require_flat(self, table: Table, source: Source) -> None:
        offer, rules = self._columns.offer(table, source), self._warehouse.capabilities.name_rules
        for column in names.match(table, offer.shape, offer.names, rules).values():
            if column.family == "other" and not column.generated:
                raise UsageError(
                    f"column {column.name!r} of the table {table.name!r} is of the type {column.sql}, "
                    f"which cannot be loaded into {self._warehouse.title}"
                )
