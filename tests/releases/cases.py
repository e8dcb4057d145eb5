"""Imports of every mode, stopped at every moment, that a release leaves in a ledger and its targets.

Each has a table to itself, which an earlier import filled with OLD_ROWS, and a file with one bad row.
"""

from dataclasses import dataclass
from pathlib import Path

from bridge import files, schedule_tasks
from tests.releases.imports import BAD_ROWS, FINISHED, GOOD_ROWS

OLD_ROWS = [(1, "old", "north"), (99, "old", "south")]
NEW_ROWS = [(number, name, "north") for number, name in GOOD_ROWS]
SHOUTED_ROWS = [(number, name.upper(), shop) for number, name, shop in NEW_ROWS]

# Finished imports of each kind of source, apart from the cases.
SOURCES = FINISHED | {"parts": (files("part-1.csv", "part-2.csv"), {})}

UPSERT = {"mode": "upsert", "key": ["id"]}
SLICE = {"mode": "replace", "where": {"shop": "north"}}
TRANSFORM = {"transform": "tests.releases.shop:shout"}
ADD = {"new_columns": "add"}
SHAPE = {"rename": {"Full Name": "name"}, "constants": {"shop": "north"}}

# The options of each load, and the rows that its table ends with.
LOADS = {
    "append": ({}, OLD_ROWS + NEW_ROWS),
    "atomic": ({"atomic": True}, OLD_ROWS + NEW_ROWS),
    "replace": ({"mode": "replace"}, NEW_ROWS),
    "slice": (SLICE, OLD_ROWS[1:] + NEW_ROWS),
    "upsert": (UPSERT, OLD_ROWS[1:] + NEW_ROWS),
    "transform": (TRANSFORM, OLD_ROWS + SHOUTED_ROWS),
    "transform_upsert": (TRANSFORM | UPSERT, OLD_ROWS[1:] + SHOUTED_ROWS),
    "add": (ADD, OLD_ROWS + NEW_ROWS),
    "add_upsert": (ADD | UPSERT, OLD_ROWS[1:] + NEW_ROWS),
    "shape": (SHAPE, OLD_ROWS + NEW_ROWS),
    "handler": ({"handler": "tests.releases.shop:insert_good"}, OLD_ROWS + NEW_ROWS),
    "django": ({"handler": "tests.releases.django_shop:insert_good"}, OLD_ROWS + NEW_ROWS),
}
MODES = ["append", "atomic", "replace", "slice", "upsert"]
AT_ONCE = ["atomic", "replace", "slice", "upsert", "transform_upsert", "add_upsert"]

# Where the release stopped, and the state that it reported there.
MOMENTS = {
    "finished": "succeeded",
    "pruned": "succeeded",
    "undone": "succeeded",
    "rejected": "failed",  # its bad row was over max_rejects
    "failed": "failed",  # its third chunk raised
    "cancelled": "cancelled",  # after two of its four chunks
    "queued": "running",  # two chunks are done, and the tickets of the others are lost
    "unpublished": "running",  # all rows are pending, and the worker that was to publish them died
    "unmarked": "running",  # a worker died between the target's commit and the ledger's
}


