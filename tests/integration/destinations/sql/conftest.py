import json
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import pytest

from bridge.commits.base import Attempt
from bridge.commits.done_mark import DoneMarkCommit
from bridge.core.rows import Rows
from bridge.database.engine import Database
from bridge.destinations.base import Plan
from bridge.destinations.kinds import destination_of
from bridge.destinations.options import TableOptions
from bridge.destinations.table import SqlTable
from bridge.destinations.table_planner import SqlTablePlanner
from bridge.ledger.job import Job
from bridge.sources.chunking import cut
from bridge.sources.opening import open_source
from bridge.sources.options import ReadOptions
from bridge.warehouses.sql import catalog_of, pending


@dataclass
class Planned:
    plan: Plan
    target: SqlTable
    chunks: list
    rows_done: dict = field(default_factory=dict)  # by each chunk's first line

    def write(self, connection, rows):
        outcome = self.target.write(rows, _attempt(connection))
        self.rows_done[rows.places[0].as_py()] = len(rows) - len(outcome.rejects) - outcome.skipped
        return list(outcome.rejects)

    def publish(self, connection):
        self.outcome = self.target.publish(_attempt(connection, self.chunks, sum(self.rows_done.values())))
        return list(self.outcome.rejects)


def _attempt(connection, chunks=(), rows_pending=0):
    staged = sorted(chunks, key=lambda rows: rows.places[0].as_py())
    return Attempt(
        "test",
        0,
        1,
        lambda: connection,
        has_landed=lambda: False,
        staged=lambda: staged,
        rows_pending=rows_pending,
    )


class Bench:
    """Plans and loads as the runner does, a step at a time."""

    def __init__(self, url):
        self.database = Database(url)
        self.kind = {"mysql": "mariadb"}.get(name := self.database.engine.dialect.name, name)

    def run(self, *statements):
        """Double quotes are for names, on every database."""
        with self.database.transaction() as connection:
            for statement in statements:
                spelled = statement.replace('"', "`") if self.kind == "mariadb" else statement
                result = catalog_of(connection).run(spelled)
            return [tuple(row) for row in result] if result.returns_rows else None

    def rows(self, table="t"):
        return self.run(f'SELECT * FROM "{table}" ORDER BY 1')

    def texts(self, column, table="t"):
        kind = "char" if self.kind == "mariadb" else "text"
        return [text for (text,) in self.run(f'SELECT CAST("{column}" AS {kind}) FROM "{table}" ORDER BY id')]

    def table(self, name="t"):
        with self.database.transaction() as connection:
            catalog = catalog_of(connection)
            return catalog.read(*catalog.resolve(None, name))

    def families(self, name="t"):
        return {column.name: column.family for column in self.table(name).columns}

    def observe(self, source, table="t", chunk_size=3, suffix=".csv", **options):
        reading = ReadOptions(**{name: options.pop(name) for name in vars(ReadOptions()).keys() & options})
        if isinstance(source, str):
            path = Path(f"source{suffix}")
            path.write_bytes(source.encode())
            source = path
        planner = SqlTablePlanner(table, TableOptions(**options), DoneMarkCommit())
        with self.database.transaction() as connection:
            planner.inspect(connection)
        opened = open_source(source, reading)
        planner.inform(opened)
        chunks = list(cut(opened.read(), chunk_size, ReadOptions()))
        for rows in chunks:
            assert isinstance(rows, Rows), rows
            planner.observe(opened, rows)
        return planner, opened, chunks

    def prepare(self, planner, opened, chunks):
        with self.database.exclusive() as connection:
            plan = planner.plan(connection, opened, uuid.uuid4().hex)
        stored = json.dumps(msgspec.to_builtins(plan.job), allow_nan=False)
        return Planned(plan, destination_of(msgspec.convert(json.loads(stored), Job, strict=False)), chunks)

    def plan(self, source, *args, **options):
        return self.prepare(*self.observe(source, *args, **options))

    def load_chunks(self, planned, chunks=None):
        rejects = []
        for rows in planned.chunks if chunks is None else chunks:
            with self.database.transaction() as connection:
                rejects += planned.write(connection, rows)
        return rejects

    def publish(self, planned):
        stage = planned.plan.job.table.stage
        if not stage:
            return []
        with self.database.transaction() as connection:
            rejects = planned.publish(connection)
        with self.database.transaction() as connection:
            pending.drop(connection, stage)
        return rejects

    def load(self, source, *args, **options):
        """Returns the reason for each rejected line."""
        planned = self.plan(source, *args, **options)
        self.rejects = self.load_chunks(planned) + self.publish(planned)
        self.warnings, self.decisions = planned.plan.warnings, planned.plan.decisions
        return {reject.line: reject.reason for reject in self.rejects}

    def load_cells(self, sql_type, cells, **options):
        """Each cell as the column gives it back, or why it was rejected."""
        self.run("DROP TABLE IF EXISTS t", f"CREATE TABLE t (id integer, v {sql_type})")
        quoted = ['"' + cell.replace('"', '""') + '"' for cell in cells]
        self.load("id,v\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(quoted)), **options)
        reasons = {int(reject.cells["id"]): reject.reason for reject in self.rejects}
        landed = iter(self.texts("v"))
        return {cell: reasons[n] if n in reasons else next(landed) for n, cell in enumerate(cells)}


def bench(url):
    made = Bench(url)
    yield made
    made.database.engine.dispose()


@pytest.fixture
def db(database_url):
    yield from bench(database_url)


@pytest.fixture
def postgres(postgres_url):
    yield from bench(postgres_url)


@pytest.fixture
def sqlite(sqlite_url):
    yield from bench(sqlite_url)


@pytest.fixture
def mariadb(mariadb_url):
    yield from bench(mariadb_url)