@dataclass(frozen=True)
class Case:
    place: str  # "ledger", or the name of a target
    load: str
    moment: str
    lineage: bool = False

    @property
    def table(self):
        return f"{self.place}_{self.load}_{self.moment}" + "_lineage" * self.lineage

    @property
    def options(self):
        return LOADS[self.load][0]

    @property
    def final_rows(self):
        return sorted(LOADS[self.load][1])

    @property
    def lands_at_once(self):
        return self.load in AT_ONCE or self.place in ("duckdb", "delta")

    def write_sources(self):
        header, rows = "id,name,shop", [(*row, "north") for row in BAD_ROWS]
        if self.load == "shape":
            header, rows = "id,Full Name", BAD_ROWS
        if "new_columns" in self.options:
            header, rows = f"{header},added", [(*row, "new") for row in rows]
        _write(f"{self.table}.csv", header, rows)
        _write(f"{self.table}_old.csv", "id,name,shop", OLD_ROWS)

    def start_earlier(self, url, **options):
        """The import that made the table."""
        if "key" in self.options:
            options |= UPSERT
        # The later import of an unfinished case has to add the columns of lineage.
        lineage = self.lineage and self.moment == "finished"
        return self._start(f"{self.table}_old.csv", url, table=self.table, lineage=lineage, **options)

    def start(self, url, **options):
        options = {"max_rejects": 1} | self.options | options
        if "handler" in options:
            options["params"] = {"table": self.table}
        else:
            options |= {"table": self.table, "lineage": self.lineage}
        return self._start(f"{self.table}.csv", url, **options)

    def _start(self, source, url, **options):
        if self.place != "ledger" and "django" not in options.get("handler", ""):
            options["target"] = self.place
        return schedule_tasks(source, chunk_size=2, database_url=url, workers=1, **options)


def _write(path, header, rows):
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _cases(place, loads, moments, lineage=False):
    cases = [Case(place, load, moment, lineage) for load in loads for moment in moments]
    return [case for case in cases if case.lands_at_once or case.moment != "unpublished"]


# These store rows or receipts in tables of their own, whose form depends on the database.
_ON_EACH_DATABASE = [
    *_cases("ledger", ["replace", "slice", "upsert"], ["finished"], lineage=True),
    *_cases("ledger", MODES, ["failed"], lineage=True),
    *_cases("ledger", ["atomic", "upsert", "transform_upsert", "add_upsert"], ["queued"]),
    *_cases("warehouse", ["append", "upsert"], ["unmarked"], lineage=True),
    *_cases("warehouse", ["slice"], ["finished", "queued"], lineage=True),
    *_cases("warehouse", ["django"], ["finished", "failed", "unmarked"]),
]
# To save time, each of these runs on one of the three databases.
_ON_ONE_DATABASE = [
    *_cases("ledger", [*MODES, "transform", "add", "shape", "handler"], ["finished"]),
    *_cases("ledger", ["append", "atomic"], ["finished"], lineage=True),
    *_cases("ledger", [*MODES, "transform", "add"], ["failed"]),
    *_cases("ledger", ["append", "replace", "slice", "transform", "add", "shape", "handler"], ["queued"]),
    *_cases("ledger", ["atomic", "replace", "upsert"], ["unpublished"], lineage=True),
    *_cases("ledger", ["append"], ["queued", "cancelled", "rejected", "pruned"], lineage=True),
    *_cases("ledger", ["slice"], ["cancelled", "rejected", "undone"], lineage=True),
    *_cases("warehouse", ["append", "replace", "upsert"], ["finished"], lineage=True),
    *_cases("warehouse", ["append", "atomic"], ["failed"]),
    *_cases("warehouse", ["replace"], ["unpublished"]),
    *_cases("warehouse", ["handler"], ["finished", "unmarked"]),
]


def _in_duckdb_and_delta(load, moment):
    return [Case("duckdb", load, moment), Case("delta", load, moment)]


CASES = {
    "sqlite": [
        *_ON_EACH_DATABASE,
        *_ON_ONE_DATABASE[0::3],
        *_in_duckdb_and_delta("append", "finished"),
        *_in_duckdb_and_delta("append", "unmarked"),
    ],
    "postgres": [
        *_ON_EACH_DATABASE,
        *_ON_ONE_DATABASE[1::3],
        *_in_duckdb_and_delta("upsert", "unpublished"),
        *_in_duckdb_and_delta("add", "queued"),
    ],
    "mariadb": [
        *_ON_EACH_DATABASE,
        *_ON_ONE_DATABASE[2::3],
        *_in_duckdb_and_delta("slice", "queued"),
        *_in_duckdb_and_delta("replace", "failed"),
    ],
    # A ledger that has a `ledger_schema`.
    "postgres-schema": _cases("ledger", ["upsert"], ["finished", "queued"], lineage=True),
}
